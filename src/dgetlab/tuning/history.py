"""The trials that a search has run, and their ranking."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from dgetlab.core.errors import InputError
from dgetlab.tuning.candidates import Settings, build_method
from dgetlab.tuning.criterion import Score, TuningCriterion
from dgetlab.tuning.pruner import STAGE_FACTOR
from dgetlab.tuning.runner import TrialRunner

COST_CUTOFF_FACTOR = (
    1.25  # a trial is pruned if it has not reached the target at this multiple of the best cost
)
SUSTAIN_FACTOR = (
    STAGE_FACTOR  # a trial runs for this multiple of the iterations that it took to reach the target
)
TOP_TRIAL_COUNT = 4
# If no trial reaches the target, an improvement must change the final value by this fraction.
MIN_VALUE_IMPROVEMENT = 1e-3
REJECTED_SCORE = Score(failed=True, cost=math.inf, signed_value=math.inf, status="refused")


@dataclass(eq=False)
class Trial:
    """A candidate's `settings`, with the `score` of its worst seed so far."""

    settings: Settings
    score: Score
    worst_seed: int = 0
    is_complete: bool = False  # it has run on all seeds
    is_excluded: bool = False  # it cannot be selected


class TrialHistory:
    """Evaluate candidates, and keep their trials.

    A candidate's score is that of its worst seed, so it runs on further seeds only if it could become the best trial.
    It starts on the best trial's worst seed, which is the most likely to eliminate it.
    """

    def __init__(self, runner: TrialRunner, criterion: TuningCriterion, seeds: list[int]) -> None:
        self.runner = runner
        self.criterion = criterion
        self.seeds = seeds
        self.trials: dict[str, Trial] = {}

    @property
    def best_trial(self) -> Trial:
        return min(self.trials.values(), key=lambda trial: (trial.is_excluded, trial.score.get_sort_key()))

    @property
    def cost_cutoff(self) -> float:
        """The default cost at which a trial that has not reached the target is pruned."""
        return COST_CUTOFF_FACTOR * self.best_trial.score.cost if self.trials else math.inf

    def evaluate_candidates(
        self, candidates: Iterable[Settings], cost_cutoff: float | None = None
    ) -> list[Trial]:
        """Run the new `candidates`, and return the trials of all whose settings the method accepts."""
        accepted = {_make_key(settings): settings for settings in candidates if self._is_accepted(settings)}
        untried = {key: settings for key, settings in accepted.items() if key not in self.trials}
        cost_cutoff = cost_cutoff or self.cost_cutoff
        first_seed = self.best_trial.worst_seed if self.trials else self.seeds[0]
        first_scores = self._score_on_seed(list(untried.values()), first_seed, cost_cutoff)
        for (key, settings), score in zip(untried.items(), first_scores, strict=True):
            is_complete = len(self.seeds) == 1 or score is REJECTED_SCORE
            self.trials[key] = Trial(settings, score, first_seed, is_complete)
        while self._needs_more_seeds(self.best_trial):
            self._complete_trial(self.best_trial, cost_cutoff * COST_CUTOFF_FACTOR)
        return [self.trials[key] for key in accepted]

    def exclude_trials(self, predicate: Callable[[Settings], bool]) -> None:
        """Exclude the existing trials whose settings satisfy `predicate` from selection."""
        for trial in self.trials.values():
            trial.is_excluded |= predicate(trial.settings)

    def remove_trials(self, trials: list[Trial]) -> None:
        """Remove `trials`, so that their settings can be evaluated again with a higher cutoff."""
        self.trials = {key: trial for key, trial in self.trials.items() if trial not in trials}

    def get_top_trials(self) -> list[Trial]:
        """Return the best trials in order. Of trials with equal scores, only the first is included."""
        by_sort_key: dict[tuple[bool, float, float], Trial] = {}
        for trial in self.trials.values():
            if not (trial.score.failed or trial.is_excluded):
                by_sort_key.setdefault(trial.score.get_sort_key(), trial)
        return [by_sort_key[sort_key] for sort_key in sorted(by_sort_key)[:TOP_TRIAL_COUNT]]

    def add_trial(self, settings: Settings, score: Score) -> Trial:
        """Record the `score` of a run that was made outside `evaluate_candidates`."""
        trial = self.trials.setdefault(_make_key(settings), Trial(settings, score))
        trial.score = score
        return trial

    def _needs_more_seeds(self, trial: Trial) -> bool:
        return not trial.is_complete and (self.criterion.target is None or trial.score.reached_target)

    def _complete_trial(self, trial: Trial, cost_cutoff: float) -> None:
        seeds = [seed for seed in self.seeds if seed != trial.worst_seed]
        (scores,) = self.runner.score_candidates(
            self.criterion, [trial.settings], seeds, cost_cutoff, SUSTAIN_FACTOR
        )
        by_seed = {trial.worst_seed: trial.score} | dict(zip(seeds, scores, strict=True))
        trial.worst_seed = max(by_seed, key=lambda seed: by_seed[seed].get_sort_key())
        trial.score = by_seed[trial.worst_seed]
        trial.is_complete = True

    def _is_accepted(self, settings: Settings) -> bool:
        try:
            build_method(self.runner.method_class, settings)
        except ValueError:
            if not self.trials:
                raise
            return False
        return True

    def _score_on_seed(self, candidates: list[Settings], seed: int, cost_cutoff: float) -> list[Score]:
        try:
            scores = self.runner.score_candidates(
                self.criterion, candidates, [seed], cost_cutoff, SUSTAIN_FACTOR
            )
        except InputError:  # for example, the candidates have a decay that the method would ignore
            if not self.trials:
                raise
            return [REJECTED_SCORE] * len(candidates)
        return [score for (score,) in scores]


def select_best_trial(trials: list[Trial]) -> Trial:
    """Return the best of `trials`. If all have failed, that is the one with the smallest step."""
    succeeded = [trial for trial in trials if not trial.score.failed]
    if succeeded:
        return min(succeeded, key=lambda trial: trial.score.get_sort_key())
    return min(trials, key=lambda trial: trial.settings.get("step", 0))


def is_sufficient_improvement(before: Trial, after: Trial, max_cost_ratio: float) -> bool:
    """Return whether `after` costs less than `max_cost_ratio` times `before`.

    If `before` missed the target, any better status, a finite cost or a clearly better final value suffices.
    """
    if before.score.reached_target:
        return after.score.cost < max_cost_ratio * before.score.cost
    if (after.score.failed, after.score.cost) < (before.score.failed, before.score.cost):
        return True
    improvement = before.score.signed_value - after.score.signed_value
    return improvement > MIN_VALUE_IMPROVEMENT * abs(before.score.signed_value)


def _make_key(settings: Settings) -> str:
    """Return one key for candidates that differ only in the types of their numbers, such as 1 and 1.0."""
    return repr({name: float(value) if type(value) is int else value for name, value in settings.items()})
