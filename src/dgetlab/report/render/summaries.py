"""Draw the links of a network and the label counts of a split."""

import math
from collections.abc import Collection

import matplotlib as mpl
import networkx as nx
import numpy as np
from matplotlib.axes import Axes

from dgetlab.analysis.summaries import LabelCounts, Links
from dgetlab.report.palette import COLOURS
from dgetlab.report.render.text import escape_text

MAX_DIAGRAM_NODE_COUNT = 100  # a larger network is drawn as its adjacency matrix
MAX_LABELLED_NODE_COUNT = 30
NODE_COLOUR = "#cfe3f2"
ATTACKER_COLOUR = "#e69f00"


def draw_links(links: Links, ax: Axes, attackers: Collection[int] = ()) -> None:
    """Draw `links` into `ax` as a node-link diagram that marks `attackers`, or as a matrix for a large network."""
    if links.nodes > MAX_DIAGRAM_NODE_COUNT:
        ax.plot(*np.transpose(links.pairs), ",", color=COLOURS[1])
        ax.set(aspect="equal", xlabel="Node", ylabel="Node")
        return
    graph = nx.empty_graph(links.nodes, create_using=nx.DiGraph if links.directed else nx.Graph)
    graph.add_edges_from(links.pairs)
    has_labels = links.nodes <= MAX_LABELLED_NODE_COUNT
    is_lattice = not links.directed and 2 < max(degree for _, degree in graph.degree) <= 4
    nx.draw_networkx(
        graph,
        nx.kamada_kawai_layout(graph) if is_lattice else nx.circular_layout(graph),
        ax=ax,
        node_color=[ATTACKER_COLOUR if node in attackers else NODE_COLOUR for node in graph],
        edge_color="#666666",
        node_size=130 if has_labels else 15,
        font_size=6.5,
        font_family=mpl.rcParams["font.family"],
        width=0.7,
        with_labels=has_labels,
    )
    if attackers:
        ax.text(
            0.5, 0, "Orange nodes are Byzantine", transform=ax.transAxes, ha="center", va="top", size="small"
        )
    ax.set_aspect("equal")
    ax.set_axis_off()


def draw_label_counts(label_counts: LabelCounts, ax: Axes) -> None:
    """Draw `label_counts` into `ax` as one stacked bar for each node."""
    counts = np.array(label_counts.counts)
    class_count, node_count = counts.shape
    bar_edges = np.arange(node_count + 1) - 0.5
    tops = counts.cumsum(axis=0)
    for name, heights, top, colour in zip(label_counts.names, counts, tops, COLOURS[1:], strict=False):
        ax.stairs(top, bar_edges, baseline=top - heights, fill=True, color=colour, label=escape_text(name))
    legend_columns = 5 if max(map(len, label_counts.names)) <= 2 else 3
    legend_rows = math.ceil(class_count / legend_columns)
    ax.set(xlabel="Node", ylabel="Rows", ylim=(0, (1.1 + 0.15 * legend_rows) * tops.max()))
    ax.locator_params(axis="x", integer=True)
    ax.grid(False)
    ax.legend(
        ncols=legend_columns,
        fontsize="small",
        loc="upper center",
        columnspacing=1,
        handlelength=1,
        borderaxespad=0,
    )
