"""The automatic search: multiply one setting at a time by a factor, and search the step again after each change."""

import math
from collections.abc import Mapping
from itertools import product

from dgetlab.tuning.candidates import Settings
from dgetlab.tuning.history import Trial, TrialHistory, is_sufficient_improvement, select_best_trial
from dgetlab.tuning.neighbors import POWERS, Neighborhood
from dgetlab.tuning.search_space import Scale
from dgetlab.tuning.step_search import MAX_CHANGE_COST_RATIO, MAX_TRIALS, StepSearch

INITIAL_STEPS = [2.0**exponent for exponent in range(-7, 6, 2)]
INITIAL_BUDGET_FRACTIONS = (1 / 64, 1 / 16, 1 / 4)
LAZINESS_VALUES = (0.0, 0.25, 0.5)
# The restart has batch 1, or else the smallest batch with which the best cost takes at most this many iterations.
MAX_RESTART_ITERATIONS = 10_000
RESTART_STEP_FACTORS = (1 / 16, 1 / 4, 1)  # of the best constant step before the restart
RESTART_CUTOFF_FRACTIONS = (1 / 4,)
# A smaller batch must reach the target within max(MAX_ITERATIONS, 2 * the iterations of the best trial).
MAX_ITERATIONS = 20_000
# A scan tries each value at these factors of the best step: with the best trial's schedule, and annealed.
SCAN_STEP_FACTORS = (1 / 4, 1, 4)
SCAN_ANNEALED_STEP_FACTORS = (4, 16)


