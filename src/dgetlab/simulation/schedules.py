"""Step schedules: functions from the iteration t to the step that leads from x^t to x^{t+1}."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from typing import TYPE_CHECKING

import pydantic

from dgetlab.methods.base import Count, NonNegative, Positive

_validated_dataclass = pydantic.dataclasses.dataclass(frozen=True, config=pydantic.ConfigDict(extra="forbid"))


def _compute_warmup_step(initial: float, iteration: int, warmup: int) -> float:
    """Return the step of a linear ramp that starts above 0 and reaches `initial` in iteration `warmup` − 1."""
    return initial * (iteration + 1) / warmup


@pydantic.dataclasses.dataclass(frozen=True)
class Decaying:
    """The step initial / (1 + max(0, t − hold)/decay)^power from x^t to x^{t+1}.

    Args:
        initial: The step at t = 0.
        decay: The time scale, in iterations. With `power` 1 the step has halved at t = hold + decay.
        power: The exponent.
        hold: The number of iterations for which the step first stays at `initial`.
    """

    initial: Positive
    decay: Positive
    power: Positive = 1.0
    hold: NonNegative = 0

    def __call__(self, iteration: int) -> float:
        elapsed = iteration - self.hold if iteration > self.hold else 0
        return self.initial / (1 + elapsed / self.decay) ** self.power


class _ScheduleWithHorizon(ABC):
    """A warm-up, and then a decay that ends at `iterations`."""

    if TYPE_CHECKING:  # the subclasses declare these fields, each in its own order
        initial: float
        iterations: int
        warmup: int

    def __post_init__(self) -> None:
        if self.warmup >= self.iterations:
            raise ValueError(
                f"warmup is {self.warmup}, but must be less than iterations, which is {self.iterations}"
            )

    def __call__(self, iteration: int) -> float:
        if iteration < self.warmup:
            return _compute_warmup_step(self.initial, iteration, self.warmup)
        progress = (iteration - self.warmup) / (self.iterations - self.warmup)
        return self._compute_step(min(1.0, progress))

    @abstractmethod
    def _compute_step(self, progress: float) -> float:
        """Return the step after the fraction `progress` of the decay."""


@_validated_dataclass
class PolynomialDecay(_ScheduleWithHorizon):
    """The step initial · max(0, 1 − t/iterations)^power. It needs its horizon in advance, and is 0 from there on.

    Args:
        initial: The largest step.
        iterations: The horizon, including the warm-up.
        power: The exponent. With 1 the decay is linear.
        warmup: The number of iterations in which the step first increases linearly to `initial`.
    """

    initial: Positive
    iterations: Count
    power: Positive = 2
    warmup: pydantic.NonNegativeInt = 0

    def _compute_step(self, progress: float) -> float:
        return self.initial * (1 - progress) ** self.power


@_validated_dataclass
class CosineDecay(_ScheduleWithHorizon):
    """A step that decreases along half a cosine period from `initial` to `final`. It needs its horizon in advance.

    Args:
        initial: The largest step.
        iterations: The horizon, including the warm-up.
        warmup: The number of iterations in which the step first increases linearly to `initial`.
        final: The step from the horizon on.
    """

    initial: Positive
    iterations: Count
    warmup: pydantic.NonNegativeInt = 0
    final: NonNegative = 0

    def _compute_step(self, progress: float) -> float:
        return self.final + (self.initial - self.final) * (1 + math.cos(math.pi * progress)) / 2


@_validated_dataclass
class StepDecay:
    """A step that is multiplied by `factor` at each milestone.

    Args:
        initial: The step before the first milestone.
        factor: The multiplier.
        milestones: The iterations at which the step is multiplied by `factor`.
        warmup: The number of iterations in which the step first increases linearly.
    """

    initial: Positive
    factor: Positive
    milestones: tuple[Count, ...]
    warmup: pydantic.NonNegativeInt = 0

    def __call__(self, iteration: int) -> float:
        step = self.initial * self.factor ** bisect_right(sorted(self.milestones), iteration)
        return _compute_warmup_step(step, iteration, self.warmup) if iteration < self.warmup else step


@_validated_dataclass
class ConstantStep:
    """A step that stays at `initial` after a linear increase over the first `warmup` iterations."""

    initial: Positive
    warmup: pydantic.NonNegativeInt = 0

    def __call__(self, iteration: int) -> float:
        if iteration < self.warmup:
            return _compute_warmup_step(self.initial, iteration, self.warmup)
        return self.initial


SCHEDULES = {
    "polynomial": PolynomialDecay,
    "cosine": CosineDecay,
    "step": StepDecay,
    "constant": ConstantStep,
    "inverse_time": Decaying,
}
