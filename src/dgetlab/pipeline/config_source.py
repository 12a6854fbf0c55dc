"""Where a config comes from, and the list of the config files that have run in a working directory."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dgetlab.cache import paths
from dgetlab.cache.hashing import compute_digest
from dgetlab.core.files import write_text
from dgetlab.pipeline import WORKFLOW_ROOT
from dgetlab.pipeline.config import load_config
from dgetlab.pipeline.planner import Plan


@dataclass(frozen=True)
class ConfigSource:
    """Config files, merged in order, and the keys that take precedence over them. With neither, it is the paper's."""

    files: Sequence[Path] = ()
    overrides: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return " with ".join(self._list_relative_paths()) or "the default config"

    @property
    def config_id(self) -> str:
        """Configs may share a working directory. Each is identified by the paths of the files that define it."""
        return compute_digest(self._list_relative_paths())

    def build_plan(self, core_count: int | None) -> Plan:
        """Read the config and plan its jobs, for `core_count` local cores or, with None, for a cluster."""
        config, is_paper = load_config(self.overrides, self.files, WORKFLOW_ROOT / "config/config.yaml")
        figures_directory = paths.PAPER_FIGURES if is_paper else paths.FIGURES
        return Plan(
            config, WORKFLOW_ROOT / "workflow/notebooks/theory_check.py", figures_directory, core_count
        )

    def register(self) -> None:
        """Add the files to `list_registered_sources`. Overrides may hold credentials, so they are never stored."""
        path = Path(paths.CONFIG.format(key=self.config_id))
        if not self.overrides and not path.exists():
            write_text(path, json.dumps(self._list_relative_paths()))

    def _list_relative_paths(self) -> list[str]:
        return [os.path.relpath(file) for file in self.files]


def list_registered_sources() -> list[ConfigSource]:
    """Return the configs that have run in the working directory, and whose files still exist."""
    records = sorted(Path().glob(paths.CONFIG.format(key="*")))
    sources = [ConfigSource([Path(file) for file in json.loads(record.read_bytes())]) for record in records]
    return [source for source in sources if all(map(Path.is_file, source.files))]
