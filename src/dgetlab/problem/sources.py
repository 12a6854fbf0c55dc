"""The interfaces through which an oracle reads its problem and its gradients."""

from abc import ABC, abstractmethod
from typing import Protocol

from dgetlab.core.arrays import Floats, Integers, Mask
from dgetlab.problem.backend import GradientTable
from dgetlab.problem.nonsmooth import NonsmoothTerm


class GradientSource(Protocol):
    """The methods of a `GradientBackend` that the oracle calls."""

    def compute_full_gradient(self, x: Floats, losses: None, node_mask: Mask | None, /) -> Floats: ...

    def compute_batch_gradient(
        self,
        points: tuple[Floats, ...],
        weights: tuple[float, ...],
        row_indices: Integers,
        node_mask: Mask | None,
        /,
    ) -> Floats: ...

    def compute_node_gradient(self, x: Floats, node: Integers, row_indices: Integers | None, /) -> Floats: ...

    def create_table(self, x: Floats, /) -> GradientTable: ...

    def get_table_size(self) -> int: ...


class LaneDependentSource(ABC):
    """A `GradientSource` whose lanes have different functions, so that it must know which lanes a call holds."""

    @abstractmethod
    def select_lanes(self, lane_indices: Integers) -> GradientSource:
        """Return the source of these lanes alone."""


class UnequalSizesError(Exception):
    """A method read `oracle.sizes`, which differs between its lanes. The `LaneScheduler` then runs each lane alone."""


class OracleProblem(Protocol):
    """The attributes of a `Problem` that the oracle reads. If the lanes' sizes differ, they have one row per lane."""

    @property
    def backend(self) -> GradientSource: ...

    @property
    def sizes(self) -> Integers: ...

    @property
    def features(self) -> int: ...

    @property
    def sample_bounds(self) -> Integers: ...

    @property
    def has_rows(self) -> bool: ...

    @property
    def noise(self) -> float: ...

    @property
    def nonsmooth(self) -> NonsmoothTerm: ...
