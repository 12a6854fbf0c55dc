"""A user's loss function in JAX. JAX is imported only when a problem is created."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
lazy import jax

from dgetlab.core.arrays import Floats, Integers
from dgetlab.core.errors import get_source_location
from dgetlab.problem.models.base import FloatArray, ModelBackend, ModelBase, ModelData
from dgetlab.problem.models.user_backend import UserModelBackend

type PyTree = Any


@dataclass(frozen=True)
class JaxModel(ModelBase):
    """A model from JAX functions. Gradients have JAX's precision, which is float32 unless you change it.

    Args:
        loss: loss(parameters, rows, labels) returns the mean loss of the rows.
        start: start(key) draws the parameters, as any pytree. x is that tree as `ravel_pytree` flattens it.
        scores: scores(parameters, rows) returns a score per row and class, or one per row for two classes. With it
            the model is a classifier, and receives as each label the index of its class's score, or 0 and 1.
        convex: Whether the loss is convex in the parameters.
    """

    loss: Callable[..., Any]
    start: Callable[[Any], Any]
    scores: Callable[..., Any] | None = None
    convex: bool = field(default=False, kw_only=True)
    libraries = ("jax", "jaxlib")

    @property
    def is_classifier(self) -> bool:
        return self.scores is not None

    def _get_backend_class(self) -> type[ModelBackend]:
        return JaxBackend


class JaxBackend(UserModelBackend[JaxModel]):
    determinism_hint = "Use random numbers only in `start`, from its key."

    def __init__(self, model: JaxModel, data: ModelData) -> None:
        self.model_name = f"{get_source_location(model.loss)}: the JAX model"
        if not callable(model.start):
            raise self.make_error(
                "needs a function of a key as `start`, such as lambda key: parameters, "
                f"not {type(model.start).__name__}"
            )
        leaves, self._tree_structure = jax.tree.flatten(model.start(jax.random.key(0)))
        super().__init__(model, data, jax.numpy.result_type(*leaves, np.float32))
        self._leaf_shapes = [np.shape(leaf) for leaf in leaves]
        self.parameter_count = sum(np.size(leaf) for leaf in leaves)
        self._compute_gradients = jax.jit(jax.vmap(jax.grad(model.loss)))
        self._compute_losses_and_gradients = jax.jit(jax.vmap(jax.value_and_grad(model.loss)))
        if (scores := model.scores) is not None:
            self._compute_scores = jax.jit(lambda parameters, features: scores(parameters, features))

    def draw_start(self, rng: np.random.Generator) -> Floats:
        tree = self.model.start(jax.random.key(rng.integers(2**31)))
        return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(tree)], dtype=np.float64)

    def write_block_gradients(self, x: Floats, rows: Integers, out: Floats, losses: Floats | None) -> None:
        args = (self._unflatten_tree(x), *self.load_block(rows))
        if losses is None:
            gradients = self._compute_gradients(*args)
        else:
            losses[:], gradients = self._compute_losses_and_gradients(*args)
        leaves = [np.asarray(leaf).reshape(len(x), -1) for leaf in jax.tree.leaves(gradients)]
        np.concatenate(leaves, axis=1, out=out)

    def compute_block_scores(self, x: Floats, rows: Integers) -> FloatArray:
        features, _ = self.load_block(rows)
        return np.asarray(self._compute_scores(self._unflatten_tree(x), features))

    def _unflatten_tree(self, x: Floats) -> PyTree:
        """Return the pytree of one point or of a stack of points. Inside jitted code, this would need more copies."""
        return self._tree_structure.unflatten(self.unflatten_parameters(x, self._leaf_shapes))

    def split_rows(self, row_count: int) -> list[slice]:
        """JAX compiles once per shape. So if the nodes differ in size, the blocks' lengths are powers of two."""
        if np.ptp(self.sizes) <= 1:
            return super().split_rows(row_count)
        row_slices = []
        start = 0
        while start < row_count:
            length = 2 ** (min(row_count - start, self.max_block_rows).bit_length() - 1)
            row_slices.append(slice(start, start + length))
            start += length
        return row_slices

    def check_framework(self, x: Floats, rows: Integers, gradient: Floats) -> None:
        """Tracing freezes a random number or a counter, so only calls of the uncompiled loss can detect one."""
        args = jax.device_put((self._unflatten_tree(x), *self.load_block(rows)))
        first_loss = float(self.model.loss(*args))
        second_loss = float(self.model.loss(*args))
        if not np.allclose(first_loss, second_loss, rtol=1e-6, atol=0):
            raise self.make_error(
                f"returns the loss {first_loss:.7g}, and {second_loss:.7g} when it is called again with the same "
                f"arguments. {self.determinism_hint}"
            )
