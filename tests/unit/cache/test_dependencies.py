"""A change to a file that a user's code reads gives a new revision. A file that the code writes does not."""

import importlib
import os
import runpy
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dgetlab as dl
from dgetlab.cache.dependencies import find_current_revision, load_file_checksums, record_dependencies

RECORDS_DIRECTORY = Path("results/_cache/dependencies")
IMPORTS = """\
import ctypes, glob, os, sqlite3, tempfile
from pathlib import Path
import numpy as np, pandas as pd, pyarrow as pa, pyarrow.csv, pyarrow.dataset, pyarrow.parquet as pq
"""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    directory = tmp_path / "paper [v2]"
    (directory / "data/part").mkdir(parents=True)
    monkeypatch.chdir(directory)


def run_user_code(code, job="job"):
    Path("user.py").write_text(IMPORTS + code)
    with record_dependencies(RECORDS_DIRECTORY / "first" / f"{job}.json"):
        return runpy.run_path("user.py")


def is_revision_current():
    return find_current_revision(RECORDS_DIRECTORY, "first").key == "first"


def write_data(path, value):
    frame = pd.DataFrame({"a": [value]})
    match Path(path).suffix:
        case ".parquet":
            frame.to_parquet(path)
        case ".feather":
            frame.to_feather(path)
        case ".npy":
            np.save(path, frame.a)
        case ".db":
            with closing(sqlite3.connect(path)) as connection:
                frame.to_sql("t", connection, if_exists="replace")
        case _:
            frame.to_csv(path, index=False)


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("x.parquet", "pd.read_parquet('x.parquet')"),
        ("x.parquet", "pd.read_parquet(columns=['a'], path=Path('x.parquet').absolute())"),
        ("x.parquet", "pq.ParquetFile('x.parquet').read()"),
        ("x.parquet", "list(map(pq.read_table, ['x.parquet']))"),
        ("x.parquet", "pa.dataset.dataset(['x.parquet']).to_table()"),
        ("data/part/x.parquet", "pd.read_parquet('data')"),
        ("x.feather", "pd.read_feather('x.feather')"),
        ("x.feather", "pa.ipc.open_file(pa.memory_map('x.feather')).read_all()"),
        ("x.csv", "pa.csv.read_csv('x.csv')"),
        ("x.csv", "pd.read_csv('x.csv', engine='pyarrow')"),
        ("x.csv", "np.loadtxt('x.csv', skiprows=1)"),
        ("x.npy", "np.load('x.npy', mmap_mode='r')"),
        ("x.npy", "np.fromfile('x.npy')"),
        ("x.db", "c = sqlite3.connect('x.db'); pd.read_sql('select * from t', c); c.close()"),
        (
            "x.db",
            "c = sqlite3.connect('file:x.db?mode=ro', uri=True); c.execute('select * from t'); c.close()",
        ),
        ("x.db", "c = sqlite3.connect(':memory:'); c.execute(\"attach 'x.db' as x\"); c.close()"),
        # In mode "a", HDF5 changes the modification time of a file that is only read.
        ("x.csv", "os.utime('x.csv'); np.loadtxt('x.csv', skiprows=1)"),
        # This is how h5py hands a path to HDF5.
        ("x.csv", "os.close(ctypes.CDLL(None).open(*map(os.fsencode, ['x.csv']), 0))"),
    ],
)
def test_changed_file_changes_revision(path, code):
    write_data(path, 1)
    original = Path(path).read_bytes()
    run_user_code(code)
    assert is_revision_current()
    assert set(load_file_checksums(RECORDS_DIRECTORY, ["first"])) == {"user.py", path}
    write_data(path, 2)
    assert not is_revision_current()
    Path(path).write_bytes(original)
    assert is_revision_current()


@pytest.mark.parametrize(
    "code",
    [
        "glob.glob('data/part/*.parquet')",
        "glob.glob('**/*.parquet', recursive=True)",
        "glob.glob('*.parquet', root_dir='data/part')",
        "list(Path('data/part').absolute().glob('*.parquet'))",
        "list(Path().rglob('*.parquet'))",
        "list(Path('data/part').iterdir())",
        "os.listdir('data/part')",
        "list(os.walk('data'))",
        "pd.read_parquet('data')",
        "os.path.exists('data/part/new.parquet')",
        "Path('data/part/new.parquet').is_file()",
    ],
)
def test_new_file_changes_revision(code):
    write_data("data/part/old.parquet", 1)
    run_user_code(code)
    for unrelated in ("notes.txt", "data/part/.notes.swp", "results/traces.parquet"):
        Path(unrelated).touch()
    assert is_revision_current()
    write_data("data/part/new.parquet", 2)
    assert not is_revision_current()


