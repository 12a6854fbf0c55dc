"""The neighbors of a candidate: its settings, with some of them multiplied by a factor."""

import math
from collections.abc import Iterable, Mapping

from dgetlab.tuning.candidates import Settings
from dgetlab.tuning.history import Trial
from dgetlab.tuning.search_space import Scale

HORIZON = "horizon"  # the name under which `scale_settings` takes a factor for a schedule's `iterations`
MIN_HORIZON = 4
BACKOFF_FACTOR = 1.25
POWERS = (4, 2)  # of a polynomial schedule; the search starts with the first
MAX_DECAY_FACTOR = 16  # a decay above this multiple of the best trial's iterations becomes a constant step


class Neighborhood:
    """The changes of a candidate that a search space allows.

    Args:
        search_space: The scale of each automatic setting.
        counts_samples: Whether the cost of an iteration is proportional to the batch.
    """

    def __init__(self, search_space: Mapping[str, Scale], counts_samples: bool) -> None:
        self._search_space = search_space
        self._counts_samples = counts_samples
        self.can_scale_step = "step" in search_space
        # A `decay` or `schedule` that is a parameter of the method is an ordinary setting.
        self.can_decay = "decay" in search_space and search_space["decay"].is_generic
        self.can_anneal = "schedule" in search_space and search_space["schedule"].is_generic
        self._max_decay = math.inf

    def is_annealed(self, settings: Settings) -> bool:
        return self.can_anneal and bool(settings["schedule"])

    def is_decaying(self, settings: Settings) -> bool:
        return self.can_decay and bool(settings["decay"])

    def make_constant(self, settings: Settings) -> Settings:
        """Return `settings` without the decay or schedule that the search gave them."""
        is_searched = {"decay": self.can_decay, "schedule": self.can_anneal}
        return settings | {name: None for name in is_searched if is_searched[name]}

    def make_annealed(self, settings: Settings, horizon: float, power: float) -> Settings:
        """Return `settings` with a polynomial schedule."""
        schedule = {"name": "polynomial", "iterations": max(MIN_HORIZON, round(horizon)), "power": power}
        return self.make_constant(settings) | {"schedule": schedule}

    def freeze_step(self, settings: Settings, iteration: int) -> Settings:
        """Return annealed `settings` at a constant step: that of min(`iteration`, half the horizon)."""
        schedule = settings["schedule"]
        progress = min(0.5, iteration / schedule["iterations"])
        return self.make_constant(self.scale_settings(settings, step=(1 - progress) ** schedule["power"]))

    def limit_horizon(self, settings: Settings, max_horizon: float) -> Settings:
        if not self.is_annealed(settings):
            return settings
        return self.scale_settings(settings, horizon=min(1, max_horizon / settings["schedule"]["iterations"]))

    def scale_settings(self, settings: Settings, **factors: float) -> Settings:
        """Multiply each named setting by its factor. One that is not automatic, or is None or 0, is unchanged."""
        for name, factor in factors.items():
            settings = self._scale_setting(settings, name, factor)
        return settings

    def scale_steps(self, settings: Settings, factors: Iterable[float]) -> list[Settings]:
        """Return `settings` with the step multiplied by each of `factors`."""
        return [self.scale_settings(settings, step=factor) for factor in factors]

    def scale_batch(self, settings: Settings, factor: float) -> Settings:
        """Multiply the batch by `factor`, and adapt the step to its noise and the schedule to its iterations."""
        scaled = self.scale_settings(settings, batch=factor)
        batch_ratio = scaled["batch"] / settings["batch"]
        duration_factor = 1 / batch_ratio if self._counts_samples else 1
        decay_factor = duration_factor if self.can_decay else 1
        return self.scale_settings(scaled, step=batch_ratio**0.5, decay=decay_factor, horizon=duration_factor)

    def list_neighbors(self, trial: Trial, step_factor: float, decay_factor: float | None) -> list[Settings]:
        """Return the settings around `trial` in the step and in the length and shape of its schedule."""
        settings = trial.settings
        neighbors = self.scale_steps(settings, (step_factor, 1 / step_factor))
        if self.is_annealed(settings):
            # The cost depends more directly on a horizon than on a decay, so the horizon changes by less.
            horizon_factor = step_factor**-0.6 if trial.score.reached_target else 1
            shortened = self.scale_settings(settings, horizon=horizon_factor)
            for power in POWERS:
                neighbors += self.scale_steps(
                    self._change_power(shortened, power), (1 / step_factor, 1, step_factor)
                )
        elif decay_factor and self.is_decaying(settings):
            self._max_decay = MAX_DECAY_FACTOR * max(1, trial.score.iterations)
            neighbors += [
                self.scale_settings(settings, decay=decay_factor),
                self.scale_settings(settings, decay=1 / decay_factor),
                self.scale_settings(settings, step=1 / step_factor, decay=decay_factor),
                self.scale_settings(settings, step=step_factor, decay=1 / decay_factor),
            ]
        return neighbors

    def list_conservative_settings(self, settings: Settings) -> list[Settings]:
        """Return settings that may reach the target on more seeds than `settings` do.

        An annealed run can miss by too little progress or too much noise, so its longer horizon gets two steps.
        """
        if self.is_annealed(settings):
            candidates = self.scale_steps(self.scale_settings(settings, horizon=BACKOFF_FACTOR), (1, 0.6))
        else:
            candidates = self.scale_steps(settings, [1 / BACKOFF_FACTOR])
        return [candidate for candidate in candidates if candidate != settings]

    def _change_power(self, settings: Settings, power: float) -> Settings:
        """Set the schedule's `power`. A higher one spends more iterations at tiny steps, so its horizon is longer."""
        schedule = settings["schedule"]
        horizon = schedule["iterations"] * math.sqrt((power + 1) / (schedule["power"] + 1))
        return self.make_annealed(settings, horizon, power)

    def _scale_setting(self, settings: Settings, name: str, factor: float) -> Settings:
        if name == HORIZON and self.is_annealed(settings):
            schedule = settings["schedule"]
            return self.make_annealed(settings, schedule["iterations"] * factor, schedule["power"])
        if factor == 1 or name not in self._search_space or not settings[name]:
            return settings
        value = self._search_space[name].multiply(settings[name], factor)
        if name == "decay" and self.can_decay:
            # A decay below 1 would only rescale the step.
            return settings | {name: None if value > self._max_decay else max(value, 1.0)}
        return settings | {name: value}
