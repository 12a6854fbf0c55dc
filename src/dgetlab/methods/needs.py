"""A method's requirements on the network and the objective, which are checked before it starts."""

import math
from dataclasses import dataclass

from dgetlab.core.clock import Clock, is_asynchronous
from dgetlab.core.errors import InputError
from dgetlab.methods.registry import METHODS
lazy from dgetlab.network.topology import Network
lazy from dgetlab.problem.functions import NodeFunction
lazy from dgetlab.problem.regularizers import Regularized


@dataclass(frozen=True)
class Needs:
    """A method's requirements on the network. It declares them as its class attribute `needs`, or gets the defaults.

    Args:
        balanced: The weights are doubly stochastic in every round.
        symmetric: The weights are symmetric.
        fixed: Every round has the same links, and none fails.
        undirected: Every link is bidirectional.
        rounds_per_cycle: Each vector is mixed once in this many rounds.
        accepts_row_stochastic: The method can use a matrix whose rows sum to 1 but whose columns do not.
        asynchronous: The method calls `network.arrivals`, so the clock determines its iterates.
    """

    balanced: bool = True
    symmetric: bool = False
    fixed: bool = False
    undirected: bool = False
    rounds_per_cycle: int = 1
    accepts_row_stochastic: bool = False
    asynchronous: bool = False

    def describe_violation(self, network: Network) -> str | None:
        """Return the first requirement that `network` violates, with a hint, or None."""
        if self.asynchronous and not network.has_plain_messages:
            return "a network without delay, noise, byzantine or aggregator, because its clock sets the staleness"
        if self.fixed and not network.fixed:
            return "a static network with reliable links: use one graph, without drop, dropout or gossip"
        if self.undirected and network.directed:
            return "an undirected graph"
        if network.imbalance and (self.balanced or self.symmetric):
            return f"doubly stochastic weights, but {network.imbalance}"
        if network.only_row_stochastic and not self.accepts_row_stochastic:
            return f"column-stochastic weights, but {network.imbalance}"
        if self.symmetric and not network.symmetric:
            return "symmetric weights: use an undirected graph with metropolis weights, or (W + Wᵀ)/2"
        if self.balanced and not network.balanced:
            return "doubly stochastic weights in every round: use an undirected graph with metropolis weights"
        if math.gcd(self.rounds_per_cycle, len(network.phases)) > 1:
            return (
                f"a period coprime to its {self.rounds_per_cycle} rounds per iteration, not {len(network.phases)}, "
                "or each vector would be mixed on only some of the graphs: repeat one graph of the sequence"
            )
        return None


ANY_NETWORK = Needs(balanced=False, accepts_row_stochastic=True)
COLUMN_STOCHASTIC = Needs(balanced=False)
FIXED_GRAPH = Needs(balanced=False, fixed=True, undirected=True, accepts_row_stochastic=True)
FIXED_SYMMETRIC = Needs(symmetric=True, fixed=True)


def check_needs(method: object, network: Network) -> None:
    """Check that `method` can run on `network`.

    Args:
        method: A method instance.
        network: The network of the run.

    Raises:
        InputError: It names the violated requirement and the built-in methods that can run on `network`.
    """
    if violation := _describe_violation(method, network):
        compatible_names = ", ".join(
            name for name, cls in METHODS.items() if not _describe_violation(cls, network)
        )
        raise InputError(
            f"{type(method).__name__} needs {violation}. These methods run on this network: {compatible_names}."
        )


def check_clock(method: object, clock: Clock | None) -> None:
    """Raise an `InputError` if a method, or its class, cannot run with `clock`."""
    if clock and clock.ratios and is_asynchronous(method):
        raise InputError(
            "an asynchronous method would have other iterates at each of the clock's `ratios`; "
            "remove them, and run one study for each latency"
        )


def _describe_violation(method: object, network: Network) -> str | None:
    return getattr(method, "needs", Needs()).describe_violation(network)


def check_objective_support(method: object, objective: Regularized) -> None:
    """Raise an `InputError` if `method` is known not to support `objective`.

    A user's method need declare nothing. The driver rejects it at run time if it never applies the proximal map.
    """
    is_shipped = type(method).__module__.startswith("dgetlab.")
    has_term = objective.l1 or objective.constraint is not None
    if has_term and not getattr(method, "is_proximal", not is_shipped):
        raise make_ignored_term_error(method, "l1 term" if objective.constraint is None else "constraint")
    if getattr(method, "uses_table", False) and isinstance(objective, NodeFunction) and objective.noise:
        raise InputError(
            f"{type(method).__name__} stores a gradient for each row, but {type(objective).__name__} has no rows, "
            f"and with noise={objective.noise:g} every sample is new. Use a method without a table, such as GTHSGD."
        )


def check_weight_support(method: object) -> None:
    """Raise an `InputError` if `method` cannot minimize an objective whose nodes have different weights."""
    if getattr(method, "normalizes_gradients", False):
        raise InputError(
            f"{type(method).__name__} would ignore node_weights='size': a method on a graph receives the weights as "
            "factors on the nodes' gradients, and its normalization of each node's gradient cancels them"
        )


def make_ignored_term_error(method: object, term_name: str = "l1 term or constraint") -> InputError:
    """Return the error for a `method` that does not handle the objective's constraint or l1 term."""
    proximal_names = ", ".join(name for name, cls in METHODS.items() if getattr(cls, "is_proximal", False))
    return InputError(
        f"{type(method).__name__} would ignore the objective's {term_name}, and "
        f"so solve another problem. These methods have proximal forms: {proximal_names}. In a method of your own, "
        "apply oracle.prox(x, step)."
    )
