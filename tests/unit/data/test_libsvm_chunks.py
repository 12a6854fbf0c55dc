"""The LIBSVM reader's results and errors do not depend on its chunk size."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import dgetlab as dl
from dgetlab.data.readers import libsvm


@given(
    arrays(np.float64, (7, 5), elements=st.floats(-1e300, 1e300) | st.just(0.0)),
    st.sampled_from([1, 40, 2**18]),
)
def test_libsvm_reader_matches_scikit_learn(tmp_path_factory, matrix, chunk_size):
    path = str(tmp_path_factory.mktemp("svm") / "rows")
    matrix[0, 0] = 1
    dump_svmlight_file(matrix, np.arange(7) / 4, path, comment="a test", query_id=np.arange(7))
    expected_matrix, expected_labels = load_svmlight_file(path, zero_based=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(libsvm, "CHUNK_CHARACTER_COUNT", chunk_size)
        actual = libsvm.read_libsvm(path)
    assert np.array_equal(actual.matrix.toarray(), expected_matrix.toarray())
    assert np.array_equal(actual.labels, expected_labels)


@pytest.mark.parametrize(
    "line", ["1 2::3", "1 2 :3", ":1 2:3", "1 2:3:4 5", "1 -2:3", "1 2.5:3", "é 1:1", "1 2:3e"]
)
def test_invalid_line_is_located_across_chunks(tmp_path, monkeypatch, line):
    monkeypatch.setattr(libsvm, "CHUNK_CHARACTER_COUNT", 30)
    (tmp_path / "rows").write_text("+1 1:1\n" * 9 + f"# note\n\n{line}\n1 1:1\n", "utf-8")
    with pytest.raises(dl.InputError, match="line 12: "):
        dl.read_dataset(tmp_path / "rows")
