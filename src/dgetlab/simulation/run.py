"""A run that can be advanced further, with the state of its method intact."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from dgetlab.core.arrays import Floats
from dgetlab.core.clock import Clock
from dgetlab.core.errors import InputError
from dgetlab.core.sampling import DEFAULT_SAMPLING, Sampling
from dgetlab.methods.base import Method
from dgetlab.network.topology import Network
from dgetlab.simulation.budget import Budget
from dgetlab.simulation.contract.checks import MethodChecker
from dgetlab.simulation.driver import Driver, StartPoint
from dgetlab.simulation.metrics import Metric
from dgetlab.simulation.record_schedule import parse_record_options
from dgetlab.simulation.scheduler import LaneScheduler
from dgetlab.simulation.simulate import parse_budget, parse_seeds, run_schedulers
from dgetlab.simulation.stacked import ProblemSource, group_seeds_by_problem
from dgetlab.simulation.steps import copy_method


class Run:
    """A simulation that keeps its method's state, so that `advance_to` can continue it.

    The arguments are those of `simulate`, without the budget. By default a record follows every 3% of the
    iterations, whatever the budget. The state of all seeds stays in memory.

    Examples:
        >>> run = Run(method, problem, network, seeds=10)  # doctest: +SKIP
        >>> trace = run.advance_to(iterations=1000)  # doctest: +SKIP
        >>> trace = run.advance_to(iterations=5000)  # doctest: +SKIP
    """

    def __init__(
        self,
        method: Method,
        problem: ProblemSource,
        network: Network,
        seeds: Iterable[int] | int = 1,
        *,
        clock: Clock | None = None,
        start: StartPoint = None,
        sampling: Sampling = DEFAULT_SAMPLING,
        record: Iterable[int] | None = None,
        record_every: int | None = None,
        record_epochs: bool = False,
        metrics: Mapping[str, Metric] | None = None,
        threads: int | None = None,
    ) -> None:
        method = copy_method(method)
        self._seeds = parse_seeds(seeds)
        self._clock = clock
        self._record_epochs = record_epochs
        self._budget: Budget | None = None
        self._iterates: Floats | None = None
        make_record_schedule = parse_record_options(record, record_every, None)
        checker = MethodChecker()
        self._schedulers = []
        for problems in group_seeds_by_problem(problem, self._seeds):
            driver = Driver(
                method=method,
                problems=problems,
                network=network,
                start=start if start is None or callable(start) else np.array(start),
                make_record_schedule=make_record_schedule,
                record_last=record is None,
                allows_sparse_records=record is None and record_every is None,
                metrics=dict(metrics or {}),
                checker=checker,
                clock=clock,
                sampling=sampling,
            )
            self._schedulers.append(LaneScheduler(driver, [None], threads, is_resumable=True))

    @property
    def iterates(self) -> Floats:
        """The iterates at the end of the latest budget, of shape (seeds, nodes, features)."""
        if self._iterates is None:
            raise InputError("the run has no iterates yet; call advance_to first")
        return self._iterates

    def advance_to(self, iterations: int | None = None, **budget: float | None) -> pd.DataFrame:
        """Continue until the run reaches a budget, and return its trace from iteration 0 on.

        The result is bit for bit that of a new run with this budget.

        Args:
            iterations: A limit on the total number of iterations, including those of earlier calls.
            budget: Limits on the total costs, by name. They replace those of earlier calls.
        """
        new_budget = parse_budget(self.advance_to, iterations, budget, self._clock)
        previous_limits = self._budget.limits if self._budget else {}
        for name, limit in new_budget.limits.items():
            if limit < previous_limits.get(name, 0):
                raise InputError(
                    f"{name} is {limit}, but the run was already advanced to {previous_limits[name]}; "
                    "a budget is a total, which includes the earlier calls"
                )
        trace, self._iterates = run_schedulers(
            self._schedulers, new_budget, len(self._seeds), self._record_epochs, return_final=True
        )
        self._budget = new_budget
        return trace
