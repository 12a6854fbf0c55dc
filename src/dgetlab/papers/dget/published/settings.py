"""The published setting, and the changes that lead from it to the setting that the paper's text describes."""

from dataclasses import dataclass, replace
from typing import Any

from dgetlab import released
from dgetlab.methods.base import Method
from dgetlab.methods.dget import DGET
from dgetlab.papers.dget.published.instances import NODE_COUNT
from dgetlab.problem.objectives import Logistic, Objective, Robust
from dgetlab.simulation.schedules import Decaying

BATCH = 64
TEXT_STEP = 0.01
# The released code sets TEXT_STEP, and divides every gradient by the number of nodes.
PUBLISHED_STEP = TEXT_STEP / NODE_COUNT
# It multiplies NEXT's step by 1 − NEXT_DECAY · step before each use.
NEXT_DECAY = 0.01


@dataclass(frozen=True)
class AblationSetting:
    """One setting of the ablation. The defaults are the published setting."""

    title: str
    has_equal_steps: bool = False  # if not, PSGD and GNSD take b/n of `step`
    counts_all_samples: bool = False  # if not, D-GET's full gradients are not counted, and NEXT's count half
    has_printed_algorithm: bool = False
    has_printed_gap: bool = False
    has_signed_labels: bool = False
    step: float = PUBLISHED_STEP  # the factor of a mean gradient

    def build_methods(self, shard_size: int) -> dict[str, Method]:
        """Return the methods by label, in the order of the paper's legends."""
        released_step = self.step * NODE_COUNT
        stochastic_step = released_step * shard_size / BATCH if self.has_equal_steps else released_step
        # This closed form is within a relative 1e-6 of the released recursion over the published iterations.
        shrinkage = NEXT_DECAY * self.step
        next_schedule = Decaying(self.step * (1 - shrinkage), 1 / shrinkage)
        # Typed as Any because `simulate` also accepts a schedule in the field `step`.
        next_step: Any = next_schedule if self.step == PUBLISHED_STEP else self.step
        dget = DGET(self.step, BATCH) if self.has_printed_algorithm else released.DGET(released_step, BATCH)
        return {
            "NEXT": released.NEXT(next_step),
            "PSGD": released.PSGD(stochastic_step, BATCH),
            "GNSD": released.GNSD(stochastic_step, BATCH),
            "D-GET": dget,
        }

    def build_objective(self, name: str) -> Objective:
        """Return the objective "logistic" or "robust". The coding of the labels changes only the robust loss."""
        if name == "logistic":
            return Logistic()
        return Robust() if self.has_signed_labels else released.RobustOnZeroOne()


PUBLISHED = AblationSetting("As published")
EQUAL_STEPS = replace(PUBLISHED, title="Equal steps", has_equal_steps=True)
ALL_SAMPLES = replace(EQUAL_STEPS, title="Full gradients charged", counts_all_samples=True)
PRINTED_ALGORITHM = replace(ALL_SAMPLES, title="Algorithm 1 as printed", has_printed_algorithm=True)
PRINTED_GAP = replace(PRINTED_ALGORITHM, title="The paper's gap (4)", has_printed_gap=True)
SIGNED_LABELS = replace(PRINTED_GAP, title="Labels ±1", has_signed_labels=True)
TEXT = replace(SIGNED_LABELS, title="The text's step, 0.01", step=TEXT_STEP)
ABLATION = (PUBLISHED, EQUAL_STEPS, ALL_SAMPLES, PRINTED_ALGORITHM, PRINTED_GAP, SIGNED_LABELS, TEXT)
