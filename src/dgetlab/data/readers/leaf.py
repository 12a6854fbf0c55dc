"""Read the JSON files of LEAF, a benchmark of federated learning. Each of its users is a node."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pydantic

from dgetlab.core.errors import InputError
from dgetlab.data.readers.array_values import flatten_rows, parse_label_array
from dgetlab.data.readers.base import ParsedFile, format_names
from dgetlab.data.readers.files import LOADER_HINT, convert_parser_errors, open_input
from dgetlab.data.readers.nodes import merge_nodes


class UserRows(pydantic.BaseModel):
    x: list[Any]
    y: list[Any]


class LeafFile(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(coerce_numbers_to_str=True)
    users: list[str]
    user_data: dict[str, UserRows]


def read_leaf(path: str | Path) -> ParsedFile:
    """Read the users in the order of the list `users`, without those that have no rows."""
    with open_input(path, "rt") as file, convert_parser_errors(path, "JSON"):
        raw_content = json.load(file)
    try:
        content = LeafFile.model_validate(raw_content)
    except pydantic.ValidationError:
        raise InputError(
            f"{path}: this is JSON, but not LEAF's format, which has the list `users` and, under `user_data`, the "
            f"lists `x` and `y` of each user. Read it {LOADER_HINT}"
        ) from None
    if sorted(content.users) != sorted(content.user_data):
        raise InputError(f"{path}: `users` must list each key of `user_data` once")
    rows_by_user = {user: content.user_data[user] for user in content.users}
    empty_users = [user for user, rows in rows_by_user.items() if not (rows.x or rows.y)]
    nodes = [_parse_user(path, user, rows) for user, rows in rows_by_user.items() if rows.x or rows.y]
    if not nodes:
        raise InputError(f"{path}: no user has any rows")
    note = f"Users of {Path(path).name} that have no rows are not nodes: {format_names(empty_users)}."
    return merge_nodes(path, nodes)._replace(notes=(note,) if empty_users else ())


def _parse_user(path: str | Path, user: str, rows: UserRows) -> ParsedFile:
    location = f"{path}, user {user!r}"
    with convert_parser_errors(location, "lists of equal length"):
        features = np.array(rows.x)
        label_array = np.array(rows.y)
    if features.dtype.kind == "U":
        raise InputError(f"{location}: `x` holds text or file names. Encode them {LOADER_HINT}")
    matrix = flatten_rows(features, f"{location}, x")
    parsed_labels = parse_label_array(label_array, f"{location}, y")
    if parsed_labels is None or len(parsed_labels.values) != len(matrix):
        raise InputError(
            f"{location}: each row needs one label, but x has the shape {features.shape} and y {label_array.shape}"
        )
    return ParsedFile(
        location,
        matrix,
        parsed_labels.values,
        one_hot_width=parsed_labels.one_hot_width,
        sizes=[len(matrix)],
        node_names=[user],
    )
