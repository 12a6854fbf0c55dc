"""Kernels over the links of one round, which may differ between lanes.

Most share these arguments. A first axis of length 1 instead of `lanes` applies to all lanes.

| Argument | Shape | Contents |
|---|---|---|
| `indptr` | (receivers + 1,) | The index of each receiver's first link, followed by the number of links |
| `senders` | (lanes, links) | Each link's row in `sources`, or a negative number if it does not deliver |
| `sources` | (lanes, rows, width) | The messages that can be received |
| `local` | (lanes, receivers, width) | Each receiver's own vector |
"""

import math

from dgetlab.compiled.jit import inline_kernel, kernel
from dgetlab.compiled.simd import WIDTH_1, WIDTH_8, fma, load, load_scalar, splat, store, sum_subvectors
from dgetlab.core.arrays import Floats, Integers, Mask


@kernel
def mix_links(
    indptr: Integers,
    senders: Integers,
    weights: Floats,
    self_weights: Floats,
    sources: Floats,
    local: Floats,
    out: Floats,
) -> None:
    """Write each receiver's weighted sum of `local` and its messages to `out`, which has the shape of `local`.

    `weights` has the shape of `senders`, and `self_weights` the shape (lanes, receivers).
    """
    lane_count, receiver_count, width = out.shape
    for lane in range(lane_count):
        lane_senders = senders[lane if len(senders) > 1 else 0]
        lane_weights = weights[lane if len(weights) > 1 else 0]
        lane_self_weights = self_weights[lane if len(self_weights) > 1 else 0]
        for receiver in range(receiver_count):
            total = out[lane, receiver]
            row = local[lane, receiver]
            weight = lane_self_weights[receiver]
            for k in range(width):
                store(total, k, weight * load_scalar(row, k))
            for link in range(indptr[receiver], indptr[receiver + 1]):
                if lane_senders[link] >= 0:
                    _add_scaled(lane_weights[link], sources[lane, lane_senders[link]], total)


@inline_kernel
def _add_scaled(weight: float, row: Floats, total: Floats) -> None:
    for k in range(len(row)):
        store(total, k, fma(weight, load_scalar(row, k), load_scalar(total, k)))


@inline_kernel
def _compute_distance(first: Floats, second: Floats, scratch: Floats) -> float:
    """Return ‖first − second‖, or infinity if that is NaN. It overwrites `scratch[0]`."""
    vector_end = len(first) - len(first) % len(WIDTH_8)
    squares = splat(0.0, WIDTH_8)
    k = 0
    while k < vector_end:
        differences = fma(splat(-1.0, WIDTH_8), load(first, k, WIDTH_8), load(second, k, WIDTH_8))
        squares = fma(differences, differences, squares)
        k += len(WIDTH_8)
    store(scratch, 0, sum_subvectors(squares, WIDTH_1))
    total = load_scalar(scratch, 0)
    while k < len(first):
        difference = load_scalar(second, k) - load_scalar(first, k)
        total = fma(difference, difference, total)
        k += 1
    return math.sqrt(total) if total < math.inf else math.inf


@kernel
def compute_geometric_medians(
    indptr: Integers,
    senders: Integers,
    sources: Floats,
    local: Floats,
    iteration_count: int,
    smoothing: float,
    scratch: Floats,
    out: Floats,
) -> None:
    """Write the result of Weiszfeld's iteration from 0, over each receiver's own vector and its messages, to `out`.

    Args:
        local: It has no rows if the receiver is a server, which has no vector of its own.
        smoothing: The lower bound on a distance. A vector at an infinite distance is skipped.
        scratch: Of shape (width + 1,).
        out: Of shape (lanes, receivers, width).
    """
    lane_count, receiver_count, width = out.shape
    distance_scratch = scratch[width:]
    for lane in range(lane_count):
        lane_senders = senders[lane if len(senders) > 1 else 0]
        for receiver in range(receiver_count):
            center = out[lane, receiver]
            for k in range(width):
                store(center, k, 0.0)
                store(scratch, k, 0.0)
            local_link = indptr[receiver + 1]  # the index after the last link stands for the own vector
            for _ in range(iteration_count):
                total_weight = 0.0
                for link in range(indptr[receiver], local_link + min(1, local.shape[1])):
                    if link == local_link or lane_senders[link] >= 0:
                        row = (
                            local[lane, receiver] if link == local_link else sources[lane, lane_senders[link]]
                        )
                        weight = 1 / max(_compute_distance(center, row, distance_scratch), smoothing)
                        if weight > 0:
                            total_weight += weight
                            _add_scaled(weight, row, scratch)
                scale = 1 / total_weight
                for k in range(width):
                    store(center, k, scale * load_scalar(scratch, k))
                    store(scratch, k, 0.0)