def test_sqlite_rows_in_write_ahead_log_change_revision():
    write_data("x.db", 1)
    with closing(sqlite3.connect("x.db", autocommit=True)) as writer:
        writer.execute("pragma journal_mode = wal")
        run_user_code("c = sqlite3.connect('x.db'); c.execute('select * from t'); c.close()")
        assert is_revision_current()
        writer.execute("update t set a = 2")
        assert not is_revision_current()


@pytest.mark.parametrize(
    "code",
    [
        "pd.DataFrame({'a': np.random.rand(3)}).to_parquet('out.parquet'); pd.read_parquet('out.parquet')",
        "p = Path('out.parquet'); p.exists(); pq.write_table(pa.table({'a': np.random.rand(3)}), p)",
        "pq.write_to_dataset(pa.table({'a': np.random.rand(3)}), 'data')",
        "os.path.exists('out') and Path('out').read_bytes()\n"
        "Path('tmp').write_bytes(os.urandom(8)); os.replace('tmp', 'out')",
        "Path('data', str(len(os.listdir('data')))).touch()",
        "c = sqlite3.connect('log.db'); c.execute('create table if not exists t (a)')\n"
        "c.execute('insert into t values (1)'); c.commit(); c.close()",
        "with tempfile.TemporaryDirectory() as d:\n"
        "    os.system(f'echo 1 > {d}/x'); os.listdir(d); Path(d, 'x').read_text()",
    ],
)
def test_file_written_by_job_is_not_an_input(code):
    for job in ("a", "b", "c"):
        run_user_code(code, job)
        assert is_revision_current()


def test_upgraded_package_changes_revision(tmp_path, monkeypatch):
    site_directory = tmp_path / "site-packages"
    metadata_directory = site_directory / "user_library-1.dist-info"
    metadata_directory.mkdir(parents=True)
    (metadata_directory / "METADATA").write_text("Name: user-library\nVersion: 1\n")
    (metadata_directory / "top_level.txt").write_text("user_library")
    (site_directory / "user_library.py").touch()
    monkeypatch.syspath_prepend(site_directory)
    run_user_code("import user_library")
    del sys.modules["user_library"]
    assert is_revision_current()
    (metadata_directory / "METADATA").write_text("Name: user-library\nVersion: 2\n")
    assert not is_revision_current()


def test_module_with_bytecode_is_an_input_and_is_never_stale(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    source = Path("quickly_edited.py")
    for value in (1, 2):
        source.write_text(f"VALUE = {value}")
        # Both versions have the same size and the same mtime in seconds.
        for offset, file in enumerate([*Path().glob("__pycache__/*"), source]):
            os.utime(file, (100, 100 + offset / 10))
        with record_dependencies(RECORDS_DIRECTORY / str(value) / "job.json"):
            assert value == importlib.import_module(source.stem).VALUE
        del sys.modules[source.stem]
        assert set(load_file_checksums(RECORDS_DIRECTORY, [str(value)])) == {source.name}


def test_file_fetched_by_subprocess_is_an_input():
    run_user_code("if not os.path.exists('x.csv'):\n    os.system('echo 1 > x.csv')\nnp.loadtxt('x.csv')")
    assert is_revision_current()
    write_data("x.csv", 2)
    assert not is_revision_current()


def test_parquet_file_replaced_during_job_is_an_error():
    write_data("x.parquet", 1)
    write_data("next.parquet", 2)
    with pytest.raises(dl.InputError, match=r"x\.parquet changed while"):
        run_user_code("pd.read_parquet('x.parquet')\nos.system('cp next.parquet x.parquet')")


@pytest.mark.slow
def test_cached_numba_function_sees_changed_import():
    Path("user.py").write_text(
        "import numba\nfrom constants import SCALE\n@numba.njit(cache=True)\ndef scale(x):\n    return SCALE * x\n"
    )
    program = (
        "import sys\nfrom pathlib import Path\nfrom dgetlab.cache.dependencies import record_dependencies\n"
        "with record_dependencies(Path('records', sys.argv[1], 'job.json')):\n"
        "    import user\n    print(user.scale(1))\n"
    )
    for value in ("2", "30"):
        Path("constants.py").write_text(f"SCALE = {value}")
        assert subprocess.check_output([sys.executable, "-c", program, value], text=True).strip() == value
        assert set(load_file_checksums(Path("records"), [value])) == {"user.py", "constants.py"}
