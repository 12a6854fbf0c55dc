"""Search the step and its schedule, with all other settings fixed."""

from collections.abc import Sequence

from dgetlab.tuning.candidates import Settings
from dgetlab.tuning.history import (
    REJECTED_SCORE,
    Trial,
    TrialHistory,
    is_sufficient_improvement,
    select_best_trial,
)
from dgetlab.tuning.neighbors import POWERS, Neighborhood

MAX_TRIALS = 300  # the same for every method
# A change of a setting or of the kind of schedule must reduce the cost to the first ratio, a refinement to the second.
MAX_CHANGE_COST_RATIO = 0.88
MAX_REFINEMENT_COST_RATIO = 0.95
MIN_STEP = 1e-12
MAX_STEP = 1e12
# The horizons that annealing tries in turn, as fractions of the iterations of a run at a constant step.
HORIZON_FRACTIONS = (1 / 64, 1 / 16, 1 / 4, 1 / 2, 1)
# Each pair is (iterations of the run / decay, factor of the initial step).
DECAY_SHAPES = ((1, 1), (1, 2), (4, 2), (4, 4), (16, 4), (64, 4), (64, 16))


class StepSearch:
    """Add trials to `history` that vary the step and its schedule.

    Args:
        history: The trials so far.
        neighborhood: The changes that the search space allows.
        other_names: The other searched settings. Annealing is tried once for each combination of their values.
    """

    def __init__(self, history: TrialHistory, neighborhood: Neighborhood, other_names: Sequence[str]) -> None:
        self._history = history
        self._neighborhood = neighborhood
        self._other_names = other_names
        self._annealed_combinations: list[list[object]] = []

    @property
    def is_exhausted(self) -> bool:
        return len(self._history.trials) >= MAX_TRIALS

    def evaluate_candidates(
        self, candidates: list[Settings], cost_cutoff: float | None = None
    ) -> list[Trial]:
        """Return the trials of `candidates`, or none if the search has reached MAX_TRIALS."""
        return [] if self.is_exhausted else self._history.evaluate_candidates(candidates, cost_cutoff)

    def search_initial_steps(
        self,
        settings: Settings,
        steps: list[float],
        cost_limit: float | None,
        limit_fractions: Sequence[float],
    ) -> Trial:
        """Search constant and annealed steps for `settings`, and return the best trial with a constant step.

        The `steps` run to each of the `limit_fractions` of `cost_limit` in turn, until one reaches the target.
        """
        history = self._history
        varies_step = self._neighborhood.can_scale_step
        candidates = [settings | {"step": step} for step in steps] if varies_step else [settings]
        for fraction in limit_fractions:
            if not cost_limit:
                break
            trials = history.evaluate_candidates(candidates, cost_limit * fraction)
            best_trial = select_best_trial(trials)
            if best_trial.score.reached_target:
                break
            # Annealing precedes the longest runs, because a noisy method may never reach the target without it.
            is_last = fraction == limit_fractions[-1]
            is_solved = is_last and self.try_annealing(best_trial, best_trial.score.iterations / fraction)
            history.remove_trials(trials)
            if is_solved:
                return best_trial
            if varies_step and not best_trial.score.failed and len(steps) > 3:
                candidates = self._neighborhood.scale_steps(best_trial.settings, (1 / 4, 1, 4))
        best_trial = select_best_trial(history.evaluate_candidates(candidates))
        best_trial = self.bracket_step(best_trial.settings) or best_trial
        self.try_annealing(best_trial, best_trial.score.iterations)
        return best_trial

    def bracket_step(
        self, origin: Settings, varies_horizon: bool = True, cost_cutoff: float | None = None
    ) -> Trial | None:
        """Try `origin` and half and twice its step, and extend that range while the best step is at an end of it.

        Args:
            origin: The settings to start from.
            varies_horizon: Whether an annealed origin is also tried at other horizons, which bound its cost.
            cost_cutoff: Replaces the history's cutoff.

        Returns:
            The best of these trials, or None if there is none.
        """
        neighborhood = self._neighborhood
        candidates = neighborhood.scale_steps(origin, (1, 0.5, 2))
        if varies_horizon and self._history.best_trial.score.reached_target:
            candidates += [
                neighborhood.scale_settings(settings, horizon=factor)
                for factor in (0.7, 1.4)
                for settings in candidates
            ]
        trials = self.evaluate_candidates(candidates, cost_cutoff)
        while trials and neighborhood.can_scale_step:
            best_trial = select_best_trial(trials)
            if best_trial.score is REJECTED_SCORE:  # the method rejects the schedule at any step
                break
            steps = {trial.settings["step"] for trial in trials}
            best_step = best_trial.settings["step"]
            if min(steps) < best_step < max(steps) or not MIN_STEP < best_step < MAX_STEP:
                break
            is_dominated = (
                self._history.best_trial.score.reached_target and not best_trial.score.reached_target
            )
            if is_dominated and len(steps) > 3:
                break
            factors = (0.5, 0.25) if best_step == min(steps) else (2, 4)
            new_trials = self.evaluate_candidates(
                neighborhood.scale_steps(best_trial.settings, factors), cost_cutoff
            )
            if not new_trials:
                break
            trials += new_trials
        return select_best_trial(trials) if trials else None

    def refine_best_trial(self, step_factor: float = 2, decay_factor: float | None = 2) -> None:
        """Try the best trial's neighbors in step and schedule, until none is a sufficient improvement."""
        while True:
            before = self._history.best_trial
            self.evaluate_candidates(self._neighborhood.list_neighbors(before, step_factor, decay_factor))
            if not is_sufficient_improvement(before, self._history.best_trial, MAX_REFINEMENT_COST_RATIO):
                return

    def try_other_schedules(self) -> None:
        """Try the kinds of schedule that the best trial does not have."""
        best_trial = self._history.best_trial
        if self._neighborhood.is_annealed(best_trial.settings):
            constant = self._neighborhood.freeze_step(best_trial.settings, best_trial.score.iterations // 2)
            self.try_decay(self.bracket_step(constant) or best_trial)
            self.exclude_needless_annealing()
            return
        if not self._neighborhood.is_decaying(best_trial.settings):
            self.try_decay(best_trial)
        best_trial = self._history.best_trial
        self.try_annealing(best_trial, best_trial.score.iterations)

    def try_decay(self, base: Trial) -> None:
        """Try the settings of `base` with each of the DECAY_SHAPES."""
        neighborhood = self._neighborhood
        if not neighborhood.can_decay:
            return
        constant = neighborhood.make_constant(base.settings)
        candidates = []
        for divisor, step_factor in DECAY_SHAPES:
            decay = float(f"{max(1, base.score.iterations / divisor):.3g}")
            candidates.append(neighborhood.scale_settings(constant, step=step_factor) | {"decay": decay})
        if self.evaluate_candidates(candidates) and neighborhood.is_decaying(
            self._history.best_trial.settings
        ):
            self.refine_best_trial()

    def try_annealing(self, base: Trial, max_horizon: float) -> bool:
        """Anneal the step of `base`, and lengthen the horizon up to `max_horizon` until it reaches the target.

        Returns:
            Whether the best trial is now one of these, and reaches the target.
        """
        history = self._history
        neighborhood = self._neighborhood
        combination = [base.settings[name] for name in self._other_names]
        if not neighborhood.can_anneal or base.score.failed or combination in self._annealed_combinations:
            return False
        self._annealed_combinations.append(combination)
        before = history.best_trial
        settings = neighborhood.scale_settings(base.settings, step=2)
        for fraction in HORIZON_FRACTIONS if history.criterion.target is not None else [1]:
            annealed = neighborhood.make_annealed(settings, fraction * max_horizon, POWERS[0])
            trial = self.bracket_step(annealed, varies_horizon=False)
            if trial is None or trial.score.reached_target:
                break
            if not trial.score.failed:
                settings = trial.settings  # the next horizon starts from this one's best step
        if history.best_trial is before or not neighborhood.is_annealed(history.best_trial.settings):
            return False
        self.refine_best_trial()
        self.exclude_needless_annealing()
        return (
            neighborhood.is_annealed(history.best_trial.settings) and history.best_trial.score.reached_target
        )

    def exclude_needless_annealing(self) -> None:
        """Exclude the annealed trials unless they save enough to justify a fixed horizon."""
        history = self._history
        unannealed_trials = [
            trial
            for trial in history.trials.values()
            if trial.is_complete
            and not trial.is_excluded
            and not self._neighborhood.is_annealed(trial.settings)
        ]
        if not unannealed_trials:
            return
        baseline = select_best_trial(unannealed_trials)
        if not is_sufficient_improvement(baseline, history.best_trial, MAX_CHANGE_COST_RATIO):
            history.exclude_trials(self._neighborhood.is_annealed)
