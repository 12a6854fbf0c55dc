"""Reproduce D-GET and compare decentralized optimization methods, with exactly counted costs."""

import lazy_loader

__version__ = "0.2.0"

# The public names stand in __init__.pyi. They load on first use, so a job imports only what it runs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
