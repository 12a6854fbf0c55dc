"""Arrow's I/O threads deadlock at interpreter exit if they release a Python object, so readers pass none."""

import gzip
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import dgetlab as dl
from dgetlab.core.arrow import copy_to_arrow
from dgetlab.results.parquet import read_result, write_result

FRAME = pd.DataFrame({"a": [1.5, 2.5], "y": [0, 1]})


def record_calls(monkeypatch, module, name):
    calls = []
    original = getattr(module, name)

    def record_call(*arguments, **options):
        calls.append([*arguments, *options.values()])
        return original(*arguments, **options)

    monkeypatch.setattr(module, name, record_call)
    return calls


def assert_native_source(source):
    """A Python file is not a BufferReader, and a buffer that wraps `bytes` is immutable."""
    assert isinstance(source, pa.BufferReader)
    source.seek(0)
    assert source.read_buffer(1).parent.is_mutable


def test_copy_is_allocated_by_arrow_and_does_not_reference_the_bytes():
    content = bytes(range(256)) * 64
    reference_count = sys.getrefcount(content)
    reader = copy_to_arrow(content)
    assert sys.getrefcount(content) == reference_count
    assert_native_source(reader)
    reader.seek(0)
    assert reader.read() == content


def test_results_and_parquet_tables_use_native_files(tmp_path, monkeypatch):
    reads = record_calls(monkeypatch, pq, "ParquetFile")
    writes = record_calls(monkeypatch, pq, "write_table")
    path = tmp_path / "résultat.parquet"
    write_result(path, FRAME, {})
    assert read_result(path)[0].equals(FRAME)
    assert dl.read_dataset(path, label_column="y").features.tolist() == [[1.5], [2.5]]
    assert [type(call[1]) for call in writes] == [pa.OSFile]
    assert len(reads) == 2
    for source, *_ in reads:
        assert_native_source(source)


@pytest.mark.parametrize(("name", "encode"), [("a.csv", bytes), ("a.csv.gz", gzip.compress)])
def test_csv_reader_passes_no_python_file_or_callback(tmp_path, monkeypatch, name, encode):
    reads = record_calls(monkeypatch, pyarrow.csv, "read_csv")
    (tmp_path / name).write_bytes(encode(b"a,y\n1.5,0\n  \n2.5,1\n \t"))
    assert dl.read_dataset(tmp_path / name, label_column="y").features.tolist() == [[1.5], [2.5]]
    ((source, _, parse_options, _),) = reads
    assert_native_source(source)
    assert parse_options.invalid_row_handler is None
