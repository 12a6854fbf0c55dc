"""Atomic writes and file checksums."""

import hashlib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

lazy import pandas as pd

from dgetlab.core.errors import InputError

FORMULA_PREFIXES = ("=", "+", "-", "@")


def compute_file_checksum(path: str | Path) -> str:
    """Return the SHA-256 of the file at `path` as hexadecimal digits."""
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


@contextmanager
def atomic_write(path: str | Path) -> Iterator[Path]:
    """Yield a hidden temporary path, which is renamed to `path` if the block succeeds and is deleted otherwise."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_text(path: str | Path, text: str) -> None:
    """Write `text` atomically, as UTF-8 with LF line endings."""
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="\n")


def write_csv(path: str | Path, frame: pd.DataFrame) -> None:
    """Write `frame` atomically, without its index and with formula-like text escaped."""
    frame = frame.copy()
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        frame[name] = frame[name].map(_escape_formula)
    float_columns = frame.select_dtypes("float64").columns
    # Python formats a float faster than NumPy does.
    frame = frame.astype(dict.fromkeys(float_columns, object))
    write_text(path, frame.rename(columns=_escape_formula).to_csv(index=False, lineterminator="\n"))


def _escape_formula(value: object) -> object:
    """Prefix an apostrophe to a string that a spreadsheet would evaluate as a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(FORMULA_PREFIXES)
    return f"'{value}" if is_formula else value
