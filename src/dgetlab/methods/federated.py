"""Methods that communicate through a server, and ignore the graph.

J is the mean over the clients of a round, weighted as the nodes are in the objective. The clients are a new uniform
sample of the fraction `participation` of the nodes, and only they compute, update their own state and are charged. A
local update with e starts from u = x and takes τ = `local_steps` steps u ← u − α(g(u) + e). The recursions follow the
code of decent-bench 0.3.0, and for EF21 and FedMiD their authors' code.
"""

from typing import Annotated

import numpy as np
import pydantic

from dgetlab.core.arrays import Floats, Mask
from dgetlab.methods.base import (
    MIN_DIVISOR,
    Count,
    Iterates,
    Momentum,
    NonNegative,
    Positive,
    Proportion,
    Step,
    method,
)
from dgetlab.methods.local_update import LocalUpdateMethod, OptionalBatchMethod, compute_gradient
from dgetlab.methods.needs import ANY_NETWORK
from dgetlab.methods.proximal import bind_prox
from dgetlab.network.compressors import CompressorSetting
from dgetlab.network.sampling import compute_sample_size
lazy from dgetlab.network.channel import Channel
lazy from dgetlab.problem.oracle import Oracle


class ClientSampler:
    """Draws each round's clients. `fraction` is their exact fraction of all nodes, after rounding."""

    def __init__(self, network: Channel, participation: float) -> None:
        self._network = network
        self.fraction = compute_sample_size(participation, network.nodes) / network.nodes

    def draw_clients(self) -> Mask | None:
        """Return booleans of shape (lanes, nodes), or None for all nodes."""
        return self._network.sample(self.fraction) if self.fraction < 1 else None

    def sum_weights(self, clients: Mask | None) -> float | Floats:
        """Return the clients' total weight, which converts their mean to their part of the mean over all nodes."""
        weights = self._network.node_weights
        if clients is None or weights is None:
            return self.fraction
        return (clients * weights).sum(axis=1)[:, None, None]


def mask_to_clients(values: Floats, clients: Mask | None) -> Floats:
    """Return `values` in the rows of the `clients`, and zero in the others."""
    return values if clients is None else np.where(clients[:, :, None], values, 0.0)


def synchronize_start(x: Floats, network: Channel) -> Floats:
    """Return the server's initial iterate. A lane whose nodes differ is charged one round to average them."""
    has_distinct_rows = (x != x[:, :1]).any(axis=(1, 2))
    return network.average(x, among=has_distinct_rows)


@method(display_name="Centralized SGD", sort_key=320)
class CentralizedSGD(OptionalBatchMethod):
    """x⁺ = prox(x − α J g): the iterates of SGD on one machine that draws `batch` rows from every node, as a reference.

    It is charged one round through a server per iteration.
    """

    step: Step
    batch: Count | None = 64
    needs = ANY_NETWORK
    uses_server = True
    is_proximal = True

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        x = synchronize_start(x, network)
        prox = bind_prox(oracle, self.step)
        while True:
            x = prox(x - self.step * network.average(compute_gradient(oracle, x, self.batch)))
            yield x


@method
class _FederatedMethod(LocalUpdateMethod):
    participation: Proportion = 1.0
    needs = ANY_NETWORK
    uses_server = True


@method(sort_key=330)
class FedAvg(_FederatedMethod):
    """FedAvg: u results from τ = `local_steps` steps u ← u − α g(u), and x⁺ = J u (McMahan et al., 2017).

    As published, it weights the clients by their rows: give the problem `node_weights="size"` for that.
    """

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        x = synchronize_start(x, network)
        sampler = ClientSampler(network, self.participation)
        while True:
            clients = sampler.draw_clients()
            x = network.average(self.run_local_steps(x, oracle, where=clients), clients)
            yield x


@method(sort_key=335)
class FedMiD(_FederatedMethod):
    """u from τ steps u ← prox(u − α g(u)); x⁺ = prox(x + r J(u − x)) at the step rτα (Yuan, Zaheer and Reddi, 2021).

    This is federated mirror descent in the Euclidean geometry, and r is `outer_step`. With r = 1 and no l1 term or
    constraint it is FedAvg. As published, both the clients and the server apply an l1 term, which biases x towards 0.
    """

    outer_step: Positive = 1.0
    is_proximal = True

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        x = synchronize_start(x, network)
        sampler = ClientSampler(network, self.participation)
        prox = bind_prox(oracle, self.step)
        while True:
            clients = sampler.draw_clients()
            u = self.run_local_steps(x, oracle, where=clients, prox=prox)
            server_prox = bind_prox(oracle, self.outer_step * self.local_steps * self.step)
            x = server_prox(x + self.outer_step * network.average(u - x, clients))
            yield x


