"""Run specifications, the typed records of stored results, their migrations and Parquet I/O."""
