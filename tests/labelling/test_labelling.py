"""The in-house sample, the labelling study, the way back, and withdrawal."""

import errno
import json
import shutil
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from limen.errors import InputError
from limen.io import read_image, sha256_file
from limen.labelling._check import check_labels
from limen.labelling._map import map_labels
from limen.labelling._sample import sample_for_labelling
from limen.labelling._study import new_labelling_study
from limen.workflows import apply, audit, withdraw

ASK = {"question": "A smile?", "choices": ["yes", "no"], "jobs": 1}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_samples_take_people_in_turn_and_a_second_round_adds_to_the_first(
    drawn_faces, tmp_path, read
):
    truth, images = read(drawn_faces / "labels.csv").set_index("image"), drawn_faces / "images"
    who = truth[["person"]].assign(person=["busy"] * 200 + list(truth["person"][200:]))
    who.to_csv(tmp_path / "who.csv", sep=";")
    asked = {"keep": "smile", "person": "person", "count": 14, "jobs": 1}
    first = sample_for_labelling(images, labels=tmp_path / "who.csv", out=tmp_path / "1", **asked)
    table = read(first.labels)
    assert (len(table), first.groups, set(table["smile"])) == (240, 14, {""})
    assert np.array_equal(
        read_image(tmp_path / "1/images/0003.png"), read_image(images / table["image"][2])
    )
    table.loc[:13, "smile"] = "yes"
    table.to_csv(first.labels, index=False)
    second = read(
        sample_for_labelling(images, labels=first.labels, out=tmp_path / "2", **asked).labels
    )
    done = second[(second["sample"] != "") | (second["smile"] != "")]
    assert (len(done), done["person"].nunique(), done["person"].value_counts().max()) == (28, 21, 2)


def test_a_sample_needs_no_table(drawn_faces, tmp_path, run_cli, read):
    options = "--keep", "smile", "--hide", "glasses", "--count", 5, "--out", tmp_path / "s"
    assert run_cli("label", "sample", drawn_faces / "images", *options).exit_code == 0
    assert list(read(tmp_path / "s/labels.csv")) == ["sample", "image", "smile", "glasses"]


@pytest.mark.parametrize(
    ("count", "shuffled", "enough"), [(60, False, True), (60, True, False), (8, False, False)]
)
def test_the_check_tells_enough_labels_from_few_or_false_ones(
    drawn_faces, tmp_path, read, count, shuffled, enough
):
    table = read(drawn_faces / "labels.csv").head(120)
    if shuffled:
        table["smile"] = np.random.default_rng(0).permutation(table["smile"])
    table.loc[count:, "smile"] = ""
    table.to_csv(tmp_path / "labels.csv", index=False)
    task = {"keep": "smile", "hide": "person", "person": "person", "jobs": 1}
    result = check_labels(
        drawn_faces / "images", labels=tmp_path / "labels.csv", out=tmp_path / "c", **task
    )
    assert result.enough == json.loads((tmp_path / "c/report.json").read_text())["enough"] == enough
    assert result.sentences[0].startswith("Enough" if enough else "Not enough")
    if count == 60:
        assert (result.keep["smile"].labelled, result.keep["smile"].more > 0) == (60, shuffled)


def test_the_study_holds_the_release_and_nothing_private(release_copy, tmp_path, read):
    made = new_labelling_study(release_copy / "release", out=tmp_path / "study", **ASK)
    key, stimuli = read(release_copy / "key.csv"), read(tmp_path / "study/stimuli.csv")
    assert made.overridden is None
    assert list(stimuli["image"]) == sorted(key["released"])
    for name, file in stimuli[["image", "file"]].to_numpy()[::20]:
        copy = read_image(tmp_path / "study/stimuli" / file)
        assert np.array_equal(copy, read_image(release_copy / "release" / name))
    everything = b"".join(contents(tmp_path / "study").values())
    for private in (
        b"_neutral",
        b"_smiling",
        (release_copy / "secret.txt").read_bytes(),
        bytes(release_copy),
    ):
        assert private not in everything


@pytest.mark.parametrize("fault", ["changed", "stray", "beside the key", "inside"])
def test_not_even_an_override_lets_an_original_or_the_key_in(
    release_copy, drawn_faces, tmp_path, fault
):
    original, out = next((drawn_faces / "images").iterdir()), tmp_path / "study"
    if fault == "changed":
        shutil.copy(original, next((release_copy / "release").iterdir()))
    elif fault == "stray":
        shutil.copy(original, release_copy / "release")
    else:
        out = release_copy / ("release/study" if fault == "inside" else "")
    with pytest.raises(InputError, match=r"changed since|not in the key|holds a key|inside the"):
        new_labelling_study(release_copy, out=out, override="hurry", force=True, **ASK)
    assert not (out / "study.toml").exists()


