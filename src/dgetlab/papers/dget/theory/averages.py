"""The time-averaged gap of simulated runs, as the theorems define it, with the samples that the oracle counted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from dgetlab.core.arrays import Floats
from dgetlab.core.costs import CostCounter
from dgetlab.methods.base import Method
from dgetlab.network.topology import Network
from dgetlab.papers.dget.theory.measurements import Estimate, EstimateArray, estimate_mean, estimate_means
from dgetlab.problem.problem import Problem
from dgetlab.simulation.iterates import Lane, start_lanes
from dgetlab.simulation.metrics import compute_consensus_error

TARGET_CHECK_INTERVAL = 100  # iterations


@dataclass(frozen=True)
class ExperimentSetup:
    """The inputs of a run, other than the method."""

    problem: Problem
    network: Network
    start: Floats  # of shape (features,) or (nodes, features)
    seeds: Sequence[int]

    def run_method(self, method: Method, costs: CostCounter) -> Iterator[tuple[Floats, Mapping[str, Floats]]]:
        """Yield x⁰, x¹, … of shape (seeds, nodes, features), each with the method's extras, and update `costs`."""
        shape = (len(self.seeds), self.problem.nodes, self.problem.features)
        x = np.array(np.broadcast_to(self.start, shape))
        lanes = [Lane(0, seed) for seed in self.seeds]
        return start_lanes(method, self.problem, self.network, lanes, x, costs)

    def compute_gap(self, x: Floats) -> Floats:
        """Return the gap (4) of each seed, for `x` of shape (seeds, nodes, features)."""
        mean_gradient = self.problem.gradient(x).mean(axis=1)
        return np.square(mean_gradient).sum(axis=1) + compute_consensus_error(x)


@dataclass(frozen=True)
class GapSums:
    """The cumulative gaps and samples of one run, for T = 0, 1, …

    Attributes:
        gaps: Σ gap over the iterations 0 to T, of shape (T, seeds).
        samples: The samples that were counted up to iteration T.
        interval_count: The number of confidence intervals that must hold jointly.
    """

    gaps: Floats
    samples: Floats
    interval_count: int = 1

    def estimate_averages(self) -> EstimateArray:
        """Estimate (1/T) Σ E gap for T = 1, 2, …"""
        mean_sums = estimate_means(self.gaps[1:], self.interval_count)
        horizons = np.arange(1, len(self.gaps))
        return EstimateArray(*(array / horizons for array in mean_sums))

    def estimate_rounds(self, target: float) -> Estimate:
        """Estimate the first T whose average is at most `target`. It is infinite if the run ended before."""
        reached_masks = np.array(self.estimate_averages()) <= target
        return Estimate(*(int(np.argmax(mask)) + 1 if mask.any() else np.inf for mask in reached_masks))

    def estimate_samples(self, target: float) -> Estimate:
        """Estimate the samples at the T of `estimate_rounds`."""
        return Estimate(*(self.samples[int(t)] if t < np.inf else t for t in self.estimate_rounds(target)))


def simulate_gap_sums(
    method: Method,
    setup: ExperimentSetup,
    iterations: int,
    target: float = 0,
    interval_count: int = 1,
    stride: int = 1,
) -> GapSums:
    """Run `method` and accumulate its gap.

    Args:
        method: The method to run.
        setup: Its problem, network, start and seeds.
        iterations: The maximum number of iterations.
        target: The run stops early once the whole interval of the time-averaged gap is below this.
        interval_count: The number of confidence intervals that must hold jointly.
        stride: The gap is computed at every `stride`-th iteration, and reused for those in between.
    """
    costs = CostCounter()
    gap_sums = [np.zeros((1, len(setup.seeds)))]  # blocks of iterations, after the empty sum
    samples = []
    pending_iterates = []
    for t, (x, _) in enumerate(islice(setup.run_method(method, costs), iterations + 1)):
        samples.append(costs.samples)
        if t % stride == 0:
            pending_iterates.append(x.copy())
        is_check_due = t % TARGET_CHECK_INTERVAL == 0
        # With stride = 1 the interpreter's overhead dominates, so the iterates between checks share one evaluation.
        if stride > 1 or is_check_due or t == iterations:
            if pending_iterates:
                gaps = setup.compute_gap(np.concatenate(pending_iterates)).reshape(len(pending_iterates), -1)
                pending_iterates.clear()
            gap_sums.append(gap_sums[-1][-1] + gaps.cumsum(axis=0))
        if t and is_check_due and estimate_mean(gap_sums[-1][-1], interval_count).high < target * t:
            break
    return GapSums(np.concatenate(gap_sums[1:]), np.array(samples, float), interval_count)
