"""Jobs and their specifications. A job is one execution of a rule, and its specification is all that it needs."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic_core import to_jsonable_python

from dgetlab.cache import paths
from dgetlab.cache.hashing import Spec, compute_code_digest, compute_digest
from dgetlab.cache.output_directory import OutputDirectory
from dgetlab.cache.provenance import Provenance
from dgetlab.core.files import compute_file_checksum, write_text


class JobArguments(Spec):
    """The base class of a stage's arguments. A subclass must be defined at the top level of its module."""

    def format_parameter(self, name: str) -> list[str]:
        """Return the attribute `name` as command-line values: one per list item, and none for None or ""."""
        value = getattr(self, name)
        items = value if isinstance(value, list) else [value]
        return [str(item) for item in items if item not in (None, "")]


@dataclass(frozen=True, kw_only=True)
class Job[Arguments: JobArguments]:
    """One execution of a stage.

    Attributes:
        module: The stage's module. Its function `run_stage` receives this job.
        title: A short description for messages.
        inputs: The input files, by the name that the rule gives them.
        outputs: The output files. The first one identifies the job.
        arguments: The stage's arguments.
        code: The digest of the stage's code.
        key: The digest of all that the outputs depend on.
        content_key: A digest that changes whenever files that were made from the outputs become stale.
    """

    module: str
    title: str
    inputs: dict[str, list[str]]
    outputs: list[str]
    arguments: Arguments
    code: str
    key: str
    content_key: str

    @property
    def stage(self) -> str:
        return self.module.rpartition(".")[2]

    @property
    def input_files(self) -> list[str]:
        return [file for files in self.inputs.values() for file in files]

    @property
    def is_outdated(self) -> bool:
        """Whether the job has published outputs that were not made from this key and the current inputs."""
        if not paths.is_published(self.outputs[0]):
            return False
        provenance = self.load_provenance()
        return provenance.job_key != self.key or provenance.has_changed_inputs()

    def save(self) -> None:
        """Write the specification, in place of any other for the same first output."""
        arguments_class = type(self.arguments)
        fields = vars(self) | {
            "arguments": self.arguments.model_dump(),
            "arguments_class": f"{arguments_class.__module__}:{arguments_class.__qualname__}",
        }
        write_text(get_specification_path(self.outputs[0]), json.dumps(fields, default=to_jsonable_python))

    def load_provenance(self) -> Provenance:
        """Return the record of the files that this stage last published in the outputs' directory."""
        return Provenance.load(Path(self.outputs[0]).parent, self.stage)

    def archive_previous_outputs(self, config_id: str) -> None:
        """Move the published files that this job will replace to outdated/, with any stale files made from them.

        Args:
            config_id: The config that asks for this job. Only that config can later make the outputs obsolete.
        """
        provenance = self.load_provenance()
        provenance.config_id = config_id
        provenance.job_key = None
        provenance.outputs = self.outputs
        provenance.save()
        OutputDirectory(provenance.directory, self.stage).clear_outputs(self.outputs)
        if provenance.content_key != self.content_key:
            provenance.archive_dependents()

    def archive_stale_outputs(self) -> None:
        """Archive the published files and those made from them, if a failed run replaced or removed their inputs."""
        provenance = self.load_provenance()
        if self.is_outdated and (provenance.job_key is None or provenance.has_changed_inputs()):
            provenance.archive_outputs()
            provenance.archive_dependents()

    @contextmanager
    def track_provenance(self) -> Iterator[None]:
        """Record the inputs of a job with published outputs, if the enclosed block succeeds."""
        if not paths.is_published(self.outputs[0]):
            yield
            return
        provenance = self.load_provenance()
        input_checksums = {file: compute_file_checksum(file) for file in self.input_files}
        if input_checksums != provenance.input_checksums:
            provenance.archive_dependents()
        yield
        provenance.job_key = self.key
        provenance.content_key = self.content_key
        provenance.input_checksums = input_checksums
        provenance.save()


type AnyJob = Job[Any]


def get_specification_path(output: str) -> Path:
    """Return the path of the specification of the job whose first output is `output`."""
    return Path(paths.SPECIFICATION.format(output=output))


def load_job(output: str, is_current_only: bool = False) -> AnyJob | None:
    """Return the job that was last saved with the first output `output`, or None if there is none.

    Args:
        output: The job's first output.
        is_current_only: Whether to ignore a job whose stage's code has changed since. Its arguments may no longer
            be valid.
    """
    path = get_specification_path(output)
    if not path.exists():
        return None
    fields = json.loads(path.read_bytes())
    if is_current_only and fields["code"] != compute_code_digest(fields["module"]):
        return None
    arguments_class = resolve_name(fields.pop("arguments_class"))
    fields["arguments"] = arguments_class.model_validate(fields["arguments"])
    return Job(**fields)


class JobGraph(dict[str, AnyJob]):
    """Planned jobs by their first output.

    Args:
        stage_package: The package of the stages that `add_job` receives without one.
    """

    def __init__(self, stage_package: str) -> None:
        self.prioritized_outputs: set[str] = set()
        self._stage_package = stage_package

    def add_job[Arguments: JobArguments](
        self,
        stage: str,
        title: str,
        outputs: Sequence[str],
        after: Sequence[AnyJob] = (),
        *,
        arguments: Arguments,
        inputs: Mapping[str, list[str]] | None = None,
        content: object = None,
    ) -> Job[Arguments]:
        """Add a job, unless one with the same first output exists.

        Args:
            stage: The stage's module: a name in `stage_package`, or a dotted name.
            title: A short description for messages.
            outputs: The output files. `{key}` in a path becomes the digest of the code, arguments and inputs.
            after: The jobs that write those inputs whose paths hold no key.
            arguments: The stage's arguments.
            inputs: The input files, by the name that the rule gives them.
            content: The part of the arguments and inputs that other jobs' results depend on; by default all.

        Returns:
            The new job, or the existing one.
        """
        module = stage if "." in stage else f"{self._stage_package}.{stage}"
        code = compute_code_digest(module)
        inputs = dict(inputs or {})
        output_key = compute_digest([code, arguments.key, inputs])
        keyed_outputs = [path.replace("{key}", output_key) for path in outputs]
        job = Job(
            module=module,
            title=title,
            inputs=inputs,
            outputs=keyed_outputs,
            arguments=arguments,
            code=code,
            key=compute_digest([output_key, keyed_outputs, [dependency.key for dependency in after]]),
            content_key=output_key if content is None else compute_digest([code, content]),
        )
        return self.setdefault(keyed_outputs[0], job)

    def prioritize_job(self, job: AnyJob) -> None:
        """Schedule `job` and all jobs that it depends on before the others."""
        self.prioritized_outputs |= self.list_required_outputs(job)

    def list_required_outputs(self, job: AnyJob) -> set[str]:
        """Return the first outputs of `job` and of all jobs that it depends on."""
        dependencies = [self[file] for file in job.input_files if file in self]
        return {job.outputs[0]}.union(*map(self.list_required_outputs, dependencies))