def test_applied_files_need_their_own_audit_or_a_recorded_override(
    release_copy, drawn_faces, tmp_path, read
):
    more, images = tmp_path / "more", drawn_faces / "images"
    apply(release_copy / "filter.limen", images, out=more, jobs=1)
    with pytest.raises(InputError, match="no audit"):
        new_labelling_study(more, out=tmp_path / "a", **ASK)
    with pytest.raises(InputError, match="of other files"):
        new_labelling_study(more, audit=release_copy, out=tmp_path / "a", **ASK)
    new_labelling_study(more, override="Board approval 12", out=tmp_path / "a", **ASK)
    for record in (tmp_path / "a/release.json", more / "history.json"):
        assert "Board approval 12" in record.read_text()

    task = {"labels": drawn_faces / "labels.csv", "hide": "person", "person": "person", "jobs": 1}
    own = tmp_path / "audit"
    audit(images, more / "withheld", key=more / "key.csv", out=own, tolerance=0.25, **task)
    assert new_labelling_study(more, audit=own, out=tmp_path / "b", **ASK).overridden is None
    assert own in withdraw(more, images=[read(more / "key.csv")["image"][0]]).reached
    withdraw(more, "007", labels=task["labels"])
    assert "data:image/png" not in (own / "report.html").read_text()
    assert new_labelling_study(more, audit=own, out=tmp_path / "c", **ASK).study.stimuli == 237


def test_a_failed_audit_stops_the_study_and_an_override_shows_in_the_report(
    release_copy, tmp_path, run_cli
):
    report = json.loads((release_copy / "report.json").read_text())
    (release_copy / "report.json").write_text(json.dumps(report | {"verdict": "inconclusive"}))
    command = "label", "study", release_copy, "--question", "?", "--pairs", "--out", tmp_path / "s"
    assert run_cli(*command).exit_code == run_cli(*command, "--override", " ").exit_code == 2
    assert run_cli(*command, "--override", "<!--/later--><b>ours</b>").exit_code == 0
    run_cli("proof", "summary", release_copy, "--out", tmp_path / "summary.html")
    for page in (release_copy / "report.html", tmp_path / "summary.html"):
        assert "&lt;b&gt;ours" in page.read_text()


def test_a_study_left_off_the_record_says_so(release_copy, tmp_path, run_cli, monkeypatch):
    command = "label", "study", release_copy, "--question", "?", "--pairs", "--out", tmp_path / "s"
    with monkeypatch.context() as patch:
        fault = Mock(side_effect=KeyboardInterrupt)
        patch.setattr("limen.protect._gate.write_record", fault)
        assert "Interrupted. The study is not fully on record" in run_cli(*command).stderr
    assert run_cli(*command, "--force").exit_code == 0
    assert json.loads((tmp_path / "s" / "release.json").read_text())["verdict"] == "pass"


def test_labels_from_another_tool_find_their_originals(release_copy, tmp_path, read):
    key = read(release_copy / "key.csv").head(3)
    a, b, c = key["released"]
    rows = f"\ufeffImage;Label\r\nupload/{c};=1+1\r\n;\r\n{a.upper()};007\r\nC:\\x\\{b[:-4]};NA\r\n"
    (tmp_path / "theirs.csv").write_text(rows, newline="")
    mapped = map_labels(
        release_copy, tmp_path / "theirs.csv", target="smile", out=tmp_path / "o.csv"
    )
    expected = {"image": list(key["image"]), "smile": ["007", "NA", "'=1+1"]}
    assert (read(mapped.path)[["image", "smile"]].to_dict("list"), mapped.unlabelled) == (
        expected,
        237,
    )
    (tmp_path / "theirs.csv").write_text("image,label\nffff.png,yes\n")
    with pytest.raises(InputError, match=r"line 2: 'ffff\.png' is not in the key"):
        map_labels(release_copy, tmp_path / "theirs.csv", out=tmp_path / "p.csv")


