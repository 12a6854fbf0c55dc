"""Print a job's progress as lines of text. A progress bar would garble the output of concurrent jobs."""

import time
from collections.abc import Iterator, Sequence

from dgetlab.simulation.progress import current_listener

PRINT_INTERVAL_SECONDS = 10


class _ProgressPrinter:
    """Prints the progress of a job's current run. A search has no known length, so its simulations are counted."""

    def __init__(self, stage: str, title: str, run_count: int) -> None:
        self._stage = stage
        self._title = title
        self._run_count = run_count
        self._run_number = 0
        self._simulation_count = 0
        self._fraction = 0.0
        self._last_print_time = time.monotonic()

    def start_run(self) -> None:
        self._run_number += 1
        self._simulation_count = 0
        self._fraction = 0.0

    def report_start(self) -> None:
        self._simulation_count += 1
        self._print_if_due()

    def report_fraction(self, fraction: float) -> None:
        self._fraction = max(self._fraction, fraction)
        self._print_if_due()

    def _print_if_due(self) -> None:
        if time.monotonic() - self._last_print_time < PRINT_INTERVAL_SECONDS:
            return
        self._last_print_time = time.monotonic()
        position = f"{self._run_number} of {self._run_count}"
        if self._stage == "tune":
            progress = f"search {position}, simulation {self._simulation_count}"
        else:
            progress = f"run {position}, {self._fraction:.0%}"
        print(f"  {self._stage} {self._title}: {progress}", flush=True)


def track_progress[T](runs: Sequence[T], stage: str, title: str) -> Iterator[T]:
    """Yield `runs`, and print their progress at most every PRINT_INTERVAL_SECONDS, after `stage` and `title`."""
    printer = _ProgressPrinter(stage, title, len(runs))
    current_listener.set(printer)
    for run in runs:
        printer.start_run()
        yield run
