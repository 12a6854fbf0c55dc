"""Plan the jobs, and define what all rules share."""

import os

from dgetlab.cache import paths
from dgetlab.pipeline import WORKFLOW_ROOT
from dgetlab.pipeline.workflow_context import WorkflowContext

# The inputs and parameters that depend on the config come from its plan, by the pattern of a rule's first output.
context = WorkflowContext(workflow, config)
TARGETS = context.list_targets()
CAPTIONS = WORKFLOW_ROOT / "workflow/report"
LAUNCH = context.launcher_command
RUN_STAGE = f"{LAUNCH} dgetlab.pipeline.run_job"
RUN_MEASURED_STAGE = f"DGETLAB_BENCHMARK={{log:q}} {RUN_STAGE}"  # the job writes a .tsv file beside its log
os.environ.update(DGETLAB_ROOT=str(WORKFLOW_ROOT))  # for envs/dgetlab.yaml


wildcard_constraints:
    dataset=r"\w+",
    method=r"\w+",
    objective=r"\w+",
    split=r"[\w-]+",
    key="[0-9a-f]+",
    study=r"(?!theory/)[^\W_][^/]*",


def declare_figures(files):
    """Return `files` as `update` outputs, with each PNG file in Snakemake's report."""
    options = {"caption": CAPTIONS / "figure.rst", "category": "Figures"}
    outputs = [update(file) for file in files]
    return [report(file, labels={"figure": str(file)}, **options) if file.endswith(".png") else file for file in outputs]


onstart:
    context.handle_start()


onsuccess:
    context.handle_success()


onerror:
    context.handle_error()