def test_a_withdrawal_leaves_nothing_of_the_person_and_the_rest_usable(
    release_copy, drawn_faces, tmp_path, run_cli, read
):
    key = read(release_copy / "key.csv")
    theirs = key[key["image"].str.startswith("007")]
    pd.DataFrame({"image": key["released"], "label": "yes"}).to_csv(tmp_path / "l.csv", index=False)
    new_labelling_study(release_copy, out=tmp_path / "early", **ASK)
    command, before = (
        ("withdraw", release_copy, "007", "--labels", drawn_faces / "labels.csv"),
        contents(release_copy),
    )
    assert b"data:image/png" in before[release_copy / "report.html"]
    assert run_cli(*command, "--dry-run").exit_code == 0
    assert contents(release_copy) == before

    done = run_cli(*command)
    assert done.exit_code == 0
    for said in (
        "cannot be recalled",
        "filter was fitted",
        str(tmp_path / "early"),
        *theirs["released"],
    ):
        assert said in done.output
    left = contents(release_copy)
    assert not any(b"007_" in content for content in left.values())
    assert b"data:image/png" not in left[release_copy / "report.html"]
    hashes = json.loads(left[release_copy / "report.json"])["hashes"]
    assert hashes["files"] == {
        file.name: sha256_file(file) for file in (release_copy / "release").iterdir()
    }
    assert hashes["release"].encode() in left[release_copy / "report.html"]
    assert set(read(release_copy / "key.csv")["released"]) == set(hashes["files"])
    assert set(key["released"]) - set(hashes["files"]) == set(theirs["released"])

    made = new_labelling_study(release_copy, out=tmp_path / "late", **ASK)
    assert (made.study.stimuli, made.overridden) == (238, None)
    mapped = map_labels(release_copy, tmp_path / "l.csv", out=tmp_path / "mapped.csv")
    assert (len(mapped.table), mapped.withdrawn, mapped.unlabelled) == (238, 2, 0)
    assert "withdrawn already" in run_cli(*command).output


def test_a_withdrawal_that_cannot_be_completed_deletes_nothing(release_copy, drawn_faces):
    labels = drawn_faces / "labels.csv"
    (release_copy / "report.json").write_text("Saved from a word processor")
    before = contents(release_copy)
    with pytest.raises(InputError, match="nobody in 'person' is named '7'"):
        withdraw(release_copy, "7", labels=labels)
    with pytest.raises(InputError, match=r"report\.json"):
        withdraw(release_copy, "007", labels=labels)
    assert contents(release_copy) == before
    (release_copy / "key.csv").write_text("image,released\na.png,../secret.txt\n")
    with pytest.raises(InputError, match="not the name of a released file"):
        withdraw(release_copy, images=["a.png"])


@pytest.mark.parametrize(
    ("step", "fault", "cause"),
    [
        ("write_rows", KeyboardInterrupt(), "Interrupted."),
        ("save_report", OSError(errno.ENOSPC, "No room", "out"), "Error: out: No room."),
        (
            "save_report",
            MemoryError(),
            "Error: Out of memory. Try fewer or smaller images, or fewer --jobs.",
        ),
    ],
)
def test_a_withdrawal_cut_short_says_so_and_can_be_run_again(
    release_copy, drawn_faces, monkeypatch, read, run_cli, step, fault, cause
):
    command = "withdraw", release_copy, "007", "--labels", drawn_faces / "labels.csv"
    with monkeypatch.context() as patch:
        patch.setattr(f"limen.protect._withdraw.{step}", Mock(side_effect=fault))
        assert (
            run_cli(*command).stderr == f"{cause} The withdrawal is not complete: run it again.\n"
        )
    assert run_cli(*command).exit_code == 0
    history = json.loads((release_copy / "report.json").read_text())["history"]
    assert (len(read(release_copy / "key.csv")), [event["files"] for event in history]) == (
        238,
        [2],
    )


def test_a_model_of_a_release_says_that_clear_photos_are_not_its_kind(
    release_copy, drawn_faces, tmp_path, run_cli, read
):
    key = read(release_copy / "key.csv").merge(read(drawn_faces / "labels.csv"))
    labels, model = tmp_path / "labels.csv", tmp_path / "model.limen"
    key.assign(image=key["released"]).to_csv(labels, index=False)
    options = "--labels", labels, "--target", "smile", "--features", "hog", "--c", 1, "--jobs", 1
    assert run_cli("train", release_copy / "release", *options, "--out", model).exit_code == 0

    def predict(images, *options):
        out = "--out", tmp_path / "out.csv", "--force", "--jobs", 1
        return run_cli("predict", model, images, *options, *out)

    refused = predict(drawn_faces / "images")
    assert refused.exit_code == 2
    assert "these pictures are not of that kind" in refused.output
    assert not (tmp_path / "out.csv").exists()
    assert predict(drawn_faces / "images", "--already-filtered").exit_code == 0
    assert "filtered files" not in predict(release_copy / "release").output
    (tmp_path / "renamed").mkdir()
    for image, released in zip(key["image"], key["released"], strict=True):
        (tmp_path / "renamed" / image).write_bytes(
            (release_copy / "release" / released).read_bytes()
        )
    assert predict(tmp_path / "renamed").exit_code == 0
