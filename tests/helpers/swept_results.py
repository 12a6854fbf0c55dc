"""Results of a sweep with known outcomes, built without simulating."""

import copy
from itertools import product

import numpy as np
import pandas as pd

import dgetlab as dl
from dgetlab.results.parquet import read_result
from helpers.results import VERSION_0_2_PATH

STORED_RECORD = read_result(VERSION_0_2_PATH)[1]
SEED_FACTORS = (0.5, 1.0, 2.0)  # of each seed's gap, so that the median is that of the middle seed
TARGET = 0.1
ITERATIONS = np.arange(11)


def make_trace(final_gap):
    """Return seeds whose gap falls geometrically from 1 to `final_gap` in the median. NaN makes them diverge."""
    frames = []
    for seed, factor in enumerate(SEED_FACTORS):
        gaps = (factor * final_gap) ** (ITERATIONS / 10)
        columns = dict.fromkeys(["loss", "gap", "stationarity", "consensus", "loss_at_mean"], gaps)
        columns |= dict.fromkeys(["samples", "gradients", "rounds", "bits"], ITERATIONS)
        status = np.where(np.isnan(gaps), "diverged", "ok")
        frames.append(pd.DataFrame({"seed": seed, "iteration": ITERATIONS, **columns, "status": status}))
    return pd.concat(frames)


def make_swept_results(column, entries, final_gaps, methods=("A",), coordinates=None, **study):
    """Return a study with a case for each of `entries`, the stored configs of `column`, and a run for each method.

    An entry's key `network` updates the run's network summary, and `weights` replaces the label of its weights.
    """
    record = copy.deepcopy(STORED_RECORD)
    template = record["runs"][0] | {"tuning": None, "links": None, "label_counts": None}
    frames = []
    record["runs"] = []
    for (entry, method), final_gap in zip(product(entries, methods), final_gaps, strict=True):
        run = copy.deepcopy(template)
        run["labels"] |= {column: entry["label"], "method": method}
        run["labels"]["weights"] = entry.get("weights", run["labels"]["weights"])
        run["network"] |= entry.get("network", {})
        record["runs"].append(run)
        frames.append(make_trace(final_gap).assign(**run["labels"]))
    configs = [{key: entry[key] for key in entry if key not in ("network", "weights")} for entry in entries]
    record["study"] |= {f"{column}s": configs, "clock": None, **study}
    problems = {(run["labels"]["dataset"], run["labels"]["objective"]) for run in record["runs"]}
    record["judgement"] = {"targets": [(*problem, [TARGET]) for problem in problems]}
    record["coordinates"] = {coordinate.label: coordinate for coordinate in coordinates or []}
    return dl.Results(pd.concat(frames, ignore_index=True), record)
