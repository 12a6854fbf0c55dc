"""Report the progress of a run to a progress bar and to an optional listener."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

lazy from tqdm import tqdm

DELAY_SECONDS = 1.0
TICKS_PER_GROUP = 200

# Called with the used fraction of a group's budget. It returns the fraction at which to call it next.
type ProgressCallback = Callable[[float], float]


class ProgressListener(Protocol):
    """Receives the progress of simulations. A search runs many, and one that restarts repeats its fractions."""

    def report_start(self) -> None:
        """Called before each simulation of a set of lanes."""

    def report_fraction(self, fraction: float) -> None:
        """Called with the completed fraction of the current run."""


# The pipeline sets the listener.
current_listener: ContextVar[ProgressListener | None] = ContextVar("listener", default=None)
_current_span: ContextVar[tuple[float, float]] = ContextVar("span", default=(0.0, 1.0))


@contextmanager
def report_within(offset: float, width: float) -> Iterator[None]:
    """Report the enclosed simulation as the fractions from `offset` to `offset + width` of its run."""
    with _current_span.set((offset, width)):
        yield


class Progress:
    """The combined progress of `group_count` groups of lanes."""

    def __init__(self, title: str, group_count: int) -> None:
        self._listener = current_listener.get()
        self._completed_ticks = 0
        self._total_ticks = group_count * TICKS_PER_GROUP
        self._offset, self._width = _current_span.get()
        if self._listener:
            self._listener.report_start()
        self._bar = tqdm(
            desc=title,
            total=self._total_ticks,
            bar_format="{l_bar}{bar}| {elapsed} < {remaining}",
            delay=DELAY_SECONDS,
            leave=False,
            # None hides the bar unless stderr is a terminal, which Jupyter's is not.
            disable=False if "ipykernel" in sys.modules else None,
        )

    def close(self) -> None:
        self._bar.close()

    def make_callback(self) -> ProgressCallback:
        """Return the callback of one group."""
        reported_ticks = 0

        def report_progress(used_fraction: float) -> float:
            nonlocal reported_ticks
            ticks = min(int(used_fraction * TICKS_PER_GROUP), TICKS_PER_GROUP)
            if ticks > reported_ticks:
                self._advance(ticks - reported_ticks)
                reported_ticks = ticks
            return (reported_ticks + 1) / TICKS_PER_GROUP

        return report_progress

    def _advance(self, tick_count: int) -> None:
        self._bar.update(tick_count)
        self._completed_ticks += tick_count
        if self._listener:
            self._listener.report_fraction(
                self._offset + self._width * self._completed_ticks / self._total_ticks
            )
