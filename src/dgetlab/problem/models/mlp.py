"""The built-in classifiers: a softmax, and a network of fully connected layers."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Literal, NamedTuple

import numpy as np
import pydantic

from dgetlab.core import limits
from dgetlab.core.arrays import Floats, Integers, Mask
from dgetlab.problem.backend import ExecutionHints
from dgetlab.problem.models.base import FloatArray, ModelBackend, ModelBase, ModelData
from dgetlab.problem.models.input_layer import create_input_layer
from dgetlab.problem.models.kernels import differentiate_cross_entropy

OVERHEAD_ROW_COUNT = 40  # see ExecutionHints.overhead_row_count
_FORBID_EXTRA = pydantic.ConfigDict(extra="forbid")
LayerSizes = Annotated[
    tuple[pydantic.PositiveInt, ...],
    pydantic.BeforeValidator(lambda value: [value] if isinstance(value, int) else value),
]


@pydantic.dataclasses.dataclass(frozen=True, config=_FORBID_EXTRA)
class Softmax(ModelBase):
    """Multinomial logistic regression: the cross-entropy of softmax(Wᵀv + b), for any number of classes.

    x holds W, of shape (features, classes), row by row, and then b unless `bias` is false.
    """

    bias: bool = True
    convex = True

    def _get_backend_class(self) -> type[ModelBackend]:
        return MLPBackend


@pydantic.dataclasses.dataclass(frozen=True, config=_FORBID_EXTRA)
class MLP(ModelBase):
    """A fully connected network with layers of `hidden` units, and the cross-entropy of a softmax.

    x holds the layers in order, each as for `Softmax`. Gradients are computed in `precision`; iterates are float64.
    """

    hidden: LayerSizes = (64,)
    activation: Literal["sigmoid", "tanh", "relu"] = "sigmoid"
    precision: Literal["float32", "float64"] = "float32"
    bias: bool = True

    def _get_backend_class(self) -> type[ModelBackend]:
        return MLPBackend


class Activation(NamedTuple):
    function: Callable[[FloatArray], FloatArray]
    derivative: Callable[[FloatArray], FloatArray | Mask]  # as a function of the activation's output


ACTIVATIONS = {
    # In terms of tanh, the sigmoid cannot overflow, and NumPy's tanh is fast.
    "sigmoid": Activation(lambda z: 0.5 * np.tanh(0.5 * z) + 0.5, lambda output: output * (1 - output)),
    "tanh": Activation(np.tanh, lambda output: 1 - output * output),
    "relu": Activation(lambda z: np.maximum(z, 0), lambda output: output > 0),
}


class LayerLayout(NamedTuple):
    """The range of x that holds a layer. Its bias is the last row of its weight matrix."""

    start: int
    input_count: int
    output_count: int
    has_bias: bool

    @property
    def stop(self) -> int:
        return self.start + (self.input_count + self.has_bias) * self.output_count

    def get_view(self, x: Floats) -> Floats:
        """Return a view of the layer in each point, of shape (points, input_count + has_bias, output_count)."""
        return x[:, self.start : self.stop].reshape(len(x), -1, self.output_count)


class MLPBackend(ModelBackend[Softmax | MLP]):
    def __init__(self, model: Softmax | MLP, data: ModelData) -> None:
        super().__init__(model, data)
        architecture = model if isinstance(model, MLP) else MLP((), precision="float64")
        self._dtype = np.dtype(architecture.precision)
        self._activation = ACTIVATIONS[architecture.activation]
        self._layers = []
        self.parameter_count = 0
        for input_count, output_count in pairwise(
            [self.feature_count, *architecture.hidden, len(data.classes)]
        ):
            layer = LayerLayout(self.parameter_count, input_count, output_count, model.bias)
            self._layers.append(layer)
            self.parameter_count = layer.stop
        limits.check_limit(
            limits.MAX_ITERATE_ELEMENTS, len(self.sizes) * self.parameter_count, "nodes × parameters"
        )
        self._input_layer = create_input_layer(
            data.shards.features, self._layers[0].output_count, model.bias, self._dtype
        )

    @property
    def hints(self) -> ExecutionHints:
        return replace(super().hints, overhead_row_count=OVERHEAD_ROW_COUNT)

    def draw_start(self, rng: np.random.Generator) -> Floats:
        """Return Glorot-uniform weights, and biases of 0."""
        x = np.zeros((1, self.parameter_count))
        for layer in self._layers:
            bound = np.sqrt(6 / (layer.input_count + layer.output_count))
            weights = rng.uniform(-bound, bound, (layer.input_count, layer.output_count))
            layer.get_view(x)[0, : layer.input_count] = weights
        return x[0]

    def compute_block_scores(self, x: Floats, rows: Integers) -> FloatArray:
        scores, _ = self._run_forward(x[None], self._input_layer.select_rows(rows[None]))
        return scores[0]

    def write_block_gradients(self, x: Floats, rows: Integers, out: Floats, losses: Floats | None) -> None:
        selection = self._input_layer.select_rows(rows)
        scores, saved_operands = self._run_forward(x, selection)
        score_gradients = scores.astype(np.float64, copy=False)
        differentiate_cross_entropy(
            score_gradients, self.targets[rows], np.empty(0) if losses is None else losses
        )
        output_gradients = score_gradients.astype(self._dtype, copy=False)
        for layer, (inputs, weights) in zip(reversed(self._layers), reversed(saved_operands), strict=False):
            gradient = layer.get_view(out)
            gradient[:, : layer.input_count] = inputs.mT @ output_gradients
            if layer.has_bias:
                gradient[:, -1] = output_gradients.sum(axis=1)
            output_gradients = output_gradients @ weights.mT
            output_gradients *= self._activation.derivative(inputs)
        self._input_layer.write_gradient(selection, output_gradients, out)

    def _run_forward(
        self, x: Floats, selection: object
    ) -> tuple[FloatArray, list[tuple[FloatArray, FloatArray]]]:
        """Return the last layer's scores, and the inputs and weights of each layer after the first."""
        scores = self._input_layer.compute_scores(selection, x)
        saved_operands = []
        for layer in self._layers[1:]:
            inputs = self._activation.function(scores)
            parameters = layer.get_view(x).astype(self._dtype, copy=False)
            weights = parameters[:, : layer.input_count]
            saved_operands.append((inputs, weights))
            scores = inputs @ weights
            if layer.has_bias:
                scores += parameters[:, -1:]
        return scores, saved_operands
