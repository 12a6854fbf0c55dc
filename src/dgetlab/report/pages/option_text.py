"""Sentences that define the experimental conditions of a study: sampling, weights, faults and the clock."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from dgetlab.core.clock import Clock
from dgetlab.report.labels import format_setting_value, format_settings, join_with_and
from dgetlab.report.render.text import format_power_of_ten
from dgetlab.report.style import get_label_formatter
from dgetlab.results.records import LabelledRunRecord
from dgetlab.results.study_record import StudyRecord

SAMPLING_PHRASES = {
    "with_replacement": "draws its batches uniformly with replacement",
    "reshuffle": "passes through its rows in a new random order in each epoch",
    "shuffle_once": "passes through its rows in one random order, which is the same in every epoch",
    "cyclic": "passes through its rows in their stored order in every epoch",
}
SAMPLE_WITHOUT_ROWS = (
    "A sample is a node's exact gradient plus Gaussian noise of total variance σ², where σ is the problem's noise. "
    "An exact gradient also counts as one sample."
)
PERIODIC_GRAPHS = ("one_peer_exponential", "hyper_cuboid", "base")
DRAWN_GRAPHS = ("od_equidyn", "ou_equidyn")
# By the option of a graph. The description of the graph has its value.
NETWORK_NOTES = {
    "drop": "The weight of a failed link moves to the diagonal for that round.",
    "burst": "Failures come in bursts: each link is a two-state Markov chain, and the burst is the mean number of "
    "rounds for which it stays down.",
    "dropout": "The dropout is the probability that a node exchanges no messages in a round.",
    "delay": "With a delay of k, a node combines its own current vector with those that the others sent k iterations "
    "earlier, and with their first ones until then. Given two values, k is drawn uniformly between them for each "
    "link and round.",
    "noise": "The noise of a graph is the standard deviation of the Gaussian noise on each entry of a message.",
    "byzantine": "Byzantine nodes send their attack in place of their messages. They are given as a list of indices, "
    "or as a count of the last nodes.",
}
# By an option of a graph and its value.
NETWORK_CHOICE_NOTES = {
    ("order", "random"): "In random order, each round draws one graph of the sequence uniformly.",
    ("attack", "sign_flip"): "The sign-flip attack sends the negated mean of the honest messages.",
    (
        "attack",
        "inner_product",
    ): "The inner-product attack sends the mean of the honest messages times −scale, which is −2 by default.",
    (
        "attack",
        "alie",
    ): "The ALIE attack sends the mean of the honest messages plus scale standard deviations in "
    "each entry, which is 1.5 by default.",
    ("attack", "mimic"): "The mimic attack repeats one honest node's message, by default the first.",
    ("aggregator", "median"): "The median aggregator is coordinate-wise, and ignores the mixing weights.",
    (
        "aggregator",
        "trimmed_mean",
    ): "The trimmed mean drops the smallest and the largest values of each coordinate, "
    "by default as many of each as there are Byzantine nodes, and at least one.",
    (
        "aggregator",
        "geometric_median",
    ): "The geometric median is computed by the smoothed Weiszfeld algorithm.",
    (
        "aggregator",
        "clipped_gossip",
    ): "Clipped gossip shortens each difference from a node's own vector to a radius, "
    "by default the median length of those differences.",
}


def describe_sampling(record: StudyRecord) -> Iterator[str]:
    """Yield sentences on how the nodes draw their samples."""
    runs = record.runs
    if not runs[0].settings.has_rows:
        yield SAMPLE_WITHOUT_ROWS
        return
    methods_by_scheme = defaultdict(list)
    for run in runs:
        label = run.labels.method
        is_per_target = label in record.judgement.tuned_targets
        methods_by_scheme[run.settings.sampling].append(
            record.judgement.families[label] if is_per_target else label
        )
    for scheme, labels in methods_by_scheme.items():
        methods = join_with_and(map(get_label_formatter().format_method, labels))
        subject = f"Under {methods}, each node" if len(methods_by_scheme) > 1 else "Each node"
        yield f"{subject} {SAMPLING_PHRASES[scheme]}."
    if methods_by_scheme.keys() != {"with_replacement"}:
        yield "A batch that passes the end of a node's rows is filled from its next epoch."
    if any("epochs" in run.budget or run.settings.records_epochs for run in runs):
        yield "As a cost, the epochs are the samples divided by the number of rows that all nodes hold."


def describe_metric_conditions(runs: Sequence[LabelledRunRecord]) -> dict[str, str]:
    """Return a sentence for each option of `runs` that changes the definitions of the metrics, by its name."""
    sentences = {}
    if any(run.settings.node_weights == "size" for run in runs):
        sentences["Node weights"] = (
            "Each node is weighted by its fraction of the rows, in the objective and in every mean over the nodes."
        )
    if any(run.objective.get("l1") or run.settings.constraint for run in runs):
        sentences["Proximal terms"] = (
            "With an L1 term, a constraint or a proximal map, the gap and the stationarity take the "
            "proximal-gradient residual at step 1, x̄ − prox(x̄ − g), in place of the gradient g."
        )
    if any(run.settings.network.options.get("byzantine") for run in runs):
        sentences["Byzantine nodes"] = (
            "The metrics and the optimum cover only the honest nodes, and the costs cover all."
        )
    return sentences


def describe_metrics(record: StudyRecord) -> Iterator[str]:
    """Yield the conditions of the metrics, and the settings of each metric that has some."""
    yield from describe_metric_conditions(record.runs).values()
    if any(run.settings.node_weights == "size" for run in record.runs):
        yield (
            "A server takes the weighted mean over its clients. Under the other methods, each node multiplies its "
            "gradients by its weight times the number of nodes."
        )
    metrics = {str(metric.column): metric for run in record.runs for metric in run.settings.metrics}
    for column, metric in metrics.items():
        if metric.settings and not metric.name.startswith("validation_"):  # those repeat a test metric
            noun = get_label_formatter().format_noun(record.judgement.get_column(column))
            yield f"The {noun} is measured with the settings: {format_settings(metric.settings)}."


def describe_network_options(runs: Sequence[LabelledRunRecord]) -> Iterator[str]:
    """Yield a sentence for each kind of sequence, failure, delay, attack and aggregator in `runs`."""
    networks = [run.settings.network for run in runs]
    cyclic_graphs = [network.graph for network in networks if network.options.get("order") != "random"]
    if any(len(names) > 1 or names[0] in PERIODIC_GRAPHS for names in cyclic_graphs):
        yield "The graphs of a sequence are used in turn, one in each round."
    if any(name in DRAWN_GRAPHS for network in networks for name in network.graph):
        yield "An EquiDyn graph is drawn anew in each round."
    for name, note in NETWORK_NOTES.items():
        if any(network.options.get(name) for network in networks):
            yield note
    for (name, value), note in NETWORK_CHOICE_NOTES.items():
        if any(network.options.get(name) == value for network in networks):
            yield note
    yield from dict.fromkeys(note for run in runs if run.network for note in run.network.notes)


def describe_clock(clock: Clock) -> Iterator[str]:
    """Yield sentences on the durations of gradients and messages."""
    bandwidth_note = (
        f" plus its bits at {_format_scientific(clock.bandwidth)} per second" if clock.bandwidth else ""
    )
    yield (
        f"Time is simulated: a row's gradient takes {_format_scientific(clock.gradient)} s, "
        f"and a message {_format_scientific(clock.latency)} s{bandwidth_note}."
    )
    if clock.distribution != "fixed":
        yield (
            "A node's computation between two rounds is multiplied by a random factor with the mean 1, from the "
            f"{clock.distribution.replace('_', '-')} distribution."
        )
    if clock.slowness:
        yield f"The nodes' gradients take longer by the factors {format_setting_value(clock.slowness)}."
    if clock.stragglers:
        yield (
            f"Between two rounds, each node is {clock.straggler_slowness:g} times slower with the probability "
            f"{clock.stragglers:g}."
        )


def _format_scientific(value: float) -> str:
    """Return text such as "0.001", "10⁻⁶" or "2 × 10⁻⁶"."""
    mantissa, _, exponent = f"{value:g}".partition("e")
    if not exponent:
        return mantissa
    power = format_power_of_ten(int(exponent))
    return power if mantissa == "1" else f"{mantissa} × {power}"
