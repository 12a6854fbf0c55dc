"""The pipeline evaluates the test set that the config selects, with its columns matched by name."""

import numpy as np
import pandas as pd
import pytest

import dgetlab as dl
from helpers.project import make_study, run_snakemake, write_config

FRAME = pd.DataFrame(np.random.default_rng(0).standard_normal((20, 3)), columns=["u", "v", "w"])
LABELS = np.sign(FRAME.u.to_numpy())
LOADER_SOURCE = """\
import pandas as pd

def load():
    frame = pd.read_csv("rows.csv")
    return (frame[["u", "v", "w"]], frame.y), (frame[["v", "w", "u"]], frame.y)
"""


@pytest.mark.slow
def test_pipeline_measures_the_requested_test_set(tmp_path):
    FRAME.assign(y=LABELS).to_csv(tmp_path / "rows.csv", index=False)
    np.savez(tmp_path / "rows.npz", x=FRAME, y=LABELS, x_test=-FRAME, y_test=LABELS)
    (tmp_path / "loader.py").write_text(LOADER_SOURCE)
    archive = {
        "name": "rows.npz",
        "label": "archive",
        "feature_columns": ["x"],
        "label_column": "y",
        "test": "rows.npz",
        "test_feature_columns": ["x_test"],
        "test_label_column": "y_test",
    }
    datasets = [archive, {"name": "loader.py:load", "label": "frames"}]
    methods = [{"method": "NEXT", "step": 1.0}]
    write_config(
        tmp_path, make_study(datasets=datasets, metrics=["accuracy"], methods=methods, seeds=1, nodes=2)
    )
    run_snakemake(tmp_path, "results/s/traces.parquet")
    accuracy = dl.load_results(tmp_path / "results/s").traces.groupby("dataset").accuracy.last()
    assert accuracy["frames"] >= 0.9
    assert accuracy["archive"] == pytest.approx(1 - accuracy["frames"])
