"""The directory lock on a mount without file locks, and the size of the Slurm profile's groups."""

import errno
import fcntl
import subprocess
import sys
from pathlib import Path

import networkx as nx
import pytest
import yaml

from dgetlab.cache import paths
from dgetlab.core.errors import InputError
from dgetlab.pipeline.locking import lock_directory
from helpers.planning import build_plan
from helpers.project import ROOT, make_study


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("error_number", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_lock_without_flock_excludes_only_live_processes(monkeypatch, error_number):
    def fail_to_lock(*_):
        raise OSError(error_number, "No locks available")

    monkeypatch.setattr(fcntl, "flock", fail_to_lock)
    script = (
        f"import filelock, os; lock = filelock.SoftFileLock({paths.SOFT_LOCK!r}); lock.acquire(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert Path(paths.SOFT_LOCK).exists()
    with lock_directory(), pytest.raises(InputError, match="another run is using"), lock_directory():
        pass
    assert not Path(paths.SOFT_LOCK).exists()


def test_no_slurm_group_joins_several_studies():
    """Snakemake submits each connected component of a group as one job, with the total memory of its siblings."""
    profile = yaml.safe_load((ROOT / "profiles/slurm/profile.yaml").read_text())
    groups = dict(entry.split("=") for entry in profile["groups"])
    methods = [{"method": name, "step": 0.1} for name in ("PSGD", "NEXT")]
    studies = [make_study(name=name, methods=methods) for name in "abc"]
    claim = {"text": "t", "study": list("abc"), "subject": "PSGD", "baselines": "NEXT", "cost": "samples"}
    jobs = build_plan(*studies, claims=[claim | {"relation": "fewer"}]).jobs
    graph = nx.Graph(
        (output, file)
        for output, job in jobs.items()
        for file in job.input_files
        if job.stage in groups and groups.get(jobs[file].stage) == groups[job.stage]
    )
    assert [len(component) for component in nx.connected_components(graph)] == [2, 2, 2]
