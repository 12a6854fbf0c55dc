"""Jobs that publish into a directory with users' files, other jobs' files and committed files."""

import shutil
import subprocess

import pytest

from dgetlab.cache import output_directory
from dgetlab.cache.output_directory import OutputDirectory
from helpers.project import ROOT

requires_git = pytest.mark.skipif(not shutil.which("git"), reason="needs Git")


def publish_files(directory, stage, contents):
    with OutputDirectory(directory, stage).publish_files() as staging_directory:
        for name, text in contents.items():
            (staging_directory / name).write_text(text)


def run_git(directory, *arguments):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, check=True).stdout


@pytest.fixture
def figures_directory(tmp_path):
    """paper_figures/ in a repository with two committed figures and no manifest."""
    directory = tmp_path / "paper_figures"
    directory.mkdir()
    for name in ("figure3.png", "figure4.png"):
        (directory / name).write_text("committed")
    shutil.copy(ROOT / ".gitignore", tmp_path)
    run_git(tmp_path, "init")
    run_git(tmp_path, "add", ".")
    run_git(tmp_path, "commit", "--message", "Add figures")
    return directory


@requires_git
def test_checkout_figures_are_replaced_without_warning(figures_directory, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(output_directory, "CHECKOUT", tmp_path)
    OutputDirectory(figures_directory, "first").clear_outputs([str(figures_directory / "figure3.png")])
    assert run_git(tmp_path, "status", "--short") == ""
    publish_files(figures_directory, "first", {"figure3.png": "committed", "figure3.csv": "points"})
    publish_files(figures_directory, "second", {"figure4.png": "other fonts"})
    assert run_git(tmp_path, "status", "--short") == " M paper_figures/figure4.png\n"
    assert capsys.readouterr().err == ""

    (figures_directory / "figure3.png").write_text("edited")
    publish_files(figures_directory, "first", {"figure3.png": "committed"})
    assert (figures_directory / "kept/figure3.png").read_text() == "edited"
    assert (figures_directory / "figure4.png").read_text() == "other fonts"


@requires_git
def test_file_in_another_repository_is_kept(figures_directory):
    publish_files(figures_directory, "first", {"figure3.png": "generated"})
    assert (figures_directory / "kept/figure3.png").read_text() == "committed"
