"""The limits and signals that interrupt a running method from inside the oracle or the channel."""

import math
from concurrent.futures import CancelledError
from dataclasses import dataclass, field

from dgetlab.core import limits


class CallLimitExceeded(Exception):
    """Raised when a method makes more than `RunControl.max_call_count` calls without yielding an iterate."""


class MemoryBudgetExceeded(Exception):
    """Raised when a lane allocates `element_count` > `RunControl.max_elements_per_lane`.

    The `LaneScheduler` then restarts with smaller groups.
    """

    def __init__(self, element_count: int) -> None:
        self.element_count = element_count


@dataclass(slots=True)
class CancellationToken:
    """A flag that threads share. Every call reads it, and an attribute is faster than `threading.Event.is_set`."""

    is_set: bool = False


@dataclass(slots=True)
class RunControl:
    """The control state of one group of lanes, which its oracle, its channel and the driver share.

    Args:
        max_call_count: The limit on calls to the oracle and the channel between two iterates.
        max_elements_per_lane: The limit on the size of one lane's batch or gradient table.
        cancelled: When it is set, the next call raises `CancelledError`. All groups of a run share it.
    """

    max_call_count: int = limits.MAX_CALLS_PER_ITERATE
    max_elements_per_lane: float = math.inf
    cancelled: CancellationToken = field(default_factory=CancellationToken)
    call_count: int = field(default=0, init=False)  # since the last iterate
    iteration: int = field(default=0, init=False)  # the number of iterates that the method has yielded
    nonsmooth_accessed: bool = field(default=False, init=False)  # set by `oracle.l1` and `oracle.prox`

    def count_call(self) -> None:
        """Count one call, and raise `CallLimitExceeded` or `CancelledError` if the method must stop."""
        self.call_count += 1
        if self.call_count > self.max_call_count:
            raise CallLimitExceeded
        if self.cancelled.is_set:
            raise CancelledError

    def check_allocation(self, element_count: int) -> None:
        """Raise `MemoryBudgetExceeded` unless each lane may allocate `element_count` elements."""
        if element_count > self.max_elements_per_lane:
            raise MemoryBudgetExceeded(element_count)
