"""Load, resolve and plan studies in the test's own process."""

from dgetlab.pipeline.config import load_config
from dgetlab.plugins.loader import import_location
from dgetlab.study.resolution import resolve_study
from dgetlab.study.sources import get_cached_checksum
from helpers.planning import build_plan
from helpers.project import ROOT, make_study

DEFAULT_CONFIG = ROOT / "config/config.yaml"


def clear_caches():
    """Forget the user's modules and the files' checksums, as a new process would."""
    import_location.cache_clear()
    get_cached_checksum.cache_clear()


def load_uncached_config(overrides, files=()):
    clear_caches()
    return load_config(overrides, files, DEFAULT_CONFIG)[0]


def load_study(**settings):
    return load_uncached_config({"studies": [make_study(**settings)]}).studies[0]


def resolve_runs(study):
    return resolve_study(study, lambda split: "shards")


def build_uncached_plan(*studies, **top_level_keys):
    clear_caches()
    return build_plan(*studies, **top_level_keys)
