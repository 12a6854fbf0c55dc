"""Download files from a local HTTP server and from mirror directories."""

import gzip
import hashlib
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import dgetlab as dl
from dgetlab.data import download
from dgetlab.data.download import RETRY_COUNT, download_file
from dgetlab.data.registry import DATASETS, DatasetInfo, FileCopy, RemoteFile

BODY = b"+1 1:1\n-1 2:1\n" * 50
COMPRESSED_BODY = gzip.compress(BODY)
SHA256 = hashlib.sha256(BODY).hexdigest()


class ScenarioHandler(BaseHTTPRequestHandler):
    """Responds according to the scenario that the first component of the path names."""

    def do_GET(self):
        scenario = self.path.split("/")[1]
        self.server.requested_scenarios.append(scenario)
        if scenario == "stall":
            threading.Event().wait(1)
            return
        if scenario == "busy" and sum(self.server.delays) < 30:
            self.send_response(429)
            self.send_header("Retry-After", "30")
            self.end_headers()
            return
        if scenario == "encoded":
            self.send_response(200)
            self.send_header("Content-Encoding", "gzip")
            self.end_headers()
            self.wfile.write(COMPRESSED_BODY)
            return
        status_codes = {
            "missing": 404,
            "moved": 302,
            "flaky": 500 if self.server.requested_scenarios.count(scenario) == 1 else 200,
        }
        self.send_response(status_codes.get(scenario, 200))
        self.send_header("Location", "/good/data")
        self.send_header("Content-Length", str(len(BODY)))
        self.end_headers()
        self.wfile.write({"truncated": BODY[:100], "corrupt": BODY[::-1]}.get(scenario, BODY))

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.3)
    delays = []
    monkeypatch.setattr(time, "sleep", delays.append)
    with ThreadingHTTPServer(("127.0.0.1", 0), ScenarioHandler) as http_server:
        http_server.requested_scenarios = []
        http_server.delays = delays
        http_server.url = f"http://127.0.0.1:{http_server.server_port}"
        threading.Thread(target=http_server.serve_forever, args=[0.01], daemon=True).start()
        yield http_server
        http_server.shutdown()


@pytest.mark.parametrize("scenario", ["good", "flaky", "moved"])
def test_download_succeeds(server, tmp_path, scenario):
    assert download_file(tmp_path / "data", f"{server.url}/{scenario}/data", SHA256).read_bytes() == BODY
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


@pytest.mark.parametrize("scenario", ["missing", "stall", "truncated", "corrupt"])
def test_failing_source_has_bounded_retries_and_leaves_no_file(server, tmp_path, scenario):
    with pytest.raises(dl.InputError) as error:
        download_file(tmp_path / "data", f"{server.url}/{scenario}/data", SHA256, [str(tmp_path / "absent")])
    for expected_text in (f"{scenario}/data", "absent/data", f"Put the file at {tmp_path / 'data'}", SHA256):
        assert expected_text in str(error.value)
    assert (server.requested_scenarios, list(tmp_path.iterdir())) == ([scenario] * (1 + RETRY_COUNT), [])
    mirrors = [f"{server.url}/{scenario}/"]
    assert download_file(tmp_path / "data", f"{server.url}/good/data", SHA256, mirrors).read_bytes() == BODY


@pytest.mark.parametrize(
    ("name", "expected"), [("data.gz", COMPRESSED_BODY), ("data", BODY)], ids=["gz", "plain"]
)
def test_content_encoding_is_kept_only_for_a_gz_file(server, tmp_path, name, expected):
    sha256 = hashlib.sha256(expected).hexdigest()
    assert download_file(tmp_path / name, f"{server.url}/encoded/{name}", sha256).read_bytes() == expected


def test_download_waits_for_retry_after(server, tmp_path):
    assert download_file(tmp_path / "data", f"{server.url}/busy/data", SHA256).read_bytes() == BODY
    assert server.requested_scenarios == ["busy", "busy"]


def test_downloaded_file_has_the_mode_of_the_umask(server, tmp_path):
    previous_umask = os.umask(0o027)
    try:
        path = download_file(tmp_path / "data", f"{server.url}/good/data", SHA256)
    finally:
        os.umask(previous_umask)
    assert path.stat().st_mode & 0o777 == 0o640


def test_mirror_with_matching_checksum_precedes_the_official_url(server, tmp_path):
    for name, content in ("bad", b"other"), ("good", BODY):
        (tmp_path / name).mkdir()
        (tmp_path / name / "data").write_bytes(content)
    mirrors = [str(tmp_path / "bad"), str(tmp_path / "good")]
    assert download_file(tmp_path / "data", f"{server.url}/good/data", SHA256, mirrors).read_bytes() == BODY
    assert server.requested_scenarios == [] and (tmp_path / "bad/data").read_bytes() == b"other"


def test_existing_file_is_verified_and_never_replaced(server, tmp_path):
    (tmp_path / "data").write_bytes(BODY)
    download_file(tmp_path / "data", f"{server.url}/good/data", SHA256)
    (tmp_path / "data").write_bytes(b"edited")
    with pytest.raises(dl.InputError, match="was not modified"):
        download_file(tmp_path / "data", f"{server.url}/good/data", SHA256)
    assert server.requested_scenarios == [] and (tmp_path / "data").read_bytes() == b"edited"


def test_registered_file_uses_its_fallback_copy(server, tmp_path, monkeypatch):
    official = FileCopy(f"{server.url}/missing/data", "0" * 64)
    with pytest.raises(dl.InputError, match="make demo"):
        download_file(tmp_path / "data", *official)
    file = RemoteFile("data", official, fallback=FileCopy(f"{server.url}/good/data", SHA256))
    monkeypatch.setitem(DATASETS, "data", DatasetInfo(100, 2, train_files=(file,)))
    for _ in range(2):
        assert download_file(tmp_path / "data", *official).read_bytes() == BODY
    assert server.requested_scenarios == ["missing"] * 2 * (1 + RETRY_COUNT) + ["good"]


def test_fetch_datasets_reads_a_new_registry_entry(server, tmp_path, monkeypatch):
    copy = FileCopy(f"{server.url}/good/data", SHA256)
    train_file = RemoteFile("new/train", copy, copy)
    test_file = RemoteFile("new/test", copy, copy)
    info = DatasetInfo(100, 2, train_files=(train_file,), test_files=(test_file,))
    monkeypatch.setitem(DATASETS, "new", info)
    train, test = dl.fetch_datasets("new", folder=tmp_path)
    assert train.features.shape == test.features.shape == (100, 2)
    assert (tmp_path / "new/test").read_bytes() == BODY
