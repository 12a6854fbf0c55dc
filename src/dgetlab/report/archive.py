"""Pack a study into a zip archive, and redraw a study from its traces."""

import tempfile
import warnings
import zipfile
from pathlib import Path

from dgetlab.cache.hashing import PACKAGE_DIRECTORY, compute_code_digest
from dgetlab.cache.output_directory import OutputDirectory
from dgetlab.config.yaml_format import format_yaml
from dgetlab.core.columns import CASE_COLUMNS
from dgetlab.core.credentials import redact_config
from dgetlab.core.errors import InputError, RunWarning
from dgetlab.core.files import atomic_write
from dgetlab.report.labels import LabelFormatter, join_with_and
from dgetlab.report.pages.study import PAGE_FILE, write_report
from dgetlab.results.results import TRACES_FILE, Results, load_results
from dgetlab.results.specs import ResolvedStart
from dgetlab.results.study_record import StudyRecord
from dgetlab.results.style import Style
lazy from dgetlab.study.resolution import EXECUTOR_MODULE

# The prefixes of rcParams that a stored style may not set: LaTeX can read and write files, and archives are untrusted.
UNTRUSTED_RC_PARAMS = ("text.usetex", "text.latex", "pgf.")
README_TEMPLATE = """\
The study {name}, packed by dgetlab {version}.

traces.parquet    Every run's trace, with the settings that made it.
study.yaml        The study's config.
requirements.txt  The versions of the packages that ran it, under Python {python}.
dgetlab/          The source of dgetlab{source}.
{files}
To draw the report again, without simulating and without running any code from this archive:

    dgetlab redraw {archive}

To simulate the study again, unpack the archive, add any data files, and run in its folder:

    dgetlab --cores all --configfile study.yaml

Any URL in study.yaml is given without its user, password and query.
{excluded_files}"""


