"""Read data sets from files. `formats.FORMATS` has one entry per file format.

Nothing that a simulation imports may import this package, or editing a reader would change its cache key.
"""
