"""Download a file to resources/. The output is a copy: Snakemake deletes outputs, and the file may be the user's."""

import shutil
from pathlib import Path

from dgetlab.cache.jobs import Job
from dgetlab.core.credentials import get_exported_urls, restore_urls
from dgetlab.core.files import atomic_write
from dgetlab.data.download import download_file
from dgetlab.pipeline.arguments import DownloadArguments


def run_stage(job: Job[DownloadArguments]) -> None:
    file = job.arguments.file
    url = get_exported_urls().get(file.sha256, str(file.url))
    downloaded_path = download_file(Path(file.path), url, file.sha256, restore_urls(job.arguments.mirrors))
    with atomic_write(job.outputs[0]) as temporary_path:
        shutil.copyfile(downloaded_path, temporary_path)
