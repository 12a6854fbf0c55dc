"""A claim in a config. docs/claims.md describes each key."""

from typing import Self

import pydantic

from dgetlab.analysis.claims import Relation
from dgetlab.analysis.metrics import Direction
from dgetlab.config.schema import FiniteFloat, OneOrMore, Section
from dgetlab.core.columns import CASE_COLUMNS
from dgetlab.core.costs import COSTS
from dgetlab.core.errors import get_choice


class ClaimConfig(Section):
    """A comparison of methods' costs. `study.validation.validate_claim` checks it against its studies."""

    text: str
    study: OneOrMore[str]
    subject: str
    baselines: OneOrMore[str]
    cost: str
    relation: Relation
    metric: OneOrMore[str] = ["gap"]
    target: FiniteFloat | None = None
    direction: Direction | None = None
    only: dict[str, OneOrMore[str]] = {}  # the cases that are judged; by default all
    repeats: OneOrMore[str] | None = None  # the same study, tuned on other seeds

    @property
    def studies(self) -> list[str]:
        """The names of all studies that the claim reads."""
        return [*self.study, *(self.repeats or [])]

    @pydantic.model_validator(mode="after")
    def _validate_keys(self) -> Self:
        get_choice("cost", self.cost, COSTS)
        if self.repeats and len(self.study) > 1:
            raise ValueError(f"a claim with `repeats` must name one study, not {self.study}")
        if self.target is not None and len(self.metric) > 1:
            raise ValueError(f"a claim with a `target` must name one metric, not {self.metric}")
        for key in self.only:
            get_choice("key under `only`", key, dict.fromkeys(CASE_COLUMNS))
        return self
