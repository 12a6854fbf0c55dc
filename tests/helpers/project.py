"""Write a config in a working directory, and run the pipeline there as a user does."""

import re
import subprocess
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
TRACES_FILE = "results/s/traces.parquet"  # of the study from `make_study`
RUN_FILES_GLOB = "results/_cache/runs/*/*/*.parquet"
METHOD_SOURCE = """\
from dataclasses import dataclass

@dataclass(frozen=True)
class Mine:
    step: float

    def iterate(self, x, oracle, network):
        while True:
            x = network.mix(x) - self.step * oracle.sampled(x, 2)
            yield x
"""
LIBSVM_ROWS = "".join(f"{(-1) ** index} 1:{index % 5 + 1} 3:{index % 3 - 1.5}\n" for index in range(40))


def make_study(**settings):
    """Return the config of a small study named `s`, updated with `settings`."""
    defaults = {
        "name": "s",
        "datasets": [{"name": "synthetic", "rows": 60, "features": 4}],
        "nodes": 4,
        "seeds": 2,
        "iterations": 20,
        "methods": [{"method": "PSGD", "step": 0.1}],
    }
    return defaults | settings


def write_config(directory, *studies, **top_level_keys):
    directory.mkdir(exist_ok=True)
    text = yaml.safe_dump({"studies": list(studies), **top_level_keys})
    (directory / "config.yaml").write_text(text, encoding="utf-8")


def build_snakemake_command(*arguments, config="config.yaml", snakefile=ROOT / "Snakefile"):
    program = [sys.executable, "-m", "snakemake", "--snakefile", str(snakefile)]
    config_options = ["--configfile", str(config)] if config else []
    return [*program, *arguments, "--cores", "2", *config_options]


def run_snakemake(
    directory,
    *arguments,
    config="config.yaml",
    snakefile=ROOT / "Snakefile",
    succeeds=True,
    command_prefix=(),
    **subprocess_options,
):
    """Run Snakemake in `directory`, assert that its success equals `succeeds`, and return its output."""
    command = [
        *command_prefix,
        *build_snakemake_command(*arguments, config=config, snakefile=snakefile),
    ]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True, **subprocess_options)
    log = result.stdout + result.stderr
    assert (result.returncode == 0) == succeeds, log
    return log


def list_job_rules(log):
    """Return the sorted rule names of the jobs that ran or would run, other than `all` and `explore_notebook`."""
    job_counts = dict(re.findall(r"^(\w+) +(\d+)$", log, re.MULTILINE))
    ignored_names = ("all", "total", "explore_notebook")
    return sorted(
        rule for rule, count in job_counts.items() for _ in range(int(count)) if rule not in ignored_names
    )


def get_modification_times(directory, pattern="results/**/*"):
    return {path: path.stat().st_mtime_ns for path in directory.glob(pattern) if path.is_file()}
