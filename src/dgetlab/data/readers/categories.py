"""Encode the categorical columns of tables as one-hot features. The training files decide the categories."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import scipy.sparse as sp

from dgetlab.core.errors import InputError, error_context
from dgetlab.data.dataset import SPARSE_DENSITY_THRESHOLD, match_columns
from dgetlab.data.labels import normalize_class_name
from dgetlab.data.readers.base import ParsedFile, describe_columns, format_names
from dgetlab.data.readers.cells import coerce_to_numbers, convert_to_names, parse_numbers

if TYPE_CHECKING:
    from dgetlab.data.readers.formats import ReaderOptions

MIN_IDENTIFIER_ROWS = 20  # from this many rows on, text that differs in every row is taken for an identifier
NUMBER_WITH_COMMA = r"[-+]?[\d.]*,[\d.,]+"
DECLARATION_HINT = "If each value is a category, list the column under `categorical_columns`."

type Categories = dict[str, list[str]]  # the sorted values of each categorical column, by its name


def encode_categories(groups: list[list[ParsedFile]], options: ReaderOptions) -> list[list[ParsedFile]]:
    """Replace each file's `cells` by a matrix.

    Args:
        groups: The files of the training set, followed by those of each test set.
        options: The reader's options.
    """
    reference = groups[0][0]
    for file in (file for group in groups for file in group):
        if file.cells is None:
            raise InputError(f"{file.path} is not a table, so it has no categorical columns")
        with error_context(f"{file.path}, compared with {reference.path}"):
            match_columns(_list_feature_names(reference), _list_feature_names(file))
    decimal = options.decimal or "."
    categories: Categories = {}
    for name in _list_feature_names(reference):
        columns = {file.path: _get_column(file, name) for file in groups[0]}
        is_declared = name in reference.nominal_names
        if is_declared or (
            options.categorical and all(_is_text(column, decimal) for column in columns.values())
        ):
            values = pd.concat([convert_to_names(path, column, decimal) for path, column in columns.items()])
            categories[name] = sorted(values.unique())
            if not is_declared:
                location = f"{reference.path}, column {name!r}"
                _check_not_identifier(location, values)
                _check_spellings(location, categories[name])
    encoded_groups = [[_encode_file(file, categories, decimal) for file in group] for group in groups]
    if categories:
        note = (
            f"One-hot encoding replaced {describe_columns(list(categories))} by one feature for each category of the "
            f"training set, {sum(map(len, categories.values())):,} in all."
        )
        first_file = encoded_groups[0][0]
        encoded_groups[0][0] = first_file._replace(notes=(*first_file.notes, note))
    return encoded_groups


def _list_feature_names(file: ParsedFile) -> list[str]:
    return file.feature_names or []


def _get_column(file: ParsedFile, name: str) -> pd.Series:
    assert file.cells is not None
    return file.cells[name]


def _is_text(column: pd.Series, decimal: str) -> bool:
    """Return whether no cell is a number. In any other column, text may be a typing error."""
    if pd.api.types.is_numeric_dtype(column):
        return False
    values = column.drop_duplicates()
    has_decimal_comma = values.astype("str").str.strip().str.fullmatch(NUMBER_WITH_COMMA).any()
    return not has_decimal_comma and bool(np.isnan(coerce_to_numbers(values, decimal)).all())


def _check_not_identifier(location: str, values: pd.Series) -> None:
    if len(values) >= MIN_IDENTIFIER_ROWS and values.is_unique:
        raise InputError(
            f"{location}: the text differs in every row, as an identifier does. If it is one, list the column "
            f"under `drop_columns`. {DECLARATION_HINT}"
        )


def _check_spellings(location: str, categories: list[str]) -> None:
    spellings: dict[str, str] = {}
    for category in categories:
        spelling = spellings.setdefault(normalize_class_name(category), category)
        if spelling != category:
            raise InputError(
                f"{location}: {spelling!r} is also written {category!r}; correct one. {DECLARATION_HINT}"
            )


def _encode_file(file: ParsedFile, categories: Categories, decimal: str) -> ParsedFile:
    blocks = []
    feature_names = []
    notes = list(file.notes)
    for name in _list_feature_names(file):
        column = _get_column(file, name)
        if name not in categories:
            blocks.append(sp.coo_array(parse_numbers(file.path, column, decimal)[:, None]))
            feature_names.append(name)
            continue
        values = convert_to_names(file.path, column, decimal)
        indices = pd.Index(categories[name]).get_indexer(values)
        is_known = indices >= 0
        coordinates = (np.flatnonzero(is_known), indices[is_known])
        blocks.append(
            sp.coo_array((np.ones(is_known.sum()), coordinates), (len(values), len(categories[name])))
        )
        feature_names += [f"{name}={category}" for category in categories[name]]
        if not is_known.all():
            unknown_values = sorted(values[~is_known].unique())
            if name not in file.nominal_names:
                _check_spellings(f"{file.path}, column {name!r}", [*categories[name], *unknown_values])
            notes.append(
                f"In {(~is_known).sum():,} of the rows of {Path(file.path).name}, {describe_columns([name])} has a "
                f"category that the training set lacks ({format_names(unknown_values)}), which was encoded as zeros."
            )
    matrix = sp.hstack(blocks, format="csr")
    if matrix.nnz >= SPARSE_DENSITY_THRESHOLD * math.prod(matrix.shape):
        matrix = matrix.toarray()
    return file._replace(matrix=matrix, cells=None, feature_names=feature_names, notes=tuple(notes))
