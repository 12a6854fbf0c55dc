"""The active style of figures. A `Style` overrides the user's rcParams, which override dgetlab's style sheet."""

import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import filterfalse
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import matplotlib.style
from matplotlib import font_manager
from matplotlib.colors import is_color_like, to_hex
from matplotlib.markers import MarkerStyle

from dgetlab.analysis.sweeps import Coordinate
from dgetlab.core.errors import InputError, RunWarning
from dgetlab.report.labels import LabelFormatter
from dgetlab.report.palette import COLOURS, DASHES, MARKERS, assign_palette_indices
from dgetlab.results.style import Style

STYLE_SHEET = Path(__file__).with_name("templates") / "figures.mplstyle"
FALLBACK_FONT = "DejaVu Sans"  # bundled with Matplotlib; it has Greek letters and most symbols
TEX_FONT_PREFIXES = ("cmr", "cmss", "cmb", "cmtt")

_current_style: ContextVar[Style | None] = ContextVar("style", default=None)
_current_coordinates: ContextVar[Mapping[str, Coordinate] | None] = ContextVar("coordinates", default=None)


@contextmanager
def styled(style: Style | None = None) -> Iterator[None]:
    """Draw in dgetlab's style within this context. Any Matplotlib setting that you have changed is kept.

    Args:
        style: Your own colours, names, sizes and fonts. A study's are `load_results(...).style`.

    Examples:
        >>> with styled(Style(font="cmr10", font_size=9)):  # doctest: +SKIP
        ...     figure, ax = plt.subplots()
        ...     plot_curves(traces, ax)
        ...     figure.savefig("gap.pdf")
    """
    if style is None and _current_style.get():
        yield
        return
    style = style or Style()
    sheet_params = _load_own_sheet()
    rc_params = {
        key: value for key, value in sheet_params.items() if mpl.rcParams[key] == mpl.rcParamsDefault[key]
    }
    rc_params |= resolve_rc_params(style)
    if style.font:
        rc_params["font.family"] = style.font
    if style.font_size:
        rc_params["font.size"] = style.font_size
    with _current_style.set(style), mpl.rc_context(rc_params):
        families = mpl.rcParams["font.family"]
        if not mpl.rcParams["text.usetex"] and families != ["sans-serif"]:
            mpl.rcParams["font.family"] = [*_filter_installed_fonts(families), FALLBACK_FONT]
        if has_tex_font():
            mpl.rcParams.update({"mathtext.fontset": "cm", "axes.formatter.use_mathtext": True})
        yield


@cache
def _load_own_sheet() -> dict[str, Any]:
    return dict(mpl.rc_params_from_file(STYLE_SHEET, use_default_template=False))


@contextmanager
def use_coordinates(coordinates: Mapping[str, Coordinate]) -> Iterator[None]:
    """Format labels with these `coordinates`, in addition to those of any enclosing context."""
    with _current_coordinates.set({**(_current_coordinates.get() or {}), **coordinates}):
        yield


def get_current_style() -> Style:
    """Return the style of the innermost `styled` context, or the default style."""
    return _current_style.get() or Style()


def get_label_formatter() -> LabelFormatter:
    """Return a formatter with the names of the current style and the coordinates of `use_coordinates`."""
    return LabelFormatter(get_current_style().names, _current_coordinates.get())


def has_tex_font() -> bool:
    """Return whether the font is one of Matplotlib's Computer Modern fonts, which have few non-ASCII glyphs."""
    family = mpl.rcParams["font.family"][0]
    font = mpl.rcParams.get(f"font.{family}", [family])[0]
    return bool(font.startswith(TEX_FONT_PREFIXES))


def _is_font_installed(font: str) -> bool:
    try:
        font_manager.findfont(font_manager.FontProperties(family=[font]), fallback_to_default=False)
    except ValueError:
        return False
    return True


def _filter_installed_fonts(fonts: Sequence[str]) -> Iterator[str]:
    """Warn once for each missing font. Matplotlib would warn once for every label."""
    for font in fonts:
        if _is_font_installed(font):
            yield font
        else:
            message = f"the font {font!r} is not installed, so {FALLBACK_FONT} is used"
            warnings.warn(message, RunWarning, stacklevel=1)


