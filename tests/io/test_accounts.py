import re
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from limen.io import (
    accounting,
    leave_out,
    list_images,
    open_account,
    read_table,
    use_only,
    write_image,
    write_table,
)

NAMES = st.sets(st.sampled_from("abcdefg"))


def test_a_command_ends_with_the_account_of_its_folder(tmp_path, run_cli):
    folder = tmp_path / "photos"
    for name in ("a.png", "sub/b.png"):
        write_image(folder / name, np.zeros((40, 40), np.uint8))
    for name in ("raw.dng", "README", "cut.jpg", ".DS_Store"):
        (folder / name).write_text("no picture")
    result = run_cli("study", "new", "label", folder, "--out", tmp_path / "study")
    assert result.exit_code == 3
    assert result.output.splitlines()[-1] == (
        f"{folder}: 5 files read, 2 used, 3 set aside "
        "(other kinds of file, .dng, no extension: 2; left out as listed: 1)."
    )


def test_reading_again_counts_nothing_twice(tmp_path):
    for name in ("a.png", "b.png", "c.txt"):
        (tmp_path / name).touch()
    with accounting() as accounts:
        for _ in range(2):
            list_images(tmp_path)
            use_only(tmp_path, ["a.png"], "no label")
    (account,) = accounts.values()
    assert (account.read, account.used, account.set_aside["no label"]) == (3, 1, 1)


@given(NAMES, NAMES, NAMES)
def test_each_file_is_used_or_set_aside_once(names, labelled, damaged):
    with accounting() as accounts:
        open_account("folder", "file", names)
        use_only("folder", labelled, "no label")
        leave_out(damaged, "damaged")
    (account,) = accounts.values()
    assert account.used == len(names & labelled - damaged)
    assert account.set_aside["no label"] == len(names - labelled)
    assert account.set_aside["damaged"] == len(names & labelled & damaged)


@pytest.fixture(scope="module")
def messy(drawn_faces, tmp_path_factory):
    """40 images, one of them damaged, and a raw file. 30 have a row, and one of those no label."""
    folder = tmp_path_factory.mktemp("messy")
    (folder / "photos").mkdir()
    table = read_table(drawn_faces / "labels.csv").head(40).reset_index(drop=True)
    for name in table["image"]:
        shutil.copy(drawn_faces / "images" / name, folder / "photos")
    for name in ("raw.dng", table["image"][4]):
        (folder / "photos" / name).write_text("no picture")
    table.loc[7, "smile"] = ""
    write_table(folder / "labels.csv", table.head(30))
    seen = table.head(6).assign(truth=table["smile"], response=["yes", "no", ""] * 2)
    trials = seen[["image", "truth", "response"]].merge(
        pd.Series([*"ab"], name="observer"), "cross"
    )
    write_table(folder / "trials.csv", trials.assign(phase=["practice"] + ["main"] * 11))
    write_table(folder / "scores.csv", table[["image"]].assign(score=np.arange(40) - 2.5))
    (folder / "list.txt").write_text("\n".join(table["image"][[3, 4, 3]]))
    (folder / "batch.csv").write_text(
        "HITId,WorkerId,AssignmentStatus,Input.image_url,Answer.smile\n"
        "H,a,Approved,1.png,yes\nH,a,Approved,1.png,no\nH,b,Rejected,1.png,no\n"
        "H,c,Approved,1.png,yes\nI,c,Approved,2.png,\nI,a,Approved,2.png,yes\n"
    )
    return folder


LABELLED = "photos --labels labels.csv --target smile"
NO_ROW, LISTED = "no row in labels.csv: 10", "left out as listed"


@pytest.mark.parametrize(
    ("command", "endings"),
    [
        (
            f"train {LABELLED} --features pixels --size 8 --c 1 --jobs 1",
            [
                f"photos: 41 files read, 28 used, 13 set aside .*{NO_ROW}; {LISTED}: 2",
                "labels.csv: 30 rows read, 28 used",
            ],
        ),
        (
            f"study new label {LABELLED}",
            [f"photos: 41 files read, 29 used.*{NO_ROW}", "labels.csv: 30 rows read, 29 used"],
        ),
        (
            f"stimuli blur {LABELLED} --levels 0,1 --count 4 --jobs 1",
            [
                f"photos: 41 files read, 2 used.*{NO_ROW}; not needed for this --count: 28",
                "labels.csv: 30 rows read, 2 used",
            ],
        ),
        (
            "observe photos --trials trials.csv --model scores.csv --jobs 1",
            [
                f"photos: 41 files read, 3 used.*in no trial: 36; {LISTED}: 1",
                "trials.csv: 12 rows read, 5 used.*practice: 1; time-outs: 4; .*unreadable.*: 2",
                "scores.csv: 40 rows read, 3 used",
            ],
        ),
        (
            "annotate trials.csv --images photos",
            ["trials.csv: 12 rows read, 7 used.*practice: 1; time-outs: 4"],
        ),
        (
            "annotate batch.csv",
            [
                "batch.csv: 6 rows read, 5 used.*rejected: 1",
                "batch.csv: 5 submissions read, 3 used.*later one: 1; no usable answer: 1",
            ],
        ),
        (
            "detect photos --list list.txt --format csv --jobs 1",
            ["list.txt: 3 rows read, 1 used", f"photos: 2 files read, 1 used.*{LISTED}: 1"],
        ),
    ],
    ids=lambda value: value.split()[0] if isinstance(value, str) else "",
)
def test_what_a_command_calls_used_went_into_its_result(
    messy, run_cli, tmp_path, monkeypatch, command, endings
):
    monkeypatch.chdir(messy)
    result = run_cli(*command.split(), "--out", tmp_path / "out")
    assert result.exit_code == 3 * ("left out as listed" in result.output), result.output
    lines = sorted(result.stderr.splitlines()[-len(endings) :], key=lambda line: line.split()[0])
    for line, ending in zip(lines, sorted(endings, key=lambda e: e.split()[0]), strict=True):
        assert re.match(ending, line), result.stderr
