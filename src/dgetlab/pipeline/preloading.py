"""Import the libraries once per command: in Snakemake's process for planning, and from there for all local jobs."""

import gc
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

lazy from dgetlab.cache.hashing import get_library_versions
lazy from dgetlab.cache.jobs import get_specification_path
lazy from dgetlab.pipeline.fork_server import ForkServer

JOB_MODULE = "dgetlab.pipeline.run_job"
# Arrow's own memory pool would retain 100 MB or more. OpenBLAS starts its threads on import, and they spin at first.
IMPORT_ENVIRONMENT = {"ARROW_DEFAULT_MEMORY_POOL": "system", "OPENBLAS_NUM_THREADS": "1"}
FONT_MODULE = "dgetlab.report.render.fonts"
TABLE_MODULES = ("scipy.special", "pyarrow.pandas_compat", "pandas.io.formats.csvs")
# The server cannot start or finish a job during an import, so Matplotlib is imported in parts.
DRAWING_MODULES = (
    "matplotlib",
    "matplotlib.text",
    "matplotlib.axes",
    "matplotlib.backends.backend_pdf",
    "matplotlib.pyplot",
    "fontTools.subset",
    FONT_MODULE,
    "pylatexenc.latexencode",
)
NUMBA_MODULE = "numba.core.registry"
KERNEL_STAGES = ("solve", "tune", "simulate", "experiment", "simulate_published")


@contextmanager
def optimize_imports() -> Iterator[None]:
    """Apply IMPORT_ENVIRONMENT, and skip garbage collection, which among imported objects only takes time."""
    added_variables = {name: value for name, value in IMPORT_ENVIRONMENT.items() if name not in os.environ}
    os.environ.update(added_variables)
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        for name in added_variables:
            del os.environ[name]


def import_planner() -> None:
    """Import the planner, and with it most libraries that jobs need."""
    with optimize_imports():
        import_module("dgetlab.pipeline.config_source")
        get_library_versions()  # the jobs inherit its result


def start_fork_server() -> ForkServer:
    """Start a server that imports each stage before it forks that stage's first job."""
    return ForkServer(_preload_module, _list_modules, [NUMBA_MODULE])


def list_stage_modules(stage_module: str) -> list[str]:
    """Return `stage_module`, and the modules that its jobs would take long to import or initialize."""
    stage = stage_module.rpartition(".")[2]
    if stage in KERNEL_STAGES:
        return [stage_module, NUMBA_MODULE]
    if stage.startswith("draw"):
        return [*TABLE_MODULES, *DRAWING_MODULES, stage_module]
    return [*TABLE_MODULES, stage_module] if stage == "aggregate" else [stage_module]


def _preload_module(name: str) -> None:
    """Import a module, and do the work that it does once per process on first use."""
    module = import_module(name)
    if name == NUMBA_MODULE:
        module.cpu_target.target_context.refresh()
    elif name == FONT_MODULE:
        with module.use_subset_font():
            pass


def _list_modules(arguments: list[str]) -> list[str]:
    """Return the modules that the launcher's `arguments` need."""
    if arguments[0] != JOB_MODULE:
        return []
    return list_stage_modules(json.loads(get_specification_path(arguments[-1]).read_bytes())["module"])
