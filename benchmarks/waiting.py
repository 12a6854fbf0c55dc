"""Time what users wait for, side by side with another version: python benchmarks/waiting.py --against 60c7b34.

Each version runs in a temporary copy of its files, with this Python environment and its own kernel cache.
"""

import argparse
import math
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import NamedTuple

from timing import OPTIONS, REPEAT_COUNT, load_dataset, print_table
from waiting_cases import CASES

ROOT = Path(__file__).resolve().parents[1]
VERSIONED_PATHS = ("Snakefile", "config", "profiles", "src", "workflow")
PAPER_DATASETS = ("a9a", "w8a")
CASES_FILE = ROOT / "benchmarks/waiting_cases.py"
METHOD_FILE = ROOT / "config/example/my_method.py"
# Simulating the edited method takes about half a second.
STUDY = """\
studies:
  - name: example
    datasets: [synthetic]
    graphs: [ring]
    nodes: 8
    seeds: 10
    iterations: 1000
    targets: [1e-2, 1e-3]
    methods:
      - {method: "my_method.py:MyTracking", label: Mine, step: 0.5, batch: 16}
      - {method: DGET, label: D-GET, step: 0.5, batch: 16}
      - {method: PSGD, step: 0.5, batch: 16}
"""


class Duration(NamedTuple):
    seconds: float
    cpu_seconds: float  # of the command and all its descendants

    def __str__(self) -> str:
        return f"{self.seconds:,.1f} s ({self.cpu_seconds:,.1f} CPU s)"


