"""The names of the orders in which a node draws its rows."""

from typing import Literal, get_args

from dgetlab.core.errors import InputError, get_choice

Sampling = Literal["with_replacement", "reshuffle", "shuffle_once", "cyclic"]
SAMPLING_SCHEMES: tuple[Sampling, ...] = get_args(Sampling)
DEFAULT_SAMPLING: Sampling = "with_replacement"


def check_sampling(sampling: str, has_rows: bool = True, uses_epochs: bool = False) -> None:
    """Raise an `InputError` if `sampling` is unknown, or if epochs are needed on a problem without rows.

    Args:
        has_rows: Whether the problem has rows.
        uses_epochs: Whether `epochs` is a budget or a cost of the run.
    """
    get_choice("sampling", str(sampling), dict.fromkeys(SAMPLING_SCHEMES))
    if has_rows:
        return
    if sampling != DEFAULT_SAMPLING:
        raise InputError(
            f"sampling={sampling!r} orders each node's rows, but the problem has no rows; remove `sampling`"
        )
    if uses_epochs:
        raise InputError("`epochs` counts passes over the rows, but the problem has no rows; use `samples`")
