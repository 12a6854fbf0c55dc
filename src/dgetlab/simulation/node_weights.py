"""Make a method minimize Σ w_i f_i: through the server's mean, or else by scaling each node's gradients."""

from contextlib import suppress
from itertools import islice

import numpy as np

from dgetlab.core.arrays import Floats
from dgetlab.core.clock import is_asynchronous
from dgetlab.core.control import CallLimitExceeded
from dgetlab.core.costs import CostCounter
from dgetlab.core.errors import InputError
from dgetlab.methods import METHODS
from dgetlab.methods.base import Method
from dgetlab.methods.needs import check_weight_support
from dgetlab.network.channel import Channel
from dgetlab.network.topology import Network
from dgetlab.problem.oracle import Oracle
from dgetlab.problem.problem import Problem
from dgetlab.simulation.steps import LaneSteps

# The seed is fixed, so that all seeds of a run are treated alike.
PILOT_SEED = 0
# A pilot run ends at the first of these counts.
PILOT_ROUNDS = 8
PILOT_ITERATIONS = 1000


def apply_node_weights(method: Method, problem: Problem, network: Network) -> tuple[Problem, Floats | None]:
    """Return the problem for the method's oracle, and the weights of the server's mean for its channel."""
    if problem.weights is None:
        return problem, None
    check_weight_support(method)
    # The server of an asynchronous method takes no mean.
    uses_server = False if is_asynchronous(method) else getattr(method, "uses_server", None)
    if uses_server is None:
        uses_server = type(method) not in METHODS.values() and _detect_server_method(method, problem, network)
    return (problem, problem.weights) if uses_server else (problem.scale_gradients(), None)


def _detect_server_method(method: Method, problem: Problem, network: Network) -> bool:
    """Return whether the first rounds of an uncharged pilot run all go through the server."""
    costs = CostCounter()
    oracle = Oracle(problem, [PILOT_SEED], costs)
    channel = Channel(network, [PILOT_SEED], costs, oracle.control)
    x = np.tile(problem.start(PILOT_SEED), (1, problem.nodes, 1))
    # The actual run reports any error, with its context.
    with np.errstate(all="ignore"), suppress(InputError, CallLimitExceeded):
        iterates = LaneSteps(method, [None]).method.iterate(x, oracle, channel)
        for _ in islice(iterates, PILOT_ITERATIONS):
            if np.max(costs.rounds) > np.max(costs.server_rounds) or np.max(costs.rounds) >= PILOT_ROUNDS:
                break
    return bool(0 < np.max(costs.server_rounds) == np.max(costs.rounds))
