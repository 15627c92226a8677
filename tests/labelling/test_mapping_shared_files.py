"""Labels of files that several people share go back to each of them, until they withdraw."""

import json

import numpy as np
import pandas as pd
import pytest
from sharing import add_photos, add_recordings, mentions, share

from limen import workflows
from limen.errors import InputError
from limen.io import read_table
from limen.study._design.study import load_study
from limen.study._server.serve import open_store

PEOPLE = [f"who-{number}-is" for number in range(8)]
ASK = {"question": "Smiling?", "choices": ["yes", "no"]}


@pytest.fixture
def out(tmp_path):
    share(add_photos(tmp_path / "photos", PEOPLE), tmp_path / "out")
    return tmp_path / "out"


def files_of(out):
    return sorted(file.name for file in (out / "release").iterdir())


def mapped(out, separator=",", target=None, **columns):
    pd.DataFrame(columns).to_csv(labels := out.parent / "l.csv", index=False, sep=separator)
    return workflows.map_labels(out, labels, target=target, out=out.parent / "m.csv", force=True)


def test_a_label_goes_to_everyone_in_its_file(out):
    result = mapped(out, image=files_of(out), label=files_of(out))
    table, key = read_table(result.path), read_table(out / "key.csv")
    assert list(table)[:3] == ["image", "face", "person"]
    assert dict(table[["image", "label"]].to_numpy()) == dict(key[["image", "released"]].to_numpy())
    assert (set(table["shared_by"]), set(table["fit"])) == ({"4"}, {"0.5"})
    assert list(table["person"]) == sorted(2 * PEOPLE)


def test_rounds_are_gathered_and_an_export_can_skip_what_has_a_label(out, tmp_path):
    a, b, c, d = files_of(out)
    assert mapped(out, target="smile", image=[a, b], label="yes").unlabelled == 2
    options = {"to": "label-studio", "unlabelled": True, **ASK}
    made = workflows.export_for_labelling(out, out=tmp_path / "second", **options)
    assert sorted(file.name for file in made.folder.glob("*/*.png")) == [c, d]
    assert set(mapped(out, image=[a], glasses="no").table["released"]) == {a}
    both = mapped(out, target="smile", image=[b, c, d], label="no")
    assert dict(both.table[["released", "smile"]].to_numpy()) == {
        a: "yes",
        b: "no",
        c: "no",
        d: "no",
    }
    assert (len(both.table), both.unlabelled, "glasses" in both.table) == (16, 0, False)
    with pytest.raises(InputError, match="every file has a label"):
        workflows.export_for_labelling(out, out=tmp_path / "third", **options)


@pytest.mark.parametrize("separator", [";", ","])
def test_decimal_commas_are_numbers(out, separator):
    result = mapped(out, separator, image=files_of(out)[:2], score=["1,25", "2"], code="007")
    table = pd.read_csv(result.path, dtype={"code": str})
    assert (set(table["score"]), set(table["code"])) == ({1.25, 2}, {"007"})


@pytest.mark.parametrize(
    "span", [{"start_s": 0.2, "end_s": 0.5}, {"start_frame": 2, "end_frame": 5}]
)
def test_a_span_goes_back_through_each_members_own_timing(tmp_path, span):
    out = tmp_path / "out"
    share(add_recordings(tmp_path / "videos", PEOPLE[:4], 4), out)
    name = pd.read_csv(out / "key.csv").query("start_s == 2")["released"].iloc[0]
    expected = 2 + 2 * np.power([0.2, 0.5], np.arange(1, 5)[:, None])
    table = mapped(out, image=[name], label="blink", **span).table
    np.testing.assert_allclose(table[["start_s", "end_s"]], expected, atol=1e-5)
    workflows.withdraw(out, PEOPLE[0])
    table = mapped(out, image=[name], label="blink", **span).table
    np.testing.assert_allclose(table[["start_s", "end_s"]], expected[1:], atol=1e-5)
    with pytest.raises(InputError, match=r"line 2: .* lasts 1 s"):
        mapped(out, image=[name], label="blink", start_s=0.5, end_s=1.5)


def test_the_others_keep_their_labels_and_are_never_grouped_again(out, tmp_path, run_cli):
    key = read_table(out / "key.csv")
    labelled, other = theirs = sorted(key["released"][key["person"] == PEOPLE[0]])
    mapped(out, image=[labelled], label="yes")
    said = run_cli("withdraw", out, PEOPLE[0].upper(), "--dry-run").output
    assert "in those files: 6." in said
    assert "which are lost: 3." in said
    assert len(files_of(out)) == 4
    assert list(workflows.withdraw(out, PEOPLE[0]).files) == theirs
    assert mentions(out, PEOPLE[0]) == []
    late = mapped(out, image=[other], label="no")
    assert list(late.table["person"]) == sorted(2 * PEOPLE[1:4])
    assert (set(late.table["shared_by"]), late.withdrawn) == ({4}, 1)
    share(add_photos(tmp_path / "photos", [f"new-{n}" for n in range(4)]), out)
    assert not read_table(out / "key.csv")["person"].isin(PEOPLE[:4]).any()


def test_unnamed_answers_to_another_question_are_not_gathered(out, tmp_path):
    for number, (question, rows) in enumerate([("Smiling?", 4), ("Smiling?", 8), ("Glasses?", 4)]):
        asked = ASK | {"question": question}
        workflows.export_for_labelling(out, to="cvat", out=tmp_path / str(number), **asked)
        assert len(mapped(out, image=[files_of(out)[number]], label="yes").table) == rows


def test_samples_and_a_running_study_lose_the_person_and_keep_the_rest(out, tmp_path):
    samples = tmp_path / "far/of-project", tmp_path / "of-photos"
    for source, folder in zip((out, tmp_path / "photos"), samples, strict=True):
        workflows.sample_for_labelling(source, keep="smile", count=16, out=folder, jobs=1)
    before = [len(list(folder.glob("images/*"))) for folder in samples]
    workflows.new_labelling_study(out, out=tmp_path / "study", jobs=1, **ASK)
    with open_store(load_study(tmp_path / "study"), None):
        done = workflows.withdraw(out, PEOPLE[0])
    assert set(done.reached) == {*samples, tmp_path / "study"}
    for folder, count in zip(samples, before, strict=True):
        assert mentions(folder, PEOPLE[0]) == []
        assert len(list(folder.glob("images/*"))) == count - 2
    assert len(list((tmp_path / "study").rglob("*.png"))) == len(files_of(out)) == 2


def test_exports_lose_the_files_and_their_tasks(out, tmp_path):
    for tool in ("cvat", "label-studio"):
        workflows.export_for_labelling(out, to=tool, out=tmp_path / tool, **ASK)
    done = workflows.withdraw(out, PEOPLE[0])
    assert set(done.reached) == {tmp_path / "cvat", tmp_path / "label-studio"}
    for folder in done.reached:
        assert not [file for name in done.files for file in mentions(folder, name)]
        assert sorted(file.name for file in folder.glob("*/*.png")) == files_of(out)
    assert len(json.loads((tmp_path / "label-studio/tasks.json").read_text())) == 2