@kernel
def measure_distances(
    indptr: Integers, senders: Integers, sources: Floats, local: Floats, out: Floats
) -> None:
    """Write the distance of each message from its receiver's row of `local` to `out`, of shape (lanes, links).

    It is infinite for a link that does not deliver, and for a message that is not finite.
    """
    lane_count, receiver_count, _ = local.shape
    for lane in range(lane_count):
        lane_senders = senders[lane if len(senders) > 1 else 0]
        distances = out[lane]
        for receiver in range(receiver_count):
            row = local[lane, receiver]
            for link in range(indptr[receiver], indptr[receiver + 1]):
                if lane_senders[link] < 0:
                    distances[link] = math.inf
                else:
                    distances[link] = _compute_distance(
                        row, sources[lane, lane_senders[link]], distances[link:]
                    )


@kernel
def advance_link_states(
    uniform: Floats, lanes: Integers, if_up: float, if_down: float, probabilities: Floats, is_up: Mask
) -> None:
    """Advance a two-state Markov chain for each link of `lanes`.

    Args:
        uniform: Numbers in [0, 1), of shape (len(lanes), links).
        if_up, if_down: The probability that a link is down after a round in which it was up or down.
        probabilities: That probability for each link of all lanes. It is updated in place.
        is_up: The output, with the shape of `uniform`.
    """
    for index, lane in enumerate(lanes):
        for link in range(uniform.shape[1]):
            is_up[index, link] = uniform[index, link] >= probabilities[lane, link]
            probabilities[lane, link] = if_up if is_up[index, link] else if_down


@inline_kernel
def _copy_comparable(row: Floats, out: Floats) -> None:
    """Copy `row`, with infinity for NaN."""
    for k in range(len(row)):
        value = load_scalar(row, k)
        store(out, k, value if value < math.inf else math.inf)


@inline_kernel
def _sort_columns(rows: Floats, row_count: int) -> None:
    """Sort each column of the first `row_count` rows with Batcher's merge exchange, a sorting network."""
    top_bit = 1
    while 2 * top_bit < row_count:
        top_bit *= 2
    bit = top_bit
    while bit:
        merge_size = top_bit
        expected_bit = 0
        distance = bit
        while distance:
            for index in range(row_count - distance):
                if index & bit == expected_bit:
                    lower_row = rows[index]
                    upper_row = rows[index + distance]
                    for k in range(len(lower_row)):
                        first = load_scalar(lower_row, k)
                        second = load_scalar(upper_row, k)
                        store(lower_row, k, first if first < second else second)
                        store(upper_row, k, second if first < second else first)
            distance = merge_size - bit
            merge_size //= 2
            expected_bit = bit
        bit //= 2


@kernel
def compute_trimmed_means(
    indptr: Integers,
    senders: Integers,
    sources: Floats,
    local: Floats,
    trim: int,
    scratch: Floats,
    out: Floats,
) -> None:
    """Write the coordinate-wise trimmed mean of each receiver's own vector and its messages to `out`.

    Args:
        local: It has no rows if the receiver is a server, which has no vector of its own.
        trim: The number of values to remove at each end. At least one value remains, so a large one gives the median.
        scratch: Of shape (max_degree + 1, width).
        out: Of shape (lanes, receivers, width).
    """
    lane_count, receiver_count, width = out.shape
    for lane in range(lane_count):
        lane_senders = senders[lane if len(senders) > 1 else 0]
        for receiver in range(receiver_count):
            row_count = 0
            if local.shape[1]:
                _copy_comparable(local[lane, receiver], scratch[0])
                row_count = 1
            for link in range(indptr[receiver], indptr[receiver + 1]):
                if lane_senders[link] >= 0:
                    _copy_comparable(sources[lane, lane_senders[link]], scratch[row_count])
                    row_count += 1
            _sort_columns(scratch, row_count)
            first_index = min(trim, (row_count - 1) // 2)
            total = scratch[first_index]
            for index in range(first_index + 1, row_count - first_index):
                row = scratch[index]
                for k in range(width):
                    store(total, k, load_scalar(total, k) + load_scalar(row, k))
            mean = out[lane, receiver]
            scale = 1 / (row_count - 2 * first_index)
            for k in range(width):
                store(mean, k, scale * load_scalar(total, k))
