"""Read ARFF, the table format of Weka and OpenML."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
lazy import arff

from dgetlab.core.errors import InputError
from dgetlab.data.readers.base import ParsedFile, select_columns
from dgetlab.data.readers.files import convert_parser_errors, open_input
from dgetlab.data.readers.tables import parse_frame

if TYPE_CHECKING:
    from dgetlab.data.readers.formats import ReaderOptions

ATTRIBUTE_NAME = r"""^(@attribute (?:'.*?'|".*?"|[^\s'"]+)[ \t]+)"""
# In Weka, `integer` is a synonym of `numeric`. The parser would truncate its values.
INTEGER_ATTRIBUTE = re.compile(ATTRIBUTE_NAME + r"integer\b.*", re.IGNORECASE | re.MULTILINE)
DATE_ATTRIBUTE = re.compile(
    ATTRIBUTE_NAME + r"date\b.*", re.IGNORECASE | re.MULTILINE
)  # the parser has no such type
DECLARATION_KEYWORD = re.compile(r"^\s*(@attribute|@relation)\s+", re.IGNORECASE | re.MULTILINE)


def read_arff(path: str | Path, options: ReaderOptions) -> ParsedFile:
    """Read a dense or sparse table. A nominal attribute of over two values is categorical, even with numerals."""
    with open_input(path, "rt") as file, convert_parser_errors(path, "ARFF"):
        text = DECLARATION_KEYWORD.sub(r"\1 ", file.read())  # the parser accepts no tab there
        text = INTEGER_ATTRIBUTE.sub(r"\1numeric", text)
        content = arff.loads(DATE_ATTRIBUTE.sub(r"\1string", text))
    types = dict(content["attributes"])
    feature_names = select_columns(path, list(types), options).feature_names
    nominal_names = [name for name in feature_names if isinstance(types[name], list) and len(types[name]) > 2]
    frame = pd.DataFrame(content["data"], columns=list(types))
    frame = frame.astype({name: "category" for name in types if isinstance(types[name], list)})
    parsed = parse_frame(path, frame, options)
    if options.categorical:
        return parsed._replace(nominal_names=parsed.nominal_names.union(nominal_names))
    for name in nominal_names:
        if name not in parsed.nominal_names:
            raise InputError(
                f"{path}: the attribute {name!r} is nominal. Set `categorical` to one_hot, or list it under "
                "`drop_columns`."
            )
    return parsed
