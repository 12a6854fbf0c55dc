"""The rules of the method contract. Each is checked by comparing the results of two or more probes."""

import pickle
import random
import warnings
from collections.abc import Hashable, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import networkx as nx
import numpy as np

from dgetlab.core.arrays import Floats
from dgetlab.core.errors import ContractError, InputError, RunWarning, get_source_location
from dgetlab.core.inspection import get_attributes
from dgetlab.methods import METHODS
from dgetlab.methods.base import Method
from dgetlab.methods.needs import check_needs
from dgetlab.network.topology import Network
from dgetlab.problem.problem import Problem
from dgetlab.simulation.contract.probes import ProbeResult, ProbeSetup, run_probe
from dgetlab.simulation.extras import BUILTIN_LAYOUT, ExtrasLayout, infer_extras_layout
from dgetlab.simulation.iterates import Lane, check_compatibility
from dgetlab.simulation.steps import Schedule, check_step_shape, get_step_function

# The outer lanes are far larger and smaller than the middle one, to detect a maximum or a threshold across lanes.
LANE_SCALES = np.array([[1e4], [1.0], [1e-4]])
# Factors on some nodes' problems. The large one also triggers a threshold, such as a clipped global norm.
NODE_SCALES = (-3.0, 1e4)
# The sizes of the probes if `check_method` gets no problem.
DEFAULT_NODE_COUNT = 5
DEFAULT_ROWS_PER_NODE = 200
DEFAULT_FEATURE_COUNT = 20

# Each error or warning message follows the name of the method's class.
NONDETERMINISTIC = (
    "must give the same iterates whenever it runs with the same seed, but it does not. Take random numbers "
    "from oracle.normal(), oracle.uniform() or oracle.coin(p) and not from numpy.random or random, and keep "
    "state in local variables and not in a global or in the class."
)
PRIVATE_RNG = (
    "draws from a random generator of its own, which does not depend on the seed: all seeds would share its numbers, "
    "or the same seed would not be reproducible. Take them from oracle.normal(), oracle.uniform() or oracle.coin(p)."
)
UNCOUNTED_COMMUNICATION = (
    "lets a node use another node's values that no round has delivered, for example through x.mean(axis=1), "
    "a norm over all nodes or a product with network.weights. Its rounds and bits would be too low. "
    "Use network.average(x) for a mean over all nodes, network.mix(x) for a mean over the neighbours, and "
    "network.gather(x) for a rule of your own over the neighbours' messages: all are counted."
)
STALE_STEP = (
    "ignores the schedule of its step. self.step changes while the method runs, so read it inside the loop, "
    "in every iteration, and do not derive a value from it before the loop or in __init__."
)
COUPLED_LANES = (
    "couples its lanes, as g.mean(axis=0) and coin.any() do, so it runs one seed at a time. The results are "
    "correct, but the run is slower. To run seeds together, never reduce over the first axis."
)


def check_method(method: Method, problem: Problem | None = None, network: Network | None = None) -> None:
    """Probe a method in short runs, and raise an `InputError` that names any rule it violates, with a fix.

    A method must be reproducible from its seed, access other nodes' values only through the network, follow a
    schedule that is given as its step, and not modify shared arrays. One that couples its lanes gets a
    `RunWarning`, because it can only run one seed at a time. `simulate` and `tune` run these checks themselves.

    Args:
        method: The method, with its settings.
        problem: The probes use its numbers of nodes, rows and features. By default these are small.
        network: By default, a ring.
    """
    if network is None:
        network = Network(nx.cycle_graph(problem.nodes if problem else DEFAULT_NODE_COUNT))
    if problem:
        check_compatibility(method, problem, network)
        setup = ProbeSetup.from_run(problem, network, np.zeros(1), None)
    else:
        check_needs(method, network)
        setup = ProbeSetup(network, np.full(network.nodes, DEFAULT_ROWS_PER_NODE), DEFAULT_FEATURE_COUNT)
    for message in run_checks(method, setup, [None]).warning_messages:
        warnings.warn(message, RunWarning, stacklevel=2)


class CheckResult(NamedTuple):
    """The properties of a method that has passed the checks."""

    allows_groups: bool  # whether several lanes may run together
    warning_messages: list[str]
    extras_layout: ExtrasLayout = ExtrasLayout()


class MethodChecker:
    """Checks the methods of one call to `simulate` or `tune`. It caches results and issues each warning once."""

    def __init__(self) -> None:
        self._results: dict[Hashable, CheckResult] = {}
        self._issued_warnings: set[str] = set()

    def check_method(
        self, method: Method, setup: ProbeSetup, steps: Sequence[Schedule | None]
    ) -> CheckResult:
        """Reject a method that violates a rule, and return how lanes with these `steps` may be grouped."""
        if type(method) in METHODS.values():
            check_step_shape(method)
        if _is_builtin(method):
            return CheckResult(allows_groups=True, warning_messages=[], extras_layout=BUILTIN_LAYOUT)
        is_scheduled = any(map(callable, [*steps, get_step_function(method)]))
        key = (repr(get_attributes(method) | {"step": None}), is_scheduled, len(steps) > 1)
        if key not in self._results:
            self._results[key] = run_checks(method, setup, steps)
        for message in self._results[key].warning_messages:
            if message not in self._issued_warnings:
                self._issued_warnings.add(message)
                warnings.warn(message, RunWarning, stacklevel=1)
        return self._results[key]


