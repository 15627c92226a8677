"""`train`, `predict` and `compare`: their defaults, their classes, and data in memory."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import balanced_accuracy_score, recall_score

from limen import workflows
from limen.classify import load_model
from limen.errors import InputError
from limen.io import write_clip
from limen.learn import SoftLabelClassifier, draw_splits, judge_predictions, tuning_folds

RNG = np.random.default_rng(0)
LABELS = np.repeat(["Cat", "dog", "fox"], [55, 55, 10])
# Nothing tells a fox from a dog.
ROWS = RNG.normal(size=(120, 4)) + 3 * (LABELS == "Cat")[:, None]
VOTES = pd.get_dummies(LABELS) * 6 + RNG.integers(3, size=(120, 3))


def test_a_class_that_is_never_found_is_named():
    result = workflows.train(ROWS, labels=LABELS, jobs=1)
    assert result.validation_accuracy > 0.85
    assert result.confusion.recall["fox"] == 0
    assert result.confusion.balanced_accuracy < 0.67
    said = " ".join(result.sentences)
    assert "Recall: fox 0%" in said
    assert "of 'fox' is taken for 'dog'" in said


def test_compare_gives_the_recalls_of_its_own_predictions_and_draws_on_given_axes():
    result = workflows.compare(ROWS, labels=LABELS, votes=VOTES, splits=3, jobs=1)
    said = pd.read_csv(result.folder / "predictions.csv").query("arm == 'logistic'")
    truth, found = LABELS[said["image"]], result.verdict.confusions["logistic"]
    assert found.recall.tolist() == pytest.approx(recall_score(truth, said["label"], average=None))
    assert found.balanced_accuracy == pytest.approx(balanced_accuracy_score(truth, said["label"]))
    counts = pd.read_csv(result.folder / "confusions.csv").query("arm == 'logistic'")
    assert counts["images"].sum() == len(said)
    assert "fox 0%" in result._repr_html_()
    axes = result.plot_gains("cross-entropy", ax=Figure().subplots())
    gain = result.measures["cross-entropy"].arms["logistic"].over_plain.mean
    assert axes.containers[0][0].get_xdata() == pytest.approx([gain])


def test_with_no_method_the_training_folds_choose_and_never_equation_3():
    cost = RNG.random(120)
    chosen = workflows.train(ROWS, labels=LABELS, annotations=cost, jobs=1)
    named = workflows.train(ROWS, labels=LABELS, annotations=cost, method=chosen.method, jobs=1)
    assert chosen.method in ("squared", "logistic", "margin")
    assert (chosen.annotated, chosen.setting) == (120, named.setting)


def test_with_no_features_the_training_folds_choose(monkeypatch):
    monkeypatch.setattr("limen.classify._feature_choice.find_spec", lambda name: None)
    images = RNG.integers(100, size=(24, 16, 16)).astype(np.uint8)
    images[::2, :, 8:] += 120
    result = workflows.train(images, labels=np.arange(24) % 2, jobs=1)
    assert load_model(result.model).features["name"] in result.notes[0].split(",")[0]
    assert "'networks' extra" in result.notes[1]
    said = workflows.predict(result.model, list(images), jobs=1).predictions
    assert said["image"].tolist() == [str(number) for number in range(24)]
    assert said["label"].tolist() == ["0", "1"] * 12


@pytest.mark.slow
def test_with_no_features_a_network_wins_where_only_it_sees_the_difference():
    pytest.importorskip("transformers")
    images = RNG.integers(20, size=(18, 16, 16, 3)).astype(np.uint8)
    images[::2, ..., 0] += 196
    images[1::2, ..., 1] += 100  # As bright as that red, in grey.
    result = workflows.train(images, labels=np.arange(18) % 2, jobs=1)
    assert load_model(result.model).features["model"] == "facebook/dinov2-small"


def test_a_given_c_still_gives_probabilities_and_columns_are_matched_by_name():
    frame = pd.DataFrame(ROWS * [1, 0.1, 5, 1], columns=list("abcd")).rename("n{}".format)
    labels = pd.Series(LABELS, frame.index).sample(frac=1, random_state=0)
    model = workflows.train(frame, labels=labels, c=8, jobs=1).model
    said = workflows.predict(model, frame[list("dcba")], probabilities=True).predictions
    assert said["image"].tolist() == frame.index.tolist()
    np.testing.assert_allclose(
        said.filter(like="p_"), load_model(model).predict_proba(frame.values), atol=1e-6
    )
    assert ((said["p_Cat"] > 0.5) == (LABELS == "Cat")).mean() > 0.9


@pytest.mark.parametrize(
    ("images", "labels", "cause"),
    [
        (ROWS, LABELS[:-1], "labels: 119 rows, for 120 images"),
        (np.ones((4, 8, 8)) / 2, [0, 1, 0, 1], "Multiply by 255"),
        (np.full((4, 3, 8, 8), 9), [0, 1, 0, 1], r"shape \(3, 8, 8\)"),
        (pd.DataFrame({"a": ["x", "y"]}), [0, 1], "the column 'a' is not"),
        (ROWS, pd.DataFrame({"kind": LABELS}), "^labels: no column named 'label'"),
    ],
)
def test_faults_of_data_in_memory_are_named(images, labels, cause):
    with pytest.raises(InputError, match=cause):
        workflows.train(images, labels=labels, jobs=1)


def test_numbered_people_are_no_class_and_votes_for_a_person_are():
    votes = pd.DataFrame({"cat": np.where(LABELS == "Cat", 8, 1)}).eval("dog = 9 - cat")
    result = workflows.train(ROWS, votes=votes.assign(person=np.arange(120) % 12), jobs=1)
    assert result.classes == ["cat", "dog"]
    result = workflows.train(ROWS, votes=votes.rename(columns={"dog": "person"}), jobs=1)
    assert result.classes == ["cat", "person"]


def test_an_array_of_votes_in_another_order_is_refused():
    SoftLabelClassifier().fit(ROWS, LABELS, votes=VOTES.to_numpy())
    SoftLabelClassifier().fit(ROWS, LABELS, votes=RNG.integers(5, size=(120, 3)))
    with pytest.raises(InputError, match="another order"):
        SoftLabelClassifier().fit(ROWS, LABELS, votes=VOTES.to_numpy()[:, [1, 0, 2]])


def blends(people, each):
    """Return rows and `label map`'s table. A blend's label is noise, and its members are alike."""
    rng = np.random.default_rng(0)
    person = np.concatenate([rng.permutation(people) for _ in range(each)])
    blend = np.arange(len(person)) // 6
    table = pd.DataFrame({"person": person, "released": [f"{n}.png" for n in blend]})
    table = table.assign(label=blend % 2, shared_by=6, fit=rng.random(len(person)))
    return rng.normal(size=(len(blend), 200))[blend], table


@pytest.mark.parametrize(("people", "each"), [(360, 1), (24, 15)])
def test_shared_labels_are_not_recalled_across_a_split(people, each):
    rows, table = blends(people, each)
    leaky = workflows.train(rows, labels=table[["person", "label"]], method="squared", jobs=1)
    result = workflows.train(rows, labels=table, method="squared", jobs=1)
    assert result.validation_accuracy < 0.7 < 0.9 < leaky.validation_accuracy
    assert result.images == 360
    assert "against shared labels" in result.notes[0]
    votes = table.drop(columns="label").assign(yes=table["label"] * 3, no=2)
    found = workflows.compare(rows, votes=votes, splits=3, export_only=True)
    assert any("against shared labels" in note for note in found.notes)
    splits = pd.read_csv(found.folder / "splits.csv").join(
        table[["person", "released"]], on="image"
    )
    assert list(splits.filter(like="votes_")) == ["votes_no", "votes_yes"]
    assert splits.groupby(["split", "role"]).size().min() >= 30
    for unit in ("person", "released"):
        assert splits.groupby(["split", unit])["role"].nunique().max() == 1


def test_tuning_folds_give_each_blend_one_fold():
    table = blends(24, 15)[1]
    folds = tuning_folds(table["label"].values, table["person"].values, 0, table["released"].values)
    assert pd.Series(folds[:, 1]).groupby(table["released"]).nunique().max() == 1
    assert (folds[:, 0] == folds[:, 1]).mean() > 0.45


def test_as_many_more_images_as_cannot_tell_asks_for_do_tell():
    def judged(count, seed, gain):
        rng, labels = np.random.default_rng(seed), np.arange(count) % 2
        splits = draw_splits(labels, np.ones(count), splits=10, train_size=200)
        rates = {"hinge": 0.7, "m-shuffled": 0.7, "m": 0.7 + gain}
        right = {arm: rng.random(count) < rate for arm, rate in rates.items()}
        said = {a: [(labels == r)[split.test] * 1 for split in splits] for a, r in right.items()}
        return judge_predictions(labels, splits, said)

    def gain_seen(verdict):
        return min(verdict.arms["m"].over_plain.mean, verdict.arms["m"].over_shuffled.mean)

    tried = (judged(600, seed, 0.03) for seed in range(20))
    first = next(v for v in tried if v.conclusion == "cannot tell" and gain_seen(v) > 0.025)
    assert f"About {first.more_images:,} more test images would" in first.sentence
    seen = gain_seen(first)
    told = [
        np.mean([judged(600 + more, seed, seen).conclusion == "helped" for seed in range(20)])
        for more in (first.more_images // 6, first.more_images)
    ]
    assert told[0] < 0.5 <= told[1]


def test_train_on_label_maps_table_uses_every_video(limen, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("videos").mkdir()
    rows = []
    for person in range(9):
        with write_clip(f"videos/{person}.mp4") as clip:
            for frame in range(8):
                clip.add(
                    np.full((16, 16), 60 + frame // 2 % 2 * 99 + person, np.uint8), frame / 2, 0.5
                )
        for second in range(4):
            blend = f"{second}{(person + second) % 3}.mp4"
            rows.append((f"{person}.mp4", second, second + 1, person, blend, 3, 0.8, second % 2))
    columns = ["image", "start_s", "end_s", "person", "released", "shared_by", "fit", "label"]
    pd.DataFrame(rows, columns=columns).assign(face=1).to_csv("mapped.csv", index=False)
    said = limen("train videos --labels mapped.csv --features pixels --size 4 --c 8 --out m")
    assert "on 36 clips" in said
    assert "9 files read, 9 used, 0 set aside" in said
    assert "36 rows read, 36 used, 0 set aside" in said
    assert "a blend of about 3 faces" in said
