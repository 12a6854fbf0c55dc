"""A URL's password and query reach its server, and no file or message."""

import base64
import hashlib
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests

import dgetlab as dl
from dgetlab.core.credentials import ENVIRONMENT_VARIABLE, export_urls, redact_config
from dgetlab.data.download import download_file
from dgetlab.pipeline.config import load_config
from dgetlab.plugins.loader import track_file_reads
from dgetlab.results.parquet import read_result, write_result
from helpers.project import LIBSVM_ROWS, ROOT, make_study, run_snakemake, write_config

SHA256 = hashlib.sha256(LIBSVM_ROWS.encode()).hexdigest()
AUTHORIZATION = "Basic " + base64.b64encode(b"reader:SECRETword").decode()
LOADER_SOURCE = """\
import numpy as np
import requests

def load(url):
    response = requests.get(url)
    response.raise_for_status()
    return np.eye(8), [0, 1] * 4
"""
COMPRESSOR_SOURCE = """\
class Scaled:
    def __init__(self, factor=1): self.factor = factor
    def compress(self, u, uniform): return u * self.factor
    def bits(self, features): return features
    def omega(self, features): return 0.5
"""


class AuthenticatingHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        is_authorized = self.headers["Authorization"] == AUTHORIZATION
        if self.path.startswith("/disconnect"):
            return
        self.send_response(200 if is_authorized and self.path == "/data/rows.svm?key=SECRETtoken" else 403)
        self.end_headers()
        self.wfile.write(LIBSVM_ROWS.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def base_url(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv(ENVIRONMENT_VARIABLE, "{}")
    with ThreadingHTTPServer(("127.0.0.1", 0), AuthenticatingHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://reader:SECRETword@127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("location", ["/missing", "/disconnect"])
def test_download_error_omits_credentials(base_url, tmp_path, monkeypatch, location):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    mirrors = [f"{base_url}/mirror?key=SECRETtoken"]
    with pytest.raises(dl.InputError, match=f"(?s)/mirror/rows.svm: .*{location}: ") as error:
        download_file(tmp_path / "rows.svm", f"{base_url}{location}?key=SECRETtoken", SHA256, mirrors)
    assert "SECRET" not in str(error.value)


def test_user_code_exception_omits_credentials(base_url, tmp_path):
    url = f"{base_url}/missing?key=SECRETtoken"
    export_urls(redact_config({"url": url})[1])
    with (
        pytest.raises(dl.InputError, match=r"403 .*/missing") as error,
        track_file_reads([], tmp_path, None, "job"),
    ):
        requests.get(url, timeout=10).raise_for_status()
    assert "SECRET" not in str(error.value)


def test_mirror_url_keeps_its_query(base_url, tmp_path):
    mirrors = [f"{base_url}/data/?key=SECRETtoken"]
    assert (
        download_file(tmp_path / "rows.svm", f"{base_url}/missing", SHA256, mirrors).read_text()
        == LIBSVM_ROWS
    )


def test_config_error_omits_credentials(base_url):
    for settings in (
        {"datasets": base_url.replace("http", "ftp")},
        {"nodes": f"{base_url}/?key=SECRETtoken"},
    ):
        with pytest.raises(dl.InputError, match=r"127\.0\.0\.1") as error:
            load_config({"studies": [make_study(**settings)]}, [], ROOT / "config/config.yaml")
        assert "SECRET" not in str(error.value)


def test_results_with_credentials_are_not_packed(tmp_path):
    traces, record = read_result(ROOT / "tests/data/format_1.parquet")
    config = {"studies": [{"datasets": {"name": "https://host/x?key=SECRET", "sha256": SHA256}}]}
    write_result(tmp_path / "traces.parquet", traces, record | {"config": config})
    with pytest.raises(dl.InputError, match="password or query"):
        dl.pack(tmp_path, tmp_path / "pack.zip")


@pytest.mark.slow
def test_outputs_and_archive_contain_code_but_no_credentials(base_url, tmp_path, monkeypatch):
    url = f"{base_url}/data/rows.svm?key=SECRETtoken"
    datasets = [{"name": url, "sha256": SHA256}, {"name": "loader.py:load", "arguments": {"url": url}}]
    methods = {"method": "EF21", "step": 0.1, "compressor": [{"top_k": 1}, "scaled.py:Scaled"]}
    write_config(tmp_path, make_study(datasets=datasets, methods=methods), mirrors=[f"{base_url}/mirror"])
    (tmp_path / "loader.py").write_text(LOADER_SOURCE)
    (tmp_path / "scaled.py").write_text(COMPRESSOR_SOURCE)
    assert "SECRET" not in run_snakemake(tmp_path, "results/s/report.html", "--printshellcmds")
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile(dl.pack("results/s")) as archive:
        assert {"loader.py", "scaled.py"} < set(archive.namelist())
        archive.extractall("unpacked")
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path.name for path in files if b"SECRET" in path.read_bytes()] == ["config.yaml"]
    assert list(dl.load_results("results/s").traces.dataset.unique()) == ["rows.svm", "load"]
