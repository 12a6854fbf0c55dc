"""Read LIBSVM files. NumPy finds the tokens and Arrow parses them. An error names the line and the cause."""

import re
from bisect import bisect_left
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from numpy.typing import NDArray

from dgetlab.core import limits
from dgetlab.core.arrays import Floats, Integers
from dgetlab.core.errors import InputError
from dgetlab.data.readers.base import ParsedFile
from dgetlab.data.readers.files import open_input, strip_comment

CHUNK_CHARACTER_COUNT = 2**18  # small enough for a chunk to stay in the CPU cache
SEPARATOR_BYTES = bytes(range(ord(" ") + 1)) + b":"
QUERY_ID_TOKEN = re.compile(r"\sqid:\S+")
# The probable cause of a syntax error, by a pattern of the line. The first match is reported.
SYNTAX_ERROR_CAUSES = (
    (r"^<", "this is an HTML or XML page, such as a server's error page, not data"),
    (r":\s*[-+]?\d*,\d", "a decimal comma; write numbers with a decimal point"),
    (
        r"^[-+]?\d+(,\d+)+\s+\S+:",
        "the row has several labels, as in a multi-label data set, and only one label per row can be read. "
        "If that is one number with a decimal comma, write a decimal point",
    ),
    (r"^[^:]*[,;]", "this looks like CSV; end its name in .csv, or set the option `format` to csv"),
    (r":\s*($|\d+:)", "a token is truncated after its colon"),
    (r"^\S*:", "the label is missing"),
    (r"\s[^\s:]+(\s|$)", "a token is not index:value; it is truncated or malformed"),
)


class _ParsedChunk(NamedTuple):
    labels: Floats
    row_lengths: Integers
    indices: NDArray[np.int32]
    values: Floats


class _LineError(Exception):
    """The line `line_index` of a chunk is invalid. An empty `cause` is inferred from the line's text."""

    def __init__(self, line_index: int | np.integer, cause: str = "") -> None:
        self.line_index = int(line_index)
        self.cause = cause


def read_libsvm(path: str | Path) -> ParsedFile:
    """Read a file into a CSR matrix whose column k holds the index k, and labels as they are written."""
    chunks = []
    first_line_number = 1
    with open_input(path, "rt") as file:
        while text := file.read(CHUNK_CHARACTER_COUNT) + file.readline():
            if "#" in text or "\0" in text:
                lines = enumerate(text.split("\n"), first_line_number)
                text = "\n".join(strip_comment(path, line_number, line) for line_number, line in lines)
            try:
                chunks.append(_parse_chunk(QUERY_ID_TOKEN.sub("", text) if "qid" in text else text))
            except _LineError as error:
                line = text.split("\n")[error.line_index].strip()
                cause = error.cause or _infer_error_cause(line)
                raise InputError(
                    f"{path}, line {first_line_number + error.line_index}: {cause} (the line starts {line[:60]!r})"
                ) from None
            first_line_number += text.count("\n")
    if not any(chunk.values.size for chunk in chunks):
        has_rows = any(chunk.labels.size for chunk in chunks)
        raise InputError(f"{path}: the file " + ("has no index:value token" if has_rows else "is empty"))
    labels, row_lengths, indices, values = map(np.concatenate, zip(*chunks, strict=True))
    row_offsets = np.append(0, row_lengths.cumsum()).astype(np.int32 if len(values) < 2**31 else np.int64)
    matrix = sp.csr_array((values, indices, row_offsets), (len(labels), indices.max() + 1))
    return ParsedFile(path, matrix, labels)


def _infer_error_cause(line: str) -> str:
    return next((cause for pattern, cause in SYNTAX_ERROR_CAUSES if re.search(pattern, line)), "not a number")


def _parse_chunk(text: str) -> _ParsedChunk:
    """Parse complete lines. Here a label, an index and a value are each one token."""
    content = f"\n{text}\n".encode()
    codes = np.frombuffer(content, np.uint8)
    is_colon = codes == ord(":")
    is_separator = is_colon | (codes <= ord(" "))
    token_boundaries = 1 + np.flatnonzero(is_separator[1:] != is_separator[:-1])
    token_starts, token_stops = token_boundaries.reshape(-1, 2).T
    line_starts = np.flatnonzero(codes == ord("\n"))
    first_tokens = np.searchsorted(token_starts, line_starts)  # the index of each line's first token
    token_counts = np.diff(first_tokens)

    def find_line(token_index: int | np.integer) -> int:
        return int(np.searchsorted(first_tokens, token_index, "right")) - 1

    # A line is a label and then pairs, in which a colon follows the index. A space after that colon is allowed.
    positions_in_line = np.arange(len(token_starts)) - first_tokens[:-1].repeat(token_counts)
    is_index = (positions_in_line & 1).astype(bool)
    precedes_colon = is_colon[token_stops]
    invalid_lines = [
        *map(find_line, np.flatnonzero(precedes_colon != is_index)[:1]),
        *np.flatnonzero((token_counts > 0) & (token_counts % 2 == 0))[:1],
    ]
    if np.count_nonzero(is_colon) > np.count_nonzero(precedes_colon):
        stray_colon_offset = np.flatnonzero(is_colon[1:] & is_separator[:-1])[0]
        invalid_lines.append(np.searchsorted(line_starts, stray_colon_offset, "right") - 1)
    numbers = _parse_numbers(content, token_stops - token_starts)
    if len(numbers) < len(token_starts):
        invalid_lines.append(find_line(len(numbers)))
    if invalid_lines:
        raise _LineError(min(invalid_lines))

    index_tokens = np.flatnonzero(is_index)
    indices = numbers[index_tokens]
    is_too_large = indices > limits.MAX_FEATURES
    is_malformed = (indices < 0) | (indices != np.floor(indices))
    is_unsorted = (indices[1:] <= indices[:-1]) & (positions_in_line[index_tokens[1:]] > 1)
    invalid_tokens_by_cause = {
        "a value is NaN or infinity": np.flatnonzero(~np.isfinite(numbers)),
        f"an index exceeds the limit of {limits.MAX_FEATURES:,} features": index_tokens[is_too_large],
        "an index is not a non-negative integer": index_tokens[is_malformed],
        "the indices of a row must be sorted and unique": index_tokens[1:][is_unsorted],
    }
    for cause, invalid_tokens in invalid_tokens_by_cause.items():
        if invalid_tokens.size:
            raise _LineError(find_line(invalid_tokens[0]), cause)
    is_row = token_counts > 0
    return _ParsedChunk(
        labels=numbers[first_tokens[:-1][is_row]],
        row_lengths=token_counts[is_row] // 2,
        indices=indices.astype(np.int32),
        values=numbers[index_tokens + 1],
    )


def _parse_numbers(content: bytes, token_lengths: Integers) -> Floats:
    """Return the values of the tokens that precede the first non-numeric token."""
    offsets = np.zeros(len(token_lengths) + 1, np.int64)
    np.cumsum(token_lengths, out=offsets[1:])
    characters = content.translate(None, SEPARATOR_BYTES)
    tokens = pa.LargeStringArray.from_buffers(
        len(token_lengths), pa.py_buffer(offsets), pa.py_buffer(characters)
    )

    def parse_prefix(token_count: int) -> Floats | None:
        try:
            return tokens[:token_count].cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid, UnicodeDecodeError:
            return None

    if (numbers := parse_prefix(len(tokens))) is not None:
        return numbers
    valid_count = bisect_left(range(len(tokens) + 1), True, key=lambda count: parse_prefix(count) is None) - 1
    return tokens[:valid_count].cast(pa.float64()).to_numpy()
