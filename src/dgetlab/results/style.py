"""The user's settings for the appearance of figures."""

from typing import Annotated, Any

import pydantic

_Inches = Annotated[float, pydantic.Field(ge=1, le=50)]


class Style(pydantic.BaseModel):
    """Colours, names, sizes and fonts of figures. Apply it with `styled`, or write it under `style` in a config.

    Args:
        colours: A Matplotlib colour for each method's label. `colors` means the same.
        markers: A Matplotlib marker for each method's label.
        names: The text to show for a method, metric, cost, data set, objective, graph or partition.
        width: The width of a figure, in inches.
        height: The height of one row of panels, in inches.
        font: A font family, such as "serif" or "cmr10".
        font_size: The size of the text, in points.
        matplotlib: Anything that `matplotlib.style.use` takes: a style's name, a file, rcParams, or a list of these.

    Examples:
        >>> style = Style(colours={"Mine": "black"}, names={"gap": "Stationarity gap"}, width=5.5, font="cmr10")
    """

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    colours: dict[str, str] = pydantic.Field(
        default={}, validation_alias=pydantic.AliasChoices("colours", "colors")
    )
    markers: dict[str, str] = {}
    names: dict[str, str] = {}
    width: _Inches = 7.2  # the text width of a two-column journal
    height: _Inches | None = None
    font: str | None = None
    font_size: Annotated[float, pydantic.Field(ge=3, le=40)] | None = None
    matplotlib: str | dict[str, Any] | list[str | dict[str, Any]] = []
    # The palette index of each method. The pipeline assigns them once for all studies of a config.
    places: dict[str, pydantic.NonNegativeInt] = {}

    def merge(self, overrides: Style) -> Style:
        """Return this style with the fields that `overrides` sets explicitly. Mappings by label are merged."""
        merged = self.model_dump(exclude_defaults=True)
        for name, value in overrides.model_dump(exclude_unset=True).items():
            is_keyed_by_label = isinstance(value, dict) and name != "matplotlib"
            merged[name] = merged.get(name, {}) | value if is_keyed_by_label else value
        return Style(**merged)
