"""Data sets: their types, registry, download, readers and partitions."""
