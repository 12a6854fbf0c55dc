"""The same methods in NumPy and SciPy, vectorised over nodes and optionally over seeds.

x has the shape (seeds, nodes, features). No code comes from dgetlab.
"""

from collections.abc import Callable, Iterator
from itertools import count

import numpy as np
import scipy.sparse as sp

STEP = 0.01
TOP_K = 12
MAX_DENSE_COPY_ELEMENTS = 20_000_000  # up to this size, batches read a dense copy, which is faster
MAX_SPARSE_DENSITY = 0.2  # above this fraction of non-zeros, full gradients are also faster on a dense copy

type GradientFunction = Callable[[np.ndarray], np.ndarray]


class ReferenceSimulator:
    """Gradients and methods for the logistic or the robust objective, on contiguous shards of the given sizes."""

    def __init__(
        self,
        features: np.ndarray | sp.sparray,
        labels: np.ndarray,
        shard_sizes: np.ndarray,
        objective: str,
        batch_size: int,
    ) -> None:
        element_count = np.prod(features.shape)
        if sp.issparse(features) and features.nnz > MAX_SPARSE_DENSITY * element_count:
            features = features.toarray()
        self.batch_size = batch_size
        self.labels = labels
        self.is_logistic = objective == "logistic"
        self.rng = np.random.default_rng(0)
        self.shard_sizes = shard_sizes
        self.shard_offsets = shard_sizes.cumsum() - shard_sizes
        self.shard_slices = [
            slice(offset, offset + size) for offset, size in zip(self.shard_offsets, shard_sizes, strict=True)
        ]
        self.shards = [(features[rows], features[rows].T) for rows in self.shard_slices]
        self.batch_features = features
        self.block_diagonal = None
        if sp.issparse(features):
            self.block_diagonal = sp.block_diag([shard for shard, _ in self.shards], format="csr")
            self.block_diagonal_transposed = self.block_diagonal.T.tocsr()
            self.row_weights = (1 / shard_sizes).repeat(shard_sizes)
            if element_count <= MAX_DENSE_COPY_ELEMENTS:
                self.batch_features = features.toarray()

    def compute_slopes(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        if self.is_logistic:
            return labels / (-1 - np.exp(labels * scores))
        scores -= labels
        return scores / (1 + 0.5 * scores * scores)

    def add_penalty(self, gradient: np.ndarray, x: np.ndarray) -> np.ndarray:
        if self.is_logistic:
            gradient += 0.02 * x / np.square(1 + x * x)
        return gradient

    def compute_full_gradient(self, x: np.ndarray) -> np.ndarray:
        if self.block_diagonal is not None and len(x) == 1:
            slopes = self.compute_slopes(self.block_diagonal @ x.ravel(), self.labels) * self.row_weights
            return self.add_penalty((self.block_diagonal_transposed @ slopes).reshape(x.shape), x)
        gradient = np.empty(x.shape)
        for node, ((shard, transposed), rows) in enumerate(zip(self.shards, self.shard_slices, strict=True)):
            slopes = self.compute_slopes(shard @ x[:, node].T, self.labels[rows, None])
            gradient[:, node] = (transposed @ slopes).T / self.shard_sizes[node]
        return self.add_penalty(gradient, x)

    def draw_batch(self, x: np.ndarray, batch_size: int | None = None) -> GradientFunction:
        """Draw a batch for each seed and node of `x`, and return the function that computes its gradient."""
        batch_size = batch_size or self.batch_size
        uniform = self.rng.random((*x.shape[:2], batch_size))
        row_indices = self.shard_offsets[:, None] + (uniform * self.shard_sizes[:, None]).astype(int)
        labels = self.labels[row_indices]

        def compute_dense_gradient(u: np.ndarray) -> np.ndarray:
            slopes = self.compute_slopes(np.matvec(batch, u), labels) / batch_size
            return self.add_penalty(np.vecmat(slopes, batch), u)

        def compute_sparse_gradient(u: np.ndarray) -> np.ndarray:
            slopes = self.compute_slopes(batch @ u.ravel(), labels.ravel()) / batch_size
            return self.add_penalty((batch.T @ slopes).reshape(u.shape), u)

        if not sp.issparse(self.batch_features):
            batch = self.batch_features.take(row_indices, axis=0)
            return compute_dense_gradient
        rows = self.batch_features[row_indices.ravel()]
        column_offsets = (np.arange(row_indices.size) // batch_size * x.shape[2]).repeat(np.diff(rows.indptr))
        shape = (row_indices.size, x.size)
        batch = sp.csr_array((rows.data, rows.indices + column_offsets, rows.indptr), shape=shape)
        return compute_sparse_gradient

    def iterate(self, name: str, w: np.ndarray, x: np.ndarray) -> Iterator[np.ndarray]:
        if name in ("PSGD", "SGP", "ChocoSGD"):
            return self._iterate_descent(name, w, x)
        return self._iterate_tracking(name, w, x)

    def _iterate_descent(self, name: str, w: np.ndarray, x: np.ndarray) -> Iterator[np.ndarray]:
        u = x
        push_sum_weights = np.ones((len(w), 1))
        h = np.zeros(x.shape)
        while True:
            update = STEP * self.draw_batch(x)(x)
            if name == "PSGD":
                x = w @ x - update
            elif name == "SGP":
                u = w @ (u - update)
                push_sum_weights = w @ push_sum_weights
                x = u / push_sum_weights
            else:
                x = x - update
                h += keep_top_k(x - h)
                x += TOP_K / x.shape[2] * (w @ h - h)
            yield x

    def _iterate_tracking(self, name: str, w: np.ndarray, x: np.ndarray) -> Iterator[np.ndarray]:
        # An epoch of 0 takes no full gradient.
        epoch = {"DGET": round(self.shard_sizes.max() / self.batch_size), "GNSD": 0, "BEER": 0}.get(name, 1)
        y = v = self.compute_full_gradient(x) if epoch else self.draw_batch(x)(x)
        u = x
        push_sum_weights = np.ones((len(w), 1))
        h = np.zeros(x.shape)
        e = np.zeros(x.shape)
        c = TOP_K / x.shape[2]
        for r in count(1):
            previous = x
            if name == "PushDIGing":
                u = w @ (u - STEP * y)
                push_sum_weights = w @ push_sum_weights
                x = u / push_sum_weights
            elif name == "BEER":
                x = x + c * (w @ h - h) - STEP * y
            else:
                x = w @ (x - STEP * y) if epoch == 1 else w @ x - STEP * y
            yield x
            if epoch and r % epoch == 0:
                next_v = self.compute_full_gradient(x)
            else:
                compute_gradient = self.draw_batch(x)
                next_v = (
                    v + compute_gradient(x) - compute_gradient(previous) if epoch else compute_gradient(x)
                )
            y = (y + c * (w @ e - e) if name == "BEER" else w @ y) + next_v - v
            v = next_v
            if name == "BEER":
                h = h + keep_top_k(x - h)
                e = e + keep_top_k(y - e)


def keep_top_k(u: np.ndarray) -> np.ndarray:
    magnitudes = abs(u)
    return u * (magnitudes >= np.partition(magnitudes, -TOP_K)[..., -TOP_K, None])
