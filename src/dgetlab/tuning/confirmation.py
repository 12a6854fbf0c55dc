"""Select among a search's top trials, on seeds that the search did not use."""

import math
from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

from dgetlab.tuning.candidates import Settings
from dgetlab.tuning.criterion import Score
from dgetlab.tuning.history import SUSTAIN_FACTOR, Trial, TrialHistory

SCREENING_SEED_COUNT = 4  # every top trial runs on this many seeds, and the best of them on as many again
CONFIRMATION_SUSTAIN_FACTOR = 4  # replaces SUSTAIN_FACTOR on the additional seeds
UNCONFIRMED_PENALTY = 1.1  # multiplies the cost of a trial that has run only on the screening seeds
MAX_BACKOFFS = 6

type CandidateLister = Callable[[Settings], list[Settings]]


class TrialRank(NamedTuple):
    """A sort key: lower is better, field by field."""

    failed_fraction: float
    missed_fraction: float
    mean_cost: float
    is_unconfirmed: bool
    mean_signed_value: float


class Confirmation:
    """Rerun the top trials of `history` on the seeds that follow its own."""

    def __init__(self, history: TrialHistory) -> None:
        self._history = history
        first_seed = max(history.seeds) + 1
        self._seeds = list(range(first_seed, first_seed + 2 * SCREENING_SEED_COUNT))
        self._scores: dict[Trial, list[Score]] = {}

    def select_trial(self, list_conservative_settings: CandidateLister | None) -> tuple[Trial, list[str]]:
        """Select the trial that is best on the new seeds.

        Args:
            list_conservative_settings: Returns the settings to try next, if the best trial misses a reachable target.

        Returns:
            The trial, and a warning if it failed or missed the target on some seed.
        """
        selected = self._confirm_top_trials()
        if list_conservative_settings and self._history.best_trial.score.reached_target:
            selected = self._back_off(selected, list_conservative_settings)
        scores = self._scores[selected]
        finite_scores = [score for score in scores if score.reached_target]
        if finite_scores and not selected.score.reached_target:  # it was pruned, or missed on one seed
            selected.score = max(finite_scores, key=lambda score: score.cost)
        if failed_count := sum(score.failed for score in scores):
            return selected, [
                f"the winner diverged or ran away on {failed_count} of {len(scores)} fresh seeds"
            ]
        if (missed_count := self._count_misses(selected)) and self._history.criterion.target is not None:
            return selected, [f"the winner missed the target on {missed_count} of {len(scores)} fresh seeds"]
        return selected, []

    def _confirm_top_trials(self) -> Trial:
        top_trials = self._history.get_top_trials()
        cost_cutoff = 2 * self._history.cost_cutoff
        screening_seeds = self._seeds[:SCREENING_SEED_COUNT]
        remaining_seeds = self._seeds[SCREENING_SEED_COUNT:]
        candidates = [trial.settings for trial in top_trials]
        scores = self._score_candidates(candidates, screening_seeds, cost_cutoff, SUSTAIN_FACTOR)
        self._scores = dict(zip(top_trials, scores, strict=True))
        while self._rank_trial(best_trial := min(self._scores, key=self._rank_trial)).is_unconfirmed:
            (remaining_scores,) = self._score_candidates([best_trial.settings], remaining_seeds, cost_cutoff)
            self._scores[best_trial] += remaining_scores
        return best_trial

    def _back_off(self, best_trial: Trial, list_conservative_settings: CandidateLister) -> Trial:
        """Try more conservative settings while `best_trial` misses the target.

        A single miss gets only one attempt, because one slow seed could otherwise multiply the cost of all others.
        """
        latest_trial = best_trial
        for attempt in range(MAX_BACKOFFS):
            tolerated_miss_count = 1 if attempt else 0
            candidates = list_conservative_settings(latest_trial.settings)
            if self._count_misses(best_trial) <= tolerated_miss_count or not candidates:
                break
            scores_by_candidate = self._score_candidates(candidates, self._seeds, math.inf)
            trials = []
            for settings, scores in zip(candidates, scores_by_candidate, strict=True):
                trial = self._history.add_trial(settings, max(scores, key=Score.get_sort_key))
                self._scores[trial] = scores
                trials.append(trial)
            latest_trial = min(trials, key=self._rank_trial)
            best_trial = min(best_trial, latest_trial, key=self._rank_trial)
        return best_trial

    def _score_candidates(
        self,
        candidates: list[Settings],
        seeds: list[int],
        cost_cutoff: float,
        sustain_factor: float = CONFIRMATION_SUSTAIN_FACTOR,
    ) -> list[list[Score]]:
        history = self._history
        return history.runner.score_candidates(
            history.criterion, candidates, seeds, cost_cutoff, sustain_factor
        )

    def _count_misses(self, trial: Trial) -> int:
        return sum(not score.reached_target for score in self._scores[trial])

    def _rank_trial(self, trial: Trial) -> TrialRank:
        scores = self._scores[trial]
        is_unconfirmed = len(scores) < len(self._seeds)
        return TrialRank(
            failed_fraction=fmean(score.failed for score in scores),
            missed_fraction=self._count_misses(trial) / len(scores),
            mean_cost=fmean(score.cost for score in scores) * (UNCONFIRMED_PENALTY if is_unconfirmed else 1),
            is_unconfirmed=is_unconfirmed,
            mean_signed_value=sum(score.signed_value for score in scores) / len(scores),
        )
