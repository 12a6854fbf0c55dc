"""Read and write result files: Parquet tables with JSON metadata. docs/results.md specifies the format."""

import json
import os
import platform
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from dgetlab import __version__
from dgetlab.cache.hashing import get_library_versions
from dgetlab.core.arrow import read_parquet_table
from dgetlab.core.errors import InputError
from dgetlab.core.files import atomic_write

FORMAT_VERSION = 1
METADATA_KEY = b"dgetlab"
CHECKSUM_KEY = b"dgetlab_crc32"


def get_versions() -> dict[str, str]:
    """Return the versions of Python, of dgetlab and of the libraries that can affect a result."""
    return {
        "python": platform.python_version(),
        "dgetlab": __version__,
        **get_library_versions(),
        "pyarrow": pa.__version__,
    }


def write_result(path: str | Path, frame: pd.DataFrame, metadata: Mapping[str, Any]) -> None:
    """Write `frame` atomically, with the JSON-serializable `metadata`, the format, the versions and a checksum."""
    encoded_metadata = json.dumps({"format": FORMAT_VERSION, "versions": get_versions(), **metadata}).encode()
    table = pa.Table.from_pandas(frame, preserve_index=False)
    checksum = _compute_checksum(encoded_metadata, table)
    table = table.replace_schema_metadata({METADATA_KEY: encoded_metadata, CHECKSUM_KEY: checksum})
    with atomic_write(path) as temporary_path, pa.OSFile(os.fsencode(temporary_path), "wb") as file:
        pq.write_table(table, file, compression="zstd")


def read_result(path: str | Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the table and the decoded metadata of a file that `write_result` wrote.

    Raises:
        InputError: If the file is missing or corrupt, or has a newer format.
    """
    try:
        table = read_parquet_table(path)
        entries = table.schema.metadata or {}
        metadata = json.loads(entries[METADATA_KEY])
        format_version = metadata["format"]
        is_newer = format_version > FORMAT_VERSION
        if not is_newer and _compute_checksum(entries[METADATA_KEY], table) != entries[CHECKSUM_KEY]:
            raise ValueError("checksum mismatch")
    except FileNotFoundError:
        raise InputError(f"{path} does not exist; has the study been run?") from None
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        raise InputError(
            f"{path} is damaged or is not a dgetlab result ({error}). Delete it, and the pipeline recreates it."
        ) from None
    if is_newer:
        raise InputError(
            f"{path} has format {format_version}, expected at most {FORMAT_VERSION}; upgrade dgetlab to open it"
        )
    return table.to_pandas(use_threads=False), metadata


def _compute_checksum(encoded_metadata: bytes, table: pa.Table) -> bytes:
    """Return the CRC-32 of the metadata, column names and values. Parquet's checksums omit headers and names."""
    checksum = zlib.crc32(encoded_metadata)
    for name, column in zip(table.column_names, table.columns, strict=True):
        values = column.to_numpy()
        if values.dtype == object:
            content = "\0".join(map(str, values)).encode()
        else:
            content = values.astype("<f8").tobytes()
        checksum = zlib.crc32(name.encode() + content, checksum)
    return str(checksum).encode()
