"""Frozen specifications of runs. They hold all inputs of a job, and are stored with its results."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import pydantic

from dgetlab.analysis.metrics import Direction
from dgetlab.cache.hashing import Spec
from dgetlab.core.clock import Clock, is_asynchronous
from dgetlab.core.columns import OPTIMUM_METRICS, TRIAL_COLUMNS
from dgetlab.core.sampling import DEFAULT_SAMPLING, Sampling
from dgetlab.methods import METHODS
from dgetlab.plugins.reference import ComponentRef

StartKind = Literal["shared", "separate", "zero"]
NodeWeights = Literal["equal", "size"]
BudgetLimits = dict[str, int | float]  # keyed by "iterations" or the name of a cost

GIVEN_PARTITION = "given"  # the partition that keeps the shards of a directory or a loader
REPLICATED_PARTITION = "replicated"
NO_LABEL = "none"  # the objective and the partition in the case of a problem without rows


class ComponentSpec(Spec):
    """A method, objective, metric, loader or partition function."""

    name: str  # a built-in name, or `file.py:Name`
    code: str  # the digest of its code
    settings: dict[str, Any] = {}
    column: str | None = None  # the trace column of a metric
    libraries: dict[str, str] = {}  # the versions of a model's framework

    @property
    def is_user_defined(self) -> bool:
        return ComponentRef.parse(self.name).is_user_defined


class FileSpec(Spec):
    """A data file. If `url` is set, the file is downloaded from there to `path`."""

    path: str
    sha256: str
    url: str | None = None


class SourceSpec(Spec):
    """The files of a training or a test set: a single file, an IDX pair, or the files of a directory."""

    files: list[FileSpec]
    folder: str | None = None


class DataSpec(Spec):
    """A data set with its preprocessing."""

    name: str
    sources: list[SourceSpec]  # the training set and the test set, if the data comes from files
    layout: dict[str, Any] = {}
    generator: dict[str, int]
    loader: ComponentSpec | None = None
    normalize: bool
    intercept: bool
    scale: float = 1.0

    @property
    def files(self) -> list[FileSpec]:
        return [file for source in self.sources for file in source.files]

    @property
    def unprocessed(self) -> DataSpec:
        """This data set without normalization, intercept and scaling."""
        return self.replace(normalize=False, intercept=False, scale=1.0)


class PartitionSpec(Spec):
    """How the rows are assigned to nodes."""

    scheme: str
    seed: int | None = 0  # None: each realization uses its own seed
    alpha: float | None = None
    equal: bool = False
    dealer: ComponentSpec | None = None  # a user-defined partition function

    @property
    def is_applied_by_run(self) -> bool:
        """Whether a run partitions the stored rows itself: for each realization, or by replicating them."""
        return self.seed is None or self.scheme == REPLICATED_PARTITION


class SplitSpec(Spec):
    """A data set partitioned over nodes."""

    data: DataSpec
    nodes: int
    scheme: PartitionSpec

    @property
    def stored_split(self) -> SplitSpec:
        """The split in the shards file. It has a single shard if each run partitions the rows itself."""
        if self.scheme.is_applied_by_run:
            return SplitSpec(data=self.data, nodes=1, scheme=PartitionSpec(scheme="contiguous"))
        return self

    @property
    def user_components(self) -> list[ComponentSpec]:
        """The user-defined functions that load and partition the rows."""
        return [component for component in (self.data.loader, self.scheme.dealer) if component]


class RandomStart(Spec):
    """Entries from N(0, scale²), or uniform on [0, scale). If `separate` is set, each node draws its own."""

    distribution: Literal["normal", "uniform"] = "normal"
    scale: Annotated[float, pydantic.Field(gt=0, allow_inf_nan=False)] = 1.0
    separate: bool = False


class StoredStart(Spec):
    """The points in a .npy file, or in the final iterates of a study, of which `method` selects one method's."""

    file: str
    method: str | None = None


class ResolvedStart(StoredStart):
    """The stored start of one run."""

    sha256: str
    run_index: int | None  # within a study's final iterates; None for a .npy file


def _classify_start(start: object) -> str:
    if isinstance(start, StoredStart) or (isinstance(start, dict) and "file" in start):
        return "stored"
    return "random" if isinstance(start, RandomStart | dict) else "named"


type StartOr[Stored] = Annotated[
    Annotated[StartKind, pydantic.Tag("named")]
    | Annotated[RandomStart, pydantic.Tag("random")]
    | Annotated[Stored, pydantic.Tag("stored")],
    pydantic.Discriminator(_classify_start),
]


class ProblemSpec(Spec):
    """All that determines a problem and its optimum, apart from the stored shards."""

    objective: ComponentSpec  # its settings include the description of `constraint`
    constraint: ComponentSpec | None = None
    node_weights: NodeWeights = "equal"
    validation: float = 0.0  # the fraction of the rows that is held out

    @property
    def components(self) -> list[ComponentSpec]:
        return [component for component in (self.objective, self.constraint) if component]


class TuningSpec(Spec):
    """The criterion of a search, and the first of the seeds on which its candidates are evaluated."""

    metric: str
    direction: Direction | None
    target: float | None
    cost: str | None
    first_seed: int


