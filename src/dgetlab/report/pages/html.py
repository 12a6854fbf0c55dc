"""Write self-contained HTML pages. Every value that a template inserts is escaped."""

import base64
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D
from numpy.typing import ArrayLike

from dgetlab.core.files import write_text
from dgetlab.report.charts.model import Axis, Chart, Panel, Series
from dgetlab.report.labels import capitalize_first
from dgetlab.report.style import LineStyle, get_label_formatter

TEMPLATE_DIRECTORY = Path(__file__).parents[1] / "templates"
SIGNIFICANT_DIGITS = 7  # of the points that a page embeds
SVG_COMMANDS = {1: "M", 2: "L", 3: "Q", 4: "C", 79: "Z"}  # by the codes of matplotlib.path.Path


class EmbeddedChart(NamedTuple):
    """A chart that the page's script draws."""

    anchor: str
    stem: str  # the path of its files relative to the page, without a suffix; empty if it has no files
    chart: Chart


class EmbeddedImage(NamedTuple):
    """A figure that the page includes as a PNG image."""

    png: Path
    stem: str  # the path of its files relative to the page, without a suffix
    description: str


def write_page(path: Path, template: Path, **variables: object) -> None:
    """Render the Jinja `template` with `variables` to `path`. It may extend those in `TEMPLATE_DIRECTORY`."""
    write_text(path, _create_environment(template.parent).get_template(template.name).render(variables))


def render_part(macro_name: str, *args: object, **kwargs: object) -> str:
    """Return the HTML of the macro `macro_name` of templates/parts.html, called with these arguments."""
    parts = _load_parts().make_module({"gap_name": get_label_formatter().format_noun("gap")})
    return str(getattr(parts, macro_name)(*args, **kwargs))


@cache
def _load_parts() -> jinja2.Template:
    return _create_environment(TEMPLATE_DIRECTORY).get_template("parts.html")


def _create_environment(template_directory: Path) -> jinja2.Environment:
    loader = jinja2.FileSystemLoader([template_directory, TEMPLATE_DIRECTORY])
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters.update(
        encode_data_url=_encode_data_url, serialize_chart=_serialize_chart, capitalize_first=capitalize_first
    )
    environment.globals["gap_name"] = get_label_formatter().format_noun("gap")
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def _encode_data_url(png_path: Path) -> str:
    return "data:image/png;base64," + base64.b64encode(png_path.read_bytes()).decode()


def _serialize_chart(chart: Chart) -> dict[str, Any]:
    """Return the JSON object that templates/figures.js reads."""
    panels = list(map(_serialize_panel, chart.panel_titles, chart.panels, strict=True))
    return {"title": chart.title, "panels": panels}


def _serialize_panel(title: str, panel: Panel) -> dict[str, Any]:
    inset = panel.inset
    return {
        "title": title,
        "x": _serialize_axis(panel.x),
        "y": _serialize_axis(panel.y),
        "series": list(map(_serialize_series, panel.series)),
        "inset": inset
        and {"x": _serialize_axis(inset.x), "y": _serialize_axis(inset.y), "bounds": inset.bounds},
    }


def _serialize_axis(axis: Axis) -> dict[str, Any]:
    return {
        "label": axis.label,
        "log": axis.is_log,
        "limits": axis.limits and _serialize_numbers(axis.limits),
        "ticks": axis.ticks and [[float(position), text] for position, text in axis.ticks.items()],
    }


def _serialize_series(series: Series) -> dict[str, Any]:
    return {
        "label": series.label,
        **_serialize_line_style(series.line_style),
        "marksEveryPoint": series.marks_every_point,
        "joined": series.is_joined,
        "notes": list(series.notes),
        "x": _serialize_numbers(series.x),
        "y": _serialize_numbers(series.y),
        "low": series.band and _serialize_numbers(series.band[0]),
        "high": series.band and _serialize_numbers(series.band[1]),
        "reference": series.reference and np.transpose(series.reference).tolist(),
    }


def _serialize_numbers(values: ArrayLike) -> str:
    """Return space-separated numbers. That is faster to write than a JSON list, and can represent NaN."""
    numbers = np.asarray(values, float).tolist()
    return f"%.{SIGNIFICANT_DIGITS}g " * len(numbers) % tuple(numbers)


@cache
def _serialize_line_style(line_style: LineStyle) -> dict[str, Any]:
    marker = MarkerStyle(line_style.marker)
    svg_path = ""
    for vertices, code in marker.get_path().iter_segments(marker.get_transform() + Affine2D().scale(8, -8)):
        command = SVG_COMMANDS[code]
        svg_path += command if command == "Z" else command + " ".join(f"{value:.2f}" for value in vertices)
    return {
        "colour": line_style.colour,
        "dashes": line_style.dashes,
        "marker": svg_path,
        "filled": line_style.is_filled,
    }
