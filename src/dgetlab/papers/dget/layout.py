"""Which of the paper's figures shows which problem, and with which panels."""

from typing import NamedTuple

EPOCH_LIMIT = 10  # the end of every published epoch axis
PANEL_COSTS = ("epochs", "rounds")  # the x axes of each metric's two panels
PROBLEMS = (("a9a", "logistic"), ("a9a", "robust"), ("w8a", "logistic"), ("w8a", "robust"))
# The main text shows the gap of the first two problems. The supplement starts with the rates, in Figure 3.
MAIN_TEXT_PROBLEM_COUNT = 2
FIRST_SUPPLEMENT_NUMBER = 4


class FigureLayout(NamedTuple):
    number: int
    problem_index: int  # among the pairs of data set and objective
    metrics: tuple[str, ...]


def list_figures(problem_count: int = len(PROBLEMS)) -> list[FigureLayout]:
    """List the figures of experiments by number. For the paper's four problems these are 1, 2 and 4 to 7."""
    figures = []
    for index in range(problem_count):
        if index < MAIN_TEXT_PROBLEM_COUNT:
            figures.append(FigureLayout(1 + index, index, ("gap",)))
            figures.append(FigureLayout(FIRST_SUPPLEMENT_NUMBER + index, index, ("loss",)))
        else:
            figures.append(FigureLayout(FIRST_SUPPLEMENT_NUMBER + index, index, ("loss", "gap")))
    return sorted(figures)


def find_figure_number(problem_index: int, metric: str) -> int:
    """Return the number of the figure that shows a problem's gap or, for any other metric, its loss."""
    is_in_main_text = metric == "gap" and problem_index < MAIN_TEXT_PROBLEM_COUNT
    return problem_index + (1 if is_in_main_text else FIRST_SUPPLEMENT_NUMBER)


def format_panel_title(metric: str, cost: str) -> str:
    quantity = "Loss" if metric == "loss" else "Gap"
    complexity = "sample" if cost == "epochs" else "communication"
    return f"{quantity} vs {complexity} complexity"
