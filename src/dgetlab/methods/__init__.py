"""The built-in methods, with one family per module.

In the recursions G is the stacked full gradient, g a batch gradient, α the step, and ⁺ marks the next iterate. prox is
the proximal map of the objective's l1 term and constraint at the step α, and the identity if it has neither.

Importing this package imports each of its modules, so that `@method` fills `METHODS` and `DISPLAY_NAMES`. The modules
import Numba only lazily, because a report reads the display names without running a method.
"""

from importlib import import_module
from pkgutil import iter_modules

from dgetlab.methods.registry import DISPLAY_NAMES, METHODS

__all__ = ["DISPLAY_NAMES", "METHODS"]

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
