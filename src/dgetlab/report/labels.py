"""Display text for labels, settings and numbers, in place of the identifiers of the code and the config."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from dgetlab.analysis.sweeps import Coordinate
from dgetlab.core.costs import COSTS
from dgetlab.plugins.reference import ComponentRef
from dgetlab.results.specs import NO_LABEL
lazy from dgetlab.methods import DISPLAY_NAMES

METRIC_NAMES = {
    "loss": "Mean local loss",
    "gap": "Optimality gap",
    "consensus": "Consensus error",
    "gap_at_mean": "Optimality gap at x̄",
    "gradient_norm_at_mean": "Gradient norm at x̄",
    "loss_at_mean": "Loss at x̄",
    "accuracy": "Test accuracy",
    "node_accuracy": "Test accuracy per node",
    "worst_node_accuracy": "Worst node's test accuracy",
    "validation_node_accuracy": "Validation accuracy per node",
    "worst_validation_node_accuracy": "Worst node's validation accuracy",
    "running_mean_gap": "Running mean of the gap",
    "distance_to_optimum": "Squared distance to x*",
    "iteration": "Iterations",
}
COMPONENT_NAMES = {
    "logistic": "logistic regression",
    "robust": "robust linear regression",
    "least_squares": "least squares",
    "softmax": "softmax regression",
    "mlp": "a neural network",
    "mnist": "MNIST",
    "breast_cancer": "the breast cancer data",
    "synthetic": "synthetic data",
    "erdos_renyi": "Erdős–Rényi",
    "geometric": "random geometric",
    "directed_ring": "directed ring",
    "directed_exponential": "directed exponential",
    "one_peer_exponential": "one-peer exponential",
    "metropolis": "Metropolis",
    "max_degree": "maximum-degree",
    "laplacian": "Laplacian",
    "dirichlet": "Dirichlet",
    "sorted": "label-sorted",
    "sign_flip": "sign flip",
    "inner_product": "inner product",
    "alie": "ALIE",
    "trimmed_mean": "trimmed mean",
    "geometric_median": "geometric median",
    "clipped_gossip": "clipped gossip",
}
SETTING_NAMES = {
    "top_k": "top",
    "random_k": "random",
    "drop": "link failure rate",
    "l2": "L2 weight",
    "l1": "L1 weight",
    "warmup": "warm-up",
}
SI_PREFIXES = ("", "k", "M", "G", "T")
MAX_DIGITS = 13


class FailureCounts(Protocol):
    """A table row that counts seeds by status."""

    seeds: int
    diverged: int
    runaway: int


class LabelFormatter:
    """Converts labels and column names to display text.

    Args:
        names: The user's text for a label or a column. It takes precedence over the built-in names.
        coordinates: The coordinates by label. A label without an entry has no options.
    """

    def __init__(
        self, names: Mapping[str, str] | None = None, coordinates: Mapping[str, Coordinate] | None = None
    ) -> None:
        self._names = names or {}
        self._coordinates = coordinates or {}

    def format_method(self, label: object, uses_server: bool = False) -> str:
        """Return text such as "FedAvg (local steps 4, server)"."""
        name, details = self._format_parts(str(label), DISPLAY_NAMES)
        return name + format_parenthetical(details, "server" if uses_server else "")

    def format_component(self, label: object) -> str:
        """Return the text for a data set, objective, graph, weight rule or partition."""
        name, details = self._format_parts(str(label), COMPONENT_NAMES)
        return name + format_parenthetical(details)

    def format_phrase(self, column: str, label: object) -> str:
        """Return text such as "ring graph" or "Dirichlet partition (alpha 0.1)" for a label in `column`."""
        if column == "graph" and " " in self.get_base(label):  # already a phrase, such as "20% fail"
            return self.format_component(label)
        name, details = self._format_parts(str(label), COMPONENT_NAMES)
        return f"{name} {column}{format_parenthetical(details)}"

    def format_case(self, case: Mapping[str, Any], varying_columns: Sequence[str] = ()) -> str:
        """Return the title of `case`. It names the nodes, weights and partition if they are in `varying_columns`."""
        problem = self.format_component(case["dataset"])
        if case["objective"] != NO_LABEL:
            problem = f"{self.format_component(case['objective'])} on {problem}"
        phrases = [
            self.format_phrase(column, label)
            for column, label in case.items()
            if column == "graph" or column in varying_columns
        ]
        return ", ".join([capitalize_first(problem), *phrases])

    def format_column(self, name: str) -> str:
        """Return the axis label of a metric or a cost."""
        builtin_name = COSTS[name].axis_label if name in COSTS else METRIC_NAMES.get(name)
        return self._names.get(name) or builtin_name or capitalize_first(name.replace("_", " "))

    def format_noun(self, name: str) -> str:
        """Return the name of a metric or a cost for use inside a sentence."""
        if name in COSTS and name not in self._names:
            return name.replace("_", " ")
        text = self.format_column(name)
        return text[0].lower() + text[1:] if text[1:2].islower() else text

    def format_options(self, label: object) -> str:
        """Return the options of `label`, such as "local steps 4", or an empty string."""
        options = self._get_coordinate(label).options
        text = ", ".join(
            _format_network_option(name, value) or f"{name} {value}" for name, value in options.items()
        )
        text = re.sub(r"[{}']|:(?= )", "", text).replace("=", " ")  # the punctuation of nested values
        # The first alternative matches a reference to user code, such as "mine.py:add_noise", which stays unchanged.
        text = re.sub(r"(\S+:\S+)|\b[a-z]\w+", lambda word: word[1] or format_setting_name(word[0]), text)
        return re.sub(r"^batch None|(?<=, )batch None", "full batch", text.replace(" True", ""))

    def get_base(self, label: object) -> str:
        """Return `label` without its generated options."""
        return self._get_coordinate(label).base

    def has_custom_name(self, label: object) -> bool:
        """Return whether the user supplied the text for `label`."""
        return label in self._names

    def _get_coordinate(self, label: object) -> Coordinate:
        return self._coordinates.get(str(label)) or Coordinate(str(label))

    def _format_parts(self, label: str, builtin_names: Mapping[str, str]) -> tuple[str, str]:
        """Return the display name of `label` and, separately, the text of its options."""
        if label in self._names:
            return self._names[label], ""
        coordinate = self._get_coordinate(label)
        base = coordinate.base
        if coordinate.options and (base in self._names or base in self._coordinates):
            name, base_details = self._format_parts(base, builtin_names)
            name += format_parenthetical(base_details)
        else:
            name = " + ".join(builtin_names.get(part, part) for part in coordinate.sequence or [base])
        return name, self.format_options(label)


def capitalize_first(text: str) -> str:
    """Convert the first character to upper case. Unlike `str.capitalize`, it leaves the others unchanged."""
    return text[:1].upper() + text[1:]


def format_parenthetical(*details: str) -> str:
    """Return " (a, b)" for the non-empty `details`, or an empty string if there are none."""
    return f" ({', '.join(filter(None, details))})" if any(details) else ""


def join_with_and(items: Iterable[object]) -> str:
    """Return "a, b and c" for the distinct `items`, of which there must be at least one."""
    *others, last = dict.fromkeys(map(str, items))
    return f"{', '.join(others)} and {last}" if others else last


def join_with_limit(items: Iterable[object], max_count: int = 5) -> str:
    """As `join_with_and`, but a list of more than `max_count` items ends like "d and 7 others"."""
    names = list(dict.fromkeys(map(str, items)))
    if len(names) > max_count:
        names[max_count - 1 :] = [f"{len(names) - max_count + 1} others"]
    return join_with_and(names)


def format_setting_name(name: str) -> str:
    return SETTING_NAMES.get(name) or name.replace("_", " ")


def format_setting_value(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(format_setting_value, value))
    if isinstance(value, dict):
        return " ".join(_format_setting(name, item) for name, item in value.items())
    if value is None or (isinstance(value, float) and np.isnan(value)):
        return "none"
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:g}" if isinstance(value, float) else str(value)


def format_settings(settings: Mapping[str, Any]) -> str:
    """Return text such as "step 0.1, batch 4"."""
    return ", ".join(
        _format_schedule(value) if name == "schedule" and value else _format_setting(name, value)
        for name, value in settings.items()
    )


def _format_setting(name: str, value: object) -> str:
    return _format_network_option(name, value) or f"{format_setting_name(name)} {format_setting_value(value)}"


def format_option_value(name: str, value: object) -> str:
    """As `format_setting_value`, but a list of delay bounds or of Byzantine nodes does not read like a count."""
    match name, value:
        case "delay", [low, high]:
            return f"{low} to {high}"
        case (("byzantine" | "byzantine_nodes"), [*indices]):
            return f"{'index' if len(indices) == 1 else 'indices'} {format_setting_value(indices) or 'none'}"
    return format_setting_value(value)


def _format_network_option(name: str, value: object) -> str:
    """Return text such as "delay 0 to 2" or "2 Byzantine nodes", or an empty string for any other option."""
    match name, value:
        case "delay", [_, _]:
            return f"delay {format_option_value(name, value)}"
        case (("byzantine" | "byzantine_nodes"), [*_]):
            return f"Byzantine node {format_option_value(name, value)}"
        case (("byzantine" | "byzantine_nodes"), int(count)):
            return format_count(count, "Byzantine node")
    return ""


def _format_schedule(schedule: str | Mapping[str, Any]) -> str:
    """Return text such as "polynomial schedule over 500 iterations with power 4"."""
    options: dict[str, Any] = {"name": schedule} if isinstance(schedule, str) else dict(schedule)
    name = options.pop("name")
    text = f"{name} schedule" if ComponentRef.parse(name).is_builtin else f"schedule {name}"
    if horizon := options.pop("iterations", None):
        text += f" over {format_count(horizon, 'iteration')}"
    phrases = [_format_setting(key, value) for key, value in options.items()]
    return f"{text} with {join_with_and(phrases)}" if phrases else text


def format_target(target: float, digits: int = 6) -> str:
    """Format `target` in positional notation down to 0.000001, so that the targets of a sentence are comparable."""
    text = f"{target:.{digits}g}"
    return np.format_float_positional(float(text), trim="-") if 1e-6 <= abs(target) < 1e6 else text


def format_count(count: int, noun: str) -> str:
    """Return text such as "one node" or "1,000 nodes"."""
    return f"one {noun}" if count == 1 else f"{count:,} {noun}s"


def format_number(value: float, digits: int = 3) -> str:
    """Format `value` with `digits` significant digits and an SI prefix, such as "1.23M"."""
    if np.isinf(value):
        return "∞"
    rounded = float(f"{value:.{digits}g}")
    prefix_index = (
        int(np.clip(np.log10(rounded) // 3, 0, len(SI_PREFIXES) - 1)) if 0 < rounded < np.inf else 0
    )
    return f"{rounded / 1000**prefix_index:.{digits + 3}g}{SI_PREFIXES[prefix_index]}"


def format_near_thresholds(value: float, thresholds: Sequence[float]) -> str:
    """Format `value` with enough digits that rounding does not change its order relative to any of `thresholds`."""
    expected_signs = np.sign(np.subtract(value, thresholds))
    for digits in range(3, MAX_DIGITS):
        rounded = float(f"{value:.{digits}g}")
        if np.array_equal(np.sign(np.subtract(rounded, thresholds)), expected_signs):
            return format_number(value, digits)
    return format_number(value, MAX_DIGITS)


def format_failure_counts(row: FailureCounts, include_total: bool = True) -> list[str]:
    """Return phrases such as "2 of 10 ran away", or "2 ran away" if `include_total` is false."""
    counts = {"diverged": row.diverged, "ran away": row.runaway}
    total = f" of {row.seeds}" if include_total else ""
    return [f"{count}{total} {verb}" for verb, count in counts.items() if count]
