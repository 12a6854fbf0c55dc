"""The axis of a swept quantity. Every value gets a position, including one that is not a number."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dgetlab.analysis.sweeps import parse_number
from dgetlab.report.charts.model import Axis, fit_axis
from dgetlab.report.labels import format_number, format_option_value
from dgetlab.report.style import get_label_formatter

AXIS_LENGTH = 34  # the characters of tick labels that fit below a panel of half the figure's width
# As fractions of the range of the numbers, the distance from them of a category and the least distance of 0.
CATEGORY_DISTANCE = 0.3
MIN_ZERO_DISTANCE = 0.2
MIN_ZERO_LOG_RATIO = 10  # positive values that span this factor get a log axis even if 0 is swept too
NONE_TEXTS = {"batch": "all rows", "spectral_gap": "unknown"}  # by option; for any other, None is "none"


class SweepAxis(NamedTuple):
    """An axis with the position of each swept value."""

    axis: Axis
    positions: list[float]  # in the order of the values
    is_joined: list[bool]  # whether each value is a number, and so a point of a line


def format_swept_value(name: str, value: Any) -> str:
    """Return the text for one value of the option or column `name`."""
    if value is None or value is pd.NA or (isinstance(value, float) and np.isnan(value)):
        return NONE_TEXTS.get(name, "none")
    if (number := parse_number(value)) is not None:
        return f"{number:g}"
    if isinstance(value, str):
        return get_label_formatter().format_component(value)
    return format_option_value(name, value)


def build_sweep_axis(label: str, name: str, values: Iterable[Any], is_categorical: bool = False) -> SweepAxis:
    """Build the axis for `values` of the quantity `name`. Those that are not numbers follow to the right."""
    values = list(values)
    numbers = [None if is_categorical else parse_number(value) for value in values]
    texts = [format_swept_value(name, value) for value in values]
    categories = list(
        dict.fromkeys(text for text, number in zip(texts, numbers, strict=True) if number is None)
    )
    distinct_numbers = sorted({number for number in numbers if number is not None})
    if not distinct_numbers:
        axis = Axis(label, limits=(-0.5, len(categories) - 0.5), ticks=dict(enumerate(categories)))
        return SweepAxis(axis, list(map(categories.index, texts)), [False] * len(values))
    is_log, offsets = _scale_numbers(distinct_numbers)
    span = (offsets[-1] - offsets[0]) or 1
    number_offsets = dict(zip(distinct_numbers, offsets, strict=True))
    category_offsets = {
        text: offsets[-1] + CATEGORY_DISTANCE * span * rank for rank, text in enumerate(categories, start=1)
    }

    def get_position(offset: float, number: float | None = None) -> float:
        return number or (float(np.exp(offset)) if is_log else offset)

    last_offset = max([offsets[-1], *category_offsets.values()])
    full_span = (last_offset - offsets[0]) or 1
    ticks = {}
    previous_end = -np.inf
    for number, offset in number_offsets.items():  # a label that would touch the previous one is omitted
        text = format_number(number)
        half_width = (len(text) + 1) / 2 / AXIS_LENGTH * full_span
        if offset - half_width >= previous_end:
            ticks[get_position(offset, number)] = text
            previous_end = offset + half_width
    ticks |= {get_position(offset): text for text, offset in category_offsets.items()}
    positions = [
        get_position(category_offsets[text] if number is None else number_offsets[number], number)
        for text, number in zip(texts, numbers, strict=True)
    ]
    # The limits are explicit, so that a value whose points are all missing still has its tick.
    margin = 0.08 * full_span
    limits = (get_position(offsets[0] - margin), get_position(last_offset + margin))
    return SweepAxis(
        Axis(label, is_log, limits, ticks), positions, [number is not None for number in numbers]
    )


def _scale_numbers(numbers: Sequence[float]) -> tuple[bool, list[float]]:
    """Return whether the sorted `numbers` get a log axis, and their offsets along it."""
    if fit_axis("", numbers).is_log:
        return True, np.log(numbers).tolist()
    if numbers[0] == 0 and len(numbers) > 2 and numbers[-1] >= MIN_ZERO_LOG_RATIO * numbers[1]:
        logarithms = np.log(numbers[1:])
        mean_distance = np.ptp(logarithms) / (len(logarithms) - 1)
        return True, [
            logarithms[0] - max(mean_distance, MIN_ZERO_DISTANCE * np.ptp(logarithms)),
            *logarithms,
        ]
    return False, list(numbers)
