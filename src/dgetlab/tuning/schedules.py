"""Complete a method's setting `schedule` with the run's horizon, and list the user code that it refers to."""

from collections.abc import Callable

from dgetlab.methods.base import Method
from dgetlab.plugins.reference import ComponentRef
from dgetlab.plugins.schedules import convert_to_mapping, parse_schedule
from dgetlab.tuning.candidates import Settings, build_method, get_generic_setting, is_auto


def complete_schedule(
    method_class: type, settings: Settings, count_iterations: Callable[[Method], int]
) -> Settings:
    """Return one candidate's `settings`, with the run's horizon in a `schedule` that needs and lacks `iterations`.

    Only in that case is `count_iterations` called, with the method at its constant initial step.
    """
    schedule = get_generic_setting(method_class, settings, "schedule")
    if schedule is None or is_auto(schedule) or not parse_schedule(schedule).lacks_horizon:
        return settings
    horizon = max(1, count_iterations(build_method(method_class, settings | {"schedule": None})))
    return settings | {"schedule": convert_to_mapping(schedule) | {"iterations": horizon}}


def find_schedule_references(method_class: type, settings: Settings) -> set[str]:
    """Return the `file.py:function` of each user-defined schedule in `settings`, which may list several."""
    schedule = get_generic_setting(method_class, settings, "schedule")
    schedules = schedule if isinstance(schedule, list | tuple) else [schedule]
    names = (convert_to_mapping(description).get("name") for description in schedules)
    return {name for name in names if isinstance(name, str) and not ComponentRef.parse(name).is_builtin}
