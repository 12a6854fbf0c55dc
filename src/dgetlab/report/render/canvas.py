"""Save Matplotlib figures."""

import io
import logging
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from dgetlab.core.files import atomic_write

DPI = 170
EMPTY_METADATA = {"CreationDate": None, "Producer": None, "Creator": None}  # makes a PDF reproducible


def encode_png(figure: Figure) -> bytes:
    """Render `figure` as PNG. The bytes are reproducible, because no date or version is written."""
    figure.canvas.draw()
    image = Image.fromarray(np.asarray(figure.canvas.buffer_rgba()))
    buffer = io.BytesIO()
    image.convert("RGB").save(buffer, "png", dpi=(figure.dpi, figure.dpi), compress_level=2)
    FigureCanvasAgg(figure)  # frees the pixel buffer, which the figure's reference cycles would keep alive
    return buffer.getvalue()


def save_figure(figure: Figure, stem: str | Path, formats: Iterable[str] = ("png", "pdf")) -> set[str]:
    """Write `figure` to `stem` with each of the suffixes in `formats`. Return the characters that the font lacks."""
    with _collect_missing_glyphs() as missing_glyphs:
        for suffix in formats:
            with atomic_write(f"{stem}.{suffix}") as temporary_path:
                if suffix == "png":
                    temporary_path.write_bytes(encode_png(figure))
                else:
                    figure.savefig(temporary_path, format=suffix, metadata=EMPTY_METADATA)
    return missing_glyphs


def describe_missing_glyphs(characters: set[str]) -> list[str]:
    """Return a list with one warning that names `characters`, or an empty list if there are none."""
    if not characters:
        return []
    return [
        f"The figures' font lacks the characters {' '.join(sorted(characters))}, so the PNG and PDF files show boxes "
        "for them. Under `style`, set a `font` that has them."
    ]


@contextmanager
def _collect_missing_glyphs() -> Iterator[set[str]]:
    """Collect the characters in a set, and suppress Matplotlib's warning for each of them in each figure."""
    missing_glyphs: set[str] = set()

    def filter_log_record(record: logging.LogRecord) -> bool:  # mathtext logs instead of warning
        code_points = re.findall(r"glyph for .*\[U\+(\w+)\]", record.getMessage())
        missing_glyphs.update(chr(int(code_point, 16)) for code_point in code_points)
        return not code_points

    # fontTools warns about the creation timestamps of the TeX fonts.
    logging.getLogger("fontTools.ttLib.tables._h_e_a_d").setLevel(logging.ERROR)
    logger = logging.getLogger("matplotlib.mathtext")
    logger.addFilter(filter_log_record)
    try:
        with warnings.catch_warnings(record=True) as caught_warnings:
            warnings.simplefilter("always")
            yield missing_glyphs
    finally:
        logger.removeFilter(filter_log_record)
    for warning in caught_warnings:
        if match := re.match(r"Glyph (\d+)", str(warning.message)):
            missing_glyphs.add(chr(int(match[1])))
        elif "currently does not support" not in str(warning.message):
            warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)
