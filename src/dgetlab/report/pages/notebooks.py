"""Build a notebook from its jupytext source, and execute it."""

from pathlib import Path

import jupytext
import nbformat
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbconvert import HTMLExporter

from dgetlab.core.files import write_text
from dgetlab.report.pages.html import TEMPLATE_DIRECTORY, write_page


def execute_notebook(source: str, output_path: Path, claims_page: str | None) -> None:
    """Write the executed notebook and an HTML copy. In both, the code cells are initially collapsed.

    Args:
        source: The notebook in jupytext's percent format.
        output_path: The .ipynb file. Its directory is the working directory of the kernel.
        claims_page: The relative URL of the claims page, if the HTML copy should link to it.
    """
    notebook = jupytext.reads(source, fmt="py:percent")
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.metadata.jupyter = {"source_hidden": True}
    # With no kernel directories, the kernel is this interpreter, whatever kernels the user has installed.
    kernel_manager = AsyncKernelManager(
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), transport_encryption="auto"
    )
    client = NotebookClient(notebook, km=kernel_manager, record_timing=False)
    client.execute(cwd=str(output_path.parent), cleanup_kc=True)
    write_text(output_path, nbformat.writes(notebook))
    # Formulas are plain Unicode, so the page loads no external script.
    exporter = HTMLExporter(
        template_name="basic",
        template_file=str(TEMPLATE_DIRECTORY / "cells.html.j2"),
        exclude_output_prompt=True,
    )
    body, _ = exporter.from_notebook_node(notebook)
    write_page(
        output_path.with_suffix(".html"),
        TEMPLATE_DIRECTORY / "notebook.html",
        body=body,
        name=notebook.cells[0].source.splitlines()[0].lstrip("# "),
        claims_page=claims_page,
    )
