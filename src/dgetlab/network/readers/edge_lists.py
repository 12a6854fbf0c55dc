"""Read an edge list: two nodes per line, then any attributes. An ambiguous file is rejected."""

import csv
import re
from collections.abc import Container
from pathlib import Path

from dgetlab.core.errors import InputError
from dgetlab.network.readers.format_detection import has_row_numbers, is_adjacency_list, is_adjacency_matrix
from dgetlab.network.readers.text import (
    TOKEN,
    Line,
    NodeName,
    parse_integer,
    parse_node_name,
    parse_number,
    read_text_lines,
    split_tokens,
)

type Edge = tuple[NodeName, NodeName]
ATTRIBUTE_DICT = re.compile(r"(?<=[\s,;])\{.*")  # NetworkX ends a line with a dictionary
SPACE_SEPARATED_NUMBERS = re.compile(r"[-+.\deE]+\s+[-+.\d]")
ENDPOINT_COLUMN_NAMES = (("source", "target"), ("from", "to"), ("src", "dst"))
# The names that pandas gives to a column of row numbers.
INDEX_COLUMN_NAMES = ("", "Unnamed: 0", "index", "__index_level_0__")
HEADER_SEARCH_LINE_COUNT = 10


def read_fields(path: str | Path) -> list[Line]:
    """Split the lines of an edge list at the separator that most of them contain."""
    lines = [(number, ATTRIBUTE_DICT.sub("", text)) for number, text in read_text_lines(path)]
    separators_by_line = [TOKEN.sub("", text.rstrip()) for _, text in lines]
    common_separators = (
        candidate
        for candidate in ";\t,"
        if 2 * sum(candidate in separators for separators in separators_by_line) > len(lines)
    )
    separator = next(common_separators, None)
    return [
        Line(number, _split_fields(text, separator if separator and separator in separators else None))
        for (number, text), separators in zip(lines, separators_by_line, strict=True)
    ]


def _split_fields(text: str, separator: str | None) -> list[str]:
    """Split at `separator`, so that a name may contain spaces, or else as `split_tokens` does."""
    fields = next(csv.reader([text], delimiter=separator, skipinitialspace=True)) if separator else []
    has_split_tuple = any(field.count("(") != field.count(")") for field in fields)
    if not separator or has_split_tuple or SPACE_SEPARATED_NUMBERS.match(fields[0].strip()):
        return split_tokens(text)
    return [field.strip() for field in fields]


