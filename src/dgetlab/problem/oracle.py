"""A method's only access to the data. The oracle counts the samples and gradients of every call."""

import math
import operator
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
lazy from scipy.special import ndtri

from dgetlab.compiled.rng import RandomStreams
from dgetlab.core import limits
from dgetlab.core.arrays import Floats, Integers, Mask, check_iterate_array
from dgetlab.core.control import RunControl
from dgetlab.core.costs import CostCounter
from dgetlab.core.errors import InputError, RunWarning
from dgetlab.core.sampling import DEFAULT_SAMPLING, Sampling, check_sampling
from dgetlab.core.selection import ALL_PARTICIPANTS, Selection, parse_mask
from dgetlab.problem.backend import GradientTable
from dgetlab.problem.row_samplers import create_row_sampler
from dgetlab.problem.sources import GradientSource, LaneDependentSource, OracleProblem, UnequalSizesError

# The memory budget assumes this many arrays of each size. A method has only one table, which may be larger.
ARRAYS_PER_METHOD = 12
MIN_UNIFORM = 2.0**-54  # replaces 0, whose normal quantile is infinite


class CountedTable:
    """The result of `oracle.table(x)`, for a SAGA-type method. `gradient` is the full gradient at that x."""

    def __init__(self, table: GradientTable, draw_and_charge: Callable[[int], Integers]) -> None:
        self.gradient = table.gradient
        self._table = table
        self._draw_and_charge = draw_and_charge

    def update(self, x: Floats, batch: int) -> Floats:
        """Return mean_j(∇f_j(x) − table_j) + mean(table) over `batch` rows per node, and store their gradients."""
        x = check_iterate_array(x, self.gradient.shape)
        return self._table.update(x, np.sort(self._draw_and_charge(batch)))


