"""Keep a URL's user, password, query and fragment out of every file that the pipeline writes.

The config is redacted before it is validated, so labels, job specifications and results never hold them.
The jobs that need a complete URL get it from an environment variable.
"""

import hashlib
import json
import os
import re
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from dgetlab.core.errors import InputError

ENVIRONMENT_VARIABLE = "DGETLAB_URLS"
URL = re.compile(
    r"""(?P<scheme>[a-z][a-z0-9+.-]*://)
    # The second alternative is a password with an unescaped /, ? or #, which cannot be a port.
    (?P<userinfo>[^/?#]*@ | [^/?#:\[]*:(?!\d*(?:[/?#]|$)).*@)?
    (?P<location>[^?#]*)
    (?P<query>.*)""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
# A URL or a request path inside a library's error message.
URL_IN_TEXT = re.compile(r"(?P<url>\w+://\S+)|(?P<path>/[^\s?]*)\?\S+")
PLACEHOLDER_QUERY = "?redacted="
PROSE_KEYS = ("note", "caveat", "text")  # their values are meant for publication, and are not redacted


def redact_url(url: str) -> str:
    """Return the scheme, host and path of `url`. Any other string is returned unchanged."""
    match = URL.fullmatch(url)
    return match["scheme"] + match["location"] if match else url


def redact_message(message: str) -> str:
    """Redact every URL and request path in `message`."""
    return URL_IN_TEXT.sub(lambda match: match["path"] or redact_url(match["url"]), message)


def redact_config(raw_config: Any) -> tuple[Any, dict[str, str]]:
    """Return the config with its URLs redacted, and the complete URLs by checksum or by placeholder."""
    urls: dict[str, str] = {}

    def redact_string(text: str, parent: object) -> str:
        siblings = parent if isinstance(parent, dict) else {}
        if redact_url(text) == text or PLACEHOLDER_QUERY in text or text in map(siblings.get, PROSE_KEYS):
            return text
        if siblings.get("name") == text and "sha256" in siblings:
            urls[str(siblings["sha256"]).lower()] = text
            return redact_url(text)
        placeholder = _make_placeholder(text)
        urls[placeholder] = text
        return placeholder

    return _map_strings(raw_config, redact_string), urls


def export_urls(urls: Mapping[str, str]) -> None:
    """Make the URLs from `redact_config` available to this process and its children."""
    os.environ[ENVIRONMENT_VARIABLE] = json.dumps(urls)


def get_exported_urls() -> dict[str, str]:
    """Return the URLs that `export_urls` stored in the environment."""
    return json.loads(os.environ.get(ENVIRONMENT_VARIABLE, "{}"))


def restore_urls(value: Any) -> Any:
    """Replace each placeholder in `value` with its complete URL."""
    urls = get_exported_urls()
    return _map_strings(value, lambda text, _: urls.get(text, text)) if urls else value


@contextmanager
def redact_exceptions() -> Iterator[None]:
    """Replace an exception that quotes credentials with an InputError that holds its redacted traceback."""
    try:
        yield
    except Exception:
        message = traceback.format_exc().rstrip()
        if get_exported_urls() and redact_message(message) != message:
            raise InputError(redact_message(message)) from None
        raise


def _make_placeholder(url: str) -> str:
    """Without a checksum, the user and the query may select the data, so their digest is part of the cache key."""
    match = URL.fullmatch(url)
    assert match
    user = (match["userinfo"] or "").partition(":")[0]
    digest = hashlib.sha256(f"{user} {match['query']}".encode()).hexdigest()[:8]
    return redact_url(url) + PLACEHOLDER_QUERY + digest


def _map_strings(value: Any, transform: Callable[[str, object], str], parent: object = None) -> Any:
    """Apply `transform(string, its container)` throughout nested lists and dicts."""
    if type(value) is dict:
        return {key: _map_strings(item, transform, value) for key, item in value.items()}
    if type(value) is list:
        return [_map_strings(item, transform, value) for item in value]
    return transform(value, parent) if isinstance(value, str) else value
