"""The charts of the theory notebook. Each function takes the table of all experiments' measurements."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dgetlab.papers.dget.theory.checks import PREDICTED_EXPONENTS, PREDICTED_ONLINE_EXPONENTS
from dgetlab.papers.dget.theory.measurements import divide_by_bound, estimate_exponent, select_rows
from dgetlab.report.charts.model import Axis, Chart, Panel, Series
from dgetlab.report.style import GUIDE_LINE_STYLE, LineStyle, get_line_style

# The paper's methods keep their default colours. The controls come after them.
PALETTE_INDICES = {
    "D-GET": 0,
    "b = q = √n": 0,
    "NEXT": 1,
    "PSGD": 2,
    "GNSD": 3,
    "Online D-GET": 4,
    "the best choice": 6,
    "b = 1, q = n": 7,
    "S₁ = 16": 7,
    "q = 1": 8,
}
BOUND_LINE_STYLE = LineStyle("#222222")
PARAMETER_AXES = {
    "m": Axis("Nodes, m", is_log=True),
    "n": Axis("Rows per node, n", is_log=True),
    "Δ/ε": Axis("Accuracy, Δ/ε", is_log=True),
}
SAMPLE_AXIS = Axis("Samples, all nodes", is_log=True)


def build_corollary_chart(measurements: pd.DataFrame) -> Chart:
    panels = []
    for parameter, predicted_exponent in PREDICTED_EXPONENTS.items():
        points = select_rows(measurements, f"samples against {parameter}", "D-GET")
        series = [
            _build_estimates(points, "D-GET, counted"),
            _build_line("Corollary 1: m(n + 2√n · (C0′Δ/ε + 1))", BOUND_LINE_STYLE, points.x, points.bound),
            _build_slope(points, predicted_exponent, "Predicted slope", offset_factor=0.5),
        ]
        title = f"Exponent {estimate_exponent(points).value:.2f}, predicted {predicted_exponent:g}"
        panels.append(Panel(title, PARAMETER_AXES[parameter], SAMPLE_AXIS, series))
    return Chart("D-GET's counted samples and their bound, against m, n and 1/ε", panels, columns=3)


def build_baselines_chart(measurements: pd.DataFrame) -> Chart:
    panels = []
    for parameter, axis in PARAMETER_AXES.items():
        series = [
            _build_estimates(select_rows(measurements, f"samples against {parameter}", method), method)
            for method in ("D-GET", "NEXT", "PSGD", "GNSD")
        ]
        panels.append(Panel(f"Against {parameter}", axis, SAMPLE_AXIS, series))
    return Chart("The samples of D-GET, NEXT, PSGD and GNSD", panels, columns=3)


def build_theorem_1_chart(measurements: pd.DataFrame) -> Chart:
    def build_bound(x: pd.Series) -> Series:
        return _build_line("D-GET's bound, C0′Δ", BOUND_LINE_STYLE, [x.min(), x.max()], [1, 1])

    exact_sums = divide_by_bound(select_rows(measurements, "exact sum"))
    iteration_series = []
    for method, exact_points in exact_sums.groupby("method", sort=False):
        simulated_points = divide_by_bound(select_rows(measurements, "summed gap", method))
        simulated = _build_estimates(simulated_points, _format_legend_label(method))
        line_style = simulated.line_style._replace(marker="")
        iteration_series.append(_build_line(simulated.label, line_style, exact_points.x, exact_points.value))
        iteration_series.append(simulated._replace(is_joined=False))
    iteration_series.append(build_bound(exact_sums.x))

    worst_cases = select_rows(measurements, "worst case")
    shard_size_series = [
        _build_estimates(points, _format_legend_label(method))._replace(marks_every_point=False)
        for method, points in worst_cases[np.isfinite(worst_cases.value)].groupby("method", sort=False)
    ]
    shard_size_series.append(build_bound(worst_cases.x))

    iteration_axis = Axis("Iterations, T", is_log=True)
    gap_axis = Axis("Summed gap over C0′Δ", is_log=True)
    narrow_gap_axis = gap_axis._replace(limits=(0.1, 10))
    panels = [
        Panel("Simulated (marks) and exact (lines)", iteration_axis, gap_axis, iteration_series),
        Panel(
            "Exact, over all time, at the worst μ", PARAMETER_AXES["n"], narrow_gap_axis, shard_size_series
        ),
    ]
    return Chart("The summed gap of D-GET and of the controls, against Theorem 1's bound", panels)


def build_search_chart(measurements: pd.DataFrame) -> Chart:
    panels = []
    for cost, parameter in ("samples", "n"), ("samples", "m"), ("rounds", "n"):
        rows = select_rows(measurements, f"searched {cost} against {parameter}")
        series = [
            _build_estimates(points, method.replace("the best", "The best"))
            for method, points in rows.groupby("method", sort=False)
        ]
        cost_axis = Axis(f"{cost.capitalize()} per unit of Δ/ε", is_log=True)
        title = f"{cost.capitalize()} against {parameter}"
        panels.append(Panel(title, PARAMETER_AXES[parameter], cost_axis, series))
    return Chart(
        "The costs of the best choice, of the paper's choice and of full gradients", panels, columns=3
    )


def build_theorem_2_chart(measurements: pd.DataFrame) -> Chart:
    gap_series = [
        _build_estimates(points, _format_legend_label(method))
        for method, points in select_rows(measurements, "online average").groupby("method", sort=False)
    ]
    bounds = select_rows(measurements, "online average", "Online D-GET")
    bound_label = "Theorem 2's bound, for the S₁ of Corollary 4"
    gap_series.append(_build_line(bound_label, BOUND_LINE_STYLE, bounds.x, bounds.bound))

    samples = select_rows(measurements, "online samples", "Online D-GET")
    exponent = PREDICTED_ONLINE_EXPONENTS["samples"]
    sample_series = [
        _build_estimates(samples, "Online D-GET"),
        _build_slope(samples, exponent, f"Slope {exponent:g}", offset_factor=2),
    ]
    gap_axis = Axis("Time-averaged gap over ε", is_log=True)
    panels = [
        Panel("The gap after T iterations", PARAMETER_AXES["Δ/ε"], gap_axis, gap_series),
        Panel("The samples to reach ε", PARAMETER_AXES["Δ/ε"], SAMPLE_AXIS, sample_series),
    ]
    return Chart("Online D-GET with the prescribed refresh batch, and with a small fixed one", panels)


def _format_legend_label(method: str) -> str:
    return method if method.endswith("D-GET") else f"Control: {method}"


def _build_estimates(points: pd.DataFrame, label: str) -> Series:
    """Return one method's `points` with their confidence band."""
    x, value, low, high = points[["x", "value", "low", "high"]].to_numpy().T
    line_style = get_line_style(PALETTE_INDICES[points.method.iloc[0]])
    return Series(label, line_style, x, value, band=(low, high), marks_every_point=True)


def _build_line(label: str, line_style: LineStyle, x: ArrayLike, y: ArrayLike) -> Series:
    return Series(label, line_style, np.asarray(x, float), np.asarray(y, float))


def _build_slope(points: pd.DataFrame, exponent: float, label: str, offset_factor: float) -> Series:
    """Return a power law that starts at `offset_factor` times the first value of `points`."""
    values = points.value.iloc[0] * offset_factor * (points.x / points.x.iloc[0]) ** exponent
    return _build_line(label, GUIDE_LINE_STYLE, points.x, values)
