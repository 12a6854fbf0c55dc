"""The paths of the pipeline's files, as format patterns. A `key` is the digest of all that a file depends on."""

import re

RESULTS = "results"
CACHE = "results/_cache"  # no study's name starts with an underscore
FIGURES = "results/_figures"  # the paper's figures under any config but the paper's own
PAPER_FIGURES = "paper_figures"

LOCK = f"{CACHE}/lock"
SOFT_LOCK = f"{CACHE}/lock.pid"  # only on a mount without file locks
CONFIG = CACHE + "/configs/{key}.json"  # the paths of a config's files
ARCHIVE_MARKER = f"{CACHE}/archived"
DEPENDENCIES = f"{CACHE}/dependencies"
SPECIFICATION = CACHE + "/specs/{output}.json"
DOWNLOAD = CACHE + "/downloads/{dataset}.{key}"
PARSED = CACHE + "/parsed/{dataset}.{key}.npz"
SHARDS = CACHE + "/shards/{dataset}/{split}.npz"
SHARDS_CHECKSUM = DEPENDENCIES + "/{key}.sha256"
OPTIMUM = CACHE + "/optima/{dataset}/{split}/{objective}.{key}.npz"
TUNED = CACHE + "/tuned/{dataset}/{split}/{method}.{key}.json"
SEARCH = CACHE + "/searches/{key}.json"  # one finished search, which is kept if its job fails
RUNS = CACHE + "/runs/{dataset}/{split}/{method}.{key}.{seeds}.parquet"
EXPERIMENT = CACHE + "/theory/{experiment}.{key}.parquet"
PUBLISHED = CACHE + "/published/{experiment}/{dataset}.{objective}.{key}.parquet"

TRACES = RESULTS + "/{study}/traces.parquet"
STUDY_REPORT = RESULTS + "/{study}/report.html"
CLAIMS_REPORT = f"{RESULTS}/report.html"
CLAIMS_TABLE = f"{RESULTS}/claims.csv"
EXPLORE_NOTEBOOK = f"{RESULTS}/explore.ipynb"
DRAW_LOG = "logs/draw/{study}.log"
# File names in a study's directory.
TABLES = ("traces.parquet", "means.csv", "tuning.csv", "cost_to_target.csv")
PAGES = (
    "report.html",
    "cost_to_target.tex",
    "settings.txt",
    "settings.tex",
    "final_values.tex",
    "final_values.csv",
)
PINNED = "pinned.yaml"  # only for a tuned study

MAX_SLUG_LENGTH = 40


def is_published(output: str) -> bool:
    """Return whether `output` is a file for users, whose name holds no key."""
    return not output.startswith(f"{CACHE}/")


def slugify(name: str) -> str:
    """Return the last part of a name, path or `file.py:Class`, safe to use in a path and a shell command."""
    last_part = re.split(r"[/\\:]", name.rstrip("/"))[-1]
    slug = re.sub(r"[^A-Za-z0-9]+", "_", last_part).strip("_")
    return slug[:MAX_SLUG_LENGTH] or "unnamed"
