"""A user's PyTorch module. PyTorch is imported only when a problem is created."""

import copy
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp
lazy import torch

from dgetlab.core.arrays import Floats, Integers
from dgetlab.core.errors import InputError
from dgetlab.problem.models.base import FloatArray, ModelBackend, ModelBase, ModelData
from dgetlab.problem.models.label_coding import LabelCoding
from dgetlab.problem.models.user_backend import CHECK_ROW_COUNT, UserModelBackend

type Tensors = list[torch.Tensor]  # one per trainable parameter


@dataclass(frozen=True)
class TorchModel(ModelBase):
    """A model from a PyTorch module, which maps a matrix of rows to their outputs. It runs on the CPU.

    x is the module's trainable parameters, in their order. Gradients have the module's precision.

    Args:
        module: A module, or a function or class that creates one, which each seed's start calls under that seed.
            For a module instance, each layer's `reset_parameters` is called on a copy. Yours is never modified.
        loss: loss(outputs, labels) returns the mean loss. By default it is the cross-entropy, which is binary for a
            single output, or for a regression the mean squared error.
        regression: If false, the outputs score the classes, and each label is the index of its class's output.
            With one output for two classes, the labels are 0 and 1.
        keep_weights: Start every seed from the module's current weights, such as pretrained ones.
        convex: Whether the loss is convex in the parameters.
    """

    # Any, because inspecting this class's signature evaluates its annotations, which must not import PyTorch.
    module: Any
    loss: Callable[[Any, Any], Any] | None = None
    regression: bool = field(default=False, kw_only=True)
    keep_weights: bool = field(default=False, kw_only=True)
    convex: bool = field(default=False, kw_only=True)
    libraries = ("torch",)

    @property
    def is_classifier(self) -> bool:
        return not self.regression

    def _get_backend_class(self) -> type[ModelBackend]:
        return TorchBackend