class Workspace(ExitStack):
    """A temporary copy of `version`, which is a checkout's directory or a commit of this repository."""

    def __init__(self, version: str) -> None:
        super().__init__()
        self.directory = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.copy_files(version, VERSIONED_PATHS)
        self.run_python("-m", "compileall", "-q", "src")  # as `make` does
        (self.directory / "study.yaml").write_text(STUDY, "utf-8")
        shutil.copy(METHOD_FILE, self.directory)

    def copy_files(self, version: str, paths: Sequence[str]) -> None:
        if Path(version).is_dir():
            command = ["tar", "-c", "-C", version, *paths]
        else:
            command = ["git", "-C", str(ROOT), "archive", version, *paths]
        subprocess.run(["tar", "-x"], input=subprocess.check_output(command), cwd=self.directory, check=True)

    def copy_datasets(self) -> None:
        (self.directory / "resources").mkdir()
        for name in PAPER_DATASETS:
            load_dataset(name)  # downloads it to resources/
            shutil.copy(Path("resources", name), self.directory / "resources")

    def run_python(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Run Python here, on this version. The kernel cache is empty at first."""
        variables = {
            "PYTHONPATH": str(self.directory / "src"),
            "NUMBA_CACHE_DIR": str(self.directory / "kernels"),
        }
        command = [sys.executable, *arguments]
        result = subprocess.run(
            command, cwd=self.directory, env=os.environ | variables, capture_output=True, text=True
        )
        if result.returncode or "Nothing to be done" in result.stderr:
            sys.exit(
                f"{result.stdout}{result.stderr}\n{' '.join(arguments)} failed or ran no job; see above."
            )
        return result

    def measure_case(self, name: str) -> float:
        return float(self.run_python(str(CASES_FILE), name).stdout.splitlines()[-1])

    def time_snakemake(self, *arguments: str) -> Duration:
        start_cpu_seconds = get_child_cpu_seconds()
        start_time = time.perf_counter()
        self.run_python("-m", "snakemake", "--cores", "all", *arguments)
        return Duration(time.perf_counter() - start_time, get_child_cpu_seconds() - start_cpu_seconds)

    def time_edit(self) -> Duration:
        """Change a default of the example method to a value that has not run, and run its study."""
        method_file = self.directory / METHOD_FILE.name
        method_file.write_text(method_file.read_text("utf-8").replace("= 0.9", "= 0.91"), "utf-8")
        return self.time_snakemake("--configfile", "study.yaml")


def get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@cache
def time_cold_run(version: str, config_version: str, *arguments: str) -> Duration:
    """Time `version` on the configs of `config_version`, from a fresh copy."""
    with Workspace(version) as workspace:
        workspace.copy_files(config_version, ["config"])
        workspace.copy_datasets()
        return workspace.time_snakemake(*arguments)


def measure_default_run(versions: Sequence[str]) -> list[Duration]:
    return [time_cold_run(version, version) for version in versions]


def measure_equal_work(versions: Sequence[str]) -> list[Duration]:
    return [time_cold_run(version, versions[-1]) for version in versions]


def measure_demo(versions: Sequence[str]) -> list[Duration]:
    return [time_cold_run(version, version, "--configfile", "config/demo.yaml") for version in versions]


def measure_edit(versions: Sequence[str]) -> list[Duration]:
    """Return the shortest of REPEAT_COUNT interleaved reruns. The first run compiles and runs the baselines."""
    with ExitStack() as stack:
        workspaces = [stack.enter_context(Workspace(version)) for version in versions]
        repeats = [[workspace.time_edit() for workspace in workspaces] for _ in range(1 + REPEAT_COUNT)]
    return [min(durations) for durations in zip(*repeats[1:], strict=True)]


COMMANDS: dict[str, tuple[str, Callable[[Sequence[str]], list[Duration]]]] = {
    "default": ("The default run, with a cold kernel cache", measure_default_run),
    "equal": ("The same, with the other version's default config in both", measure_equal_work),
    "demo": ("The demo, with a cold kernel cache", measure_demo),
    "edit": ("An edit and rerun through Snakemake", measure_edit),
}


def print_row(*cells: object) -> list[object]:
    """Print and return a row at once, because the next one may take many minutes."""
    print(*cells, sep="; ", file=sys.stderr)
    return list(cells)


def benchmark_commands(names: Sequence[str], versions: Sequence[str], version_labels: list[str]) -> None:
    rows = []
    for name in names:
        title, measure = COMMANDS[name]
        current, *others = measure(versions)
        ratios = [
            f"**{current.seconds / other.seconds:.2f}** ({current.cpu_seconds / other.cpu_seconds:.2f})"
            for other in others
        ]
        rows.append(print_row(title, current, *others, *ratios))
    ratio_labels = ["Ratio (of CPU time)" for _ in versions[1:]]
    print_table("waiting", ["Command", *version_labels, *ratio_labels], rows)


def benchmark_cases(names: Sequence[str], versions: Sequence[str], version_labels: list[str]) -> None:
    rows = []
    with ExitStack() as stack:
        workspaces = [stack.enter_context(Workspace(version)) for version in versions]
        for workspace in workspaces:
            workspace.copy_datasets()
        for name in names:
            repeats = [
                [workspace.measure_case(name) for workspace in workspaces]
                for _ in range(CASES[name].process_count)
            ]
            values = map(statistics.median, zip(*repeats, strict=True))
            rows.append(
                print_row(
                    CASES[name].title, *("–" if math.isnan(value) else f"{value:,.2f}" for value in values)
                )
            )
    print_table("waiting in Python", ["Case", *version_labels], rows)


def main() -> None:
    tables = {"commands": (COMMANDS, benchmark_commands), "python": (CASES, benchmark_cases)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", choices=[*tables, *COMMANDS, *CASES], help="tables or rows; by default all"
    )
    parser.add_argument("--write", action="store_true", help="also write the tables into the manual")
    parser.add_argument("--against", help="another checkout's directory, or a commit of this repository")
    names = parser.parse_args(namespace=OPTIONS).names or list(tables)
    if OPTIONS.write and not tables.keys() >= set(names):
        parser.error(f"--write replaces whole tables, so name only {' or '.join(tables)}")
    if "equal" in names and not OPTIONS.against:
        parser.error("the row `equal` needs --against")
    other_versions = [OPTIONS.against] if OPTIONS.against else []
    version_labels = ["This version", *(Path(version).name for version in other_versions)]
    for table, (rows, benchmark) in tables.items():
        selected = [row for row in rows if {row, table} & set(names) and (row != "equal" or other_versions)]
        if selected:
            benchmark(selected, [str(ROOT), *other_versions], version_labels)


if __name__ == "__main__":
    main()
