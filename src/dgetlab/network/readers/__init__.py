"""Read graphs and weight matrices from files. `graphs.GRAPH_FORMATS` and `matrices.MATRIX_PARSERS` list the formats.

Nothing that a simulation imports may import this package, or editing a reader would change its cache key.
"""
