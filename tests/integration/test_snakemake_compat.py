"""Each private interface in `snakemake_compat` behaves as expected in the installed Snakemake."""

import json
import re

import pytest

from helpers.project import run_snakemake

pytestmark = pytest.mark.slow
SNAKEFILE_SOURCE = """\
import json
from dgetlab.pipeline import snakemake_compat as compat

def print_values(**values):
    print("values:", json.dumps(values, default=str))

print_values(
    is_main_process=compat.is_main_process(workflow),
    is_module=compat.is_module(workflow),
    uses_conda=compat.uses_conda(workflow),
    uses_deployment=compat.uses_deployment(workflow),
    core_count=compat.get_local_core_count(workflow),
    config_arguments=compat.get_config_arguments(workflow),
    config_files=[file.name for file in compat.take_config_files(workflow)],
)
compat.add_causes_to_job_errors()
compat.call_before_jobs(
    workflow, lambda outputs: print_values(pending=sorted(outputs), has_started=os.path.exists("pending.txt"))
)

onstart:
    had_rate_limit = workflow.scheduler.job_rate_limiter is not None
    compat.disable_local_rate_limit(workflow)
    print_values(
        rate_limits=[had_rate_limit, workflow.scheduler.job_rate_limiter is not None],
        has_remote_executor=compat.has_remote_executor(workflow),
        spawned_config_option=workflow.spawned_job_args_factory.get_configfiles_arg(),
    )

module inner:
    snakefile: "inner.smk"

use rule * from inner

rule existing:
    output: touch("existing.txt")

rule pending:
    input: "existing.txt"
    output: touch("pending.txt")

rule failing:
    log: "failing.log"
    shell: "printf 'first\\\\nthe cause\\\\n' > {log}; false"

rule spawned:
    run: pass
"""
MODULE_SOURCE = """\
import json
from dgetlab.pipeline import snakemake_compat as compat

values = {"inner_is_module": compat.is_module(workflow), "main": compat.get_main_snakefile(workflow).name}
print("values:", json.dumps(values))
"""


def run_probe(directory, *arguments, **options):
    """Run the Snakefile above, and return its log and the last printed value of each name."""
    (directory / "Snakefile").write_text(SNAKEFILE_SOURCE)
    (directory / "inner.smk").write_text(MODULE_SOURCE)
    (directory / "config.yaml").write_text("key: 1")
    (directory / "existing.txt").touch()
    log = run_snakemake(directory, *arguments, snakefile=directory / "Snakefile", **options)
    values = {}
    for text in re.findall(r"^values: (.*)", log, re.MULTILINE):
        values |= json.loads(text)
    return log, values


def test_local_run_exposes_settings_pending_outputs_and_causes(tmp_path):
    log, values = run_probe(tmp_path, "pending", "failing", "--config", "rate=1e-3", succeeds=False)
    assert values == {
        "is_main_process": True,
        "is_module": False,
        "inner_is_module": True,
        "main": "Snakefile",
        "uses_conda": False,
        "uses_deployment": False,
        "has_remote_executor": False,
        "core_count": 2,
        "config_arguments": ["rate=1e-3"],
        "config_files": ["config.yaml"],
        "spawned_config_option": "",
        "rate_limits": [True, False],
        "pending": ["pending.txt"],
        "has_started": False,
    }
    assert "message: the cause" in log


def test_callback_runs_without_hooks_and_spawned_job_is_detected(tmp_path):
    log, values = run_probe(tmp_path, "spawned", "--no-hooks")
    assert "rate_limits" not in values
    assert "pending" in values
    assert '"is_main_process": false' in log


@pytest.mark.parametrize("option", ["--dry-run", "--touch"])
def test_callback_is_skipped_if_no_job_executes(tmp_path, option):
    _, values = run_probe(tmp_path, "pending", option)
    assert "pending" not in values


def test_cluster_and_conda_are_detected_while_parsing(tmp_path):
    _, values = run_probe(tmp_path, "--list-rules", "--jobs", "100", "--sdm", "conda")
    assert values["core_count"] is None
    assert values["uses_conda"]
    assert values["uses_deployment"]
