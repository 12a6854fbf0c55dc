"""The workflow as a `module` of the Snakefile that docs/pipeline.md shows."""

import re

import pandas as pd
import pytest

from helpers.project import METHOD_SOURCE, ROOT, list_job_rules, make_study, run_snakemake, write_config

pytestmark = pytest.mark.slow


def test_documented_snakefile_builds_and_updates_its_output(tmp_path):
    manual = (ROOT / "docs/pipeline.md").read_text("utf-8")
    (snakefile_source,) = re.findall(r"```snakemake\n(.*?)```", manual, re.DOTALL)
    snakefile = tmp_path / "Snakefile"
    snakefile.write_text(snakefile_source)

    def run_study(succeeds=True, **settings):
        write_config(tmp_path, make_study(name="mine", **settings))
        (tmp_path / "config.yaml").replace(tmp_path / "study.yaml")
        options = ["--rerun-triggers", "mtime"]
        return run_snakemake(tmp_path, *options, config=None, snakefile=snakefile, succeeds=succeeds)

    rules = list_job_rules(run_study())
    assert rules == ["copy_means", "dgetlab_aggregate", "dgetlab_partition", "dgetlab_simulate"]
    assert "Nothing to be done" in run_study()
    assert list_job_rules(run_study(iterations=10)) == ["copy_means", "dgetlab_aggregate", "dgetlab_simulate"]
    assert pd.read_csv(tmp_path / "paper/means.csv").iteration.max() == 10

    (tmp_path / "mine.py").write_text(METHOD_SOURCE.replace("self.step", "self.stpe"))
    assert "stpe" in run_study(succeeds=False, methods=[{"method": "mine.py:Mine", "step": 0.1}])
    assert not (tmp_path / "results/mine/means.csv").exists()
    assert (tmp_path / "results/mine/outdated/means.csv").exists()


def test_module_defines_every_rule_and_keeps_default_target(tmp_path):
    snakefile = tmp_path / "Snakefile"
    snakefile.write_text(
        "from dgetlab.pipeline import SNAKEFILE\n"
        "rule first:\n    output: touch('first.txt')\n"
        "module dgetlab:\n    snakefile: SNAKEFILE\n    config: config\n"
        "use rule * from dgetlab as dgetlab_*\n"
    )
    options = {"config": ROOT / "config/demo.yaml", "snakefile": snakefile}
    assert list_job_rules(run_snakemake(tmp_path, "--dry-run", **options)) == ["first"]
    rules = list_job_rules(run_snakemake(tmp_path, "dgetlab_all", "--dry-run", **options))
    assert {"dgetlab_tune", "dgetlab_draw_figures", "dgetlab_check_theory", "dgetlab_judge"} < set(rules)
