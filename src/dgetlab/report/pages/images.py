"""The figures that a page includes as images: the tuning results, the heat maps, the networks and the splits."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from dgetlab.analysis.aggregate import iter_groups
from dgetlab.analysis.summaries import LabelCounts, Links
from dgetlab.core.files import write_csv
from dgetlab.report.charts.heat_maps import build_heat_maps
from dgetlab.report.charts.tuning import build_tuning_panel
from dgetlab.report.labels import capitalize_first
from dgetlab.report.pages.html import EmbeddedImage
from dgetlab.report.render.canvas import save_figure
from dgetlab.report.render.distribution_figures import render_heat_maps
from dgetlab.report.render.figures import draw_panels
from dgetlab.report.render.summaries import draw_label_counts, draw_links
from dgetlab.report.render.titled_grid import TitledGrid
from dgetlab.report.style import get_label_formatter
from dgetlab.results.records import LabelledRunRecord
from dgetlab.results.results import Results

MAX_SUMMARY_COUNT = 18  # of networks, and separately of splits


class CaptionedImage(NamedTuple):
    image: EmbeddedImage
    caption: str


class ImageWriter:
    """Writes figures into `subdirectory` of `page_directory`: as PNG, and if `writes_downloads` as PDF and CSV.

    Attributes:
        missing_glyphs: The characters of all written figures that the font lacks.
    """

    def __init__(self, page_directory: Path, subdirectory: str, writes_downloads: bool = True) -> None:
        self._writes_downloads = writes_downloads
        self._page_directory = page_directory
        self._subdirectory = subdirectory
        self.missing_glyphs: set[str] = set()

    def write_tuning(self, tuning: pd.DataFrame, case_title: str, name: str) -> EmbeddedImage | None:
        """Write a panel for each method in `tuning`, the candidates of one case. Return None if it is empty."""
        if tuning.empty:
            return None
        trials_by_title = {
            get_label_formatter().format_method(labels["method"]): trials
            for labels, trials in iter_groups(tuning, ["method"])
        }
        title = f"{case_title}: the search for the settings"
        grid = TitledGrid(list(trials_by_title), title)
        draw_panels(grid, list(map(build_tuning_panel, trials_by_title.values())), grid.titles)
        return self.write_figure(grid.figure, tuning, name, title)

    def write_summaries(self, runs: Sequence[LabelledRunRecord]) -> EmbeddedImage | None:
        """Write a panel for each network and each split that `runs` store. Return None if they store none."""
        networks, splits = _collect_summaries(runs)
        if not (networks or splits):
            return None
        grid = TitledGrid([*networks, *splits])
        rows = []
        for ax, (title, (links, attackers)) in zip(grid.axes, networks.items(), strict=False):
            draw_links(links, ax, attackers)
            rows += [
                {"panel": title, "node": sender, "sends_to": receiver} for sender, receiver in links.pairs
            ]
        for ax, (title, label_counts) in zip(grid.axes[len(networks) :], splits.items(), strict=True):
            draw_label_counts(label_counts, ax)
            rows += [
                {"panel": title, "node": node, "label": label, "rows": row_count}
                for label, row_counts in zip(label_counts.names, label_counts.counts, strict=True)
                for node, row_count in enumerate(row_counts)
            ]
        points = pd.DataFrame(rows).convert_dtypes()
        return self.write_figure(grid.figure, points, "_setting", "The graphs, and each node's rows by label")

    def write_heat_maps(self, results: Results) -> list[CaptionedImage]:
        """Write the heat maps over each pair of settings that the study varies."""
        images = []
        for number, maps in enumerate(build_heat_maps(results), start=1):
            image = self.write_figure(render_heat_maps(maps), maps.points, f"_heat_map.{number}", maps.title)
            images.append(CaptionedImage(image, maps.caption))
        return images

    def write_figure(
        self, figure: Figure, points: pd.DataFrame, name: str, description: str
    ) -> EmbeddedImage:
        """Write `figure` and its `points` to files with the stem `name`."""
        stem = f"{self._subdirectory}/{name}"
        formats = ("png", "pdf") if self._writes_downloads else ("png",)
        self.missing_glyphs |= save_figure(figure, self._page_directory / stem, formats)
        if self._writes_downloads:
            write_csv(self._page_directory / f"{stem}.csv", points)
        png_path = self._page_directory / f"{stem}.png"
        return EmbeddedImage(png_path, stem if self._writes_downloads else "", description)


class _NetworkSummary(NamedTuple):
    links: Links
    attackers: Sequence[int]


def _list_attackers(run: LabelledRunRecord) -> Sequence[int]:
    """Return the indices of the Byzantine nodes. A count selects the last nodes."""
    nodes = run.settings.network.options.get("byzantine") or []
    return range(run.labels.nodes - nodes, run.labels.nodes) if isinstance(nodes, int) else nodes


def _collect_summaries(
    runs: Sequence[LabelledRunRecord],
) -> tuple[dict[str, _NetworkSummary], dict[str, LabelCounts]]:
    """Return the networks and the splits, each by the title of its panel."""
    formatter = get_label_formatter()
    networks: dict[str, _NetworkSummary] = {}
    splits: dict[str, LabelCounts] = {}
    for run in runs:
        labels = run.labels
        if run.links and len(networks) < MAX_SUMMARY_COUNT:
            graph = capitalize_first(formatter.format_phrase("graph", labels.graph))
            networks[f"{graph}, {labels.nodes} nodes"] = _NetworkSummary(run.links, _list_attackers(run))
        if run.label_counts and len(splits) < MAX_SUMMARY_COUNT:
            dataset = formatter.format_component(labels.dataset)
            partition = formatter.format_phrase("partition", labels.partition)
            seed_note = ", first seed" if run.settings.scheme.seed is None else ""
            splits[f"{dataset}, {partition}, {labels.nodes} nodes{seed_note}"] = run.label_counts
    return networks, splits
