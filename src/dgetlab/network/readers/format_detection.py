"""Detect tables that parse as an edge list, but may have another format."""

import networkx as nx

from dgetlab.network.readers.text import Line, parse_number


def is_adjacency_matrix(lines: list[Line]) -> bool:
    """Return whether the table is square, after any label column, with a zero diagonal or all values in [0, 1]."""
    if len(lines) < 3:
        return False
    label_column_count = len(lines[-1].fields) - len(lines)
    if label_column_count not in (0, 1):
        return False
    rows = [[parse_number(field or "0") for field in line.fields[label_column_count:]] for line in lines]
    if any(len(row) != len(rows) or None in row for row in rows):
        return False
    has_zero_diagonal = not any(row[index] for index, row in enumerate(rows))
    return has_zero_diagonal or all(0 <= (value or 0) <= 1 for row in rows for value in row)


def is_adjacency_list(rows: list[list[str]]) -> bool:
    """Return whether each node starts exactly one row, whose other fields are distinct other nodes."""
    nodes = {row[0] for row in rows}
    return len(nodes) == len(rows) and all(
        len(set(row)) == len(row) and nodes.issuperset(row) for row in rows
    )


def has_row_numbers(rows: list[list[str]]) -> bool:
    """Return whether the first column counts the rows and the next two columns form a connected graph."""
    first_number = 1 if rows[0][:1] == ["1"] else 0
    if len(rows) < 2 or any(row[:1] != [str(number)] for number, row in enumerate(rows, first_number)):
        return False
    if not all(len(row) > 2 and row[1].isdecimal() and row[2].isdecimal() for row in rows):
        return False
    if first_number == 1 and all(row[2] == "1" for row in rows):  # a path or a tree with unit weights
        return False
    graph = nx.Graph((int(row[1]), int(row[2])) for row in rows)
    return max(graph) <= len(graph) and not nx.number_of_selfloops(graph) and nx.is_connected(graph)