class CoordinateSearch:
    """A deterministic local search. docs/tuning.md lists its phases.

    Args:
        history: Runs the trials and keeps them.
        search_space: The scale of each automatic setting.
        value_lists: The values of each setting that is given as a list.
    """

    def __init__(
        self,
        history: TrialHistory,
        search_space: Mapping[str, Scale],
        value_lists: Mapping[str, list[object]],
    ) -> None:
        self._history = history
        self._search_space = search_space
        self._value_lists = dict(value_lists)
        if "laziness" in search_space and search_space["laziness"].is_generic:
            self._value_lists["laziness"] = list(LAZINESS_VALUES)
        # The automatic settings of the method itself, apart from its step.
        self._coordinates = [
            name for name, scale in search_space.items() if name != "step" and not scale.is_generic
        ]
        self._counts_samples = history.criterion.cost in ("samples", "gradients", "epochs")
        self.neighborhood = Neighborhood(search_space, self._counts_samples)
        self._step_search = StepSearch(history, self.neighborhood, [*self._coordinates, *self._value_lists])

    @property
    def is_exhausted(self) -> bool:
        return self._step_search.is_exhausted

    @property
    def _best_settings(self) -> Settings:
        return self._history.best_trial.settings

    def run(self, initial_settings: Settings) -> None:
        """Add the search's trials to the history, starting from `initial_settings`."""
        step_search = self._step_search
        criterion = self._history.criterion
        runner = self._history.runner
        total_budget = None if criterion.target is None else runner.get_total_budget(criterion)
        runner.depends_on_budget |= total_budget is not None  # the first cutoffs are fractions of it
        constant_trial = step_search.search_initial_steps(
            initial_settings, INITIAL_STEPS, total_budget, INITIAL_BUDGET_FRACTIONS
        )
        self._restart_with_small_batch(constant_trial.settings)
        # Each setting changes once before a decay is tried, because a decay would hold it at its default.
        self._search_coordinates(is_first_pass=True)
        step_search.try_other_schedules()
        self._search_coordinates(is_first_pass=False)
        step_search.try_other_schedules()  # a smaller batch has more noise, which may favor another schedule
        step_search.refine_best_trial(2**0.5)
        self._refine_coordinates()
        step_search.refine_best_trial(2**0.25, decay_factor=None)
        self._extend_boundaries()

    def _restart_with_small_batch(self, settings: Settings) -> None:
        """Search the step again at a small batch, which may need far fewer samples although medium ones do not."""
        before = self._history.best_trial
        varies_batch = self._counts_samples and "batch" in self._coordinates and settings["batch"]
        if not varies_batch or before.score.failed:
            return
        batch = math.ceil(settings["batch"] * before.score.iterations / MAX_RESTART_ITERATIONS)
        if not 1 <= 4 * batch <= settings["batch"]:
            return
        cost_limit = self._history.cost_cutoff if before.score.reached_target else None
        steps = [settings.get("step", 0) * factor for factor in RESTART_STEP_FACTORS]
        constant_trial = self._step_search.search_initial_steps(
            settings | {"batch": batch}, steps, cost_limit, RESTART_CUTOFF_FRACTIONS
        )
        if not self.neighborhood.can_anneal:
            self._step_search.try_decay(constant_trial)
        if not is_sufficient_improvement(before, self._history.best_trial, MAX_CHANGE_COST_RATIO):
            self._exclude_value("batch", batch)

    def _search_coordinates(self, is_first_pass: bool) -> None:
        for name, values in self._value_lists.items():
            for value in values:
                self._step_search.bracket_step(self._best_settings | {name: value})
        for name in self._coordinates:
            if is_first_pass:
                self._scan_coordinate(name)
            max_change_count = 1 if is_first_pass and name != "batch" else MAX_TRIALS
            if self._best_settings[name] and not self._search_direction(name, 1 / 4, max_change_count):
                self._search_direction(name, 4, max_change_count)

    def _scan_coordinate(self, name: str) -> None:
        """Try every order of magnitude of the setting `name`, if its default does not indicate one."""
        before = self._history.best_trial
        values = self._search_space[name].list_scan_values()
        group_best_trials = []
        for origins in self._list_scan_origins():
            candidates = [origin | {name: value} for value in values for origin in origins]
            if trials := self._step_search.evaluate_candidates(candidates):
                group_best_trials.append(select_best_trial(trials))
        for trial in group_best_trials:
            self._step_search.bracket_step(trial.settings)
        if len(group_best_trials) > 1 and self._history.best_trial is not before:
            self._step_search.refine_best_trial()
            self._step_search.exclude_needless_annealing()

    def _list_scan_origins(self) -> list[list[Settings]]:
        """Return the settings from which a scan tries each value, in one group for each kind of schedule."""
        neighborhood = self.neighborhood
        settings = self._best_settings
        if (
            "batch" in self._coordinates
        ):  # trials are long, and each change of the batch searches the step again
            return [[settings]]
        groups = [neighborhood.scale_steps(settings, SCAN_STEP_FACTORS)]
        if neighborhood.can_anneal and not neighborhood.is_annealed(settings):
            annealed = neighborhood.make_annealed(
                settings, self._history.best_trial.score.iterations, POWERS[0]
            )
            groups.append(neighborhood.scale_steps(annealed, SCAN_ANNEALED_STEP_FACTORS))
        return groups

    def _search_direction(self, name: str, factor: float, max_change_count: int) -> bool:
        """Multiply the setting `name` by `factor` while that is a sufficient improvement.

        Returns:
            Whether the best trial's value of the setting has changed.
        """
        initial_value = self._best_settings[name]
        shrinks_batch = name == "batch" and factor < 1
        for _ in range(max_change_count):
            before = self._history.best_trial
            candidate = self._scale_coordinate(before, name, factor)
            if candidate[name] == before.settings[name]:
                break
            cost_cutoff = self._compute_batch_cutoff(candidate["batch"]) if shrinks_batch else None
            self._step_search.bracket_step(candidate, cost_cutoff=cost_cutoff)
            after = self._history.best_trial
            if not is_sufficient_improvement(before, after, MAX_CHANGE_COST_RATIO):
                if after.score.iterations > 2 * before.score.iterations:  # too many for a slight improvement
                    self._exclude_value(name, candidate[name])
                break
            misses_target = self._history.criterion.target is not None and not after.score.reached_target
            if shrinks_batch and misses_target and after.score.iterations > MAX_ITERATIONS:
                break  # a still smaller batch would lengthen trials that all run to their cutoff
            if self.neighborhood.is_annealed(
                after.settings
            ):  # the next change should start from a short horizon
                self._step_search.refine_best_trial()
        return self._best_settings[name] != initial_value

    def _scale_coordinate(self, trial: Trial, name: str, factor: float) -> Settings:
        if name != "batch":
            return self.neighborhood.scale_settings(trial.settings, **{name: factor})
        settings = self.neighborhood.scale_batch(trial.settings, factor)
        if factor < 1 and trial.score.reached_target:  # the horizon must end before the cutoff
            return self.neighborhood.limit_horizon(settings, max(MAX_ITERATIONS, 2 * trial.score.iterations))
        return settings

    def _compute_batch_cutoff(self, batch: int) -> float | None:
        """Return the cost at which trials with a `batch` below the best trial's exceed their iteration limit."""
        history = self._history
        if not self._counts_samples or history.criterion.target is None:
            return None
        best_trial = history.best_trial
        best_cost = min(best_trial.score.cost, history.runner.get_total_budget(history.criterion) or math.inf)
        batch_ratio = batch / best_trial.settings["batch"]
        iteration_ratio = max(2, MAX_ITERATIONS / max(1, best_trial.score.iterations))
        return min(history.cost_cutoff, best_cost * batch_ratio * iteration_ratio)

    def _refine_coordinates(self) -> None:
        """Try half and twice each setting but the batch, which cannot change without the step and the schedule."""
        for name in self._coordinates:
            if name != "batch":
                candidates = [
                    self._scale_coordinate(self._history.best_trial, name, factor) for factor in (0.5, 2)
                ]
                self._step_search.evaluate_candidates(candidates)

    def _extend_boundaries(self) -> None:
        """Try beyond any top trial that has the smallest or the largest tried value of some setting."""
        names = [name for name, scale in self._search_space.items() if not scale.is_generic]
        while True:
            trial_count = len(self._history.trials)
            candidates = [
                self.neighborhood.scale_settings(trial.settings, **{name: factor})
                for trial, name in product(self._history.get_top_trials(), names)
                for factor in self._list_boundary_factors(trial, name)
            ]
            self._step_search.evaluate_candidates(candidates)
            if len(self._history.trials) == trial_count:
                return

    def _list_boundary_factors(self, trial: Trial, name: str) -> list[float]:
        """Return the factors that take the setting `name` of `trial` outside the range of tried values."""
        if not (value := trial.settings[name]):
            return []
        tried_values = [
            other.settings[name] for other in self._history.trials.values() if other.settings[name]
        ]
        # Halving the batch could double the length of a trial, for a negligible improvement.
        is_too_long = name == "batch" and self._counts_samples and 2 * trial.score.iterations > MAX_ITERATIONS
        factors = []
        if value == min(tried_values) and not is_too_long:
            factors.append(0.5)
        if value == max(tried_values):
            factors.append(2)
        return factors

    def _exclude_value(self, name: str, value: object) -> None:
        self._history.exclude_trials(lambda settings: settings[name] == value)
