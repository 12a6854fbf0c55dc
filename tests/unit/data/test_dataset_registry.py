"""Each `DatasetInfo` agrees with the data set that it describes."""

import numpy as np
import pytest

import dgetlab as dl
from dgetlab.data.registry import DATASETS


@pytest.mark.parametrize("name", DATASETS)
def test_entry_has_either_files_or_a_generator(name):
    info = DATASETS[name]
    assert bool(info.train_files) != bool(info.generate)


@pytest.mark.parametrize("name", [name for name, info in DATASETS.items() if info.generate])
def test_generated_dataset_matches_its_metadata(name):
    info = DATASETS[name]
    data = info.generate()
    assert data.features.shape == (info.row_count, info.feature_count)
    assert len(np.unique(data.labels)) == info.class_count


def test_fetch_datasets_rejects_a_generated_dataset(tmp_path):
    with pytest.raises(dl.InputError, match=r"'digits'.*a9a, a9a\.t, w8a, .*, mnist$"):
        dl.fetch_datasets("digits", folder=tmp_path)
