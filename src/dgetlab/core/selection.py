"""Parse the `where` or `among` mask of a call into the lanes and nodes that participate in it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dgetlab.core.arrays import Integers, Mask
from dgetlab.core.errors import ContractError


class Selection(NamedTuple):
    """The participants of one call to the oracle or the channel."""

    lanes: Integers | None  # the indices of the lanes in which any node participates; None means all lanes
    nodes: Mask | None  # of shape (selected lanes, nodes); None means all nodes
    lane_count: int  # of the whole group

    def gather_lanes[T: np.generic](self, x: NDArray[T]) -> NDArray[T]:
        """Return the selected lanes of `x`, whose first axis has the length `lane_count`."""
        return x if self.lanes is None else x[self.lanes]

    def scatter_lanes(self, values: Any, fill_value: ArrayLike = 0) -> Any:
        """Expand a scalar, or an array with one row per selected lane, to all lanes.

        The other lanes get `fill_value`. If all lanes are selected, `values` is returned unchanged.
        """
        if self.lanes is None:
            return values
        result = np.empty((self.lane_count, *np.shape(values)[1:]), np.result_type(values))
        result[:] = fill_value
        result[self.lanes] = values
        return result


ALL_PARTICIPANTS = Selection(None, None, 0)


def parse_mask(where: ArrayLike | None, lane_count: int, node_count: int, name: str = "where") -> Selection:
    """Convert a mask to a `Selection`.

    Args:
        where: One boolean, or booleans of shape (lanes,) or (lanes, nodes). None selects all participants.
        name: The parameter's name in the error message.

    Raises:
        ContractError: `where` has another dtype or shape.
    """
    if where is None:
        return ALL_PARTICIPANTS
    mask = np.asarray(where)
    is_boolean = mask.dtype == bool  # integers could be flags or indices
    if is_boolean and mask.size in (1, lane_count) and mask.shape[:1] in ((), (mask.size,)):
        lane_mask = np.broadcast_to(mask.ravel(), lane_count)
        node_mask = None
    elif is_boolean and mask.shape in ((lane_count, node_count), (lane_count, node_count, 1)):
        node_mask = np.ascontiguousarray(mask.reshape(lane_count, node_count))
        lane_mask = np.asarray(node_mask.any(axis=1))
    else:
        raise ContractError(
            f"{name} must hold booleans of shape (lanes,) or (lanes, nodes), which is {(lane_count, node_count)} "
            f"here, not {mask.dtype} of shape {mask.shape}"
        )
    (lane_indices,) = lane_mask.nonzero()
    if len(lane_indices) == lane_count:
        return Selection(None, node_mask, lane_count)
    return Selection(lane_indices, None if node_mask is None else node_mask[lane_indices], lane_count)
