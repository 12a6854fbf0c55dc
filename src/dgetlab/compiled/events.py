"""The event loop of an asynchronous run. Its order depends on no iterate, so it is computed in advance."""

import numpy as np

from dgetlab.compiled.jit import kernel
from dgetlab.core.arrays import Floats, Integers

# Times that differ by this fraction are equal, so that rounding, and thus the unit of time, decides no order.
TIE_TOLERANCE = 1e-12


def build_tournament_tree(finish_times: Floats) -> Floats:
    """Return a binary tree for each lane of `finish_times`, which has the shape (lanes, nodes).

    Entry k is the minimum of the entries 2k and 2k + 1, so entry 1 is the earliest time. The second half holds the
    nodes' times, padded with infinity. Unlike a heap, the tree also finds the lowest index among nearly equal times.
    """
    lane_count, node_count = finish_times.shape
    level_size = 1 << (node_count - 1).bit_length()
    tree = np.full((lane_count, 2 * level_size), np.inf)
    tree[:, level_size : level_size + node_count] = finish_times
    while level_size > 1:
        level = tree[:, level_size : 2 * level_size]
        tree[:, level_size // 2 : level_size] = np.minimum(level[:, 0::2], level[:, 1::2])
        level_size //= 2
    return tree


@kernel
def fill_arrivals(
    tree: Floats,
    read_iterations: Integers,
    first_iteration: int,
    compute_seconds: Floats,
    message_seconds: float,
    slowdowns: Floats,
    out_nodes: Integers,
    out_seconds: Floats,
    out_staleness: Integers,
) -> None:
    """Serve the node that finishes first, with ties by index, and restart it; once for each row of the outputs.

    Args:
        tree: The end of each node's current job, from `build_tournament_tree`. It is updated.
        read_iterations: The iteration at which each job started, of shape (lanes, nodes). It is updated.
        first_iteration: The number of earlier arrivals.
        compute_seconds: The mean time that each node computes in a job, of shape (nodes,).
        message_seconds: The time of a job's messages.
        slowdowns: The factor on the computation of each restarted job, of shape (lanes, arrivals).
        out_nodes, out_seconds, out_staleness: The outputs, of shape (arrivals, lanes).
    """
    leaf_count = tree.shape[1] // 2
    for lane in range(len(tree)):
        times = tree[lane]
        for index in range(len(out_nodes)):
            seconds = times[1]
            entry = 1
            while entry < leaf_count:
                entry = 2 * entry + (times[2 * entry] > seconds * (1 + TIE_TOLERANCE))
            node = entry - leaf_count
            iteration = first_iteration + index
            out_nodes[index, lane] = node
            out_seconds[index, lane] = seconds
            out_staleness[index, lane] = iteration - read_iterations[lane, node]
            read_iterations[lane, node] = iteration + 1
            times[entry] = seconds + compute_seconds[node] * slowdowns[lane, index] + message_seconds
            while entry > 1:
                entry //= 2
                times[entry] = min(times[2 * entry], times[2 * entry + 1])
