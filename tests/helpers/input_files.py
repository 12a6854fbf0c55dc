"""Write the input files of reader tests."""

import bz2
import gzip
import lzma

# Each function encodes a text in a way that must not change what a reader returns.
TEXT_VARIANTS = {
    "clean": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", " \n\n  \n")).encode(),
    "comments": lambda text: ("# é\n" + text.replace("\n", " # 9:9\n")).encode("latin-1"),
    "no final newline": lambda text: text.strip().encode(),
    "gzip": lambda text: gzip.compress(text.encode("utf-8-sig"), mtime=0),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
}


def write_input(path, content):
    """Write `content` and return `path`. `content` is a string, bytes, or a function that writes to a path."""
    path.parent.mkdir(exist_ok=True)
    if callable(content):
        content(path)
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