@method(sort_key=340)
class FedProx(_FederatedMethod):
    """FedProx: u from local steps with μ(u − x), evaluated at each step's u, and x⁺ = J u (Li et al., 2020)."""

    mu: NonNegative = 0.1

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        x = synchronize_start(x, network)
        sampler = ClientSampler(network, self.participation)
        while True:
            clients = sampler.draw_clients()
            x = network.average(self.run_local_steps(x, oracle, mu=self.mu, where=clients), clients)
            yield x


@method(sort_key=350)
class SCAFFOLD(_FederatedMethod):
    """u from local steps with c − h; h⁺ = h − c + (x − u)/(τα); x⁺ = x + r J(u − x) (Karimireddy et al., 2020).

    h⁰ = 0, and the server keeps c, the mean of h over all nodes. r is `outer_step`. Two vectors are sent each way.
    """

    outer_step: Positive = 1.0

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        x = synchronize_start(x, network)
        sampler = ClientSampler(network, self.participation)
        h = np.zeros(x.shape)
        c = np.zeros(x.shape)
        while True:
            clients = sampler.draw_clients()
            u = self.run_local_steps(x, oracle, c - h, where=clients)
            h_change = mask_to_clients(self.compute_mean_direction(x, u) - c, clients)
            mean_update, mean_h_change = network.average((u - x, h_change), clients, increments=True)
            x = x + self.outer_step * mean_update
            h = h + h_change
            c = c + sampler.sum_weights(clients) * mean_h_change
            yield x


@method(sort_key=360)
class FedAdam(_FederatedMethod):
    """z = J(u − x); p⁺ = β₁p + (1 − β₁)z; s⁺ = β₂s + (1 − β₂)z²; x⁺ = x + r p⁺/(√s⁺ + ε) (Reddi et al., 2021).

    u results from uncorrected local steps, p⁰ = s⁰ = 0, and there is no bias correction. r is `outer_step`.
    """

    outer_step: Positive = 0.01
    beta1: Momentum = 0.9
    beta2: Annotated[float, pydantic.Field(ge=0, le=1)] = 0.99
    epsilon: Positive = 1e-3

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        x = synchronize_start(x, network)
        sampler = ClientSampler(network, self.participation)
        p = s = np.zeros(x.shape)
        while True:
            clients = sampler.draw_clients()
            z = network.average(self.run_local_steps(x, oracle, where=clients) - x, clients)
            p = self.beta1 * p + (1 - self.beta1) * z
            s = self.beta2 * s + (1 - self.beta2) * z * z
            x = x + self.outer_step * p / (np.sqrt(s) + self.epsilon)
            yield x


@method(sort_key=370)
class FedDyn(_FederatedMethod):
    """FedDyn: u from local steps with μ(u − x) − h; h⁺ = h − μ(u − x); x⁺ = J u − c⁺/μ (Acar et al., 2021).

    h⁰ = 0, and the server keeps c, the mean of h over all nodes, so one vector is sent each way.
    c/μ acts as a momentum that only the local steps damp, so x can drift under a tiny step. A round whose step is 0
    omits that term, and an automatic step is never annealed.
    """

    mu: Positive = 0.1
    drifts_under_annealing = True

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        x = synchronize_start(x, network)
        sampler = ClientSampler(network, self.participation)
        h = np.zeros(x.shape)
        c = np.zeros(x.shape)
        while True:
            clients = sampler.draw_clients()
            update = self.run_local_steps(x, oracle, -h, self.mu, clients) - x
            mean_update = network.average(update, clients, increments=True)
            h = h - self.mu * mask_to_clients(update, clients)
            c = c - self.mu * sampler.sum_weights(clients) * mean_update
            if isinstance(self.step, float):
                divisor = self.mu
            else:
                divisor = np.where(self.step < MIN_DIVISOR, np.inf, self.mu)
            x = x + mean_update - c / divisor
            yield x


@method(sort_key=390)
class EF21(OptionalBatchMethod):
    """EF21: h⁰ = G⁰, uncompressed; x⁺ = prox(x − α c); h⁺ = h + Q(G⁺ − h) (Richtárik, Sokolov and Fatkhullin, 2021).

    The server keeps c, the mean of h over all nodes, and only Q(·) is uploaded. The download is not compressed.
    With a `batch`, batch gradients replace G.
    """

    step: Step
    batch: Count | None = None
    compressor: CompressorSetting = None
    participation: Proportion = 1.0
    needs = ANY_NETWORK
    uses_server = True
    is_proximal = True

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        x = synchronize_start(x, network)
        sampler = ClientSampler(network, self.participation)
        h = compute_gradient(oracle, x, self.batch)
        c = network.average(h)
        prox = bind_prox(oracle, self.step)
        while True:
            x = prox(x - self.step * c)
            yield x
            clients = sampler.draw_clients()
            difference = compute_gradient(oracle, x, self.batch, clients) - h
            message, mean_message = network.upload(difference, self.compressor, clients, increments=True)
            h = h + message
            c = c + sampler.sum_weights(clients) * mean_message
