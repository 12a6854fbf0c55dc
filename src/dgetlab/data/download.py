"""Download a file with a known checksum."""

import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

lazy import pooch
lazy import requests
lazy import urllib3

from dgetlab.core.credentials import redact_message, redact_url
from dgetlab.core.errors import InputError
from dgetlab.core.files import atomic_write, compute_file_checksum
from dgetlab.data.registry import FileCopy, find_fallback_copies

CHUNK_BYTES = 2**20
RETRY_COUNT = 2
TIMEOUT_SECONDS = 30.0
MAX_RETRY_AFTER_SECONDS = 120


def download_file(target: Path, url: str, sha256: str, mirrors: Sequence[str] = ()) -> Path:
    """Return `target`, after downloading it if it does not exist.

    The sources are tried in this order: `mirrors`, `url`, and the fallback copy of a registered data set. An
    existing `target` is never replaced, and a download is moved there only after its checksum has been verified.

    Args:
        target: The local path of the file.
        url: The official source.
        sha256: The expected checksum.
        mirrors: Directories or URLs that may contain a file with the name of `target`.
    """
    fallbacks = find_fallback_copies(sha256)
    if target.exists():
        actual_sha256 = compute_file_checksum(target)
        if actual_sha256 not in (sha256, *(copy.sha256 for copy in fallbacks)):
            raise InputError(
                f"{target} has SHA-256 {actual_sha256}, not {sha256}. It was not modified. "
                "Move it to have the expected file downloaded, or use its path as the name of the data set."
            )
        return target
    pooch.get_logger().setLevel("WARNING")  # the level INFO logs the temporary path
    target.parent.mkdir(parents=True, exist_ok=True)
    mirror_copies = [FileCopy(_append_file_name(mirror, target.name), sha256) for mirror in mirrors]
    failures = ""
    for copy in [*mirror_copies, FileCopy(url, sha256), *fallbacks]:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as directory:
            try:
                verified_path = _retrieve_copy(copy, Path(directory))
            except (OSError, ValueError) as error:
                failures += f"  {redact_url(copy.url)}: {_describe_failure(error)}\n"
                continue
            # Unlike Pooch's temporary file, a copy gets the permissions that the umask allows.
            with atomic_write(target) as temporary_path:
                shutil.copyfile(verified_path, temporary_path)
            return target
    raise InputError(
        f"could not get {target.name}. Tried:\n{failures}Put the file at {target.resolve()} (SHA-256 {sha256}), "
        "or list a directory or URL that has it under `mirrors`. The demo needs no download: run `make demo` or "
        "`dgetlab demo --cores all`."
    )


def _append_file_name(mirror: str, file_name: str) -> str:
    """Append `file_name` to the path of `mirror`, before any query string."""
    location, separator, query = mirror.partition("?") if "://" in mirror else (mirror, "", "")
    return f"{location.rstrip('/')}/{file_name}{separator}{query}"


def _describe_failure(error: OSError | ValueError) -> str:
    # requests raises such an error for a malformed URL, and quotes arbitrary parts of the URL in it.
    if isinstance(error, OSError) and isinstance(error, ValueError):
        return "the URL is malformed; percent-encode any special character in its password"
    return redact_message(str(error))


def _retrieve_copy(copy: FileCopy, directory: Path) -> Path:
    """Download or copy a file into `directory`, and verify its checksum."""
    is_remote = copy.url.startswith(("http://", "https://"))
    cache = pooch.create(
        directory,
        "",
        registry={"data": copy.sha256},
        urls={"data": copy.url},
        retry_if_failed=RETRY_COUNT if is_remote else 0,
    )
    downloader = _download_url if is_remote else _copy_local_file
    return Path(cache.fetch("data", downloader=downloader))


def _download_url(url: str, destination: str, _: object) -> None:
    """Stream `url` to `destination`. If the server asks for a delay, wait for it before failing, as Pooch retries."""
    headers = {"Accept-Encoding": "identity"}
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if response.status_code in urllib3.Retry.RETRY_AFTER_STATUS_CODES:
            with suppress(urllib3.exceptions.InvalidHeader):
                urllib3.Retry(retry_after_max=MAX_RETRY_AFTER_SECONDS).sleep_for_retry(response.raw)
        response.raise_for_status()
        # Some servers declare a .gz file's own compression as its encoding. The checksum is that of the .gz file.
        if urlsplit(url).path.endswith((".gz", ".tgz")):
            response.raw.headers.discard("Content-Encoding")
        with Path(destination).open("wb") as file:
            file.writelines(response.iter_content(CHUNK_BYTES))


def _copy_local_file(source: str, destination: str, _: object) -> None:
    shutil.copyfile(Path(source).expanduser(), destination)
