"""Archive the published files that the config no longer asks for. The arguments are their provenance files."""

import sys
from pathlib import Path

from dgetlab.cache.output_directory import OUTDATED
from dgetlab.cache.provenance import Provenance


def archive_obsolete_outputs(provenance: Provenance) -> None:
    """Move the outputs of `provenance`, and the files made from them, to outdated/, and delete the record."""
    if archived_files := provenance.archive_outputs():
        print(
            f"warning: the config no longer makes {', '.join(path.name for path in archived_files)}; "
            f"the previous files are in {provenance.directory}/{OUTDATED}/.",
            file=sys.stderr,
        )
    provenance.archive_dependents()
    provenance.path.unlink()


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        archive_obsolete_outputs(Provenance.load_file(Path(argument)))
