"""Methods in which no node waits for another. One iteration is the arrival of one node's result.

Node i computes its result from the point zᵢ that it read after its previous arrival. The staleness δ is the number of
arrivals since then, and m is the number of nodes.
"""

import numpy as np

from dgetlab.core.arrays import Floats, Integers
from dgetlab.methods.base import Count, Iterates, Positive, Step, method
from dgetlab.methods.federated import synchronize_start
from dgetlab.methods.needs import Needs
lazy from dgetlab.network.channel import Channel
lazy from dgetlab.problem.oracle import Oracle

ASYNCHRONOUS_SERVER = Needs(balanced=False, accepts_row_stochastic=True, asynchronous=True)


def _get_node_step(step: float | Floats, node: Integers) -> float | Floats:
    """Return the step of each lane's `node` if there is one per node, and otherwise `step`."""
    return step[node, None] if isinstance(step, np.ndarray) and step.ndim == 2 and len(step) > 1 else step


def _start_server(x: Floats, network: Channel) -> tuple[Floats, Floats, Floats]:
    """Return the nodes' points z, the server's iterate of shape (lanes, 1, features), and its view for all nodes."""
    z = synchronize_start(x, network).copy()
    server = z[:, :1].copy()
    return z, server, np.broadcast_to(server, z.shape)


@method(display_name="Asynchronous SGD", sort_key=500)
class AsyncSGD:
    """x⁺ = x − α gᵢ(zᵢ) at the server. If `delay_adaptive`, α is scaled by m/max(m, δ) (Mishchenko et al., 2022)."""

    step: Step
    batch: Count | None = 64
    delay_adaptive: bool = False
    needs = ASYNCHRONOUS_SERVER

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        z, server, x = _start_server(x, network)
        for arrival in network.arrivals(x, self.batch or oracle.sizes):
            update = _get_node_step(self.step, arrival.node) * oracle.node_gradient(
                z[arrival.index], arrival.node, self.batch
            )
            if self.delay_adaptive:
                update *= network.nodes / np.maximum(network.nodes, arrival.staleness)
            server -= update
            z[arrival.index] = server
            yield x


@method(sort_key=510)
class FedBuff:
    """FedBuff: every `buffer_size` arrivals, x⁺ = x + `server_step` · mean((u − zᵢ)/√(1 + s)) (Nguyen et al., 2022).

    u results from `local_steps` steps u ← u − α gᵢ(u) from zᵢ, and s counts the server's updates since zᵢ was read.
    """

    step: Step
    buffer_size: Count = 5
    batch: Count | None = 64
    local_steps: Count = 5
    server_step: Positive = 1.0
    needs = ASYNCHRONOUS_SERVER

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        z, server, x = _start_server(x, network)
        buffer = np.zeros_like(server)
        for t, arrival in enumerate(network.arrivals(x, self.local_steps * (self.batch or oracle.sizes))):
            u = start = z[arrival.index]
            for _ in range(self.local_steps):
                u = u - _get_node_step(self.step, arrival.node) * oracle.node_gradient(
                    u, arrival.node, self.batch
                )
            s = t // self.buffer_size - (t - arrival.staleness) // self.buffer_size
            buffer += (u - start) / np.sqrt(1 + s)
            if (t + 1) % self.buffer_size == 0:
                server += self.server_step / self.buffer_size * buffer
                buffer[:] = 0
            z[arrival.index] = server
            yield x


@method(display_name="AD-PSGD", sort_key=520)
class ADPSGD:
    """AD-PSGD: xᵢ and a random neighbour's xⱼ become their mean, and then xᵢ⁺ = xᵢ − α gᵢ(zᵢ) (Lian et al., 2018)."""

    step: Step
    batch: Count | None = 64
    needs = Needs(balanced=False, fixed=True, undirected=True, accepts_row_stochastic=True, asynchronous=True)

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        x = x.copy()
        z = x.copy()
        for arrival in network.arrivals(x, self.batch or oracle.sizes, pairwise=True):
            update = _get_node_step(self.step, arrival.node) * oracle.node_gradient(
                z[arrival.index], arrival.node, self.batch
            )
            mean = (x[arrival.index] + x[arrival.neighbor_index]) / 2
            x[arrival.neighbor_index] = mean
            x[arrival.index] = z[arrival.index] = mean - update
            yield x