class NetworkSpec(Spec):
    """A graph, or a repeating sequence of graphs, with its mixing weights."""

    graph: list[str]
    options: dict[str, Any]
    weights: str
    files: dict[str, str]  # the checksums of its edge lists and weight matrix, by path
    reader: ComponentSpec | None = None  # the function that reads `files`
    components: list[ComponentSpec] = []  # the user-defined graph, attack and aggregator


class TrialOutcome(Spec):
    """The `TRIAL_COLUMNS` of one row of a tuning table."""

    final_value: float | None = None
    cost_to_target: float | None = None
    gap: float | None = None
    status: str
    chosen: bool
    warning: str


class TuningChoice(Spec):
    """The settings that a run uses, with the table of the search that chose them."""

    chosen: dict[str, Any]
    tuning: list[dict[str, Any]] | None = None  # a row per candidate: its searched settings and its outcome
    warnings: list[str] = []
    depends_on_budget: bool = True  # if not, a search with a larger budget has the same result

    @property
    def trials(self) -> list[TrialOutcome]:
        """The outcome of each candidate. The list is empty if the run is not tuned."""
        return [
            TrialOutcome(**{name: row[name] for name in TRIAL_COLUMNS if name in row})
            for row in self.tuning or []
        ]

    @property
    def chosen_trial(self) -> TrialOutcome:
        return next(trial for trial in self.trials if trial.chosen)

    @property
    def tuning_columns(self) -> list[str]:
        """The columns of the tuning table, which include the searched settings."""
        return list(self.tuning[0]) if self.tuning else []


class PinnedChoice(TuningChoice):
    """The result of an earlier search, from a study's `pinned`. `tuning` holds the chosen row only."""

    budget: BudgetLimits
    searched: dict[str, list[Any]] = {}  # the search's ranges, from `summarize_search`
    candidates: int | None = None  # the number of rows in the search's table


class RunSpec(SplitSpec):
    """One method on one case, for any seeds."""

    shards: str | None  # the path of the shards file; None for a problem without rows
    objective: ComponentSpec
    constraint: ComponentSpec | None = None
    node_weights: NodeWeights = "equal"
    validation: float = 0.0  # the fraction of the rows that is held out
    sampling: Sampling = DEFAULT_SAMPLING
    network: NetworkSpec
    method: ComponentSpec
    metrics: list[ComponentSpec]
    budget: BudgetLimits
    clock: Clock | None = None
    start: StartOr[ResolvedStart]
    record_every: int | None = None
    records_epochs: bool = False
    saves_final: bool = False
    optimum: str | None = None  # the path of the centralized solution, if a metric needs it
    compressors: list[ComponentSpec] = []  # the user-defined compressors of all candidates
    schedules: list[ComponentSpec] = []  # the user-defined schedules of all candidates
    code: str  # the digest of the executor's code
    revision: str | None = None  # the revision of the user's code and of the files that it reads
    tuning_seeds: int | None = None
    goal: TuningSpec | None = None
    shortens_budget: bool = False  # the run ends soon after the cost at which its search reached the target
    pinned: PinnedChoice | None = None

    @property
    def has_rows(self) -> bool:
        return self.shards is not None

    @property
    def problem_spec(self) -> ProblemSpec:
        return ProblemSpec(**{name: getattr(self, name) for name in ProblemSpec.model_fields})

    @property
    def needs_search(self) -> bool:
        return bool(self.goal) and not self.pinned

    @property
    def search_spec(self) -> RunSpec:
        """This run without the fields that cannot affect the result of its search."""
        tuned_metric = self.goal.metric if self.goal else None
        tuned_cost = self.goal.cost if self.goal else None
        metrics = [
            metric
            for metric in self.metrics
            if metric.is_user_defined or tuned_metric in (metric.column, f"worst_{metric.column}")
        ]
        may_be_asynchronous = self.method.is_user_defined or is_asynchronous(METHODS.get(self.method.name))
        is_timed = "seconds" in (*self.budget, tuned_cost) or may_be_asynchronous
        needs_optimum = any(metric.name in OPTIMUM_METRICS for metric in metrics)
        return self.replace(
            metrics=metrics,
            record_every=None,
            records_epochs=False,
            saves_final=False,
            shortens_budget=False,
            optimum=self.optimum if needs_optimum else None,
            clock=replace(self.clock, ratios=None) if self.clock and is_timed else None,
        )

    def can_reuse_search(self, finished_search: RunSpec, choice: TuningChoice) -> bool:
        """Return whether this search would also give `choice`, the result of one with a smaller budget."""
        smaller_budget = finished_search.budget
        if choice.depends_on_budget or len(self.budget) > 1 or self.budget.keys() != smaller_budget.keys():
            return False
        is_larger = all(limit >= smaller_budget[name] for name, limit in self.budget.items())
        return is_larger and self.replace(budget=smaller_budget).key == finished_search.key

    @property
    def components(self) -> list[ComponentSpec]:
        return [
            *self.problem_spec.components,
            self.method,
            *self.metrics,
            *self.compressors,
            *self.schedules,
            *self.network.components,
        ]
