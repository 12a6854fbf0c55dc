"""A subset of the default font. Embedding the full font takes most of the time of writing a PDF."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import matplotlib as mpl
from matplotlib import font_manager
lazy from fontTools import subset

from dgetlab.report.style import FALLBACK_FONT

SUBSET_FAMILY = "DejaVu Sans for dgetlab"

SUBSET_CODE_POINTS = [*range(0x20, 0x7F), *map(ord, "²³¹⁰⁴⁵⁶⁷⁸⁹⁻−–×÷≥√εőé≤∞±↑’“”\u0304\u00a0")]
FONT_VARIANT_PARAMS = ("font.weight", "font.style", "axes.titleweight", "axes.labelweight")


@contextmanager
def use_subset_font() -> Iterator[None]:
    """If the font is Matplotlib's default, use the subset, with the full font as the fallback for other characters."""
    params = mpl.rcParams
    is_default_font = (
        params["font.family"] == ["sans-serif"] and params["font.sans-serif"][0] == FALLBACK_FONT
    )
    is_regular = all(params[key] == "normal" for key in FONT_VARIANT_PARAMS)
    if is_default_font and is_regular and not params["text.usetex"]:
        _register_subset_font()
        with mpl.rc_context({"font.family": [SUBSET_FAMILY, FALLBACK_FONT]}):
            yield
    else:
        yield


@cache
def _register_subset_font() -> tempfile.TemporaryDirectory[str]:
    """Return the directory of the font file. The cache keeps it alive until the process exits."""
    options = subset.Options(layout_features=[], legacy_kern=True, name_IDs=["*"], recalc_timestamp=False)
    options.drop_tables += ["FFTM", "MATH", "GSUB", "GPOS", "GDEF"]
    font = subset.load_font(font_manager.findfont(FALLBACK_FONT), options)
    subsetter = subset.Subsetter(options)
    subsetter.populate(unicodes=SUBSET_CODE_POINTS)
    subsetter.subset(font)
    directory = tempfile.TemporaryDirectory()
    path = Path(directory.name, "subset.ttf")
    font.save(path)
    font_manager.fontManager.ttflist.append(
        font_manager.FontEntry(fname=str(path), name=SUBSET_FAMILY, weight=400, size="scalable")
    )
    return directory
