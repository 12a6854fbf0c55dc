"""Download and read a registered data set, outside the pipeline."""

from collections.abc import Sequence
from pathlib import Path

from dgetlab.core.errors import get_choice
from dgetlab.data.dataset import Dataset
from dgetlab.data.download import download_file
from dgetlab.data.readers.read import DatasetPath, read_datasets
from dgetlab.data.registry import DATASETS, RemoteFile


def fetch_datasets(
    *names: str, folder: str | Path = "resources", mirrors: Sequence[str] = ()
) -> list[Dataset]:
    """Download public data sets unless they are in `folder`, and read them as `read_datasets` does.

    Args:
        names: The training set and then its test sets. "mnist" and "fashion_mnist" include theirs.
        folder: The download directory.
        mirrors: Directories or URLs to try before the official site.

    Examples:
        train, test = fetch_datasets("mnist")
        train, test = fetch_datasets("a9a", "a9a.t")
    """

    def download_files(files: Sequence[RemoteFile]) -> DatasetPath:
        paths = [download_file(Path(folder, file.name), *file.official, mirrors) for file in files]
        return (paths[0], paths[1]) if len(paths) == 2 else paths[0]

    downloadable = {name: info for name, info in DATASETS.items() if info.files}
    infos = [get_choice("data set", name, downloadable) for name in names]
    file_groups = [files for info in infos for files in (info.train_files, info.test_files) if files]
    return read_datasets(*map(download_files, file_groups))
