"""The recipe for a new paper in CONTRIBUTING.md: a config with its settings and its claims, and no code."""

import pandas as pd
import pytest

from helpers.project import make_study, run_snakemake, write_config


@pytest.mark.slow
def test_config_with_claims_yields_their_verdicts(tmp_path):
    # At equal steps both methods need about the same iterations, and PSGD draws 20 of each node's 200 rows.
    study = make_study(
        name="new_paper",
        datasets=[{"name": "synthetic", "rows": 800, "features": 4}],
        seeds=8,
        iterations=400,
        methods=[
            {"method": "PSGD", "label": "Proposed", "step": 0.15, "batch": 20},
            {"method": "DGD", "step": 0.15},
        ],
    )
    comparison = {"study": "new_paper", "subject": "Proposed", "baselines": "DGD", "target": 0.006}
    claims = [
        comparison | {"text": "It needs fewer samples than DGD", "cost": "samples", "relation": "fewer"},
        comparison | {"text": "It needs the same samples as DGD", "cost": "samples", "relation": "same"},
    ]
    write_config(tmp_path, study, claims=claims)
    run_snakemake(tmp_path, "results/claims.csv")

    verdicts = pd.read_csv(tmp_path / "results/claims.csv")
    assert verdicts.claim.tolist() == [claim["text"] for claim in claims]
    assert verdicts.verdict.tolist() == ["holds", "fails"]
    assert verdicts.ratio.tolist() == pytest.approx([20 / 200] * 2, rel=0.25)
    page = (tmp_path / "results/report.html").read_text("utf-8")
    assert all(claim["text"] in page for claim in claims)
