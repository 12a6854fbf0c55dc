"""Split lanes into groups that fit the cache and the memory, run the groups on threads, and merge their rows."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from itertools import batched, product
from numbers import Integral
from typing import NamedTuple

import numba
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from dgetlab.compiled.threads import MIN_WORK_PER_THREAD, use_kernel_threads
from dgetlab.core.arrays import Floats
from dgetlab.core.control import CancellationToken, MemoryBudgetExceeded, RunControl
from dgetlab.core.errors import InputError
from dgetlab.core.sampling import check_sampling
from dgetlab.problem.sources import UnequalSizesError
from dgetlab.problem.stacked_backends import find_lane_ranges
from dgetlab.simulation.budget import Budget
from dgetlab.simulation.contract.probes import ProbeSetup
from dgetlab.simulation.driver import Driver
from dgetlab.simulation.evaluator import concatenate_columns
from dgetlab.simulation.extras import ExtrasLayout, UnknownLaneAxisError
from dgetlab.simulation.iterates import Lane, check_compatibility
from dgetlab.simulation.loop import GroupLoop, ResumableLoop
from dgetlab.simulation.progress import Progress
from dgetlab.simulation.records import TraceBlock
from dgetlab.simulation.steps import Schedule

# Elements in one array of a group. A dozen arrays of this size take 6 MB, and so fit in the last-level cache.
CACHE_BUDGET = 2**16
# Elements in one array, summed over all concurrent groups. A dozen arrays of this size take 200 MB.
MEMORY_BUDGET = 2**21
# A worker thread needs a group with this many elements, so that the kernels outweigh the interpreter.
MIN_ELEMENTS_PER_WORKER = 12_000
# A run uses worker threads only if lanes × nodes × features × iterations reaches this.
MIN_PARALLEL_WORK = 10_000_000
# With its default, larger buffer NumPy expands a per-lane step in full, which doubles the time of step * y.
UFUNC_BUFFER_SIZE = 512


class Grouping(NamedTuple):
    group_size: int  # lanes per group
    worker_count: int  # groups that run concurrently

    @property
    def max_elements_per_lane(self) -> float:
        """The limit on one array of one lane. It is infinite if only one lane runs at a time."""
        concurrent_lane_count = self.group_size * self.worker_count
        return MEMORY_BUDGET // concurrent_lane_count if concurrent_lane_count > 1 else math.inf


class LaneScheduler:
    """Runs one lane for each pair of a step and a seed of `driver`.

    Args:
        steps: The steps or schedules. None keeps the method's step.
        threads: The maximum number of threads. None means Numba's default.
        is_resumable: Keep the state of all groups, so that the next `run` continues them.
    """

    def __init__(
        self,
        driver: Driver,
        steps: Sequence[Schedule | None],
        threads: int | None,
        is_resumable: bool = False,
    ) -> None:
        for _, problem in find_lane_ranges(list(driver.problems.values())):
            check_compatibility(driver.method, problem, driver.network)
        check_sampling(driver.sampling, driver.problem.has_rows)
        if threads is not None and not (isinstance(threads, Integral) and threads >= 1):
            raise InputError(f"threads must be an integer of at least 1, not {threads!r}")
        self.driver = driver
        self.seeds = list(driver.problems)
        self._steps = steps
        self._thread_count = threads or numba.config.NUMBA_NUM_THREADS
        self._is_resumable = is_resumable
        self._lanes = [
            Lane(number, seed, step) for number, (step, seed) in enumerate(product(steps, self.seeds))
        ]
        self._has_shared_problem = all(problem is driver.problem for problem in driver.problems.values())
        if not self._has_shared_problem:  # adjacent lanes with one problem share the calls to its back end
            self._lanes.sort(key=lambda lane: lane.number % len(self.seeds))
        self._max_array_size = driver.problem.nodes * driver.problem.features
        self._allows_groups = True
        self._cancelled = CancellationToken()
        self._suspended_loops: dict[int, ResumableLoop] = {}  # by the index of the group

    def run(self, budget: Budget, return_final: bool) -> tuple[pd.DataFrame, Floats | None]:
        """Check the driver's method, and run all lanes until they have used `budget`.

        Returns:
            The trace, whose column `candidate` is the index into `steps`, and with `return_final` the last iterates.
            For a single step, they have the shape (seeds, nodes, features).
        """
        driver = self.driver
        check_sampling(driver.sampling, driver.problem.has_rows, uses_epochs="epochs" in budget.limits)
        # A run that can be resumed has no last iteration.
        iteration_limit = None if self._is_resumable else budget.iterations
        start = driver.get_start_point(self.seeds[0])
        setup = ProbeSetup.from_run(driver.problem, driver.network, start, iteration_limit)
        check_result = driver.checker.check_method(driver.method, setup, self._steps)
        self._allows_groups &= check_result.allows_groups
        if not all(loop.can_resume(budget) for loop in self._suspended_loops.values()):
            self._allows_groups = False  # a lane that runs alone is never advanced past its end
            self._suspended_loops = {}
        _raise_mmap_threshold()
        # A lane does not depend on its group, so a restart changes no result.
        while True:
            grouping = self._choose_grouping(iteration_limit) if self._allows_groups else Grouping(1, 1)
            try:
                columns, final_iterates = self._run_groups(
                    budget, grouping, return_final, check_result.extras_layout
                )
            except MemoryBudgetExceeded as error:
                self._max_array_size = (
                    2 * error.element_count
                )  # limits the number of restarts when batches grow
            except UnknownLaneAxisError, UnequalSizesError:
                self._allows_groups = False
            else:
                return _build_trace(columns, self.seeds), final_iterates

    def _run_groups(
        self, budget: Budget, grouping: Grouping, return_final: bool, extras_layout: ExtrasLayout
    ) -> tuple[TraceBlock, Floats | None]:
        driver = self.driver
        groups = list(batched(self._lanes, grouping.group_size, strict=False))
        threads_per_worker = self._thread_count // grouping.worker_count
        # An error or Ctrl-C leaves the loops in an unknown state, so they are kept only after a success.
        loops = self._suspended_loops
        self._suspended_loops = {}
        self._cancelled.is_set = False

        def get_loop(index: int) -> GroupLoop:
            control = RunControl(
                max_elements_per_lane=grouping.max_elements_per_lane, cancelled=self._cancelled
            )
            if not self._is_resumable:
                return GroupLoop(driver, groups[index], control, extras_layout)
            if index not in loops:
                loops[index] = ResumableLoop(driver, groups[index], control, extras_layout)
            return loops[index]

        def run_group(index: int) -> tuple[TraceBlock, Floats | None]:
            # An overflow is reported as a status, not as a warning.
            with use_kernel_threads(threads_per_worker), np.errstate(all="ignore"):
                np.setbufsize(UFUNC_BUFFER_SIZE)  # `errstate` restores it on exit
                result = get_loop(index).run(budget, progress.make_callback())
            return concatenate_columns(result.blocks), result.final_iterates if return_final else None

        # Discovering the libraries' thread pools takes milliseconds, so it is skipped if the back end uses none.
        uses_library_threads = driver.problem.backend.hints.uses_library_threads
        with (
            threadpool_limits(threads_per_worker) if uses_library_threads else nullcontext(),
            ThreadPoolExecutor(grouping.worker_count) as pool,
            closing(Progress(type(driver.method).__name__, len(groups))) as progress,
        ):
            try:
                indices = range(len(groups))
                results = (
                    pool.map(run_group, indices) if grouping.worker_count > 1 else map(run_group, indices)
                )
                blocks, final_iterates = zip(*results, strict=True)
            finally:
                self._cancelled.is_set = (
                    True  # after Ctrl-C or an error, the other threads stop at their next call
                )
        self._suspended_loops = loops
        return concatenate_columns(blocks), np.concatenate(final_iterates) if return_final else None

    def _choose_grouping(self, iteration_limit: int | None) -> Grouping:
        """The lanes of a group share the interpreter's overhead and each pass over the data, but compete for cache."""
        problem = self.driver.problem
        hints = problem.backend.hints
        lane_count = len(self._lanes)
        iterate_size = problem.nodes * problem.features
        total_size = lane_count * self.driver.elements_per_iteration
        max_concurrent_lanes = max(1, MEMORY_BUDGET // self._max_array_size)
        max_lanes_per_pass = hints.lanes_per_pass
        if not self._has_shared_problem:
            max_lanes_per_pass = min(max_lanes_per_pass, len(self._steps))
        # A group may exceed the cache budget to share a pass over data that is much larger than its iterates.
        lanes_per_pass = min(max_lanes_per_pass, problem.stored_value_count // (4 * iterate_size))
        worker_count = 1
        total_work = total_size * (iteration_limit or math.inf)
        if lane_count > 1 and total_work >= MIN_PARALLEL_WORK and hints.is_thread_safe:
            max_useful_workers = total_size // MIN_ELEMENTS_PER_WORKER
            worker_count = max(
                1, min(self._thread_count, lane_count, max_useful_workers, max_concurrent_lanes)
            )
            has_large_data = problem.stored_value_count > max(iterate_size, MIN_WORK_PER_THREAD)
            if max_lanes_per_pass > 1 and has_large_data and self.driver.uses_full_gradients():
                # Full gradients are fastest on full tiles. The remaining threads parallelize each pass.
                lanes_per_pass = max_lanes_per_pass
                worker_count = min(worker_count, math.ceil(lane_count / lanes_per_pass))
        preferred_group_size = max(lanes_per_pass, CACHE_BUDGET // self.driver.elements_per_iteration)
        max_group_size = max(1, min(preferred_group_size, max_concurrent_lanes // worker_count))
        groups_per_worker = math.ceil(lane_count / (max_group_size * worker_count))
        group_count = groups_per_worker * worker_count
        return Grouping(math.ceil(lane_count / group_count), worker_count)


def _raise_mmap_threshold() -> None:
    """Allocate and free a large block. glibc then reuses smaller blocks instead of paging them in again."""
    np.empty(2 * MEMORY_BUDGET - 1024)


def _build_trace(columns: TraceBlock, seeds: Sequence[int]) -> pd.DataFrame:
    """Sort the rows by lane and iteration, and replace the lane number by `candidate` and `seed`."""
    if not columns:
        raise InputError("the run ended before any iteration in `record`")
    order = np.lexsort((columns["iteration"], columns["lane"]))
    columns = {name: values[order] for name, values in columns.items()}
    step_indices, seed_indices = np.divmod(columns.pop("lane"), len(seeds))
    status = np.where(columns.pop("status"), "diverged", "ok")
    return pd.DataFrame(
        {"candidate": step_indices, "seed": np.array(seeds)[seed_indices], **columns, "status": status}
    )