def _is_builtin(method: Method) -> bool:
    """Return whether the method and its compressors are all from this package, whose tests run the checks."""
    compressors = [value for value in get_attributes(method).values() if hasattr(value, "compress")]
    return all(type(component).__module__.startswith("dgetlab.") for component in [method, *compressors])


def run_checks(method: Method, setup: ProbeSetup, steps: Sequence[Schedule | None]) -> CheckResult:
    """Run all probes, with the first, middle and last of `steps`, and raise an `InputError` for a violation."""
    lanes = [Lane(index, index, steps[index * (len(steps) - 1) // 2]) for index in range(len(LANE_SCALES))]
    middle_lane = lanes[1]
    probe = partial(_try_probe, method, setup)

    initial_random_state = _serialize_global_random_state()
    single_result = probe([middle_lane])
    if _serialize_global_random_state() != initial_random_state:
        raise _make_violation_error(method, NONDETERMINISTIC)
    if single_result is None:  # there is no evidence that the lanes are independent
        return CheckResult(allows_groups=False, warning_messages=[])
    if single_result.uses_private_rng:
        raise _make_violation_error(method, PRIVATE_RNG)

    messages = []
    group_result = probe(lanes, scales=LANE_SCALES, scale_start=True)
    allows_groups = group_result is not None and single_result.matches(group_result)
    if not allows_groups:
        repeated_result = probe([middle_lane])
        if repeated_result is not None and not single_result.matches(repeated_result):
            raise _make_violation_error(method, NONDETERMINISTIC)
        messages.append(COUPLED_LANES)

    if _has_leak(method, setup, middle_lane):
        raise _make_violation_error(method, UNCOUNTED_COMMUNICATION)

    if step_function := next((step for step in steps if callable(step)), None) or get_step_function(method):
        _check_schedule_is_followed(method, setup, step_function(0))

    group_extras = group_result.extras if group_result else []
    return CheckResult(
        allows_groups=allows_groups,
        warning_messages=[f"{type(method).__name__} {message}" for message in messages],
        extras_layout=infer_extras_layout(single_result.extras, group_extras, len(lanes)),
    )


def _has_leak(method: Method, setup: ProbeSetup, lane: Lane) -> bool:
    """Return whether scaling some nodes' problems changes the other nodes' iterates, if no message is delivered."""
    probe = partial(_try_probe, method, setup, [lane], scale_start=not setup.has_shared_start, isolated=True)
    baseline = probe()
    is_even = np.arange(len(setup.sizes)) % 2 == 0
    for scale, is_scaled in product(NODE_SCALES, (is_even, ~is_even)):
        perturbed = probe(scales=np.where(is_scaled, scale, 1.0))
        if baseline and perturbed and not baseline.has_same_iterates(perturbed, nodes=~is_scaled):
            return True
    return False


def _check_schedule_is_followed(method: Method, setup: ProbeSetup, initial_step: float) -> None:
    """Schedules that agree only in their first step must give different iterates, even if the step is clipped."""

    def probe_with_factor(factor: float) -> ProbeResult | None:
        def compute_step(iteration: int) -> float:
            return (initial_step or 1.0) * (factor if iteration else 1)

        return _try_probe(method, setup, [Lane(0, 0, compute_step)])

    decreased = probe_with_factor(1e-9)
    increased = probe_with_factor(1e9)
    if decreased and increased and len(decreased.x) > 2 and np.array_equal(decreased.x, increased.x):
        raise _make_violation_error(method, STALE_STEP)


def _try_probe(
    method: Method,
    setup: ProbeSetup,
    lanes: Sequence[Lane],
    *,
    scales: float | Floats = 1.0,
    scale_start: bool = False,
    isolated: bool = False,
) -> ProbeResult | None:
    """Call `run_probe`, and return None if the method fails on the stubs. The actual run reports a real error."""
    try:
        result = run_probe(method, setup, lanes, scales=scales, scale_start=scale_start, isolated=isolated)
    except ContractError:
        raise
    except Exception:
        return None
    return result if len(result.x) else None


def _serialize_global_random_state() -> bytes:
    return pickle.dumps((np.random.get_state(), random.getstate()))  # noqa: NPY002


def _make_violation_error(method: Method, message: str) -> InputError:
    return InputError(f"{get_source_location(method.iterate)}: {type(method).__name__} {message}")
