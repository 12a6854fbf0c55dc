"""Palette indices of methods. An index is a function of the label, so it is the same in every figure."""

import re
import zlib
from collections.abc import Iterable, Mapping, Sequence

COLOURS = [
    "#c1272d", "#0072b2", "#e69f00", "#009e73", "#7b4fa3", "#222222",
    "#56b4e9", "#cc79a7", "#8c6d31", "#7f7f7f", "#8fa31e", "#ff7f50",
    "#0b2a6b", "#d81bbd", "#00b8c4", "#1f5e2b",
]  # fmt: skip
MARKERS = "os^Dv<>PX*hpd8H"
DASHES = [(), (5, 2), (1, 1.3), (5, 1.5, 1, 1.5)]
# These methods have the first indices. Another method gets one of those only to resolve a collision.
RESERVED_METHODS = ("dget", "next", "psgd", "gnsd", "onlinedget")


def get_default_palette_index(label: str) -> int:
    """Return the index of `label` before collisions are resolved. Case and punctuation are ignored."""
    name = re.sub(r"[\W_]", "", label).casefold()
    if name in RESERVED_METHODS:
        return RESERVED_METHODS.index(name)
    name_hash = zlib.crc32(name.encode())
    colour_index = len(RESERVED_METHODS) + name_hash % (len(COLOURS) - len(RESERVED_METHODS))
    cycle_index = name_hash // 1000 % len(MARKERS)
    return colour_index + cycle_index * len(COLOURS)


def assign_palette_indices(
    groups: Iterable[Sequence[str]],
    assigned_indices: Mapping[str, int] | None = None,
    colour_count: int = len(COLOURS),
) -> dict[str, int]:
    """Assign indices so that the methods of each group differ in colour, as far as `colour_count` allows.

    Args:
        groups: The labels of methods that are drawn together.
        assigned_indices: Earlier assignments, which take precedence over the default indices.
        colour_count: The number of colours. An index selects the colour `index % colour_count`.

    Returns:
        The index for each label. Collisions are resolved by linear probing.
    """
    groups = list(groups)
    assigned_indices = assigned_indices or {}
    preferred = {
        label: assigned_indices.get(label, get_default_palette_index(label))
        for group in groups
        for label in group
    }
    if assigned_indices.keys() >= preferred.keys() and colour_count == len(COLOURS):
        return preferred
    indices: dict[str, int] = {}
    for label in sorted(preferred, key=lambda label: (preferred[label], label)):
        peer_indices = {
            indices[peer] for group in groups if label in group for peer in group if peer in indices
        }
        peer_colours = [index % colour_count for index in peer_indices]
        candidates = range(preferred[label], preferred[label] + colour_count)
        indices[label] = min(
            candidates, key=lambda index: (peer_colours.count(index % colour_count), index in peer_indices)
        )
    return indices
