"""Store the runs of one job, and join the runs of many jobs into the traces and records of a study."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from dgetlab.cache.hashing import Spec
from dgetlab.core.columns import SERVER_ROUNDS
from dgetlab.results.parquet import read_result, write_result
from dgetlab.results.records import LabelledRunRecord, RunLabels, RunRecord

LabelledRunKey = tuple[dict[str, Any], str]  # a run's labels by column, and its key
KEY_COLUMN = "candidate"  # a reserved column name, so that no metric collides with it


class _StoredRun(Spec):
    columns: list[str]  # the columns of this run's trace; the file's table has those of all its runs
    record: RunRecord


class _RunFileMetadata(Spec):
    runs: dict[str, _StoredRun]


def write_runs(path: str, runs: Mapping[str, tuple[pd.DataFrame, RunRecord]]) -> None:
    """Write one file with `runs`, a mapping from each run's key to its trace and record."""
    traces = pd.concat(trace.assign(**{KEY_COLUMN: key}) for key, (trace, _) in runs.items())
    stored_runs = {
        key: _StoredRun(columns=list(trace), record=record) for key, (trace, record) in runs.items()
    }
    write_result(path, traces, _RunFileMetadata(runs=stored_runs).model_dump())


def join_run_files(
    paths: Iterable[str], runs: Sequence[LabelledRunKey], seeds: list[int]
) -> tuple[pd.DataFrame, list[LabelledRunRecord]]:
    """Collect a study's runs from files that `write_runs` wrote.

    Args:
        paths: The files. Together they cover every run and seed, and may contain others.
        runs: The labels and the key of each run.
        seeds: The seeds to select.

    Returns:
        The traces after their label columns, ordered as `runs` and `seeds`, and the record of each run.
    """
    blocks, records = _read_run_files(paths, seeds[0])
    frames = []
    labelled_records = []
    for labels, key in runs:
        trace = pd.concat(blocks[key]).drop_duplicates(["seed", "iteration"])
        trace = trace.set_index("seed").loc[seeds].reset_index()
        frames.append(pd.concat([pd.DataFrame(labels, index=trace.index), trace], axis=1))
        labelled_records.append(LabelledRunRecord(**dict(records[key]), labels=RunLabels(**labels)))
    traces = pd.concat(frames, ignore_index=True)
    if SERVER_ROUNDS in traces:
        traces[SERVER_ROUNDS] = traces[SERVER_ROUNDS].fillna(0).astype(int)
    return traces, _deduplicate_summaries(labelled_records)


def _read_run_files(
    paths: Iterable[str], first_seed: int
) -> tuple[dict[str, list[pd.DataFrame]], dict[str, RunRecord]]:
    """Return the trace blocks and the record for each run key."""
    blocks = defaultdict(list)
    records = {}
    for traces, raw_metadata in map(read_result, paths):
        metadata = _RunFileMetadata.model_validate(raw_metadata, extra="ignore")
        for key, trace in traces.groupby(KEY_COLUMN):
            stored_run = metadata.runs[key]
            blocks[key].append(trace[stored_run.columns])
            # `label_counts` can depend on the seed, and a report shows those of the first seed.
            if key not in records or first_seed in trace.seed.to_numpy():
                records[key] = stored_run.record
    return blocks, records


def _deduplicate_summaries(records: Iterable[LabelledRunRecord]) -> list[LabelledRunRecord]:
    """Keep the `links` of each graph and the `label_counts` of each split in their first record only."""
    seen_graphs = set()
    seen_splits = set()
    deduplicated = []
    for record in records:
        graph = (record.labels.graph, record.labels.nodes)
        split = (record.labels.dataset, record.labels.partition, record.labels.nodes)
        deduplicated.append(
            record.replace(
                links=None if graph in seen_graphs else record.links,
                label_counts=None if split in seen_splits else record.label_counts,
            )
        )
        seen_graphs.add(graph)
        seen_splits.add(split)
    return deduplicated
