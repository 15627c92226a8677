"""Reading svmlight files and their weights."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from limen.errors import InputError
from limen.learn import read_svmlight

ROWS = "+1 1:0.5 3:2\n-1 2:1 # a comment\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("svmlight")

    def write_and_read(rows, weights):
        (folder / "rows.svm").write_bytes(rows.encode())
        (folder / "weights.txt").write_bytes(weights.encode())
        return read_svmlight(folder / "rows.svm", folder / "weights.txt")

    return write_and_read


def test_files_as_windows_saves_them(read):
    rows, labels, weights = read("\ufeff" + ROWS.replace("\n", "\r\n"), "\ufeff0\r\n\r\n 2.5 \r\n")
    assert rows.toarray().tolist() == [[0, 0.5, 0, 2], [0, 0, 1, 0]]
    assert (labels.tolist(), weights.tolist()) == ([1, -1], [0, 2.5])


@pytest.mark.parametrize(
    ("rows", "weights", "message"),
    [
        (ROWS, "1", "1 weights for the 2 rows"),
        (ROWS, "1\n-2", "line 2: '-2' is not a weight"),
        (ROWS, "0,5\n1", "decimal point"),
        ("image,label\n", "1", "not in svmlight format"),
        ("1 1:nan\n", "1", "NaN"),
        ("1 900000000:1\n", "1", "above the limit"),
        ("", "", "no rows"),
    ],
)
def test_faults_are_named(read, rows, weights, message):
    with pytest.raises(InputError, match=message):
        read(rows, weights)


@given(st.lists(st.floats(0, 1e300), min_size=2, max_size=2), st.sampled_from([" ", "\n", "\t"]))
def test_weights_survive_being_written(read, weights, gap):
    assert read(ROWS, gap.join(map(repr, weights)))[2].tolist() == weights


@given(st.text("0123456789 :.-+#eqidn\n", max_size=30), st.text("01 .-#naif\n", max_size=8))
def test_any_text_is_read_or_refused(read, rows, weights):
    try:
        matrix, labels, values = read(rows, weights)
    except InputError:
        return
    assert matrix.shape[0] == len(labels) == len(values)
    assert np.isfinite(matrix.data).all()
    assert (values >= 0).all()
