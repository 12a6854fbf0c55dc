"""Advance seeds that have different problems, such as one partition per seed, as the lanes of one group."""

from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np

from dgetlab.core.arrays import Integers
from dgetlab.problem.problem import Problem
from dgetlab.problem.sources import OracleProblem
from dgetlab.problem.stacked_backends import find_lane_ranges, have_shared_rows, stack_backends

# Problems that run together hold about this many values of features at most. With more, the cache misses of random
# rows take longer than the shared iterations save.
MAX_STACKED_VALUES = 1_500_000
# Problems whose batches read the same rows are limited only by their memory.
MAX_SHARED_VALUES = 10_000_000

type ProblemSource = (
    Problem | Callable[[int], Problem]
)  # one problem for all seeds, or a function of the seed


def group_seeds_by_problem(source: ProblemSource, seeds: Sequence[int]) -> Iterator[dict[int, Problem]]:
    """Yield the problems, by seed, of consecutive seeds that may run together. A function is called lazily."""
    if isinstance(source, Problem):
        yield dict.fromkeys(seeds, source)
        return
    problems: dict[int, Problem] = {}
    stacking_key = None
    value_count = 0
    for seed in seeds:
        problem = source(seed).share_rows()
        if problems and _get_stacking_key(problem) != stacking_key:
            yield problems
            problems = {}
        value_count = (value_count if problems else 0) + problem.stored_value_count
        stacking_key = _get_stacking_key(problem)
        problems[seed] = problem
        shares_rows = have_shared_rows([next(iter(problems.values())).backend, problem.backend])
        if value_count + problem.stored_value_count > (
            MAX_SHARED_VALUES if shares_rows else MAX_STACKED_VALUES
        ):
            yield problems
            problems = {}
    if problems:
        yield problems


def _get_stacking_key(problem: Problem) -> Hashable:
    """Return a key that is equal for problems that differ only in what their back ends compute, and in their sizes."""
    hints = problem.backend.hints
    if hints.is_evaluation_expensive:  # the spacing of its records depends on its sizes
        return id(problem)
    weights = None if problem.weights is None else problem.weights.tobytes()
    nonsmooth_term = (problem.l1, id(problem.objective.constraint))
    return hints, problem.nodes, problem.features, problem.has_rows, problem.noise, nonsmooth_term, weights


def stack_problems(problems: Sequence[Problem]) -> OracleProblem:
    """Return the problem of an oracle in which lane i has `problems[i]`."""
    return problems[0] if len(find_lane_ranges(problems)) == 1 else StackedProblem(problems)


class StackedProblem:
    """An `OracleProblem` with one problem per lane. If their sizes differ, those have the shape (lanes, nodes)."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        self.backend = stack_backends([problem.backend for problem in problems])
        self.sizes = _stack_if_different([problem.sizes for problem in problems])
        self.sample_bounds = _stack_if_different([problem.sample_bounds for problem in problems])
        self.features = problems[0].features
        self.has_rows = problems[0].has_rows
        self.noise = problems[0].noise
        self.nonsmooth = problems[0].nonsmooth


def _stack_if_different(arrays: Sequence[Integers]) -> Integers:
    stacked = np.array(arrays)
    return arrays[0] if (stacked == arrays[0]).all() else stacked