def resolve_rc_params(style: Style) -> dict[str, Any]:
    """Return the rcParams that `style.matplotlib` specifies, without those that select a back end.

    Raises:
        InputError: If Matplotlib does not know a style sheet, rcParam, colour or marker of `style`.
    """
    sheets = style.matplotlib if isinstance(style.matplotlib, list) else [style.matplotlib]
    rc_params: dict[str, Any] = {}
    try:
        for sheet in sheets:
            rc_params |= mpl.RcParams(_load_style_sheet(sheet))
        for colour in filterfalse(is_color_like, style.colours.values()):
            raise ValueError(
                f"{colour!r} is not a colour; expected a name such as black, or a code such as '#0072b2'"
            )
        for marker in style.markers.values():
            MarkerStyle(marker)
    except OSError as error:
        raise InputError(
            f"style: {error.filename} is neither a file nor one of Matplotlib's styles"
        ) from None
    except (KeyError, ValueError) as error:
        raise InputError(f"style: {error.args[0]}") from None
    return {key: value for key, value in rc_params.items() if not key.startswith("backend")}


def _load_style_sheet(sheet: str | Mapping[str, Any]) -> Mapping[str, Any]:
    if not isinstance(sheet, str):
        return sheet
    if sheet in matplotlib.style.library:
        return matplotlib.style.library[sheet]
    if sheet == "default":
        return {}
    return mpl.rc_params_from_file(Path(sheet).expanduser(), fail_on_error=True, use_default_template=False)


def serialize_rc_params(style: Style) -> dict[str, Any]:
    """Return the rcParams of ./matplotlibrc, overridden by those of `style`, as JSON values."""
    local_style = Style(matplotlib="matplotlibrc" if Path("matplotlibrc").is_file() else [])
    rc_params = resolve_rc_params(local_style) | resolve_rc_params(style)
    if style.font and not rc_params.get("text.usetex") and not _is_font_installed(style.font):
        raise InputError(f"style: the font {style.font!r} is not installed")
    return json.loads(
        json.dumps(rc_params, default=lambda value: getattr(value, "value", None) or str(value))
    )


class LineStyle(NamedTuple):
    """The appearance of a curve. Methods differ in dashes and marker too, for greyscale prints."""

    colour: str
    dashes: tuple[float, ...] = ()
    marker: str = ""
    is_filled: bool = True

    def to_plot_options(self) -> dict[str, Any]:
        """Return the keyword arguments for `Axes.plot`."""
        return {
            "color": self.colour,
            "linestyle": (0, self.dashes) if self.dashes else "-",
            "marker": self.marker,
            "markerfacecolor": self.colour if self.is_filled else "white",
            "markeredgewidth": 0.9,
        }


GUIDE_LINE_STYLE = LineStyle("#8a8a8a", (1, 1.6))


def _get_colours() -> list[str]:
    """Return the colours of `axes.prop_cycle` if the user has changed it, and otherwise dgetlab's."""
    cycle = mpl.rcParams["axes.prop_cycle"]
    is_custom = cycle != mpl.rcParamsDefault["axes.prop_cycle"] and "color" in cycle.keys
    return list(map(to_hex, cycle.by_key()["color"])) if is_custom else COLOURS


def get_line_style(palette_index: int) -> LineStyle:
    """Return the line style with this index in the current palette."""
    colours = _get_colours()
    return LineStyle(
        colour=colours[palette_index % len(colours)],
        dashes=DASHES[palette_index % len(DASHES)],
        marker=MARKERS[palette_index % len(MARKERS)],
        is_filled=palette_index % 2 == 0,
    )


def assign_line_styles(labels: Sequence[str]) -> dict[str, LineStyle]:
    """Return a line style for each of `labels`, the methods that are drawn together."""
    style = get_current_style()
    # Include the study's other methods, so that a figure of a subset gives each method the same colour.
    peer_labels = list(style.places if set(labels) <= set(style.places) else labels)
    indices = assign_palette_indices([peer_labels], style.places, len(_get_colours()))
    default_formatter = LabelFormatter(coordinates=_current_coordinates.get())
    line_styles = {}
    for label in labels:
        line_style = get_line_style(indices[label])
        display_name = default_formatter.format_method(label)
        colour = style.colours.get(label) or style.colours.get(display_name, line_style.colour)
        marker = style.markers.get(label, style.markers.get(display_name, line_style.marker))
        line_styles[label] = line_style._replace(colour=to_hex(colour), marker=marker)
    return line_styles
