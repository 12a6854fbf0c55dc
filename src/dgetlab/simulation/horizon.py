"""Count the iterations that a budget allows, which some step schedules need in advance."""

import math

import numpy as np

from dgetlab.core.clock import Clock, is_asynchronous
from dgetlab.core.control import RunControl
from dgetlab.core.costs import CostCounter
from dgetlab.core.sampling import DEFAULT_SAMPLING, Sampling
from dgetlab.methods import METHODS
from dgetlab.methods.base import Method
from dgetlab.network.topology import Network
from dgetlab.problem.problem import Problem
from dgetlab.simulation.budget import Budget
from dgetlab.simulation.iterates import Lane, check_compatibility, make_exhausted_error, start_lanes
from dgetlab.simulation.watchdog import Watchdog

# The seed is fixed, so that all seeds of a run get the same horizon.
PILOT_SEED = 0
# If a built-in method has the same cost in each of this many first iterations, that cost is extrapolated.
EXTRAPOLATION_ITERATIONS = 64
RELATIVE_TOLERANCE = 1e-12


def count_iterations(
    method: Method,
    problem: Problem,
    network: Network,
    budget: Budget,
    clock: Clock | None = None,
    sampling: Sampling = DEFAULT_SAMPLING,
) -> int:
    """Return the iteration at which `budget` ends a run of `method` with the seed `PILOT_SEED`.

    A budget of costs takes a pilot lane, which evaluates no metric and continues after an overflow.
    """
    if budget.iterations is not None and not budget.cost_limits:
        return budget.iterations
    check_compatibility(method, problem, network)
    costs = CostCounter()
    control = RunControl()
    watchdog = Watchdog(method, control, has_nonsmooth_term=False)  # the actual run checks that term
    x = np.broadcast_to(problem.start(PILOT_SEED), (1, problem.nodes, problem.features)).copy()
    iterates = start_lanes(
        method,
        problem,
        network,
        [Lane(0, PILOT_SEED)],
        x,
        costs,
        clock=clock,
        control=control,
        sampling=sampling,
    )
    is_periodic = type(method) in METHODS.values() and not is_asynchronous(method)
    history_length = EXTRAPOLATION_ITERATIONS + len(network.phases) if is_periodic else 0
    cost_history: list[list[float]] = []
    with np.errstate(all="ignore"):
        for iteration, _ in enumerate(iterates):
            used_fraction = budget.compute_used_fraction(iteration, costs)
            if not isinstance(used_fraction, float):
                used_fraction = used_fraction.item()
            if used_fraction >= 1:
                return iteration
            if iteration <= history_length:
                cost_history.append([np.max(getattr(costs, name)) for name in budget.cost_limits])
            if iteration == history_length > 0 and _is_linear(cost_history):
                return math.ceil(iteration / used_fraction * (1 - RELATIVE_TOLERANCE))
            if iteration == watchdog.next_iteration:
                watchdog.check(iteration, used_fraction)
    raise make_exhausted_error(method, iteration)


def _is_linear(cumulative_costs: list[list[float]]) -> bool:
    """Return whether each cost grew by the same positive amount in every iteration."""
    increments = np.diff(cumulative_costs, axis=0)
    return bool(increments.all() and np.allclose(increments, increments[0], RELATIVE_TOLERANCE, 0))