class TorchBackend(UserModelBackend[TorchModel]):
    determinism_hint = "Remove its dropout and other noise, or disable them with module.eval()."

    def __init__(self, model: TorchModel, data: ModelData) -> None:
        self._module = _create_module(model, seed=0)
        self.model_name = f"the PyTorch module {type(self._module).__name__}"
        self._check_layers()
        self._parameters = _get_trainable_parameters(self._module)
        dtypes = {parameter.dtype for parameter in self._parameters.values()}
        if dtypes not in ({torch.float32}, {torch.float64}):
            dtype_names = ", ".join(sorted(map(str, dtypes))) or "none"
            raise self.make_error(
                f"needs trainable parameters that are all float32 or all float64, but has {dtype_names}"
            )
        (self._torch_dtype,) = dtypes
        super().__init__(model, data, np.float32 if self._torch_dtype == torch.float32 else np.float64)
        self._parameter_sizes = [parameter.numel() for parameter in self._parameters.values()]
        self.parameter_count = sum(self._parameter_sizes)
        functional = torch.nn.functional
        self._loss = model.loss or (functional.mse_loss if model.regression else functional.cross_entropy)
        self._is_torch_loss = getattr(self._loss, "__module__", "").startswith("torch.")
        self._supports_vmap = False
        self._input_dtype, self._output_shape = self._probe_module()

    def set_coding(self, coding: LabelCoding) -> None:
        super().set_coding(coding)
        if coding.has_single_score and self.model.loss is None:
            functional = torch.nn.functional
            self._loss = (
                functional.binary_cross_entropy
                if coding.is_probability
                else functional.binary_cross_entropy_with_logits
            )

    def _probe_module(self) -> tuple[torch.dtype, tuple[int, ...]]:
        """Return the dtype in which the module accepts its rows, and the shape of one row's output."""
        features, _ = self._load_tensors(np.arange(CHECK_ROW_COUNT) % len(self.targets))
        errors: list[Exception] = []
        for dtype in (self._torch_dtype, torch.int64):
            if errors and not self._has_integer_features():
                break
            try:
                with torch.no_grad():
                    outputs = self._module(features.to(dtype))
            except (RuntimeError, IndexError) as error:
                errors.append(error)
                continue
            if not isinstance(outputs, torch.Tensor):
                raise self.make_error(
                    f"returns a {type(outputs).__name__}, but must return one tensor. Wrap it in a module whose "
                    "forward returns only the outputs that the loss needs."
                )
            return dtype, tuple(outputs.shape[1:])
        raise self.make_error(
            f"fails on rows of the shape {tuple(features.shape)}. Rows are passed as floats, or as int64 if the module "
            f"needs that and every feature is an integer. PyTorch's error: {'; with int64: '.join(map(str, errors))}"
        ) from errors[-1]

    def _has_integer_features(self) -> bool:
        """Return whether all features are integers that the module's float dtype represents exactly."""
        features = self.data.shards.features
        values = features.data if sp.issparse(features) else features
        return np.array_equal(values, np.rint(values, dtype=self._dtype))

    def check_model(self) -> None:
        super().check_model()
        # One call for all nodes is faster, but vmap does not support some operations, such as those of an LSTM.
        with suppress(RuntimeError, UserWarning), warnings.catch_warnings():
            warnings.simplefilter("error", UserWarning)
            points = np.tile(self.draw_start(np.random.default_rng(0)), (2, 1))
            self._differentiate_with_vmap(points, np.zeros((2, 2), np.int64))
            self._supports_vmap = True

    def draw_start(self, rng: np.random.Generator) -> Floats:
        module = _create_module(self.model, int(rng.integers(2**63)))
        parameters = dict(module.named_parameters())
        arrays = [parameters[name].detach().numpy().ravel() for name in self._parameters]
        return np.concatenate(arrays, dtype=np.float64)

    def write_block_gradients(self, x: Floats, rows: Integers, out: Floats, losses: Floats | None) -> None:
        if self._supports_vmap and len(x) > 1:
            gradients, loss_tensor = self._differentiate_with_vmap(x, rows, with_losses=losses is not None)
        else:
            gradients, loss_tensor = self._differentiate_sequentially(x, rows)
        if losses is not None and loss_tensor is not None:
            losses[:] = loss_tensor.detach().numpy()
        destinations = torch.from_numpy(out).split(self._parameter_sizes, dim=1)
        for destination, gradient in zip(destinations, gradients, strict=True):
            destination.view(gradient.shape).copy_(gradient)

    def compute_block_scores(self, x: Floats, rows: Integers) -> FloatArray:
        with torch.no_grad():
            parameters = [stack[0] for stack in self._unflatten_tensors(x[None])]
            features, _ = self._load_tensors(rows)
            return self._call_module(parameters, features).numpy()

    def _differentiate_with_vmap(
        self, x: Floats, rows: Integers, with_losses: bool = True
    ) -> tuple[Tensors, torch.Tensor | None]:
        args = (self._unflatten_tensors(x), *self._load_tensors(rows))
        if with_losses:
            return torch.func.vmap(torch.func.grad_and_value(self._compute_mean_loss))(*args)
        return torch.func.vmap(torch.func.grad(self._compute_mean_loss))(*args), None

    def _differentiate_sequentially(self, x: Floats, rows: Integers) -> tuple[Tensors, torch.Tensor]:
        gradients = []
        losses = []
        stacks = (*self._unflatten_tensors(x), *self._load_tensors(rows))
        with torch.enable_grad():
            for *parameters, features, labels in zip(*stacks, strict=True):
                leaves = [parameter.detach().requires_grad_() for parameter in parameters]
                loss = self._compute_mean_loss(leaves, features, labels)
                losses.append(loss)
                gradients.append(torch.autograd.grad(loss, leaves, materialize_grads=True))
        return [torch.stack(tensors) for tensors in zip(*gradients, strict=True)], torch.stack(losses)

    def _load_tensors(self, rows: Integers) -> tuple[torch.Tensor, torch.Tensor]:
        features, labels = self.load_block(rows)
        return torch.from_numpy(features), torch.from_numpy(labels)

    def _unflatten_tensors(self, x: Floats) -> Tensors:
        """Return each trainable parameter, with a leading axis for the points in `x`."""
        shapes = [parameter.shape for parameter in self._parameters.values()]
        return [torch.from_numpy(array) for array in self.unflatten_parameters(x, shapes)]

    def _call_module(self, parameters: Tensors, features: torch.Tensor) -> torch.Tensor:
        named_parameters = dict(zip(self._parameters, parameters, strict=True))
        outputs = torch.func.functional_call(
            self._module, named_parameters, (features.to(self._input_dtype),)
        )
        # squeeze() without a dimension removes the row axis of a single row.
        if len(features) == 1 and outputs.ndim == len(self._output_shape):
            return outputs[None]
        return outputs

    def _compute_mean_loss(
        self, parameters: Tensors, features: torch.Tensor, labels: torch.Tensor
    ) -> torch.Tensor:
        outputs = self._call_module(parameters, features)
        # PyTorch's losses would broadcast a column of outputs against the labels.
        if outputs.shape[1:] == (1,) and self._is_torch_loss:
            outputs = outputs[:, 0]
        # Two copies of a single row have the same mean, and keep their row axis if the user's loss calls squeeze().
        if len(features) == 1 and not self._is_torch_loss:
            outputs = torch.cat([outputs, outputs])
            labels = torch.cat([labels, labels])
        loss = self._loss(outputs, labels)
        if loss.ndim:
            raise self.make_error(f"must return a scalar as its loss, not the shape {tuple(loss.shape)}")
        return loss

    def _check_layers(self) -> None:
        """Raise an `InputError` if a layer has state or is random."""
        for name, layer in self._module.named_modules():
            if "BatchNorm" in type(layer).__name__ and (layer.training or not layer.track_running_stats):
                raise self.make_error(
                    f"has batch normalization in its layer {name!r}. Its rows would depend on each other, and its "
                    "running statistics are state whose communication is not counted. Use GroupNorm or LayerNorm, or "
                    "freeze the statistics with module.eval()."
                )
            dropout_rate = getattr(layer, "p" if "Dropout" in type(layer).__name__ else "dropout", 0)
            if layer.training and isinstance(dropout_rate, float) and dropout_rate:
                raise self.make_error(
                    f"has dropout in its layer {name!r}, so a row's gradient would not be a function of x, as the "
                    "methods and the gap assume. Remove it, or disable it with module.eval()."
                )