class Oracle:
    """Computes and counts gradients. Points and gradients have the shape (lanes, nodes, features).

    `where` holds one boolean per lane, or per lane and node, and restricts a call to those that are true. The others
    get zeros and are not charged. `rows`, from `draw`, replaces `batch` and fixes the row indices.
    `sampling` determines the order in which each node draws its rows.
    """

    def __init__(
        self,
        problem: OracleProblem,
        seeds: Sequence[int],
        costs: CostCounter | None = None,
        control: RunControl | None = None,
        sampling: Sampling = DEFAULT_SAMPLING,
    ) -> None:
        check_sampling(sampling, problem.has_rows)
        self._sizes = problem.sizes
        self.costs = costs or CostCounter()
        self.control = control or RunControl()
        self._backend = problem.backend
        self._sample_bounds = problem.sample_bounds
        self._nonsmooth = problem.nonsmooth
        self.has_prox = bool(problem.nonsmooth)  # whether `prox` differs from the identity
        self._unreported_noise = problem.noise
        self._node_count = self._sizes.shape[-1]
        self._total_row_count = self._sizes.sum(axis=1) if self._sizes.ndim == 2 else int(self._sizes.sum())
        self._shape = (len(seeds), self._node_count, problem.features)
        self._node_shape = (len(seeds), 1, problem.features)
        self._seeds = seeds
        self.costs.epoch_size = self._total_row_count
        self._sampler = create_row_sampler(sampling, self._sample_bounds, seeds)
        self._coin_streams = RandomStreams(seeds, "coins")
        self._validated_batch = 1

    @property
    def sizes(self) -> Integers:
        """The row count of each node."""
        if self._sizes.ndim == 2:
            raise UnequalSizesError
        return self._sizes

    def full(self, x: Floats, *, where: Mask | None = None) -> Floats:
        """Return each node's gradient over all its rows."""
        x = check_iterate_array(x, self._shape)
        participants = parse_mask(where, self._shape[0], self._node_count)
        self._charge(None, 1, participants)
        if self._unreported_noise:
            self._warn_about_noise()
        backend = self._select_backend(participants)
        gradient = backend.compute_full_gradient(participants.gather_lanes(x), None, participants.nodes)
        return participants.scatter_lanes(gradient)

    def sampled(
        self, x: Floats, batch: int | None = None, *, rows: Integers | None = None, where: Mask | None = None
    ) -> Floats:
        """Return each node's mean gradient over its next `batch` rows, by default drawn with replacement."""
        return self._compute_batch_gradient(
            (check_iterate_array(x, self._shape),), (1.0,), batch, rows, where
        )

    def difference(
        self,
        x: Floats,
        previous: Floats,
        batch: int | None = None,
        *,
        weight: float = 1.0,
        rows: Integers | None = None,
        where: Mask | None = None,
    ) -> Floats:
        """Return g(x) − weight · g(previous) on one batch. It costs one sample and two gradients per row."""
        points = (check_iterate_array(x, self._shape), check_iterate_array(previous, self._shape))
        return self._compute_batch_gradient(points, (1.0, -float(weight)), batch, rows, where)

    def node_gradient(self, x: Floats, node: Integers, batch: int | None) -> Floats:
        """Return one node's gradient in each lane, over its next `batch` rows, or over all if `batch` is None.

        Args:
            x: The points, of shape (lanes, 1, features), which is also the shape of the result.
            node: The node of each lane, of shape (lanes,).
        """
        x = check_iterate_array(x, self._node_shape)
        node = self._parse_node_indices(node)
        self.control.count_call()
        row_counts: int | Integers
        if batch is None:
            row_indices = None
            row_counts = self._sizes[node] if self._sizes.ndim == 1 else self._sizes[np.arange(len(x)), node]
            if self._unreported_noise:
                self._warn_about_noise()
        else:
            row_indices = self._sampler.draw_node_rows(self._validate_batch(batch), node)
            row_counts = batch
        costs = self.costs
        costs.samples = costs.samples + row_counts
        costs.gradients = costs.gradients + row_counts
        if costs.timeline and not costs.arrival_index:  # an arrival's time already includes its gradients
            is_selected = np.arange(self._node_count) == node[:, None]
            costs.timeline.add_computation(is_selected * np.reshape(row_counts, (-1, 1)))
        return self._backend.compute_node_gradient(x, node, row_indices)

    def table(self, x: Floats) -> CountedTable:
        """Return a table of every row's gradient at x. It costs one full gradient."""
        element_count = self._backend.get_table_size()
        if element_count > limits.MAX_TABLE_ELEMENTS:
            raise InputError(
                f"a table of each row's gradient would hold {element_count:,} numbers "
                f"({element_count * 8 / 1e9:.1f} GB) per seed, which is past the limit of "
                f"{limits.MAX_TABLE_ELEMENTS:,}. Use a method without a table, such as DGET."
            )
        self._charge(None, 1, ALL_PARTICIPANTS)
        self.control.check_allocation(element_count // ARRAYS_PER_METHOD)
        table = self._backend.create_table(check_iterate_array(x, self._shape))
        return CountedTable(table, self._draw_and_charge)

    @property
    def l1(self) -> float:
        """The weight of the objective's term ‖x‖₁, which no gradient includes."""
        if self._nonsmooth.constraint is None:  # the weight does not suffice to handle a constraint
            self.control.nonsmooth_accessed = True
        return self._nonsmooth.l1

    def prox(self, x: Floats, step: float | Floats) -> Floats:
        """Return the proximal map of the objective's l1 term and its constraint. It has no cost."""
        self.control.nonsmooth_accessed = True
        return self._nonsmooth.prox(check_iterate_array(x, self._shape), step)

    def draw(self, batch: int, *, where: Mask | None = None) -> Integers:
        """Return indices into each node's rows, of shape (lanes, nodes, batch). They are charged when used.

        A node outside `where` keeps its position in its epoch, and its indices are arbitrary.
        """
        self.control.count_call()
        participants = parse_mask(where, *self._shape[:2])
        return participants.scatter_lanes(self._draw_row_indices(batch, participants))

    def coin(self, probability: float | Floats) -> Mask:
        """Return one boolean per lane, shared by its nodes, which is true with `probability`."""
        self.control.count_call()
        return self._coin_streams.draw_uniform(1)[:, 0] < probability

    def uniform(self, shape: Sequence[int] | None = None) -> Floats:
        """Return seeded noise, uniform on [0, 1). `shape` starts with the lane count, and defaults to that of x."""
        self.control.count_call()
        shape = self._shape if shape is None else tuple(shape)
        if shape[:1] != self._shape[:1]:
            raise InputError(
                f"shape is {shape}, but must start with the number of lanes, len(x) = {self._shape[0]}"
            )
        return self._noise_streams.draw_uniform(math.prod(shape[1:])).reshape(shape)

    def normal(self, shape: Sequence[int] | None = None) -> Floats:
        """Return seeded standard normal noise. `shape` is as for `uniform`."""
        return ndtri(np.maximum(self.uniform(shape), MIN_UNIFORM))

    @cached_property
    def _noise_streams(self) -> RandomStreams:
        return RandomStreams(self._seeds, "method's noise")

    def _warn_about_noise(self) -> None:
        warnings.warn(
            f"oracle.full is exact and costs one sample per node, so noise={self._unreported_noise:g} does not "
            "affect it; only batch gradients are noisy",
            RunWarning,
            stacklevel=1,
        )
        self._unreported_noise = 0.0

    def _select_backend(self, participants: Selection) -> GradientSource:
        if participants.lanes is not None and isinstance(self._backend, LaneDependentSource):
            return self._backend.select_lanes(participants.lanes)
        return self._backend

    def _draw_row_indices(self, batch: int | None, participants: Selection) -> Integers:
        return self._sampler.draw_rows(self._validate_batch(batch), participants)

    def _parse_node_indices(self, node: Integers) -> Integers:
        node = np.asarray(node)
        if node.shape != self._shape[:1]:
            raise InputError(f"node must have the shape (lanes,) = {self._shape[:1]}, not {node.shape}")
        indices = node.tolist()  # faster than NumPy on a few lanes
        if node.dtype.kind not in "iu" or min(indices) < 0 or max(indices) >= self._node_count:
            raise InputError(f"node must hold integers from 0 to {self._node_count - 1}, not {node}")
        return node

    def _validate_batch(self, batch: int | None) -> int:
        # Validating every call would measurably slow down small batches.
        if batch != self._validated_batch or type(batch) is not int:
            if batch is None or operator.index(batch) < 1:
                raise InputError(f"batch must be an integer of at least 1, not {batch}")
            row_count = batch * self._node_count
            limits.check_limit(limits.MAX_BATCH_ROWS, row_count, "rows in one batch of all nodes")
            self.control.check_allocation(row_count)
            self._validated_batch = int(batch)
        return self._validated_batch

    def _draw_and_charge(self, batch: int) -> Integers:
        row_indices = self.draw(batch)
        self._charge(row_indices.shape[2], 1, ALL_PARTICIPANTS)
        return row_indices

    def _compute_batch_gradient(
        self,
        points: tuple[Floats, ...],
        weights: tuple[float, ...],
        batch: int | None,
        rows: Integers | None,
        where: Mask | None,
    ) -> Floats:
        sampler = self._sampler
        if where is None and rows is None and batch is sampler.prefetched_batch and sampler.prefetched:
            # The fast path: this very `batch` was validated, and its rows are drawn.
            self._charge(batch, len(points), ALL_PARTICIPANTS)
            return self._backend.compute_batch_gradient(points, weights, sampler.prefetched.pop(), None)
        participants = ALL_PARTICIPANTS if where is None else parse_mask(where, *self._shape[:2])
        if rows is None:
            row_indices = self._draw_row_indices(batch, participants)
        else:
            row_indices = self._parse_row_indices(rows, batch, participants.lanes)
        self._charge(row_indices.shape[2], len(points), participants)
        if participants.lanes is None:
            return self._backend.compute_batch_gradient(points, weights, row_indices, participants.nodes)
        points = tuple(map(participants.gather_lanes, points))
        backend = self._select_backend(participants)
        gradient = backend.compute_batch_gradient(points, weights, row_indices, participants.nodes)
        return participants.scatter_lanes(gradient)

    def _parse_row_indices(
        self, rows: Integers, batch: int | None, lane_indices: Integers | None
    ) -> Integers:
        """Validate the argument `rows`, and return it with the shape (selected lanes, nodes, batch)."""
        rows = np.asarray(rows).astype(np.int64, casting="same_kind", copy=False)
        rows = np.broadcast_to(rows, (*self._shape[:2], rows.shape[-1]))
        self.control.check_allocation(rows[0].size)
        if not rows.size or rows.min() < 0 or (rows.max(axis=2) >= self._sample_bounds).any():
            raise InputError(
                "rows must hold one or more indices per node, with 0 <= index < oracle.sizes[node]"
            )
        if batch not in (None, rows.shape[2]):
            raise InputError(
                f"batch is {batch}, but rows has {rows.shape[2]} per node; pass only one of them"
            )
        return np.array(rows if lane_indices is None else rows[lane_indices], order="C")

    def _charge(self, batch: int | None, point_count: int, participants: Selection) -> None:
        """Charge each participating node for `batch` samples, or else all its rows, at `point_count` points."""
        self.control.count_call()
        sample_count: int | Integers
        row_counts: int | Integers
        if batch is not None:
            row_counts = batch
            sample_count = batch * self._node_count
        elif self._sizes.ndim == 1:
            row_counts = self._sizes
            sample_count = self._total_row_count
        else:
            row_counts = participants.gather_lanes(self._sizes)
            sample_count = row_counts.sum(axis=1)
        if participants is not ALL_PARTICIPANTS:
            if participants.nodes is not None:
                row_counts = row_counts * participants.nodes
                sample_count = row_counts.sum(axis=1)
            sample_count = participants.scatter_lanes(sample_count)
        costs = self.costs
        costs.samples = costs.samples + sample_count
        costs.gradients = costs.gradients + sample_count * point_count
        if costs.timeline:
            if participants.lanes is not None:
                selected_shape = (len(participants.lanes), self._node_count)
                row_counts = participants.scatter_lanes(np.broadcast_to(row_counts, selected_shape))
            costs.timeline.add_computation(row_counts * point_count)
