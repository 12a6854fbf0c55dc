"""Load or generate a data set, and partition its rows among the nodes.

`python -m dgetlab.pipeline.stages.partition OUTPUT REVISION` writes the shards of the split on standard input.
"""

import json
import random
import sys
from pathlib import Path

import numpy as np

from dgetlab.cache import paths
from dgetlab.cache.jobs import Job
from dgetlab.cache.shards import save_shards
from dgetlab.core.files import compute_file_checksum, write_text
from dgetlab.pipeline.arguments import PartitionArguments
from dgetlab.plugins.loader import track_file_reads
from dgetlab.results.specs import SplitSpec
from dgetlab.study.datasets import prepare_dataset


def run_stage(job: Job[PartitionArguments]) -> None:
    arguments = job.arguments
    output = job.outputs[0]
    write_shards(output, arguments.split, job.inputs["parsed"], Path(paths.DEPENDENCIES), arguments.revision)
    if arguments.data_version:
        write_text(paths.SHARDS_CHECKSUM.format(key=arguments.data_version), compute_file_checksum(output))


def write_shards(
    output: str, split: SplitSpec, parsed_files: list[str], records_directory: Path, revision: str | None
) -> None:
    """Write the shards of `split` to `output`, and record the files that the user's code reads."""
    # A loader that uses the global generators, as scikit-learn does by default, then returns the same data each time.
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002
    with track_file_reads(split.user_components, records_directory, revision, Path(output).stem):
        shards, test = prepare_dataset(split, parsed_files)
    save_shards(output, shards, test)


def main(output: str, revision: str) -> None:
    """Write the shards of the split on standard input to `output`, and its dependency record beside that."""
    split = SplitSpec.model_validate(json.load(sys.stdin))
    write_shards(output, split, [], Path(output).parent, revision)


if __name__ == "__main__":
    main(*sys.argv[1:])
