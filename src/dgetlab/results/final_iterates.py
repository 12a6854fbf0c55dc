"""The last iterates of a study with `save: final`. docs/configuration.md specifies their file."""

import io
import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from dgetlab.core.arrays import Floats
from dgetlab.core.columns import CASE_COLUMNS
from dgetlab.core.errors import InputError, get_choice
from dgetlab.core.files import atomic_write

FINAL_ITERATES_FILE = "final_iterates.npz"
# In the cache, a seed's last iterates are stored in this column of its last row, in the .npy format.
FINAL_ITERATES_COLUMN = "(final iterates)"
RUN_COLUMNS = [*CASE_COLUMNS, "method"]


def attach_final_iterates(trace: pd.DataFrame, iterates: Floats) -> pd.DataFrame:
    """Return `trace` with `iterates`, of shape (seeds, nodes, parameters), in FINAL_ITERATES_COLUMN."""
    last_rows = trace.groupby("seed", sort=False).tail(1).index
    return trace.assign(**{FINAL_ITERATES_COLUMN: pd.Series(map(_encode_array, iterates), last_rows, object)})


def publish_final_iterates(traces: pd.DataFrame, directory: Path) -> pd.DataFrame:
    """Write the iterates in a study's `traces`, if any, to `directory`, and return the traces without them."""
    if FINAL_ITERATES_COLUMN not in traces:
        return traces
    last_rows = traces.dropna(subset=FINAL_ITERATES_COLUMN)
    arrays: dict[str, Any] = {"seeds": last_rows.seed.unique()}
    labels = []
    for index, (_, rows) in enumerate(last_rows.groupby(RUN_COLUMNS, sort=False)):
        labels.append(rows[RUN_COLUMNS].head(1).to_dict("records")[0])
        arrays[_get_array_name(index)] = np.stack(
            [np.load(io.BytesIO(cell)) for cell in rows[FINAL_ITERATES_COLUMN]]
        )
    with atomic_write(directory / FINAL_ITERATES_FILE) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, labels=json.dumps(labels), **arrays)
    return traces.drop(columns=FINAL_ITERATES_COLUMN)


@dataclass(frozen=True)
class FinalIteratesFile:
    """The index of a file that `publish_final_iterates` wrote.

    Attributes:
        path: The file.
        seeds: The seeds, in the order of each array's first axis.
        labels: The labels of each run, by column.
    """

    path: Path
    seeds: list[int]
    labels: list[dict[str, Any]]

    @classmethod
    def open(cls, path: Path) -> Self:
        """Read the seeds and the labels, but no iterates."""
        if not path.is_file():
            raise InputError(f"{path} does not exist; run its study with `save: final`")
        return cls(path, _read_array(path, "seeds").tolist(), json.loads(_read_array(path, "labels").item()))

    def list_runs(self, labels: Mapping[str, Any]) -> list[int]:
        """Return the index of each run that has all of `labels`, a mapping from columns to labels."""
        return [index for index, run_labels in enumerate(self.labels) if labels.items() <= run_labels.items()]

    def find_run(self, labels: Mapping[str, Any]) -> int:
        """Return the index of the only run that has all of `labels`, or raise an `InputError`."""
        for column, label in labels.items():
            get_choice("label column", column, dict.fromkeys(RUN_COLUMNS))
            get_choice(f"{column} in {self.path}", str(label), {str(run[column]): run for run in self.labels})
        indices = self.list_runs(labels)
        if len(indices) == 1:
            return indices[0]
        message = f"{self.path} has {len(indices)} runs with the labels {dict(labels)}, expected one"
        for column in RUN_COLUMNS:
            if len(choices := dict.fromkeys(repr(self.labels[index][column]) for index in indices)) > 1:
                message += f"; select the {column}: {' or '.join(choices)}"
        raise InputError(message)

    def read_iterates(self, run_index: int) -> Floats:
        """Return the last iterates of one run, of shape (seeds, nodes, parameters)."""
        return _read_array(self.path, _get_array_name(run_index))


def _get_array_name(run_index: int) -> str:
    return f"run_{run_index}"


def _encode_array(array: Floats) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def _read_array(path: Path, name: str) -> Any:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            return arrays[name]
    except (zipfile.BadZipFile, KeyError, ValueError, EOFError) as error:
        raise InputError(
            f"{path} is damaged, or is not the {FINAL_ITERATES_FILE} of a study ({error})"
        ) from None
