"""Read a pair of IDX files, which is MNIST's format."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgetlab.core.errors import InputError
from dgetlab.data.readers.array_values import flatten_rows
from dgetlab.data.readers.base import ParsedFile
from dgetlab.data.readers.files import check_signature, open_input

# An IDX header is two zero bytes, one of these type codes, the number of axes, and each axis length in 4 bytes.
IDX_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_idx_pair(images_path: str | Path, labels_path: str | Path) -> ParsedFile:
    """Read images and their labels. Each image becomes one row, and uint8 pixels are divided by 255."""
    images = _read_idx_array(images_path)
    labels = _read_idx_array(labels_path)
    if images.ndim < 2 or labels.shape != images.shape[:1]:
        raise InputError(
            f"an IDX pair needs images and then one label for each, but {images_path} has the shape {images.shape} "
            f"and {labels_path} has {labels.shape}"
        )
    matrix = flatten_rows(images, str(images_path))
    return ParsedFile(images_path, matrix / 255 if images.dtype == np.uint8 else matrix, labels.astype(float))


def _read_idx_array(path: str | Path) -> NDArray[Any]:
    check_signature(path, "idx")
    with open_input(path, "rb") as file:
        content = file.read()
    if len(content) < 8 or content[:2] != b"\0\0" or content[2] not in IDX_DTYPES:
        raise InputError(f"{path}: this is not an IDX file")
    dtype = np.dtype(IDX_DTYPES[content[2]])
    header_size = 4 + 4 * content[3]
    shape = [int.from_bytes(content[offset : offset + 4]) for offset in range(4, header_size, 4)]
    expected_size = header_size + math.prod(shape) * dtype.itemsize
    if len(content) != expected_size:
        raise InputError(
            f"{path}: the file has {len(content):,} bytes, but its header declares {expected_size:,}"
        )
    return np.frombuffer(content, dtype, offset=header_size).reshape(shape)
