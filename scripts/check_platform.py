"""Exit with advice if pip could not install the dependencies on this machine. It uses the standard library only."""

import os
import platform
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

CONDA_HINT = "Or use environment.yml, which brings its own compiler; see docs/pipeline.md."


def find_obstacle() -> str | None:
    """Return what is missing and what to install, or None."""
    if (sys.platform, platform.machine()) == ("darwin", "x86_64"):
        return (
            "Numba has no wheel for Intel Macs. On Apple silicon, use an arm64 Python; otherwise use Linux."
        )
    reason = "Snakemake's dependency `immutables` has no wheel for this Python, so pip must compile it"
    compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc")[0]
    if not shutil.which(compiler):
        return (
            f"{reason}, but the C compiler {compiler} was not found. Install it, as with `apt install gcc` or "
            f"`xcode-select --install`, or name another in CC. {CONDA_HINT}"
        )
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        package = f"python{sysconfig.get_python_version()}-dev"
        return (
            f"{reason}, but Python.h was not found. Install it, as with `apt install {package}`. {CONDA_HINT}"
        )
    return None


if __name__ == "__main__":
    sys.exit(find_obstacle())
