"""Sentences on the problems, data, partitions, networks and starts of a study."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath

from dgetlab.plugins.reference import ComponentRef
from dgetlab.report.labels import (
    format_count,
    format_parenthetical,
    format_setting_value,
    format_settings,
    join_with_and,
)
from dgetlab.report.style import get_label_formatter
from dgetlab.results.records import LabelledRunRecord
from dgetlab.results.specs import (
    REPLICATED_PARTITION,
    ComponentSpec,
    NetworkSpec,
    PartitionSpec,
    RandomStart,
    StartKind,
    StoredStart,
)

START_TEMPLATES = {
    "shared": "one {} shared by all nodes",
    "separate": "one {} for each node",
    "zero": "the origin",
}


def describe_setup(runs: Sequence[LabelledRunRecord]) -> Iterator[str]:
    """Yield the sentences that open the settings paragraph. Either all `runs` have rows, or none has."""
    node_counts = join_with_and(run.labels.nodes for run in runs)
    if runs[0].settings.has_rows:
        objectives = join_with_and(_describe_objective(run, run.labels.objective) for run in runs)
        yield f"We train {objectives} on {join_with_and(map(_describe_dataset, runs))}."
        yield from _describe_data_changes(runs)
        partitions = join_with_and(_describe_partition(run.settings.scheme) for run in runs)
        yield f"The rows are assigned to {node_counts} nodes by the {partitions}."
        if any(run.settings.scheme.scheme == REPLICATED_PARTITION for run in runs):
            yield "Under the replicated partition, every node samples from all rows."
    else:
        problems = join_with_and(_describe_objective(run, run.labels.dataset) for run in runs)
        dimensions = join_with_and(f"{run.data.features:,}" for run in runs)
        yield f"On {node_counts} nodes, we minimize {problems}, in {dimensions} dimensions."
    graphs = join_with_and(_describe_graph(run.settings.network) for run in runs)
    weights = join_with_and(get_label_formatter().format_component(run.labels.weights) for run in runs)
    yield f"Nodes communicate over the {graphs}, with {weights} weights."


def describe_case(run: LabelledRunRecord) -> str:
    """Return sentences on the size of the problem and on the network in the case of `run`."""
    formatter = get_label_formatter()
    nodes = format_count(run.labels.nodes, "node")
    if run.settings.has_rows:
        partition = formatter.format_phrase("partition", run.labels.partition)
        sentences = [
            f"The training set has {run.data.rows:,} rows of {run.data.features:,} features, "
            f"assigned to {nodes} by the {partition}.",
            *_describe_data_changes([run]),
        ]
    else:
        sentences = [
            f"The problem has no rows: each node has its own function of {run.data.features:,} variables."
        ]
    if network := run.network:
        edges = format_count(network.edges, "directed edge" if network.directed else "edge")
        sentences.append(f"The graph has {nodes} and {edges}.")
        if network.spectral_gap is not None:
            weights = formatter.format_phrase("weights", run.labels.weights)
            sentences.append(f"With {weights}, {_name_spectral_gap(run)} is {network.spectral_gap:.3g}.")
    return " ".join(sentences)


def _name_spectral_gap(run: LabelledRunRecord) -> str:
    if run.network and run.network.is_gap_expected:
        return "its expected spectral gap"
    options = run.settings.network.options
    has_failures = options.get("drop") or options.get("dropout")  # in results before version 0.4
    return "its spectral gap without failures" if has_failures else "its spectral gap"


def _describe_objective(run: LabelledRunRecord, label: str) -> str:
    formatter = get_label_formatter()
    settings = {name: value for name, value in run.objective.items() if name != "constraint"}
    if not run.settings.has_rows:
        settings.setdefault("noise", 0)  # the record omits a default of 0
    constraint = run.settings.constraint
    details = (format_settings(settings), _describe_constraint(constraint) if constraint else "")
    return formatter.format_component(formatter.get_base(label)) + format_parenthetical(*details)


def _describe_constraint(constraint: ComponentSpec) -> str:
    settings = constraint.settings
    match constraint.name:
        case "l2_ball":
            return f"subject to ‖x‖ ≤ {format_setting_value(settings['radius'])}"
        case "simplex":
            return f"subject to x ≥ 0 with the sum {format_setting_value(settings.get('total', 1))}"
        case "box":
            bounds = [
                f"x {relation} {_format_bound(settings[name])}"
                for name, relation in (("lower", "≥"), ("upper", "≤"))
                if settings.get(name) is not None
            ]
            return f"subject to {join_with_and(bounds)}" if bounds else "without bounds"
    name = ComponentRef.parse(constraint.name).name
    return f"with the proximal map {name}{format_parenthetical(format_settings(settings))}"


def _format_bound(bound: object) -> str:
    text = format_setting_value(bound)
    return f"[{text}]" if isinstance(bound, list | tuple) else text


def _describe_dataset(run: LabelledRunRecord) -> str:
    data = run.settings.data
    details = [f"{run.data.rows:,} rows", f"{run.data.features:,} features"]
    if data.normalize:
        details.append("rows scaled to unit length")
    if data.intercept:
        details.append("an intercept included")
    if data.scale != 1:
        details.append(f"all multiplied by {data.scale:g}")
    if data.loader:
        details.append(format_settings(data.loader.settings))
    return get_label_formatter().format_component(run.labels.dataset) + format_parenthetical(*details)


def _describe_data_changes(runs: Sequence[LabelledRunRecord]) -> Iterator[str]:
    """Yield what the readers did to each data set, and the size of its validation set."""
    runs_by_dataset = {run.labels.dataset: run for run in runs}
    for label, run in runs_by_dataset.items():
        sentences = list(run.data.notes)
        if row_count := run.data.validation_rows:
            sentences.append(
                f"A further {row_count:,} rows, a random fraction {run.settings.validation:g} of the original "
                "training set, are held out as the validation set, which is separate from the test set."
            )
        if sentences and len(runs_by_dataset) > 1:
            sentences[0] = f"For {get_label_formatter().format_component(label)}: {sentences[0]}"
        yield from sentences


def _describe_partition(partition: PartitionSpec) -> str:
    options = {"seed": partition.seed, "alpha": partition.alpha, "equal": partition.equal}
    settings: dict[str, object] = {name: value for name, value in options.items() if value}
    if partition.dealer:
        settings |= partition.dealer.settings
    if partition.seed is None:
        settings["drawn"] = "anew for each seed"
    name = get_label_formatter().format_component(ComponentRef.parse(partition.scheme).name)
    return f"{name} partition{format_parenthetical(format_settings(settings))}"


def _describe_graph(network: NetworkSpec) -> str:
    format_component = get_label_formatter().format_component
    names = [format_component(PurePath(name).name) for name in network.graph]
    options = {
        name: format_component(value) if name in ("attack", "aggregator") else value
        for name, value in network.options.items()
    }
    return f"{' + '.join(names)} graph{format_parenthetical(format_settings(options))}"


def describe_start(start: StartKind | RandomStart | StoredStart, runs: Sequence[LabelledRunRecord]) -> str:
    """Return a sentence on what a seed determines, and on the start of `runs`."""
    if isinstance(start, StoredStart):
        points = f"final iterates of {start.method}" if start.method else "points"
        return f"A seed fixes the random draws. All methods start from the {points} stored in {start.file}."
    if isinstance(start, str):
        vectors = dict.fromkeys(map(_describe_default_start, runs))
        phrase = START_TEMPLATES[start].format(" or ".join(vectors))
    else:
        if start.distribution == "uniform":
            distribution = f"uniform on [0, {start.scale:g})"
        else:
            distribution = f"normal with standard deviation {start.scale:g}"
        sharing = "drawn by each node" if start.separate else "shared by all nodes"
        phrase = f"whose entries are {distribution} and {sharing}"
    sentence = f"A seed fixes the random draws and the start, {phrase}, for all methods alike."
    if any(run.settings.constraint and not run.settings.constraint.is_user_defined for run in runs):
        sentence += " The start is projected onto the constraint set."
    return sentence


def _describe_default_start(run: LabelledRunRecord) -> str:
    if run.is_linear:
        return "N(0, I) vector"
    if run.settings.has_rows:
        return "draw of the model's own start"
    return (
        "vector of ones" if run.settings.objective.name == "quadratics" else "draw of the problem's own start"
    )
