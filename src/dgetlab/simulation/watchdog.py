"""Abort a run that would never end, or that solves the wrong problem."""

import numpy as np

from dgetlab.core.control import RunControl
from dgetlab.core.errors import InputError
from dgetlab.methods.base import Method
from dgetlab.methods.needs import make_ignored_term_error
from dgetlab.simulation.budget import UsedFraction

# A method that uses none of its budget in this many iterations is assumed never to end.
STALL_TIMEOUT_ITERATIONS = 10_000
# A method that has not accessed the objective's l1 term or constraint by this iteration is assumed to ignore it.
PROX_TIMEOUT_ITERATIONS = 200


class Watchdog:
    """The periodic checks of one group of lanes. Call `check` when the run reaches `next_iteration`.

    Args:
        method: The method, for error messages.
        control: The control state that the method's oracle updates.
        has_nonsmooth_term: Whether the method must access `oracle.l1` or `oracle.prox`.
    """

    def __init__(self, method: Method, control: RunControl, has_nonsmooth_term: bool) -> None:
        self.next_iteration = 0
        self._method = method
        self._control = control
        self._has_nonsmooth_term = has_nonsmooth_term
        self._previous_usage = -1.0

    def check(self, iteration: int, used_fraction: UsedFraction) -> None:
        """Raise an `InputError` if a timeout expires at `iteration`, and advance `next_iteration`."""
        if iteration == PROX_TIMEOUT_ITERATIONS:
            self.check_nonsmooth_accessed(iteration)
        if iteration % STALL_TIMEOUT_ITERATIONS == 0:
            self._check_progress(float(np.sum(used_fraction)))
        self.next_iteration = (iteration // STALL_TIMEOUT_ITERATIONS + 1) * STALL_TIMEOUT_ITERATIONS
        if iteration < PROX_TIMEOUT_ITERATIONS:
            self.next_iteration = min(self.next_iteration, PROX_TIMEOUT_ITERATIONS)

    def check_nonsmooth_accessed(self, iteration: int) -> None:
        """Raise an `InputError` if the method has run for `iteration` > 0 iterations and ignored that term."""
        if self._has_nonsmooth_term and iteration and not self._control.nonsmooth_accessed:
            raise make_ignored_term_error(self._method)

    def _check_progress(self, usage: float) -> None:
        if usage == self._previous_usage:
            raise InputError(
                f"{self._method} has stopped spending its budget for {STALL_TIMEOUT_ITERATIONS:,} iterations; "
                "add `iterations`"
            )
        self._previous_usage = usage