def pack(study: str | Path, archive: str | Path | None = None) -> Path:
    """Write a zip archive of a study's config, code, package versions and traces. It holds no data file.

    Args:
        study: The study's directory, such as "results/mine". Call this from the directory in which it was run.
        archive: The file to write, by default the study's name with ".zip". An existing file is not replaced.

    Returns:
        The archive's path.
    """
    record = load_results(study).study_record
    study_directory = Path(study) if Path(study).is_dir() else Path(study).parent
    archive = Path(archive or f"{record.study.name}.zip")
    if archive.exists():
        raise InputError(f"{archive} exists, so nothing was written; remove it, or name another file")
    if record.config is None:
        raise InputError(f"{study} was stored by an earlier version, without its config; run it again first")
    if redact_config(record.config)[0] != record.config:
        raise InputError(f"{study} was stored with a URL's password or query in it; run it again first")
    included_checksums, excluded_checksums = _classify_user_files(record)
    member_names = {path: _get_member_name(path, checksum) for path, checksum in included_checksums.items()}
    for path, checksum in included_checksums.items():
        if not record.is_file_current(path, checksum):
            raise InputError(f"{path} has changed since the study ran; run it again, or undo the change")
    readme = _format_readme(record, archive.name, list(member_names.values()), excluded_checksums)
    with (
        atomic_write(archive) as temporary_path,
        zipfile.ZipFile(temporary_path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as zip_file,
    ):
        zip_file.write(study_directory / TRACES_FILE, TRACES_FILE)
        zip_file.writestr("study.yaml", format_yaml(record.config))
        zip_file.writestr("requirements.txt", _format_requirements(record))
        zip_file.writestr("README.txt", readme)
        for path, member_name in member_names.items():
            zip_file.write(Path(path).expanduser(), member_name)
        for source in sorted(PACKAGE_DIRECTORY.rglob("*")):
            if source.is_file() and "__pycache__" not in source.parts:
                zip_file.write(source, Path("dgetlab/src", source.relative_to(PACKAGE_DIRECTORY.parent)))
    return archive


def _classify_user_files(record: StudyRecord) -> tuple[dict[str, str], dict[str, str]]:
    """Return the checksums by path of the files to include (code, networks and starts) and to exclude (data)."""
    included = {path: checksum for path, checksum in record.files.items() if path.endswith(".py")}
    excluded = {path: checksum for path, checksum in record.files.items() if path not in included}
    for run in record.runs:
        included |= run.settings.network.files
        if isinstance(start := run.settings.start, ResolvedStart):
            included[start.file] = start.sha256
        excluded |= {file.path: file.sha256 for file in run.settings.data.files}
    return included, excluded


def _get_member_name(path: str, checksum: str) -> str:
    """Return the name of `path` in the archive. A file outside the working directory goes under elsewhere/."""
    is_outside = Path(path).expanduser().is_absolute() or ".." in Path(path).parts
    return f"elsewhere/{checksum[:8]}/{Path(path).name}" if is_outside else Path(path).as_posix()


def _format_requirements(record: StudyRecord) -> str:
    versions = record.runs[0].versions.copy()
    for run in record.runs:
        versions |= run.settings.objective.libraries
    return "".join(
        f"{name}=={version}\n" for name, version in versions.items() if name not in ("python", "dgetlab")
    )


def _format_readme(
    record: StudyRecord, archive_name: str, member_names: list[str], excluded_checksums: dict[str, str]
) -> str:
    is_same_code = record.runs[0].settings.code == compute_code_digest(EXECUTOR_MODULE)
    excluded_note = ""
    if excluded_checksums:
        lines = "".join(f"{checksum}  {Path(path).name}\n" for path, checksum in excluded_checksums.items())
        excluded_note = (
            f"\nThese files were used, and are not in the archive. Each follows its SHA-256.\n\n{lines}"
        )
    return README_TEMPLATE.format(
        name=record.study.name,
        version=record.package_version,
        python=record.python_version,
        source=" that ran it"
        if is_same_code
        else ", which has changed since the study ran, or its libraries have",
        files="".join(f"{name:17} One of the study's own files.\n" for name in member_names),
        archive=archive_name,
        excluded_files=excluded_note,
    )


def redraw(source: str | Path, folder: str | Path | None = None, style: Style | None = None) -> Path:
    """Write a study's tables, figures and page again from its traces, without simulating and without its data.

    Args:
        source: An archive that `pack` wrote, or a study's directory.
        folder: The output directory, by default the source's name with "_redrawn", in the working directory.
        style: Changes to the style that the study was drawn in.

    Returns:
        The path of the page.
    """
    source = Path(source)
    results = _load_source(source)
    source_name = source.stem if source.is_file() else source.resolve().name
    output_directory = Path(folder or f"{source_name}_redrawn")
    if style and (unknown_names := _find_unknown_names(style, results)):
        message = f"the style names {join_with_and(unknown_names)}, which this study does not have"
        warnings.warn(message, RunWarning, stacklevel=2)
    merged_style = _sanitize_style(results.style).merge(style or Style())
    with OutputDirectory(output_directory, "redraw").publish_files() as staging_directory:
        results.write_tables(staging_directory)
        write_report(results, staging_directory, merged_style)
    return output_directory / PAGE_FILE


def _sanitize_style(style: Style) -> Style:
    """Remove the style sheets and the `UNTRUSTED_RC_PARAMS` from a stored `style`."""
    rc_params = style.matplotlib if isinstance(style.matplotlib, dict) else {}
    trusted_params = {
        key: value for key, value in rc_params.items() if not key.startswith(UNTRUSTED_RC_PARAMS)
    }
    return style.merge(Style(matplotlib=trusted_params))


def _find_unknown_names(style: Style, results: Results) -> list[str]:
    """Return the keys of `style` that match no label, base of a label, display name or column of `results`."""
    formatter = LabelFormatter(coordinates=results.study_record.coordinates)
    labels = {str(label) for column in (*CASE_COLUMNS, "method") for label in results.traces[column].unique()}
    bases = set(map(formatter.get_base, labels))
    known_names = {
        *labels,
        *bases,
        *map(formatter.get_base, bases),  # a curve for one target has a method's label as its base
        *map(formatter.format_method, labels),
        *results.traces,
    }
    return [name for name in style.colours | style.markers | style.names if name not in known_names]


def _load_source(source: Path) -> Results:
    if not source.is_file() or source.suffix == ".parquet":
        return load_results(source)
    try:
        with zipfile.ZipFile(source) as archive, tempfile.TemporaryDirectory() as directory:
            return load_results(archive.extract(TRACES_FILE, directory))
    except zipfile.BadZipFile, KeyError:
        raise InputError(f"{source} is damaged, or is not an archive that `dgetlab pack` wrote") from None
