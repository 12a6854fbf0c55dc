"""The local, federated and momentum methods in NumPy, one seed at a time. No code comes from dgetlab.

Each function is a generator over x, of shape (1, nodes, features). `g` computes the gradient of a new batch.
"""

from collections.abc import Iterator

import numpy as np
from reference import STEP, GradientFunction, keep_top_k


def _run_local_steps(
    x: np.ndarray, g: GradientFunction, local_steps: int, e: np.ndarray | None = None, mu: float = 0
) -> np.ndarray:
    u = x
    for _ in range(local_steps):
        direction = g(u) if e is None else g(u) + e
        u = u - STEP * (direction + mu * (u - x) if mu else direction)
    return u


def _broadcast_mean(u: np.ndarray) -> np.ndarray:
    return u.mean(axis=1, keepdims=True).repeat(u.shape[1], axis=1)


def iterate_graph_method(
    name: str, x: np.ndarray, g: GradientFunction, w: np.ndarray, local_steps: int
) -> Iterator[np.ndarray]:
    e = np.zeros(x.shape)
    u = np.zeros(x.shape)
    rng = np.random.default_rng(0)
    lazy_weights = (w + np.eye(len(w))) / 2
    adjacency = (w > 0) - np.eye(len(w))
    degrees = adjacency.sum(axis=1, keepdims=True)
    while True:
        if name == "LocalSGD":
            x = w @ _run_local_steps(x, g, local_steps)
        elif name == "KGT":
            u = _run_local_steps(x, g, local_steps, e)
            z = (x - u) / (local_steps * STEP)
            x = w @ u
            e = e + w @ z - z
        elif name == "LED":
            u = _run_local_steps(x, g, local_steps, e)
            x = lazy_weights @ u
            e = e + (u - x) / (local_steps * STEP)
        elif name in ("ProxSkip", "Scaffnew"):
            x = u = x - STEP * (g(x) + e)
            if rng.random() < 0.2:
                x = lazy_weights @ u if name == "ProxSkip" else _broadcast_mean(u)
                e = e + 0.2 / STEP * (u - x)
        elif name == "ADMM":
            right_side = degrees * x + adjacency @ x - e
            for _ in range(local_steps):
                x = (x - STEP * (g(x) - right_side)) / (1 + 2 * STEP * degrees)
            e = e + degrees * x - adjacency @ x
        elif name == "MomentumSGD":
            u = 0.9 * u + g(x)
            x = w @ (x - STEP * u)
        elif name == "QuasiGlobalMomentum":
            previous = x
            x = w @ (x - STEP * (g(x) + 0.9 * u))
            u = 0.9 * u + 0.1 / STEP * (previous - x)
        else:
            u = 0.9 * u + g(x)
            x = w @ x - STEP * (u - e)
            e = w @ (e - u) + u
        yield x


def iterate_server_method(
    name: str, x: np.ndarray, g: GradientFunction, w: np.ndarray, local_steps: int
) -> Iterator[np.ndarray]:
    h = np.zeros(x.shape)
    p = 0.0
    s = 0.0
    while True:
        if name == "CentralizedSGD":
            x = x - STEP * g(x).mean(axis=1)
        elif name in ("FedAvg", "FedProx"):
            x = _broadcast_mean(_run_local_steps(x, g, local_steps, mu=0.1 * (name == "FedProx")))
        elif name == "SCAFFOLD":
            e = h.mean(axis=1) - h
            u = _run_local_steps(x, g, local_steps, e)
            h = (x - u) / (local_steps * STEP) - e
            x = _broadcast_mean(u)
        elif name == "FedAdam":
            z = (_run_local_steps(x, g, local_steps) - x).mean(axis=1)
            p = 0.9 * p + 0.1 * z
            s = 0.99 * s + 0.01 * z * z
            x = x + 0.01 * p / (np.sqrt(s) + 1e-3)
        elif name == "FedDyn":
            u = _run_local_steps(x, g, local_steps, -h, 0.1)
            h = h - 0.1 * (u - x)
            x = _broadcast_mean(u - h / 0.1)
        else:
            h = h + keep_top_k(g(x) - h)
            x = x - STEP * h.mean(axis=1)
        yield x


GRAPH_METHODS = [
    "LocalSGD",
    "KGT",
    "LED",
    "ProxSkip",
    "Scaffnew",
    "ADMM",
    "MomentumSGD",
    "QuasiGlobalMomentum",
    "MomentumTracking",
]
SERVER_METHODS = ["CentralizedSGD", "FedAvg", "FedProx", "SCAFFOLD", "FedAdam", "FedDyn", "EF21"]
REFERENCE_LOOPS = dict.fromkeys(GRAPH_METHODS, iterate_graph_method) | dict.fromkeys(
    SERVER_METHODS, iterate_server_method
)
