"""A user's model in NumPy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgetlab.core.arrays import Floats, Integers, make_read_only_view
from dgetlab.core.errors import get_source_location
from dgetlab.problem.gradient_check import describe_gradient_mismatch
from dgetlab.problem.models.base import FloatArray, ModelBackend, ModelBase, ModelData
from dgetlab.problem.models.user_backend import UserModelBackend


@dataclass(frozen=True, kw_only=True)
class Model(ModelBase):
    """The base of a model in NumPy. A subclass defines `start`, `loss` and `gradient`.

    x is one node's parameters, in the shape of the start. `rows` is a dense matrix of shape (rows, features), and
    `labels` has the shape (rows,). A subclass that also defines `scores` is a classifier, and receives as each label
    the index of its class's score.
    """

    def start(self, rng: np.random.Generator, features: int, classes: int) -> Floats:
        """Return an array of any shape, drawn with `rng`. `classes` is 0 unless the model is a classifier."""
        raise NotImplementedError

    def loss(self, x: Floats, rows: Floats, labels: NDArray[Any]) -> float:
        """Return the mean loss of the rows."""
        raise NotImplementedError

    def gradient(self, x: Floats, rows: Floats, labels: NDArray[Any]) -> Floats:
        """Return the gradient of `loss`, in the shape of x."""
        raise NotImplementedError

    def scores(self, x: Floats, rows: Floats) -> Floats:
        """Return a score per row and class; the highest is the prediction. Two classes may share one logit."""
        raise NotImplementedError

    @property
    def is_classifier(self) -> bool:
        return type(self).scores is not Model.scores

    def _get_backend_class(self) -> type[ModelBackend]:
        return NumpyBackend


class NumpyBackend(UserModelBackend[Model]):
    determinism_hint = "Use random numbers only in `start`, from its `rng`, and keep no state."

    def __init__(self, model: Model, data: ModelData) -> None:
        super().__init__(model, data, np.float64)
        model_class = type(model)
        self.model_name = f"{get_source_location(model_class.loss)}: {model_class.__name__}"
        for method_name in ("start", "loss", "gradient"):
            if getattr(model_class, method_name) is getattr(Model, method_name):
                self.model_name = model_class.__name__
                raise self.make_error(f"needs a method `{method_name}`; see help(dgetlab.Model)")
        start = self._call_start(np.random.default_rng(0))
        self._parameter_shape = start.shape
        self.parameter_count = start.size

    def draw_start(self, rng: np.random.Generator) -> Floats:
        return self._call_start(rng).ravel()

    def write_block_gradients(self, x: Floats, rows: Integers, out: Floats, losses: Floats | None) -> None:
        points = make_read_only_view(x.reshape(-1, *self._parameter_shape))
        features, labels = map(make_read_only_view, self.load_block(rows))
        for k, args in enumerate(zip(points, features, labels, strict=True)):
            gradient = self.model.gradient(*args)
            if np.shape(gradient) != self._parameter_shape:
                raise self.make_error(
                    f"must return a gradient of the shape {self._parameter_shape}, not {np.shape(gradient)}"
                )
            out[k] = np.ravel(gradient)
            if losses is not None:
                losses[k] = self._check_scalar_loss(self.model.loss(*args))

    def compute_block_scores(self, x: Floats, rows: Integers) -> FloatArray:
        features: NDArray[Any] = self.load_block(rows)[0]
        return np.asarray(self.model.scores(make_read_only_view(x.reshape(self._parameter_shape)), features))

    def check_framework(self, x: Floats, rows: Integers, gradient: Floats) -> None:
        if mismatch := describe_gradient_mismatch(
            lambda point: self.evaluate_point(point, rows).loss, x, gradient
        ):
            raise self.make_error(mismatch)

    def _call_start(self, rng: np.random.Generator) -> Floats:
        start = self.model.start(rng, self.feature_count, len(self.data.classes))
        try:
            return np.array(start, np.float64, ndmin=1)
        except TypeError, ValueError:
            raise self.make_error(
                f"must return one array from `start`, not a {type(start).__name__}; join several with numpy.concatenate"
            ) from None

    def _check_scalar_loss(self, loss: float) -> float:
        if np.ndim(loss):
            raise self.make_error(
                f"must return a scalar as its loss, the mean over the rows, not the shape {np.shape(loss)}"
            )
        return loss
