"""Input for Arrow's readers that holds no reference to a Python object.

Arrow's I/O threads may release a reader's input after the read has returned. Releasing a Python file, buffer or
callback takes the GIL, and during interpreter shutdown that blocks forever, so the process never exits.
"""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def copy_to_arrow(content: bytes) -> pa.BufferReader:
    """Return a reader over a copy of `content` in Arrow's memory pool."""
    buffer = pa.allocate_buffer(len(content))
    pa.FixedSizeBufferWriter(buffer).write(content)
    return pa.BufferReader(buffer)


def read_parquet_table(path: str | Path) -> pa.Table:
    """Read a Parquet file. Python opens it, so that the pipeline's audit hook records the dependency."""
    return pq.ParquetFile(copy_to_arrow(Path(path).read_bytes())).read(use_threads=False)
