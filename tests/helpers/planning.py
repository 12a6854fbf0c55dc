"""Build a plan in this process."""

from dgetlab.pipeline.config import load_config
from dgetlab.pipeline.planner import Plan
from dgetlab.plugins.loader import import_location
from helpers.project import ROOT


def build_plan(*studies, core_count=None, **top_level_keys):
    """Return the plan of `studies`, or that of the paper's config if there are none."""
    import_location.cache_clear()  # another test may have imported a file of the same name
    overrides = top_level_keys | ({"studies": list(studies)} if studies else {})
    config, _ = load_config(overrides, (), ROOT / "config/config.yaml")
    return Plan(config, ROOT / "workflow/notebooks/theory_check.py", "figures", core_count)


def list_jobs(plan, stage):
    return [job for job in plan.jobs.values() if job.stage == stage]
