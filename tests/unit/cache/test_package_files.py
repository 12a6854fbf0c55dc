import json
import os
from pathlib import Path

import dgetlab as dl
from dgetlab.cache.dependencies import record_dependencies


def test_package_file_opened_by_relative_path_is_not_recorded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("user.txt").write_text("1")
    with record_dependencies(tmp_path / "record.json"):
        Path("user.txt").read_text()
        Path(os.path.relpath(dl.__file__)).read_bytes()
    assert list(json.loads((tmp_path / "record.json").read_bytes())["files"]) == ["user.txt"]
