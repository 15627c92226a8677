"""A study of files that several faces share: gold, examples, and only what has no label yet."""

import pytest

from limen.errors import InputError
from limen.labelling import Question, read_gold
from limen.workflows import map_labels, new_labelling_study

ASK = {"question": "A smile?", "choices": ["yes", "no"], "jobs": 1}


@pytest.fixture
def key(release_copy, drawn_faces, read):
    """Rewrite the key so that four people of one expression share each of 60 files."""
    truth = read(drawn_faces / "labels.csv").set_index("image")["smile"]
    key = read(release_copy / "key.csv").join(truth, on="image")
    key["turn"] = key.groupby(["smile", "person"]).cumcount()
    key = key.sort_values(["smile", "turn", "person"], ignore_index=True)
    shared = key["released"].groupby(key.index // 4).transform("first")
    for name in set(key["released"]) - set(shared):
        (release_copy / "release" / name).unlink()
    key["released"] = shared
    key.drop(columns=["smile", "turn"]).to_csv(release_copy / "key.csv", index=False)
    return key


def test_a_shared_file_has_the_answer_of_most_of_its_faces(release_copy, key, tmp_path):
    gold = key[["image"]][:8].assign(smile=["yes", "yes", "no", "", "yes", "no", "", ""])
    gold.to_csv(tmp_path / "gold.csv", index=False)
    found = read_gold(
        release_copy, tmp_path / "gold.csv", [Question("smile", "?", ["yes", "no"])], None
    )
    first, tied = key["released"][0], key["released"][4]
    assert found.answers == {"smile": {first: "yes"}}
    assert {name: sorted(own) for name, own in found.faces["smile"].items()} == {
        first: ["no", "yes", "yes"],
        tied: ["no", "yes"],
    }


def test_a_sample_that_reaches_every_file_leaves_most_to_ask(release_copy, key, tmp_path, read):
    key[["image", "smile"]].to_csv(tmp_path / "gold.csv", index=False)
    gold = {"gold": tmp_path / "gold.csv", "target": "smile"}
    made = new_labelling_study(release_copy, out=tmp_path / "s", **ASK, **gold)
    stimuli = read(tmp_path / "s/stimuli.csv")
    assert (made.study.stimuli, made.gold, made.study.main_trials) == (60, 15, 45)
    assert set(stimuli["truth"][stimuli["role"] == "main"]) == {""}


def test_a_second_round_asks_only_what_has_no_label(release_copy, key, tmp_path, read):
    files = key.drop_duplicates("released").rename(columns={"smile": "label"})
    files = files[["released", "label"]].rename(columns={"released": "image"})
    files[:50].to_csv(tmp_path / "votes.csv", index=False)
    map_labels(release_copy, tmp_path / "votes.csv", out=tmp_path / "labels.csv")
    files.iloc[[0, 49]].to_csv(tmp_path / "examples.csv", index=False, sep=";")
    more = {"unlabelled": True, "examples": tmp_path / "examples.csv"}
    new_labelling_study(release_copy, out=tmp_path / "s", **ASK, **more)
    stimuli = read(tmp_path / "s/stimuli.csv").groupby("role")
    assert set(stimuli.get_group("main")["image"]) == set(files["image"][50:])
    assert sorted(stimuli.get_group("example")["truth"]) == ["no", "yes"]
    key[["image"]][:1].assign(label="yes").to_csv(tmp_path / "examples.csv", index=False)
    with pytest.raises(InputError, match=r"examples\.csv"):
        new_labelling_study(release_copy, out=tmp_path / "t", **ASK, **more)
