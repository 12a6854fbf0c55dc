"""The command's message for a config file that cannot be read."""

import sys

import pytest

from dgetlab.pipeline import cli


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        (b"studies:\n  - {name: s\n  - {name: t}\n", [], "line 2: the brace { is not closed"),
        (b"studies:\n  - name: 's\n", [], "line 2: the quote is not closed"),
        (b"studies:\n\t- name: s\n", [], "line 2: YAML does not allow a tab"),
        (b"studies:\n  - name: s\n   nodes: 3\n", [], "line 3: .*indentation"),
        (b"studies: *nothing\n", [], "line 1: found undefined alias"),
        ("studies:\n  - name: é\n".encode("latin-1"), [], "line 2: .*save the file as UTF-8"),
        ("studies: []".encode("utf-16"), [], "save the file as UTF-8"),
        (b"", [], "is empty"),
        (b"- name: s\n", [], "not a mapping"),
        (None, [], "c.yaml cannot be read: No such file"),
        (b"studies: []", ["results/s/report.html"], "put a target before --configfile"),
    ],
)
def test_unreadable_config_exits_with_one_line(tmp_path, monkeypatch, content, arguments, message):
    monkeypatch.chdir(tmp_path)
    if content is not None:
        (tmp_path / "c.yaml").write_bytes(content)
    monkeypatch.setattr(sys, "argv", ["dgetlab", "--cores", "1", "--configfile", "c.yaml", *arguments])
    with pytest.raises(SystemExit, match=message) as exit_info:
        cli.main()
    assert "\n" not in str(exit_info.value)
