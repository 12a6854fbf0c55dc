"""Convert the cells of one column to numbers or labels. The index of a column holds its row numbers, for errors."""

from pathlib import Path

import numpy as np
import pandas as pd

from dgetlab.core.arrays import Floats, Mask
from dgetlab.core.errors import InputError
from dgetlab.data.labels import Labels, normalize_class_name

MISSING_VALUE_MARKERS = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?"]
MISSING_VALUES = ["", *MISSING_VALUE_MARKERS]


def find_missing_cells(column: pd.Series) -> Mask:
    """Return whether each cell is empty or one of `MISSING_VALUE_MARKERS`. Among declared categories, only ? is."""
    is_missing = column.isna()
    if isinstance(column.dtype, pd.CategoricalDtype):
        is_missing |= convert_to_strings(column).isin(["", "?"])
    elif not pd.api.types.is_numeric_dtype(column):
        is_missing |= convert_to_strings(column).isin(MISSING_VALUES)
    return is_missing.to_numpy()


def convert_to_names(path: str | Path, column: pd.Series, decimal: str) -> pd.Series:
    """Return the cells as the names of categories or nodes. Equal numbers, such as 1 and 1.0, get one name."""
    is_invalid = find_missing_cells(column)
    if column.dtype == object:
        is_invalid = is_invalid | column.map(lambda cell: isinstance(cell, bytes)).to_numpy()
    if is_invalid.any():
        raise make_cell_error(path, column, int(is_invalid.argmax()), decimal)
    return convert_to_strings(column).str.normalize("NFC").str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)


def parse_numbers(path: str | Path, column: pd.Series, decimal: str) -> Floats:
    values = coerce_to_numbers(column, decimal)
    is_invalid = ~np.isfinite(values)
    if is_invalid.any():
        raise make_cell_error(path, column, int(is_invalid.argmax()), decimal)
    return values


def parse_labels(path: str | Path, column: pd.Series, decimal: str) -> Labels:
    """Return numbers if any cell is a number, so that text among them is an error, and otherwise strings."""
    if any(np.isfinite(coerce_to_numbers(column, separator)).any() for separator in {".", decimal}):
        return parse_numbers(path, column, decimal)
    labels = convert_to_strings(column)
    is_invalid = find_missing_cells(column) | labels.str.fullmatch(r"[-+]?[\d.]*,\d+|b'.*'")
    if is_invalid.any():
        raise make_cell_error(path, column, int(is_invalid.to_numpy().argmax()), decimal)
    spellings = labels.drop_duplicates()
    variants = spellings[spellings.map(normalize_class_name).duplicated()]
    if len(variants):
        raise InputError(
            f"{path}, row {variants.index[0]}, column {column.name!r}: the class {variants.iloc[0]!r} also occurs "
            "with other capitals or a full stop. Use one spelling, or number the classes if these differ."
        )
    return labels.to_numpy(object)


def convert_to_strings(column: pd.Series) -> pd.Series:
    return column.astype(object).map(str, na_action="ignore").astype("str").str.strip()


def coerce_to_numbers(column: pd.Series, decimal: str) -> Floats:
    """Return the cells as float64, with NaN for a non-numeric cell. True and false become 1 and 0."""
    if not pd.api.types.is_numeric_dtype(column):
        text = convert_to_strings(column).str.lower().replace({"true": "1", "false": "0"})
        if decimal == ",":
            text = text.mask(text.str.contains(".", regex=False)).str.replace(",", ".")
        # pandas only identifies the numbers, because its parser can be wrong in the last digit.
        is_number = pd.to_numeric(text, errors="coerce").notna()
        column = text.where(is_number).map(float, na_action="ignore")
    return column.to_numpy(np.float64, na_value=np.nan)


def make_cell_error(path: str | Path, column: pd.Series, row_index: int, decimal: str) -> InputError:
    cell = column.iloc[row_index]
    text = str(cell).strip()
    is_numeric_text = not text.strip("+-0123456789.,eE")
    if pd.isna(cell) is True or text in MISSING_VALUES:
        cause = "the value is missing. Fill it in, or set `missing` to drop, which removes such rows."
    elif isinstance(cell, bytes):
        cause = "the text is not UTF-8. Save the file as UTF-8 text."
    elif isinstance(cell, float):
        cause = "the value is infinite."
    elif decimal == "," and "." in text and is_numeric_text:
        cause = f'{text!r} has a dot, but `decimal` is ",". Write decimal commas and no thousands separators.'
    elif "," in text and is_numeric_text:
        cause = f'{text!r} has a comma. For decimal commas set `decimal` to ",", and write no thousands separators.'
    else:
        cause = (
            f"{text[:40]!r} is text and not a number. Correct the cell, list the column under `drop_columns`, or "
            "encode it: `categorical: one_hot` encodes every column of text only, and `categorical_columns` any other."
        )
    return InputError(f"{path}, row {column.index[row_index]}, column {column.name!r}: {cause}")
