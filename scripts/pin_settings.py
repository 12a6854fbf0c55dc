"""Collect the pinned settings of a config's studies, after it has run, in one file for `include`.

Usage: python scripts/pin_settings.py config/tuned.yaml config/pinned.yaml
"""

import argparse
import sys
from pathlib import Path
from typing import Any

from dgetlab.cache import paths
from dgetlab.core.errors import InputError
from dgetlab.core.files import write_text
from dgetlab.pipeline.config import load_config
from dgetlab.pipeline.config_file import read_config_file
from dgetlab.study.pinning import format_pinned_config
from dgetlab.study.study import Study

DEFAULT_CONFIG_FILE = Path(__file__).parents[1] / "config/config.yaml"


def read_pinned_study(study: Study) -> dict[str, Any]:
    """Return `study` as its config gives it, with the key `pinned` from its results."""
    file = Path(paths.RESULTS, study.name, paths.PINNED)
    if not file.is_file():
        raise InputError(f"{file} does not exist; the study {study.name} must be tuned, and must have run")
    (stored_study,) = read_config_file(file)["studies"]
    # The stored style is resolved for one config, so the style in `study` is kept.
    keys = (stored_study.keys() | study.raw_config.keys()) - {"style", "pinned"}
    changed_keys = sorted(key for key in keys if stored_study.get(key) != study.raw_config.get(key))
    if changed_keys:
        raise InputError(
            f"{file} was written for other values of {', '.join(changed_keys)}; run the study again"
        )
    return study.raw_config | {"pinned": stored_study["pinned"]}


def pin_settings(config_file: Path, output_file: Path) -> None:
    """Write all studies of `config_file`, with their pinned settings, to `output_file`."""
    config, _ = load_config({}, [config_file], DEFAULT_CONFIG_FILE)
    studies = [read_pinned_study(study) for study in config.studies]
    write_text(output_file, format_pinned_config({"studies": studies}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config_file", type=Path)
    parser.add_argument("output_file", type=Path)
    arguments = parser.parse_args()
    try:
        pin_settings(arguments.config_file, arguments.output_file)
    except InputError as error:
        sys.exit(f"pin_settings: {error}")
    print(f"Wrote {arguments.output_file}")
