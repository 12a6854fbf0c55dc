"""Limits on input sizes. Each is well above realistic use, and is checked before any computation."""

from dgetlab.core.errors import InputError

MAX_FEATURES = 50_000_000
MAX_NODES = 100_000
MAX_CLASSES = 10_000
# Nodes × features. A method keeps about a dozen arrays of this size, 0.8 GB each at the limit.
MAX_ITERATE_ELEMENTS = 100_000_000
# Rows × parameters in the gradient table that a SAGA-type method keeps for a model: 0.8 GB.
MAX_TABLE_ELEMENTS = 100_000_000
# Rows drawn in one call by all nodes of one lane.
MAX_BATCH_ROWS = 10_000_000
# Calls to the oracle and the channel between two iterates. A method that exceeds it is assumed never to yield.
MAX_CALLS_PER_ITERATE = 500_000
MAX_GENERATED_VALUES = 250_000_000
MAX_EDGES = 2_000_000
MAX_SEEDS = 100_000
MAX_CANDIDATES = 10_000
MAX_RUNS = 100_000


def check_limit(limit: int, count: int, description: str) -> None:
    """Raise an `InputError` if `count` exceeds `limit`. `description` is a plural noun for what is counted."""
    if count > limit:
        raise InputError(f"{count:,} {description} are past the limit of {limit:,}")
