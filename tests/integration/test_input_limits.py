"""Input above a limit is rejected before it exhausts the memory."""

import pytest

from helpers.project import LIBSVM_ROWS, make_study, run_snakemake, write_config


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"datasets": ["wide.svm"]}, "wide.svm, line 41: an index exceeds the limit"),
        (
            {"nodes": list(range(1, 1001)), "graphs": ["path"] * 1000, "objectives": ["robust"] * 1000},
            "1,000,000,000 runs are past the limit",
        ),
    ],
)
def test_oversized_input_is_rejected_within_two_gigabytes(tmp_path, settings, message):
    (tmp_path / "wide.svm").write_text(LIBSVM_ROWS + "1 2000000000:1\n")
    write_config(tmp_path, make_study(**settings))
    log = run_snakemake(tmp_path, succeeds=False, command_prefix=["prlimit", f"--as={2**31}"])
    assert message in log
    assert "Traceback" not in log
