"""Reject a method that does not support a problem, without the problem's data, so that no job need start."""

from contextlib import suppress
from itertools import islice

import numpy as np

from dgetlab.core.control import RunControl
from dgetlab.core.costs import CostCounter
from dgetlab.methods.base import Method
from dgetlab.methods.needs import check_objective_support, check_weight_support, make_ignored_term_error
from dgetlab.network.channel import Channel
from dgetlab.network.topology import Network
from dgetlab.problem.constraints import L2Ball
from dgetlab.problem.nonsmooth import NonsmoothTerm
from dgetlab.problem.regularizers import Regularized
from dgetlab.simulation.contract.checks import DEFAULT_FEATURE_COUNT, DEFAULT_ROWS_PER_NODE
from dgetlab.simulation.contract.probes import MAX_CALLS_PER_ITERATE
from dgetlab.simulation.contract.stubs import ProbeOracle, StubBackend, StubProblem
from dgetlab.simulation.iterates import Lane, generate_iterates
from dgetlab.simulation.watchdog import PROX_TIMEOUT_ITERATIONS


def check_problem_support(
    method: Method, objective: Regularized, node_weights: str, network: Network
) -> None:
    """Raise an `InputError` if `method` would ignore a term of `objective` or the `node_weights`.

    A user's method that does not declare `is_proximal` is run on a stub problem, until it accesses the term.
    """
    check_objective_support(method, objective)
    if node_weights != "equal":
        check_weight_support(method)
    # A ball stands in for any constraint, because it accepts any number of features.
    term = NonsmoothTerm(objective.l1, None if objective.constraint is None else L2Ball())
    if term and not hasattr(method, "is_proximal") and _ignores_term(method, term, network):
        raise make_ignored_term_error(method)


def _ignores_term(method: Method, term: NonsmoothTerm, network: Network) -> bool:
    """Return false also if the method fails on the stubs. The actual run then applies the same rule."""
    lanes = [Lane(0, 0)]
    sizes = np.full(network.nodes, DEFAULT_ROWS_PER_NODE)
    backend = StubBackend(sizes, DEFAULT_FEATURE_COUNT, np.ones((1, network.nodes, 1)))
    costs = CostCounter()
    control = RunControl(max_call_count=MAX_CALLS_PER_ITERATE)
    oracle = ProbeOracle(StubProblem(backend, sizes, DEFAULT_FEATURE_COUNT, term), [0], costs, control)
    x = np.zeros((1, network.nodes, DEFAULT_FEATURE_COUNT))
    with np.errstate(all="ignore"), suppress(Exception):
        iterates = generate_iterates(method, lanes, x, oracle, Channel(network, [0], costs, control))
        return not any(control.nonsmooth_accessed for _ in islice(iterates, PROX_TIMEOUT_ITERATIONS + 1))
    return False
