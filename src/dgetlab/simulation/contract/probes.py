"""A probe is a short run of a method on a stub problem, perturbed so that a contract violation changes its iterates."""

import pickle
import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np

from dgetlab.core.arrays import Floats, Integers, Mask
from dgetlab.core.control import RunControl
from dgetlab.core.costs import COUNTED_COSTS, CostCounter
from dgetlab.core.inspection import get_attributes
from dgetlab.methods.base import Iterates, Method
from dgetlab.network.channel import Channel
from dgetlab.network.topology import Network
from dgetlab.problem.nonsmooth import NonsmoothTerm
from dgetlab.problem.problem import Problem
from dgetlab.simulation.contract.stubs import ProbeOracle, StubBackend, StubProblem
from dgetlab.simulation.extras import Extras, copy_comparable_extras
from dgetlab.simulation.iterates import Lane, generate_iterates

MAX_ITERATIONS = 130
# After MIN_ITERATIONS, a probe also ends when its calls have processed MAX_WORK array elements.
MIN_ITERATIONS = 3
MAX_WORK = 3_000_000
CALL_OVERHEAD = 4000  # the interpreter's work per call, in array elements
MAX_CALLS_PER_ITERATE = 2000
MAX_ITERATE_SIZE = 2**19  # above this many elements per lane, a probe has fewer features than the run
STUB_L1 = 0.1  # replaces a constraint, whose bounds may have more features than a probe
TOLERANCE = 1e-11  # both relative and absolute


@dataclass(frozen=True)
class ProbeSetup:
    """The properties that a probe copies from the actual run."""

    network: Network
    sizes: Integers  # the row count of each node
    feature_count: int
    has_shared_start: bool = True  # whether all nodes start from the same vector
    iterations: int = MAX_ITERATIONS
    l1: float = 0.0

    @classmethod
    def from_run(cls, problem: Problem, network: Network, start: Floats, iterations: int | None) -> Self:
        """Return the setup for a run from `start`, of shape (nodes, features), with a limit of `iterations`."""
        return cls(
            network=network,
            sizes=problem.sizes,
            feature_count=min(problem.features, MAX_ITERATE_SIZE // problem.nodes),
            has_shared_start=bool((start == start[0]).all()),
            iterations=min(MAX_ITERATIONS, max(MIN_ITERATIONS, iterations or MAX_ITERATIONS)),
            l1=problem.l1 or (STUB_L1 if problem.nonsmooth else 0.0),
        )


@dataclass(frozen=True)
class ProbeResult:
    """The history of a probe's middle lane, which neither x[0] nor x[-1] selects from a group.

    Attributes:
        x: The iterates x¹, x², …, of shape (iterations, nodes, features).
        costs: For each iteration, the totals of `COUNTED_COSTS`.
        uses_private_rng: Whether the method keeps drawing from a random generator that it holds itself.
        extras: For each iteration from 0 on, the extras of the whole group. Empty for an isolated probe.
    """

    x: Floats
    costs: list[list[int]]
    uses_private_rng: bool
    extras: list[Extras]

    def matches(self, other: ProbeResult) -> bool:
        """Return whether the iterates and the costs agree in the iterations that both probes ran."""
        length = min(len(self.costs), len(other.costs))
        return self.has_same_iterates(other) and self.costs[:length] == other.costs[:length]

    def has_same_iterates(self, other: ProbeResult, nodes: Mask | slice = slice(None)) -> bool:
        """Return whether the iterates of `nodes` agree in the iterations that both probes ran."""
        length = min(len(self.x), len(other.x))
        x = self.x[:length, nodes]
        other_x = other.x[:length, nodes]
        return np.array_equal(x, other_x) or not _find_differences(x, other_x).any()


def _find_differences(first: Floats, second: Floats) -> Mask:
    # NaN and infinity are ignored, because they propagate even over a link whose weight is 0.
    return np.isfinite(first) & np.isfinite(second) & ~np.isclose(first, second, TOLERANCE, TOLERANCE)


def run_probe(
    method: Method,
    setup: ProbeSetup,
    lanes: Sequence[Lane],
    *,
    scales: float | Floats = 1.0,
    scale_start: bool = False,
    isolated: bool = False,
) -> ProbeResult:
    """Run `method` on a stub problem.

    Args:
        scales: The factor on each lane's and node's problem. It is broadcast to (lanes, nodes).
        scale_start: Multiply the start by `scales` too.
        isolated: Charge every round, but deliver no message.
    """
    seeds = [lane.seed for lane in lanes]
    node_scales = np.broadcast_to(scales, (len(lanes), len(setup.sizes)))[:, :, None]
    start = _draw_starts(setup, seeds) * (node_scales if scale_start else np.ones_like(node_scales))
    costs = CostCounter()
    control = RunControl(max_call_count=MAX_CALLS_PER_ITERATE)
    backend = StubBackend(setup.sizes, setup.feature_count, node_scales)
    oracle = ProbeOracle(
        StubProblem(backend, setup.sizes, setup.feature_count, NonsmoothTerm(setup.l1)), seeds, costs, control
    )
    channel = Channel(setup.network, seeds, costs, control, isolated=isolated)
    rng_monitor = _RngMonitor()
    iterates = generate_iterates(
        method, lanes, start, oracle, channel, rng_monitor.record_states, with_initial_extras=True
    )

    middle_lane = len(lanes) // 2
    x_history: list[Floats] = []
    cost_history: list[list[int]] = []
    extras_history: list[Extras] = []
    call_work = 0
    with np.errstate(all="ignore"):
        _, initial_extras = next(iterates)
        if not isolated:
            extras_history.append(copy_comparable_extras(initial_extras))
        for x, extras in islice(iterates, setup.iterations):
            if not isolated:
                extras_history.append(copy_comparable_extras(extras))
            x_history.append(x[middle_lane].copy())
            cost_history.append(
                [_get_lane_total(getattr(costs, name), middle_lane) for name in COUNTED_COSTS]
            )
            call_work += (1 + control.call_count) * (CALL_OVERHEAD + x[0].size)
            if call_work + sum(backend.drawn_row_counts) > MAX_WORK and len(x_history) >= MIN_ITERATIONS:
                break
    return ProbeResult(
        x=np.array(x_history),
        costs=cost_history,
        uses_private_rng=rng_monitor.is_drawing,
        extras=extras_history,
    )


def _draw_starts(setup: ProbeSetup, seeds: Sequence[int]) -> Floats:
    """Return an array of shape (lanes, nodes, features), or (lanes, 1, features) for a shared start."""
    shape = (1 if setup.has_shared_start else len(setup.sizes), setup.feature_count)
    return np.array([np.random.default_rng(seed).standard_normal(shape) for seed in seeds])


def _get_lane_total(total: int | Integers, lane: int) -> int:
    return total[lane] if isinstance(total, np.ndarray) else total


class _RngMonitor:
    """Records the states of the random generators in a method's attributes and local variables."""

    def __init__(self) -> None:
        self._distinct_states: set[bytes] = set()

    @property
    def is_drawing(self) -> bool:
        """Whether the states changed more than once, so that the draws are not only for initialization."""
        return len(self._distinct_states) > 2

    def record_states(self, method: Method, generator: Iterates | None) -> None:
        values = list(get_attributes(method).values())
        while frame := getattr(generator, "gi_frame", None):
            values += frame.f_locals.values()
            generator = getattr(generator, "gi_yieldfrom", None)
        rng_types = np.random.Generator | np.random.RandomState | random.Random
        self._distinct_states.add(pickle.dumps([value for value in values if isinstance(value, rng_types)]))
