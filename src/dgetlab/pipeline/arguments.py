"""The arguments of the stages that write to the cache. Their properties are the rules' `params`.

This module is in the code digest of those stages, so it must not import the config's models or the report.
"""

from pydantic import Field

from dgetlab.cache.jobs import JobArguments
from dgetlab.results.specs import DataSpec, FileSpec, ProblemSpec, RunSpec, SplitSpec


class DownloadArguments(JobArguments):
    file: FileSpec
    mirrors: list[str]

    @property
    def url(self) -> str | None:
        return self.file.url

    @property
    def sha256(self) -> str:
        return self.file.sha256


class ParseArguments(JobArguments):
    data: DataSpec

    @property
    def dataset(self) -> str:
        return self.data.name


class PartitionArguments(JobArguments):
    split: SplitSpec
    revision: str | None  # of the user's loader and partition function
    data_version: str | None  # of the data that the user's loader returns

    @property
    def scheme(self) -> str:
        return self.split.scheme.scheme

    @property
    def nodes(self) -> int:
        return self.split.nodes


class SolveArguments(JobArguments):
    problem: ProblemSpec
    revision: str | None  # of the user's objective and constraint

    @property
    def objective_name(self) -> str:
        return self.problem.objective.name


class BatchArguments(JobArguments):
    """The arguments of `tune` and `simulate`: runs that share their shards and the revision of their code."""

    runs: list[RunSpec]
    seeds: list[int]  # `tune` ignores them, because each run holds its own tuning seeds
    # By the key of a run's search, that of the finished search with a smaller budget that replaces it.
    reused_searches: dict[str, str] = Field(default={})

    @property
    def shards_file(self) -> str | None:
        return self.runs[0].shards

    @property
    def run_keys(self) -> list[str]:
        return [run.key for run in self.runs]

    @property
    def revision(self) -> str | None:
        return self.runs[0].revision

    @property
    def methods(self) -> list[str]:
        return sorted({run.method.name for run in self.runs})

    @property
    def objectives(self) -> list[str]:
        return sorted({run.objective.name for run in self.runs})

    @property
    def graphs(self) -> list[str]:
        return sorted({name for run in self.runs for name in run.network.graph})
