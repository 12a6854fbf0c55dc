"""The definition of a method: validated settings, and a generator of iterates."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Protocol, cast, dataclass_transform, overload

import numpy as np
import pydantic

from dgetlab.core.arrays import Floats
from dgetlab.methods.registry import is_builtin_method, register_method
lazy from dgetlab.network.channel import Channel
lazy from dgetlab.network.topology import Network
lazy from dgetlab.problem.oracle import Oracle

# Each item is x, or x with named values for metrics.
Iterates = Iterator[Floats | tuple[Floats, dict[str, Any]]]
Positive = Annotated[float, pydantic.Field(gt=0, allow_inf_nan=False)]
Proportion = Annotated[float, pydantic.Field(gt=0, le=1)]
NonNegative = Annotated[float, pydantic.Field(ge=0, allow_inf_nan=False)]
Momentum = Annotated[float, pydantic.Field(ge=0, lt=1)]
Count = pydantic.PositiveInt
# The result of a method's optional `resolve_settings`: the value in use for each setting that may be None.
type ResolvedSettings = dict[str, float | str]
type AnyNetwork = Network | Channel

if TYPE_CHECKING:
    Step = float
else:
    # The driver replaces a schedule by an array of shape (lanes, 1, 1) before the method reads it.
    # Validation accepts that array unchanged, so that a method which wraps another can forward its step.
    Step = Positive | Callable[[int], float] | pydantic.InstanceOf[np.ndarray]


# A smaller step counts as 0 in a division, whose result could overflow.
MIN_DIVISOR = 1e-100


def get_divisor(step: float | Floats) -> float | Floats:
    """Return `step`, with infinity where a schedule has reached 0, so that an update divided by it vanishes."""
    return step if isinstance(step, float) else np.where(step < MIN_DIVISOR, np.inf, step)


class Method(Protocol):
    """The interface of a method: a generator `iterate(x, oracle, network)`, which yields x¹, x², and so on."""

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        """Yield x¹, x², … from x⁰ = `x`, of shape (lanes, nodes, features), each before any cost of the next."""


@overload
def method[T](cls: type[T], /) -> type[T]: ...
@overload
def method[T](
    *, display_name: str | None = None, sort_key: int | None = None
) -> Callable[[type[T]], type[T]]: ...
@dataclass_transform(frozen_default=True)
def method[T](
    cls: type[T] | None = None, /, *, display_name: str | None = None, sort_key: int | None = None
) -> type[T] | Callable[[type[T]], type[T]]:
    """Turn a class into a frozen dataclass with validated fields, and register it if it is a built-in method.

    A built-in method is a public class with `iterate` that is defined under `dgetlab.methods`. Any other class, such
    as a user's, is not registered and takes neither option.

    Args:
        display_name: The name in figures and tables. By default, the class name.
        sort_key: Determines the order of `METHODS`. Methods without one come last, in alphabetical order.
    """
    if cls is None:
        return partial(_define_method, display_name=display_name, sort_key=sort_key)
    return _define_method(cls, display_name, sort_key)


def _define_method[T](cls: type[T], display_name: str | None, sort_key: int | None) -> type[T]:
    config = pydantic.ConfigDict(extra="forbid", arbitrary_types_allowed=True)
    cls = cast("type[T]", pydantic.dataclasses.dataclass(frozen=True, config=config)(cls))
    if is_builtin_method(cls):
        register_method(cls, display_name, sort_key)
    elif display_name is not None or sort_key is not None:
        raise TypeError(
            f"{cls.__module__}.{cls.__name__} is not a built-in method, so it takes neither display_name nor sort_key; "
            "set its name in the `names` of a Style"
        )
    return cls
