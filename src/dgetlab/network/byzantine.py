"""Byzantine nodes, and the attacks that replace their messages.

An attack receives the honest nodes' messages of one round, of shape (honest nodes, width). It returns one vector
that all attackers send, or one row for each. The built-in attacks also accept a leading axis of lanes.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pydantic
from numpy.typing import ArrayLike

from dgetlab.core.arrays import Floats, Integers
from dgetlab.core.errors import InputError, get_choice

type Attack = Callable[..., ArrayLike]


@pydantic.dataclasses.dataclass(frozen=True)
class InnerProduct:
    """Send −`scale` times the mean of the honest messages."""

    scale: pydantic.FiniteFloat = 2.0

    def __call__(self, honest: Floats) -> Floats:
        return -self.scale * honest.mean(axis=-2)


@pydantic.dataclasses.dataclass(frozen=True)
class SignFlip:
    """Send the negated mean of the honest messages."""

    def __call__(self, honest: Floats) -> Floats:
        return -honest.mean(axis=-2)


@pydantic.dataclasses.dataclass(frozen=True)
class ALIE:
    """ "A little is enough": send the honest messages' mean plus `scale` sample standard deviations in each entry."""

    scale: pydantic.FiniteFloat = 1.5

    def __call__(self, honest: Floats) -> Floats:
        mean = honest.mean(axis=-2)
        squared_deviations = np.square(honest - mean[..., None, :]).sum(axis=-2)
        return mean + self.scale * np.sqrt(squared_deviations / max(1, honest.shape[-2] - 1))


@pydantic.dataclasses.dataclass(frozen=True)
class Mimic:
    """Send the latest message of the node that has this `index` among all honest nodes."""

    index: pydantic.NonNegativeInt = 0

    def __call__(self, honest: Floats) -> Floats:
        return honest[..., self.index, :]


ATTACKS: dict[str, type] = {
    "sign_flip": SignFlip,
    "inner_product": InnerProduct,
    "alie": ALIE,
    "mimic": Mimic,
}


@dataclass(frozen=True)
class Byzantine:
    """The nodes that attack. They compute and receive like the others, and only their messages are replaced.

    Args:
        nodes: Their indices, or their number, which selects the last nodes.
        attack: "sign_flip", "inner_product", "alie", "mimic", an instance such as `ALIE(scale=1)`, or a function of
            the honest messages, of shape (honest nodes, width), which returns one vector or one row per attacker.
            If it has a parameter `rng`, that receives a seeded NumPy generator.
    """

    nodes: int | Sequence[int]
    attack: str | Attack = "sign_flip"

    def __post_init__(self) -> None:
        if isinstance(self.nodes, Iterable):
            object.__setattr__(self, "nodes", tuple(self.nodes))
        numbers = self.nodes if isinstance(self.nodes, tuple) else (self.nodes,)
        are_valid = all(isinstance(n, Integral) and not isinstance(n, bool) and int(n) >= 0 for n in numbers)
        if not are_valid or len(set(numbers)) < len(numbers):
            raise InputError(
                f"the Byzantine nodes must be a count or a list of distinct node indices, not {self.nodes!r}"
            )
        self.get_attack()

    def get_attack(self) -> Attack:
        """Return `attack` as a function."""
        if isinstance(self.attack, str):
            return get_choice("attack", self.attack, ATTACKS, alternative="a function of your own")()
        if isinstance(self.attack, type) or not callable(self.attack):
            raise InputError(f"attack must be a name, a function or a callable instance, not {self.attack!r}")
        return self.attack

    def list_honest_nodes(self, node_count: int) -> Integers | None:
        """Return the indices of the other nodes among `node_count`, or None if no node attacks."""
        if isinstance(self.nodes, Sequence):
            if (highest_index := max(self.nodes, default=0)) >= node_count:
                raise InputError(
                    f"the Byzantine node {highest_index} is not among the nodes 0 to {node_count - 1}"
                )
            honest_nodes = np.delete(np.arange(node_count), list(self.nodes))
        else:
            honest_nodes = np.arange(max(0, node_count - self.nodes))
        if not len(honest_nodes):
            raise InputError(f"the Byzantine nodes, {self.nodes}, leave no honest node among {node_count}")
        if isinstance(self.attack, Mimic) and self.attack.index >= len(honest_nodes):
            raise InputError(
                f"{self.attack} needs an index below {len(honest_nodes)}, the number of honest nodes"
            )
        return honest_nodes if len(honest_nodes) < node_count else None