def _get_trainable_parameters(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    return {name: parameter for name, parameter in module.named_parameters() if parameter.requires_grad}


def _create_module(model: TorchModel, seed: int) -> torch.nn.Module:
    """Return a new module that is initialized from `seed`. PyTorch's global generator is restored afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0 if model.keep_weights else seed)
        is_instance = isinstance(model.module, torch.nn.Module)
        module = (copy.deepcopy(model.module) if is_instance else model.module()).cpu()
        if any(map(torch.nn.parameter.is_lazy, module.parameters())):
            raise InputError(
                f"the PyTorch module {type(module).__name__} has a lazy layer; specify its input size"
            )
        if is_instance and not model.keep_weights:
            _reset_trainable_parameters(module)
        return module


def _reset_trainable_parameters(module: torch.nn.Module) -> None:
    """Reinitialize each trainable layer, children before parents as in a constructor. Frozen tensors are kept."""
    parameters = _get_trainable_parameters(module)
    for parameter in parameters.values():
        parameter.detach().fill_(np.nan)
    for layer in reversed(list(module.modules())):
        reset = getattr(layer, "reset_parameters", None) or getattr(layer, "_reset_parameters", None)
        if reset and any(parameter.requires_grad for parameter in layer.parameters()):
            frozen_tensors = [
                tensor for tensor in (*layer.buffers(), *layer.parameters()) if not tensor.requires_grad
            ]
            saved_values = [tensor.clone() for tensor in frozen_tensors]
            reset()
            for tensor, value in zip(frozen_tensors, saved_values, strict=True):
                tensor.copy_(value)
    for name, parameter in parameters.items():
        if parameter.isnan().any():
            raise InputError(
                f"no layer of the PyTorch module {type(module).__name__} can draw its parameter {name!r} from a "
                "seed. Pass TorchModel the class, or a function that creates the module, or set keep_weights=True."
            )
