import json
import zipfile

import numpy as np
import pytest

from limen.errors import InputError
from limen.io import load_archive, save_archive, staged_file, staged_folder


def fill(out, text, *, fail=None, **options):
    with staged_folder(out, **options) as stage:
        (stage / "result.txt").write_text(text)
        if fail:
            raise fail


def test_finished_results_need_force_and_other_files_stay(tmp_path):
    fill(tmp_path, "first")
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="--force"):
        fill(tmp_path, "second")
    fill(tmp_path, "third", force=True)
    assert {f.name: f.read_text() for f in tmp_path.iterdir()} == {
        "result.txt": "third",
        "notes.txt": "mine",
    }


def test_a_failed_run_changes_nothing(tmp_path):
    fill(tmp_path / "old", "first")
    for out in (tmp_path / "old", tmp_path / "new"):
        with pytest.raises(KeyboardInterrupt):
            fill(out, "second", fail=KeyboardInterrupt, force=True)
    assert [f.relative_to(tmp_path).as_posix() for f in tmp_path.rglob("*")] == [
        "old",
        "old/result.txt",
    ]
    assert (tmp_path / "old" / "result.txt").read_text() == "first"


def test_inputs_are_never_replaced(tmp_path):
    source = tmp_path / "result.txt"
    source.write_text("input")
    with pytest.raises(InputError, match="this is an input"):
        fill(tmp_path, "output", force=True, inputs=[source])
    with (
        pytest.raises(InputError, match="this is an input"),
        staged_file(source, force=True, inputs=[source]),
    ):
        pass
    with pytest.raises(InputError, match="cannot go inside"):
        fill(tmp_path / "inner", "output", inputs=[tmp_path])
    assert source.read_text() == "input"


@pytest.fixture
def archive(tmp_path):
    save_archive(
        tmp_path / "a.limen", kind="filter", version=2, meta={"x": 1}, arrays={"a": np.eye(2)}
    )
    return tmp_path / "a.limen"


def test_an_archive_is_checked_for_kind_and_version(archive):
    meta, arrays = load_archive(archive, kind="filter", version=3)
    assert (meta, arrays["a"].tolist()) == ({"x": 1, "format_version": 2}, [[1, 0], [0, 1]])
    with pytest.raises(InputError, match="this is a filter, and a model is needed"):
        load_archive(archive, kind="model", version=2)
    with pytest.raises(InputError, match="newer Limen"):
        load_archive(archive, kind="filter", version=1)


def test_a_pickle_is_never_loaded(archive):
    with zipfile.ZipFile(archive, "a") as opened, opened.open("b.npy", "w") as member:
        np.save(member, np.array([json.dumps], dtype=object))
    with pytest.raises(InputError, match="damaged"):
        load_archive(archive, kind="filter", version=2)


def test_a_cut_or_vast_archive_is_refused(archive):
    for length, cause in ((200, "damaged"), (3 << 30, "larger than the limit")):
        with archive.open("r+b") as file:
            file.truncate(length)
        with pytest.raises(InputError, match=cause):
            load_archive(archive, kind="filter", version=2)
