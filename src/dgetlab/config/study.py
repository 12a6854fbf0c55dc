"""The settings of a study. docs/configuration.md describes each key."""

import re
from collections import Counter
from dataclasses import fields
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import Field

from dgetlab.analysis.metrics import Direction
from dgetlab.config.entries import (
    DatasetConfig,
    MethodConfig,
    MetricConfig,
    ObjectiveConfig,
    PartitionConfig,
    ProblemConfig,
)
from dgetlab.config.graphs import GraphConfig, WeightsConfig
from dgetlab.config.schema import Count, FiniteFloat, Label, OneOrMore, PositiveFloat, Section, Seed
from dgetlab.config.sweeps import expand_swept_entries
from dgetlab.core import limits
from dgetlab.core.clock import Clock
from dgetlab.core.costs import COSTS
from dgetlab.core.errors import get_choice
from dgetlab.core.sampling import DEFAULT_SAMPLING, Sampling
from dgetlab.results.specs import NodeWeights, StartOr, StoredStart
from dgetlab.results.study_record import select_limits
from dgetlab.results.style import Style
from dgetlab.simulation.budget import BUDGET_NAMES, check_cost_requirements
from dgetlab.tuning.candidates import FIRST_TUNING_SEED

Targets = OneOrMore[FiniteFloat]
# One limit, or one for each data set's label.
BudgetLimit = int | float | dict[str, int | float]
INTEGER_BUDGETS = pydantic.TypeAdapter(dict[str, Count | dict[str, Count]], config=Section.model_config)
FLOAT_BUDGETS = pydantic.TypeAdapter(
    dict[str, PositiveFloat | dict[str, PositiveFloat]], config=Section.model_config
)
# A study of `problems` has none of these keys.
DATA_KEYS = ("datasets", "objectives", "partitions")
START_FILE_SUFFIXES = (".npy", ".npz")
STUDY_NAME = re.compile(r"[^\W_]([\w .-]{0,78}\w)?")
RESERVED_STUDY_NAMES = ("theory", "report.html", "claims.csv", "explore.ipynb")  # other entries of results/


class CaseLabels(Section):
    """The labels of a case, as in the stored traces."""

    dataset: str
    objective: str
    graph: str
    nodes: Count
    weights: str
    partition: str


class PinnedRun(Section):
    """The result of one search."""

    method: str
    target: FiniteFloat | None = None
    settings: dict[str, Any]  # only those that were searched
    budget: dict[str, Count | PositiveFloat] = Field(default={})  # the limits that are lower than the study's
    # The next four fields are from the chosen row of the tuning table.
    cost_to_target: FiniteFloat | None = None
    final_value: FiniteFloat | None = None
    status: str = "ok"
    warning: str = ""
    notes: list[str] = Field(default=[])  # the warnings that the search's runs emitted
    searched: dict[str, list[Any]] = Field(default={})  # the range of each searched setting
    candidates: Count | None = None


class PinnedCase(Section):
    case: CaseLabels
    runs: OneOrMore[PinnedRun]


