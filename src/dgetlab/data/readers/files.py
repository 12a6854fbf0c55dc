"""Open input files, which may be compressed, and read their lines. The graph readers use this module too."""

import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal

lazy from xopen import xopen

from dgetlab.core.errors import InputError

COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz")
SPREADSHEET_SUFFIXES = (".xlsx", ".xls", ".ods")
LOADER_HINT = 'in a function of your own; see "Your own loader" in docs/data.md.'
SIGNATURE_SIZE = 512
# The files that no reader takes, by a pattern of their first SIGNATURE_SIZE bytes.
UNSUPPORTED_SIGNATURES = {
    rb"MATLAB 7\.3": "a MATLAB v7.3 file. Save it again with the option -v7, or read it with h5py",
    rb"# Created by Octave": "Octave's text format. Save it again with the option -v7, or read it",
    rb"\x89HDF": "an HDF5 file. Read it with h5py",
    rb"\x80[\x02-\x05]|\([dl]p\d\n|cnumpy\.": "a Python pickle, which can run any code. If you trust it, read it",
    rb"PK.{28}[^\0]*data\.pkl": "a PyTorch file. Read it with torch.load",
    rb"ARROW1|FEA1": "an Arrow or Feather file. Save it as Parquet, or read it with pandas.read_feather",
    rb"RD[XAB]\d\n|X\n\0\0\0": "an R data file. Save it with write.csv, or read it with pyreadr",
    rb"SQLite format": "an SQLite database. Read it with pandas.read_sql",
    rb"<stata_dta>": "a Stata file. Read it with pandas.read_stata",
    rb"\$FL[23]": "an SPSS file. Read it with pandas.read_spss",
}
# The binary formats that have a reader, by the same kind of pattern.
FORMAT_SIGNATURES = {"mat": rb"MATLAB 5\.0", "npy": rb"\x93NUMPY", "parquet": rb"PAR1\x15"}
TAR_SIGNATURE = rb".{257}ustar"
# An error value such as #N/A at the start of a field. Parsed as a comment, it would drop the rest of its line.
SPREADSHEET_ERROR = re.compile(
    r"(?:[^#]*[,;:]\s?|[^#:]*\t|\s*)(#(?:N/A|NAME\?|(?:DIV/0|REF|VALUE|NUM|NULL|SPILL|CALC)!))(?=\s*$|[\s,;]+[-+.\d#])"
)


@contextmanager
def open_input(path: str | Path, mode: Literal["rt", "rb"]) -> Iterator[IO[Any]]:
    """Open a plain or compressed file, and convert I/O errors to `InputError`. Text is decoded as UTF-8."""
    text_options: dict[str, Any] = {"encoding": "utf-8-sig", "errors": "replace"} if mode == "rt" else {}
    try:
        with xopen(path, mode, threads=0, **text_options) as file:
            yield file
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from None


def read_bytes(path: str | Path) -> io.BytesIO:
    """Return the decompressed content of a file, for a parser that seeks."""
    with open_input(path, "rb") as file:
        return io.BytesIO(file.read())


@contextmanager
def convert_parser_errors(path: str | Path, format_name: str) -> Iterator[None]:
    """Report any exception of the enclosed library call as a damaged file. Parsers document no closed set of them."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error)[:200]}"
        raise InputError(
            f"{path}: cannot be read as {format_name}; the file is corrupt, or not the format that its suffix implies "
            f"({cause})"
        ) from None


def check_signature(path: str | Path, format_name: str) -> None:
    """Reject a file whose first bytes show another format than `format_name`, and name that format."""
    signature = _read_signature(path)
    for pattern, description in UNSUPPORTED_SIGNATURES.items():
        if re.match(pattern, signature, re.DOTALL):
            raise InputError(f"{path}: this is {description} {LOADER_HINT}")
    for actual_format, pattern in FORMAT_SIGNATURES.items():
        if actual_format != format_name and re.match(pattern, signature):
            raise InputError(
                f"{path}: the format of this file is {actual_format}, not {format_name}. End its name in "
                f".{actual_format}, or set `format`."
            )


def get_suffix(path: str | Path) -> str:
    """Return the suffix of `path` in lower case, ignoring a compression suffix: ".csv" for "a.CSV.gz"."""
    path = Path(Path(path).name.lower())
    return (Path(path.stem) if path.suffix in COMPRESSION_SUFFIXES else path).suffix


def iter_content_lines(path: str | Path) -> Iterator[tuple[int, str]]:
    """Yield (line number, text) for each line that is not blank after `strip_comment`."""
    with open_input(path, "rt") as file:
        for line_number, line in enumerate(file, start=1):
            if (content := strip_comment(path, line_number, line)).strip():
                yield line_number, content


def strip_comment(path: str | Path, line_number: int, line: str) -> str:
    """Return `line` without its # comment and outer spaces. Outer tabs are kept, because they delimit fields."""
    if "\0" in line:
        raise make_binary_file_error(path, line_number)
    if "#" in line and (match := SPREADSHEET_ERROR.match(line)):
        raise InputError(f"{path}, line {line_number}: {match[1]} is a spreadsheet's error, not a number")
    return line.partition("#")[0].strip(" \r\n")


def make_binary_file_error(path: str | Path, line_number: int) -> InputError:
    """Return the error for a text file with a NUL character, with a hint for its probable format."""
    if get_suffix(path) in SPREADSHEET_SUFFIXES:
        return InputError(f"{path}: this is a binary spreadsheet format; save the sheet as CSV")
    check_signature(path, "text")
    if zipfile.is_zipfile(path) or re.match(TAR_SIGNATURE, _read_signature(path), re.DOTALL):
        return InputError(f"{path}: this is an archive; unpack it, and pass the path of the extracted file")
    return InputError(f"{path}, line {line_number}: this is binary or UTF-16; save it as UTF-8 text")


def _read_signature(path: str | Path) -> bytes:
    with open_input(path, "rb") as file:
        return bytes(file.read(SIGNATURE_SIZE))