class EdgeList:
    """The `edges` of one file, and `notes` on how it was interpreted.

    Args:
        path: The file.
        header: Whether the first line is not an edge. If None, this is inferred from the content.
        is_format_explicit: Whether the user set `format`, which disables the checks for other formats.
        external_names: The node names in the other files of a graph sequence.
    """

    def __init__(
        self, path: str | Path, header: bool | None, is_format_explicit: bool, external_names: Container[str]
    ) -> None:
        self._path = path
        self._lines = read_fields(path)
        self.notes: list[str] = []
        count_lines = self._pop_count_lines() if header is None else []
        has_header = self._detect_header(external_names) if header is None else header
        header_fields = self._lines.pop(0).fields if has_header else []
        if not self._lines:
            raise InputError(f"{path}: the file has a header, but no edges")
        columns = self._find_endpoint_columns(header_fields)
        self._check_single_header()
        if not is_format_explicit:
            self._check_other_formats(has_header)
            has_named_columns = _find_named_endpoints(header_fields) or "weight" in header_fields[2:3]
            if columns == (0, 1) and not has_named_columns:
                self._check_row_numbers()
        self.edges = [self._parse_edge(line, columns) for line in self._lines]
        if header is None and not has_header and not count_lines:
            self._drop_size_line()
        self._check_counts(count_lines)
        if not is_format_explicit:
            self._check_name_types()
            self._check_name_spellings()

    def _pop_count_lines(self) -> list[Line]:
        """Remove and return the leading lines that hold a single integer."""
        count_lines = []
        while len(self._lines) > 1 and " ".join(self._lines[0].fields).rstrip().isdecimal():
            count_lines.append(self._lines.pop(0))
        return count_lines

    def _detect_header(self, external_names: Container[str]) -> bool:
        """Two names that occur nowhere else are a header, because as an edge they would disconnect the graph."""
        first_line, *other_lines = self._lines
        names = first_line.fields
        if _find_named_endpoints(names):
            return True
        if not other_lines or len(names) < 2 or len(other_lines[0].fields) - len(names) not in (0, 1):
            return False
        used_names = {field for line in other_lines for field in line.fields[:3]}
        has_unused_names = all(
            parse_number(name) is None and name not in used_names and name not in external_names
            for name in names[:2]
        )
        has_unnamed_index = not names[0] and all(line.fields[0] for line in other_lines)
        return has_unused_names or has_unnamed_index

    def _find_endpoint_columns(self, header_fields: list[str]) -> tuple[int, int]:
        """Return the column indices of source and target. pandas and R write an unnamed first column of row numbers."""
        names = list(header_fields)
        if 1 < len(names) == len(self._lines[0].fields) - 1 and not names[0].isdecimal():
            names.insert(0 if self._has_row_names() else len(names), "")
        return _find_named_endpoints(names) or (
            (1, 2) if names and names[0] in INDEX_COLUMN_NAMES else (0, 1)
        )

    def _has_row_names(self) -> bool:
        """Return whether the column that the header omits is the first. Row names are unique, unlike weights."""
        rows = [line.fields for line in self._lines]
        if len({row[0] for row in rows}) < len(rows):
            return False
        if len(rows) > 1 and len({row[-1] for row in rows}) == 1:
            raise InputError(
                f"{self._path}: the header omits one column, which may be row names in the first or a weight in the "
                "last. Name every column."
            )
        return True

    def _parse_edge(self, line: Line, columns: tuple[int, int]) -> Edge:
        endpoints = [
            line.fields[index] for index in columns if index < len(line.fields) and line.fields[index]
        ]
        if len(endpoints) < 2:
            raise self._make_line_error(
                line,
                "expected two nodes. Start other text with #; for an adjacency list, set `format` to adjacency_list",
            )
        return parse_node_name(endpoints[0]), parse_node_name(endpoints[1])

    def _check_single_header(self) -> None:
        for line in self._lines[:HEADER_SEARCH_LINE_COUNT]:
            if _find_named_endpoints(line.fields):
                raise self._make_line_error(
                    line, "this header has a title or another header above it; start those with #"
                )

    def _check_other_formats(self, has_header: bool) -> None:
        """Reject a file that may be an adjacency matrix or an adjacency list."""
        rows = [line.nonempty_fields for line in self._lines]
        if is_adjacency_matrix(self._lines) or is_adjacency_matrix(self._lines[1:]):
            raise self._make_format_error("an adjacency matrix", "adjacency_matrix")
        if has_header and len({len(line.fields) for line in self._lines}) == 1:
            return
        field_count = len(rows[-1])
        for line, row in zip(self._lines[1:], rows[1:], strict=True):
            if len(row) != field_count and len(row) > 1 and field_count > 1:
                raise self._make_line_error(
                    line,
                    f"{len(row)} fields, but the last line has {field_count}. If this is an adjacency list, set "
                    "`format` to adjacency_list. If it is an edge list, put names with spaces in quotes, or set "
                    "`format` to edges to ignore all fields after the second",
                )
        if len(rows[0]) > field_count > 1 and len(set(rows[0])) == len(rows[0]):
            raise self._make_line_error(
                self._lines[0],
                "this line is longer than the others. If it is a title, set `header` to true. If the file is an "
                "adjacency list, set `format` to adjacency_list. Put any name with spaces in quotes",
            )
        if field_count > 2 and is_adjacency_list(rows):
            raise self._make_format_error("an adjacency list", "adjacency_list")

    def _check_row_numbers(self) -> None:
        if has_row_numbers([line.nonempty_fields for line in self._lines]):
            raise InputError(
                f"{self._path}: its first column may be a node, or may number the rows. If it is a node, set `format` "
                "to edges. Otherwise, save the file without that column."
            )

    def _drop_size_line(self) -> None:
        """Remove a first line that holds the node count and the edge count, unless it may also be an edge."""
        first_line = self._lines[0]
        (source, target), *edges = self.edges
        numbers = list(map(parse_integer, first_line.nonempty_fields))
        nodes = {node for edge in edges for node in edge}
        is_size_line = any(
            numbers
            in ([len(nodes), edge_count], [edge_count, len(nodes)], [len(nodes), len(nodes), edge_count])
            for edge_count in (len(edges), len(set(map(frozenset, edges))))
        )
        if len(edges) < 2 or not is_size_line:
            return
        may_be_edge = source != target and len(first_line.fields) == len(self._lines[1].fields)
        if may_be_edge and all(isinstance(node, int) for node in nodes):
            ambiguity = f"may be the file's numbers of nodes and edges, or the edge from {source} to {target}"
            is_sorted = edges == sorted(edges) and all(list(edge) == sorted(edge) for edge in edges)
            if not is_sorted or (source, target) <= edges[0]:
                raise self._make_line_error(
                    first_line, f"this {ambiguity}. Set `header` to true to skip it, or to false to keep it"
                )
            self.notes.append(
                f"{self._path}, line {first_line.number} {ambiguity}. It was skipped, because all other lines are in "
                "order and it is not. To keep it as an edge, set `header` to false."
            )
        self._lines = self._lines[1:]
        self.edges = edges

    def _check_counts(self, count_lines: list[Line]) -> None:
        node_count = len({node for edge in self.edges for node in edge})
        distinct_edge_count = len(set(map(frozenset, self.edges)))
        for line in count_lines:
            if int(line.fields[0]) not in (node_count, len(self.edges), distinct_edge_count):
                raise self._make_line_error(
                    line,
                    f"this count is neither that of the {node_count} nodes with edges nor that of the "
                    f"{distinct_edge_count} edges below it. The file may be truncated, or a node may have no edge",
                )

    def _list_endpoints(self) -> list[tuple[Line, NodeName]]:
        return [(line, name) for line, edge in zip(self._lines, self.edges, strict=True) for name in edge]

    def _check_name_types(self) -> None:
        """Reject a string among integer names, which is more often a typo, a title or a total than a node."""
        endpoints = self._list_endpoints()
        has_integer_names = any(isinstance(name, int) for _, name in endpoints)
        for line, name in endpoints:
            if isinstance(name, str) and (has_integer_names or parse_number(name) is not None):
                raise self._make_line_error(
                    line,
                    f"the node {name[:40]!r} is not an integer. Start any title and any line of units with #, and "
                    "keep one header at most. If it is a node name, set `format` to edges",
                )

    def _check_name_spellings(self) -> None:
        """Reject two names that differ only in case, whitespace or trailing dots."""
        spellings: dict[str, str] = {}
        for line, name in self._list_endpoints():
            if isinstance(name, str) and len(name) > 1:
                normalized_name = " ".join(name.casefold().rstrip(".").split())
                first_spelling = spellings.setdefault(normalized_name, name)
                if first_spelling != name:
                    raise self._make_line_error(
                        line,
                        f"{name!r} and {first_spelling!r} may be one node or two. Use one spelling, or set `format` "
                        "to edges",
                    )

    def _make_line_error(self, line: Line, cause: str) -> InputError:
        text = " ".join(line.fields)[:60].strip()
        return InputError(f"{self._path}, line {line.number} ({text!r}): {cause}.")

    def _make_format_error(self, description: str, format_name: str) -> InputError:
        return InputError(
            f"{self._path}: this may be {description}, or an edge list with further columns. Set `format` to "
            f"{format_name} or to edges."
        )


def _find_named_endpoints(fields: list[str]) -> tuple[int, int] | None:
    """Return the indices of a pair of ENDPOINT_COLUMN_NAMES in `fields`, or None."""
    names = [field.lower() for field in fields]
    for source_name, target_name in ENDPOINT_COLUMN_NAMES:
        if source_name in names and target_name in names:
            return names.index(source_name), names.index(target_name)
    return None
