"""Escape text for Matplotlib and the current font. A user's text is never interpreted as mathtext or as LaTeX."""

import re

import matplotlib as mpl

from dgetlab.report.render.latex import (
    BASELINE_CHARACTERS,
    SUPERSCRIPT_CHARACTERS,
    escape_latex_label,
    format_superscript,
)
from dgetlab.report.style import has_tex_font

# TeX fonts have other glyphs at the code points of these ASCII characters, so they are written as mathtext.
ASCII_MATHTEXT = {
    "<": "<",
    ">": ">",
    "|": "|",
    "_": r"\_",
    "{": r"\{",
    "}": r"\}",
    "\\": r"\backslash",
    '"': "''",
}
# Superscripts, a letter with a combining macron, the characters above, and any non-ASCII character.
MISSING_IN_TEX_FONTS = re.compile(rf"[{SUPERSCRIPT_CHARACTERS}]+|\w\u0304|[<>|_{{}}\\\"]|[^\x00-\x7f]")


def escape_text(text: object) -> str:
    """Return a string that Matplotlib renders as `str(text)` under the current rcParams."""
    if mpl.rcParams["text.usetex"]:
        return "\n".join(map(escape_latex_label, str(text).split("\n")))
    escaped = str(text).replace("$", "\0")  # a placeholder, because the mathtext below adds delimiters
    if has_tex_font():
        escaped = MISSING_IN_TEX_FONTS.sub(lambda match: f"${_convert_to_mathtext(match[0])}$", escaped)
        escaped = escaped.replace("$$", "")
    return escaped.replace("\0", r"\$")


def format_power_of_ten(exponent: int) -> str:
    """Return text such as "10⁻³"."""
    return "10" + str(exponent).translate(str.maketrans(BASELINE_CHARACTERS, SUPERSCRIPT_CHARACTERS))


def _convert_to_mathtext(symbol: str) -> str:
    if symbol[0] in SUPERSCRIPT_CHARACTERS:
        return "{}" + format_superscript(symbol)
    if len(symbol) == 2:  # a letter and a combining macron
        return rf"\bar{{{symbol[0]}}}"
    return "{" + (ASCII_MATHTEXT.get(symbol) or rf"\mathrm{{{symbol}}}") + "}"
