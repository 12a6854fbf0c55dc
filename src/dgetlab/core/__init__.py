"""Definitions that every package shares: errors, limits, array types, file I/O, trace columns and costs."""

import time

IMPORT_TIME = time.time()  # run_study rejects source files that were edited after this
