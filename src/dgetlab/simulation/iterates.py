"""Start a method on a group of lanes, and validate the iterates that it yields."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from dgetlab.core.arrays import FLOAT64, Floats
from dgetlab.core.clock import Clock, is_asynchronous
from dgetlab.core.control import CallLimitExceeded, RunControl
from dgetlab.core.costs import CostCounter
from dgetlab.core.errors import ContractError, InputError, get_source_location
from dgetlab.core.sampling import DEFAULT_SAMPLING, Sampling
from dgetlab.methods.base import Iterates, Method
from dgetlab.methods.needs import check_clock, check_needs, check_objective_support
from dgetlab.network.channel import Channel
from dgetlab.network.timeline import Timeline
from dgetlab.network.topology import Network
from dgetlab.problem.oracle import Oracle
from dgetlab.problem.problem import Problem
from dgetlab.problem.stacked_backends import find_lane_ranges
from dgetlab.simulation.extras import Extras
from dgetlab.simulation.node_weights import apply_node_weights
from dgetlab.simulation.stacked import stack_problems
from dgetlab.simulation.steps import LaneSteps, Schedule

type IterateStream = Iterator[tuple[Floats, Extras]]


class Lane(NamedTuple):
    """One seed at one step."""

    number: int  # its index among all lanes of the run
    seed: int
    step: Schedule | None = None  # None keeps the method's step


def check_compatibility(method: Method, problem: Problem, network: Network) -> None:
    """Raise an `InputError` unless `method` can run on `problem` and `network`."""
    if network.nodes != problem.nodes:
        raise InputError(f"the network has {network.nodes} nodes and the problem {problem.nodes}")
    check_objective_support(method, problem.objective)
    check_needs(method, network)


def start_lanes(
    method: Method,
    problem: Problem | Sequence[Problem],
    network: Network,
    lanes: Sequence[Lane],
    x: Floats,
    costs: CostCounter,
    *,
    clock: Clock | None = None,
    control: RunControl | None = None,
    sampling: Sampling = DEFAULT_SAMPLING,
    with_initial_extras: bool = False,
) -> IterateStream:
    """Create the oracle and the channel of `lanes`, and return the iterator of `generate_iterates`.

    Args:
        problem: The problem of all lanes, or one for each lane.
        x: The start, of shape (lanes, nodes, features).
        costs: The counter that the oracle and the channel charge. With a `clock`, it gets a timeline.
        control: The limits of the run. By default only the number of calls per iterate is limited.
        with_initial_extras: As for `generate_iterates`.
    """
    seeds = [lane.seed for lane in lanes]
    control = control or RunControl()
    problems = [problem] if isinstance(problem, Problem) else problem
    check_clock(method, clock)
    if clock:
        costs.timeline = Timeline(clock, seeds, problems[0].nodes, problems[0].features)
    oracle_problems = []
    for lane_range, range_problem in find_lane_ranges(problems):  # their node weights are equal
        oracle_problem, server_weights = apply_node_weights(method, range_problem, network)
        oracle_problems += [oracle_problem] * len(problems[lane_range])
    oracle = Oracle(stack_problems(oracle_problems), seeds, costs, control, sampling)
    channel = Channel(network, seeds, costs, control, node_weights=server_weights)
    return generate_iterates(method, lanes, x, oracle, channel, with_initial_extras=with_initial_extras)


def generate_iterates(
    method: Method,
    lanes: Sequence[Lane],
    x: Floats,
    oracle: Oracle,
    channel: Channel,
    on_iterate: Callable[[Method, Iterates], None] | None = None,
    with_initial_extras: bool = False,
) -> IterateStream:
    """Yield x⁰, x¹, …, each with its extras. The iterator never ends unless the method returns.

    Args:
        x: The start x⁰, of shape (lanes, nodes, features).
        oracle, channel: They must share one `RunControl`.
        on_iterate: Called with the running copy of the method and its generator before x¹, x², … are yielded.
        with_initial_extras: Yield x⁰ with the mapping that the method may yield first. The method must run to find
            it, so the costs are then not 0 at x⁰, and the method may have modified x⁰.
    """
    shape = x.shape
    control = oracle.control
    location = get_source_location(method.iterate)
    # An asynchronous method may yield a broadcast view, whose copy would take longer than its arrival.
    convert_iterate = np.asarray if is_asynchronous(method) else np.ascontiguousarray
    if is_asynchronous(method):
        oracle.costs.staleness = np.zeros(len(lanes), np.int64)
    if not with_initial_extras:
        yield x, {}
    steps = LaneSteps(method, [lane.step for lane in lanes])
    try:
        generator = iter(steps.method.iterate(x, oracle, channel))
        first_items: list[Any] = list(islice(generator, 1))
        initial_extras = first_items.pop() if first_items and isinstance(first_items[0], Mapping) else {}
        if with_initial_extras:
            yield x, initial_extras
        for iteration, item in enumerate(chain(first_items, generator), start=1):
            if on_iterate:
                on_iterate(steps.method, generator)
            x, extras = item if isinstance(item, tuple) else (item, {})
            if type(x) is not np.ndarray or x.shape != shape:
                _check_iterate(x, shape, location)
            yield convert_iterate(x, FLOAT64), extras
            control.call_count = 0
            control.iteration = iteration
            if steps.is_scheduled:
                steps.advance_to(iteration)
    except GeneratorExit:  # at the interpreter's exit, the name in the next clause may already be None
        raise
    except CallLimitExceeded:
        raise InputError(
            f"{location}: the method made {control.max_call_count:,} calls to the oracle and the network without "
            "yielding an iterate. Put `yield x` inside its loop."
        ) from None
    except ValueError as error:
        if "read-only" not in str(error):
            raise
        raise ContractError(
            f"{location}: the method writes into a read-only array. The network's weights, adjacency and degrees, "
            "oracle.sizes and a scheduled self.step are read-only. Modify a .copy() instead, and "
            "mix with a custom matrix through network.operator."
        ) from error


def _check_iterate(x: Any, shape: tuple[int, ...], location: str) -> None:
    if isinstance(x, Mapping):
        raise InputError(
            f"{location}: the method may yield a mapping alone only once, before its first iterate, "
            "to report the extras of iteration 0. Later, yield `x, extras`."
        )
    if np.shape(x) != shape:
        raise InputError(
            f"{location}: the method must yield arrays of shape (lanes, nodes, features) = {shape}, "
            f"not {np.shape(x)}"
        )


def make_exhausted_error(method: Method, iteration: int) -> InputError:
    """Return the error for a method whose generator returned before the end of the budget."""
    return InputError(
        f"{get_source_location(method.iterate)}: the method stopped at iteration {iteration}, "
        "but must yield iterates until the budget is used"
    )
