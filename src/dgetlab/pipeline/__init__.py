"""The planner that turns a config into jobs, the stages that run them, and the command-line interface."""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_BUNDLED_DIRECTORY = _PACKAGE_DIRECTORY / "bundled"
# The workflow is inside the package in a wheel, and in the checkout for an editable install.
WORKFLOW_ROOT = _BUNDLED_DIRECTORY if _BUNDLED_DIRECTORY.is_dir() else _PACKAGE_DIRECTORY.parents[1]
SNAKEFILE = str(WORKFLOW_ROOT / "Snakefile")
