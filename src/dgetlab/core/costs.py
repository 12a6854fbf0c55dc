"""The registry of costs, and the counter that accumulates them for a group of lanes.

To add a cost, add a `CostSpec` to `COSTS` and charge it in the oracle or the channel, as in
`costs.messages = costs.messages + 1`. It is then a trace column, a budget, an axis, and a cost for tuning and claims.
"""

from collections.abc import Container
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

from dgetlab.core.arrays import Floats, Integers, Mask

# A scalar while all lanes have the same total, which is faster, and an array of shape (lanes,) once they differ.
type CostTotal = float | Integers | Floats


@dataclass(frozen=True)
class CostSpec:
    """The definition of one cost.

    Args:
        name: The name of its `CostCounter` attribute, trace column, budget keyword and config key.
        axis_label: Its label in a figure.
        dtype: `int` for a count, or else `float`. It is the type of the column and of the budget.
        requires: "clock" if only a run with a clock has this cost, and "rows" if only a problem with rows has it.
    """

    name: str
    axis_label: str
    dtype: type[int] | type[float] = int
    requires: Literal["clock", "rows"] | None = None

    @property
    def is_counted(self) -> bool:
        """Whether the cost takes only integer values."""
        return self.dtype is int


COSTS = {
    spec.name: spec
    for spec in [
        CostSpec("samples", "Samples, all nodes"),
        CostSpec("gradients", "Row gradients, all nodes"),
        CostSpec("epochs", "Epochs", dtype=float, requires="rows"),
        CostSpec("rounds", "Communication rounds"),
        CostSpec("bits", "Bits sent"),
        CostSpec("seconds", "Simulated seconds", dtype=float, requires="clock"),
    ]
}
# The integer cost columns that every trace has.
COUNTED_COSTS = [name for name, spec in COSTS.items() if spec.is_counted and spec.requires is None]
# `epochs` and `seconds` are derived. `server_rounds` is a part of `rounds`, and not a cost itself.
_COUNTER_NAMES = (*(name for name in COSTS if name not in ("epochs", "seconds")), "server_rounds")


def find_cost_columns(columns: Container[str]) -> list[str]:
    """Return the names of the costs that occur in `columns`, in the order of `COSTS`."""
    return [name for name in COSTS if name in columns]


class Timekeeper(Protocol):
    """Receives the events that take simulated time. `network.timeline.Timeline` implements and documents it."""

    @property
    def seconds(self) -> Floats: ...

    def get_seconds_at_ratios(self) -> dict[str, Floats]: ...

    def add_computation(self, gradient_counts: int | Integers, /) -> None: ...

    # `operator` is the round's mixing operator, whose class is defined in a higher layer.
    def complete_graph_round(
        self, operator: Any, link_mask: Mask | None, bits: int, lane_indices: Integers | None, /
    ) -> None: ...

    def complete_server_round(
        self, node_mask: Mask | None, upload_bits: int, download_bits: int, lane_indices: Integers | None, /
    ) -> None: ...


class CostCounter:
    """The cumulative costs of one group of lanes, with one `CostTotal` attribute for each entry of `COSTS`.

    Charge with `costs.bits = costs.bits + amount`. Do not use `+=`, which would also modify an array that a
    caller has read earlier. An attribute that is not in the registry raises an `AttributeError`.

    Args:
        timeline: The source of `seconds`, if the run has a clock.

    Attributes:
        epoch_size: The samples in one epoch, which is the sum of the nodes' row counts. The oracle sets it.
        staleness: That of the latest arrival in each lane, or None if the method is synchronous.
        arrival_index: Selects that arrival's node and its neighbour from an iterate, or all nodes before the first.
    """

    __slots__ = (*_COUNTER_NAMES, "timeline", "epoch_size", "staleness", "arrival_index")

    def __init__(self, timeline: Timekeeper | None = None) -> None:
        self.timeline = timeline
        self.epoch_size: CostTotal = 1
        self.staleness: Integers | None = None
        self.arrival_index: tuple[Integers, ...] = ()
        for name in _COUNTER_NAMES:
            setattr(self, name, 0)

    @property
    def epochs(self) -> CostTotal:
        return self.samples / self.epoch_size

    @property
    def seconds(self) -> CostTotal:
        return self.timeline.seconds if self.timeline else 0.0

    if TYPE_CHECKING:  # a type checker cannot evaluate `__slots__`

        def __getattr__(self, name: str) -> Any: ...

        def __setattr__(self, name: str, value: object) -> None: ...
