"""Redaction of URLs, alone and in a config."""

import pytest

from dgetlab.core.credentials import redact_config, redact_url


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://u:p@w@host:8/a@b.csv?t=1#f", "https://host:8/a@b.csv"),
        ("HTTP://u:p/w#d@host/a", "HTTP://host/a"),
        ("http://[::1]:8/a@b", "http://[::1]:8/a@b"),
        ("data/what?.csv", "data/what?.csv"),
    ],
)
def test_redaction_keeps_the_scheme_host_and_path(url, expected):
    assert redact_url(url) == expected


def test_redacted_config_depends_on_query_but_not_password():
    def redact_argument(url):
        return redact_config({"arguments": {"url": url}})[0]

    assert (
        redact_argument("db://u:a@host/x?v=1")
        == redact_argument("db://u:b@host/x?v=1")
        != redact_argument("db://u:a@host/x?v=2")
    )
    assert redact_config({"note": "https://host/x?id=1"})[0] == {"note": "https://host/x?id=1"}
