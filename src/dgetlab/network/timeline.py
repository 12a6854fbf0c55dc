"""Each node's simulated time in a group of lanes, under the timing model of a `Clock`."""

from collections.abc import Callable, Sequence

import numpy as np
lazy from scipy.special import erfinv

from dgetlab.compiled.rng import RandomStreams
from dgetlab.core.arrays import Floats, Integers, Mask
from dgetlab.core.clock import Clock
from dgetlab.core.columns import SECONDS_AT_PREFIX
from dgetlab.network.compressors import BITS_PER_FLOAT
from dgetlab.network.operator import Operator

# Each law has the mean 1.
QUANTILE_FUNCTIONS: dict[str, Callable[[Floats], Floats]] = {
    "exponential": lambda p: -np.log1p(-p),
    "uniform": lambda p: 2 * p,
    "half_normal": lambda p: np.sqrt(np.pi) * erfinv(p),
}


class Timeline:
    """Tracks times of shape (lanes, nodes, clocks). Clock 0 is `clock`, and each of its `ratios` adds one.

    A parameter `lanes` holds the indices of the lanes in a round, or None for all lanes.

    Args:
        clock: The timing model.
        seeds: One seed per lane, for the random durations.
        node_count: The number of nodes.
        feature_count: The length of one node's x, which defines the clock's own ratio.
    """

    def __init__(self, clock: Clock, seeds: Sequence[int], node_count: int, feature_count: int) -> None:
        clock.validate_node_count(node_count)
        self.clock = clock
        self._ratios = clock.ratios or ()
        delay_factors = [ratio / compute_latency_ratio(clock, feature_count) for ratio in self._ratios]
        self._delay_factors = np.array([1.0, *delay_factors])
        self._round_end_times = np.zeros((len(seeds), node_count, len(self._delay_factors)))
        self._compute_seconds = np.zeros((len(seeds), node_count))  # since each lane's last round
        self.mean_gradient_seconds = clock.gradient * np.array(clock.slowness or np.ones(node_count))
        self._gradient_seconds = np.tile(self.mean_gradient_seconds, (len(seeds), 1))
        self._straggler_streams = RandomStreams(seeds, "stragglers")
        self._duration_streams = RandomStreams(seeds, "durations")
        self.arrival_seconds: Floats | None = (
            None  # an `ArrivalQueue` sets it to the time of the latest arrival
        )
        self._redraw_durations(None)

    @property
    def seconds(self) -> Floats:
        """The time of each lane's slowest node or latest arrival, of shape (lanes,)."""
        if self.arrival_seconds is not None:
            return self.arrival_seconds
        return (self._round_end_times[:, :, 0] + self._compute_seconds).max(axis=1)

    def get_seconds_at_ratios(self) -> dict[str, Floats]:
        """Return `seconds` at each of the clock's ratios, by trace column."""
        latest_times = self._compute_ready_times(None).max(axis=1)
        return {
            f"{SECONDS_AT_PREFIX}{ratio:g}": latest_times[:, clock_index]
            for clock_index, ratio in enumerate(self._ratios, start=1)
        }

    def add_computation(self, gradient_count: int | Integers) -> None:
        """Add the time of `gradient_count` row gradients: a scalar, or of shape (nodes,) or (lanes, nodes)."""
        self._compute_seconds += gradient_count * self._gradient_seconds

    def complete_graph_round(
        self, operator: Operator, link_mask: Mask | None, message_bits: int, lanes: Integers | None
    ) -> None:
        """Complete a round on the graph. A node waits only for the links in `link_mask`."""
        ready_times = self._compute_ready_times(lanes)
        delays = self._compute_delays(message_bits)
        self._end_round(operator.compute_finish_times(ready_times, delays, link_mask), lanes)

    def complete_server_round(
        self, node_mask: Mask | None, upload_bits: int, download_bits: int, lanes: Integers | None
    ) -> None:
        """Complete a server round. The server waits for `node_mask`, and every node waits for the server."""
        ready_times = self._compute_ready_times(lanes)
        send_times = ready_times if node_mask is None else ready_times * node_mask[:, :, None]
        round_trip_delays = self._compute_delays(upload_bits) + self._compute_delays(download_bits)
        arrival_times = send_times.max(axis=1, keepdims=True) + round_trip_delays
        self._end_round(np.maximum(ready_times, arrival_times), lanes)

    def start_jobs(self, gradient_counts: Integers) -> Floats:
        """Return the time at which each node has computed `gradient_counts` more, of shape (lanes, nodes)."""
        return self._compute_ready_times(None)[:, :, 0] + gradient_counts * self._gradient_seconds

    def draw_slowdowns(self, count: int, lanes: Integers | None) -> Floats:
        """Return `count` random factors on the duration of a computation, for each lane."""
        clock = self.clock
        slowdowns = np.ones((len(self._compute_seconds if lanes is None else lanes), count))
        if clock.distribution != "fixed":
            slowdowns *= QUANTILE_FUNCTIONS[clock.distribution](
                self._duration_streams.draw_uniform(count, lanes)
            )
        if clock.stragglers:
            slowdowns[self._straggler_streams.draw_uniform(count, lanes) < clock.stragglers] *= (
                clock.straggler_slowness
            )
        return slowdowns

    def _compute_delays(self, message_bits: int) -> Floats:
        return self.clock.compute_message_seconds(message_bits) * self._delay_factors

    def _compute_ready_times(self, lanes: Integers | None) -> Floats:
        ready_times = self._round_end_times + self._compute_seconds[:, :, None]
        return ready_times if lanes is None else ready_times[lanes]

    def _end_round(self, end_times: Floats, lanes: Integers | None) -> None:
        lane_index = slice(None) if lanes is None else lanes
        self._round_end_times[lane_index] = end_times
        self._compute_seconds[lane_index] = 0.0
        self._redraw_durations(lanes)

    def _redraw_durations(self, lanes: Integers | None) -> None:
        if self.clock.stragglers or self.clock.distribution != "fixed":
            slowdowns = self.draw_slowdowns(len(self.mean_gradient_seconds), lanes)
            lane_index = slice(None) if lanes is None else lanes
            self._gradient_seconds[lane_index] = self.mean_gradient_seconds * slowdowns


def compute_latency_ratio(clock: Clock, feature_count: int) -> float:
    """Return the duration of a message of `feature_count` floats, divided by that of one row gradient."""
    return clock.compute_message_seconds(BITS_PER_FLOAT * feature_count) / clock.gradient
