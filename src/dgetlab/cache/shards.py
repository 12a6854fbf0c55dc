"""The cache file in which the parse and partition stages pass shards to later stages."""

import hashlib
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from dgetlab.core.errors import InputError
from dgetlab.core.files import atomic_write
from dgetlab.data.dataset import Dataset, Shards

CSR_ARRAYS = ("data", "indices", "indptr")
TEXT_FIELDS = ("class_names", "column_names", "notes")


def save_shards(path: str, shards: Shards, test: Dataset | None = None) -> None:
    """Write the training set `shards` and the test set `test` atomically to the .npz file `path`."""
    arrays: dict[str, Any] = {}
    for prefix, dataset in ("train", shards), ("test", test):
        if dataset:
            arrays |= {f"{prefix}_{name}": array for name, array in _get_content_arrays(dataset).items()}
            arrays[f"{prefix}_column_names"] = np.array(dataset.column_names, str)
            arrays[f"{prefix}_notes"] = np.array(dataset.notes, str)
        if isinstance(dataset, Shards):
            arrays[f"{prefix}_sizes"] = dataset.sizes
    with atomic_write(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, **arrays)


def load_shards(path: str) -> tuple[Shards, Dataset | None]:
    """Return the training set and the test set, if any, from the file that `save_shards` wrote."""
    try:
        with np.load(path) as arrays:
            test_class = Shards if "test_sizes" in arrays else Dataset
            test = test_class(**_read_dataset_fields(arrays, "test")) if "test_labels" in arrays else None
            return Shards(**_read_dataset_fields(arrays, "train")), test
    except (zipfile.BadZipFile, ValueError, EOFError) as error:
        raise InputError(f"{path} is damaged ({error}); delete it and run again") from None


def compute_content_checksum(shards: Shards) -> str:
    """Return the SHA-256 of the rows in node order. A data set that comes from no file has no other checksum."""
    checksum = hashlib.sha256()
    for array in _get_content_arrays(shards).values():
        checksum.update(np.ascontiguousarray(array).data)
    return checksum.hexdigest()


def _get_content_arrays(dataset: Dataset) -> dict[str, np.ndarray]:
    if sp.issparse(dataset.features):
        arrays = {name: getattr(dataset.features, name) for name in (*CSR_ARRAYS, "shape")}
    else:
        arrays = {"dense": dataset.features}
    return arrays | {"labels": dataset.labels, "class_names": np.array(dataset.class_names, str)}


def _read_dataset_fields(arrays: Mapping[str, np.ndarray], prefix: str) -> dict[str, Any]:
    """Return the keyword arguments of the `Dataset` or `Shards` whose arrays' names start with `prefix`."""
    if f"{prefix}_dense" in arrays:
        features = arrays[f"{prefix}_dense"]
    else:
        csr_arrays = tuple(arrays[f"{prefix}_{name}"] for name in CSR_ARRAYS)
        features = sp.csr_array(csr_arrays, shape=tuple(arrays[f"{prefix}_shape"]))
    texts = {field: tuple(arrays[f"{prefix}_{field}"].tolist()) for field in TEXT_FIELDS}
    sizes = {"sizes": arrays[f"{prefix}_sizes"]} if f"{prefix}_sizes" in arrays else {}
    return {"features": features, "labels": arrays[f"{prefix}_labels"], **texts, **sizes}