class StudyConfig(Section):
    """A study as its config gives it. `study.expansion` assigns its labels and validates it against the files."""

    name: str
    datasets: OneOrMore[DatasetConfig] = []
    problems: OneOrMore[ProblemConfig] = []  # instead of DATA_KEYS
    methods: OneOrMore[MethodConfig]
    objectives: OneOrMore[ObjectiveConfig] = [ObjectiveConfig(name="logistic")]
    graphs: OneOrMore[GraphConfig] = [GraphConfig(name=["path"])]
    nodes: OneOrMore[Count] = [10]
    weights: OneOrMore[WeightsConfig] = [WeightsConfig(name="default")]
    partitions: OneOrMore[PartitionConfig] = [PartitionConfig(name="shuffled")]
    metrics: list[MetricConfig] = []
    seeds: Count | OneOrMore[Annotated[Seed, Field(lt=FIRST_TUNING_SEED)]] = 10
    tuning_seeds: Annotated[Count, Field(le=1000)] = 3
    search: Annotated[Count, Field(le=1000)] = 1  # another value repeats the tuning on other seeds
    tune_for: Literal["hardest", "each"] = "hardest"
    pinned: OneOrMore[PinnedCase] | None = None  # the results of the searches, which then do not run
    schedule: str | dict[str, Any] | list[Any] | None = None  # the default of the methods that have a step
    sampling: Sampling = DEFAULT_SAMPLING  # the default of all methods
    node_weights: NodeWeights = "equal"
    start: StartOr[StoredStart] = "shared"
    save: Literal["final"] | None = None
    record_every: Count | None = None
    inputs: list[str] = []
    metric: str = "gap"  # the metric that is tuned for and tabulated
    direction: Direction | None = None
    # Targets may be given by data set, and within that by objective.
    targets: dict[str, dict[str, Targets] | Targets] | Targets | None = None
    cost: str | None = None
    label: Label | None = None  # the study's name on the claims page
    note: str | None = None  # a one-sentence description for its pages
    caveat: str | None = None  # shown with each of its figures and verdicts
    style: Style = Style()
    average: Literal["median", "mean"] = "median"
    columns: dict[
        str, str
    ] = {}  # the columns that claims and the paper's figures read instead of the defaults
    clock: Clock | None = None
    # In a config, each budget is a key of the study. The keys follow the registry of costs.
    budgets: dict[str, BudgetLimit] = {}

    @classmethod
    def list_keys(cls) -> list[str]:
        return [*(key for key in cls.model_fields if key != "budgets"), *BUDGET_NAMES]

    @property
    def seed_list(self) -> list[int]:
        return list(range(self.seeds)) if isinstance(self.seeds, int) else self.seeds

    def get_budget(self, dataset_label: str) -> dict[str, int | float]:
        """Return the limits that apply to a data set, by the name of the cost."""
        return select_limits(self.budgets, dataset_label)

    def get_targets(self, dataset_label: str, objective_label: str) -> list[float]:
        """Return the targets for a data set and an objective, which may be none."""
        targets = self.targets.get(dataset_label) if isinstance(self.targets, dict) else self.targets
        return (targets.get(objective_label) if isinstance(targets, dict) else targets) or []

    @classmethod
    def _parse_keys(cls, raw_section: dict[str, object]) -> dict[str, object]:
        raw_study = super()._parse_keys(raw_section)
        budgets = {name: raw_study[name] for name in BUDGET_NAMES if raw_study.get(name) is not None}
        # As for a budget, null removes `datasets` or `problems`, which a YAML merge key may have added.
        removed_keys = {
            *BUDGET_NAMES,
            *(key for key in ("datasets", "problems") if raw_study.get(key) is None),
        }
        return {key: value for key, value in raw_study.items() if key not in removed_keys} | {
            "budgets": budgets
        }

    @pydantic.model_serializer(mode="wrap")
    def _flatten_budgets(self, serialize: pydantic.SerializerFunctionWrapHandler) -> dict[str, Any]:
        raw_study = serialize(self)
        budgets = raw_study.pop("budgets", {})
        return raw_study | dict.fromkeys(BUDGET_NAMES) | budgets

    @pydantic.field_validator("budgets", mode="before")
    @classmethod
    def _validate_budgets(cls, raw_budgets: dict[str, object]) -> dict[str, object]:
        budgets: dict[str, object] = {}
        for name, limit in raw_budgets.items():
            is_integer = name not in COSTS or COSTS[name].is_counted
            budgets |= (INTEGER_BUDGETS if is_integer else FLOAT_BUDGETS).validate_python({name: limit})
        return budgets

    @pydantic.field_validator(*DATA_KEYS, "problems", "graphs", "metrics", mode="before")
    @classmethod
    def _expand_swept_entries(cls, raw_entries: object) -> object:
        return expand_swept_entries(raw_entries)

    @pydantic.field_validator("start", mode="before")
    @classmethod
    def _parse_start_file(cls, start: object) -> object:
        return {"file": start} if isinstance(start, str) and start.endswith(START_FILE_SUFFIXES) else start

    @pydantic.field_validator("clock", mode="before")
    @classmethod
    def _validate_clock_keys(cls, raw_clock: object) -> object:
        for key in raw_clock if isinstance(raw_clock, dict) else ():
            get_choice("key", key, {field.name: field for field in fields(Clock)})
        return raw_clock

    @pydantic.field_validator("name")
    @classmethod
    def _validate_name(cls, name: str) -> str:
        if not STUDY_NAME.fullmatch(name) or name.lower() in RESERVED_STUDY_NAMES:
            raise ValueError(
                f"{name!r} cannot name a directory in results/: use up to 80 letters, digits, spaces and . _ -, "
                f"starting with a letter or digit, and none of {', '.join(RESERVED_STUDY_NAMES)}"
            )
        return name

    @pydantic.model_validator(mode="after")
    def _validate_data_keys(self) -> Self:
        if not (self.datasets or self.problems):
            raise ValueError("`datasets` is missing; a study needs it, or else `problems`")
        for key in DATA_KEYS:
            if self.problems and key in self.model_fields_set:
                raise ValueError(f"`{key}` cannot be combined with `problems`, which have no rows")
        return self

    @pydantic.model_validator(mode="after")
    def _validate_costs(self) -> Self:
        if self.cost:
            get_choice("cost", self.cost, dict.fromkeys(BUDGET_NAMES))
        for cost in (self.cost, *(name for name, limit in self.budgets.items() if limit)):
            check_cost_requirements(cost, self.clock)
        return self

    @pydantic.model_validator(mode="after")
    def _validate_seeds_and_nodes(self) -> Self:
        seed_count = self.seeds if isinstance(self.seeds, int) else len(self.seeds)
        limits.check_limit(limits.MAX_SEEDS, seed_count, "seeds")
        for key, values in ("seeds", self.seed_list), ("nodes", self.nodes):
            for value, count in Counter(values).items():
                if count > 1:
                    raise ValueError(f"{key} holds {value} twice; list each value once")
        return self
