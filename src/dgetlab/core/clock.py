"""A time model: the simulated duration of a gradient and of a message."""

from typing import Annotated, Literal, Self

import pydantic

from dgetlab.core.errors import InputError


def _reject_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {value}")
    return value


_Finite = Annotated[float, pydantic.BeforeValidator(_reject_boolean), pydantic.Field(allow_inf_nan=False)]
_Seconds = Annotated[_Finite, pydantic.Field(ge=0)]
_Positive = Annotated[_Finite, pydantic.Field(gt=0)]

# Every half power of ten from 1 to 10^7, rounded to one significant digit.
DEFAULT_RATIOS = tuple(float(f"{10 ** (exponent / 2):.1g}") for exponent in range(15))
MAX_RATIO_COUNT = 100


@pydantic.dataclasses.dataclass(frozen=True, config=pydantic.ConfigDict(extra="forbid"))
class Clock:
    """A time model, which adds the cost `seconds` to a run. It changes no iterate of a synchronous method.

    Each node has its own time. In a round it waits for the last message that it receives, which arrives
    `latency + bits / bandwidth` after its sender was ready. `seconds` is the maximum time over the nodes.

    Args:
        gradient: The duration of one row's gradient, in seconds.
        latency: The duration of a message in seconds, independent of its size.
        bandwidth: The bits per second of each link. By default it is unlimited.
        slowness: One factor per node, which multiplies the duration of its gradients.
        stragglers: The probability that a node is a straggler between two consecutive rounds.
        straggler_slowness: The additional factor on the duration of a straggler's gradients.
        ratios: Each ratio adds a column such as `seconds_at_100`. It holds the time with all message durations
            scaled so that sending x takes as long as that many rows' gradients.
        distribution: The law of a random factor with the mean 1 on a node's computation between two rounds:
            "fixed", "exponential", "uniform" on [0, 2], or "half_normal".

    Examples:
        >>> clock = Clock(gradient=1e-6, latency=1e-3, bandwidth=1e9, stragglers=0.1)
    """

    gradient: _Seconds = 0.0
    latency: _Seconds = 0.0
    bandwidth: _Positive | None = None
    slowness: tuple[_Positive, ...] | None = None
    stragglers: Annotated[_Finite, pydantic.Field(ge=0, le=1)] = 0.0
    straggler_slowness: Annotated[_Finite, pydantic.Field(ge=1)] = 10.0
    ratios: Annotated[tuple[_Positive, ...], pydantic.Field(max_length=MAX_RATIO_COUNT)] | None = None
    distribution: Literal["fixed", "exponential", "uniform", "half_normal"] = "fixed"

    @pydantic.field_validator("bandwidth", mode="before")
    @classmethod
    def _convert_infinity_to_none(cls, value: object) -> object:
        return None if value == float("inf") else value

    @pydantic.model_validator(mode="after")
    def _validate_durations(self) -> Self:
        if not (self.gradient or self.compute_message_seconds(1)):
            raise ValueError(
                "on this clock nothing takes any time; set `gradient`, `latency` or `bandwidth` above 0"
            )
        if not self.gradient and (self.slowness or self.stragglers):
            raise ValueError("`slowness` and `stragglers` slow down gradients, so `gradient` must be above 0")
        if not self.gradient and self.distribution != "fixed":
            raise ValueError("`distribution` varies the duration of gradients, so `gradient` must be above 0")
        if self.ratios and not self.has_ratio:
            raise ValueError("`ratios` need a clock on which both gradients and messages take time")
        return self

    @property
    def has_ratio(self) -> bool:
        """Whether both gradients and messages have a positive duration."""
        return bool(self.gradient and self.compute_message_seconds(1))

    def compute_message_seconds(self, bits: int) -> float:
        """Return the duration of a message of `bits` bits."""
        return self.latency + (bits / self.bandwidth if self.bandwidth else 0.0)

    def validate_node_count(self, node_count: int) -> None:
        """Raise an `InputError` unless `slowness` is unset or has `node_count` factors."""
        if self.slowness is not None and len(self.slowness) != node_count:
            raise InputError(
                f"the clock's slowness has {len(self.slowness)} factors, but there are {node_count} nodes"
            )


def is_asynchronous(method: object) -> bool:
    """Return whether a method, or its class, declares in its `needs` that the clock determines its iterates."""
    return hasattr(method, "needs") and method.needs.asynchronous
