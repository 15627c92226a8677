"""`limen train` and `limen predict`, and the model file between them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file, make_blobs

from limen.classify._model_file import load_model
from limen.filters import Blur
from limen.filters._file import SavedFilter, save_filter
from limen.io import load_archive, read_image, save_archive, write_image
from limen.learn import HumanWeightedSVC
from limen.learn._methods import GRIDS, Learner
from limen.learn._scorers import to_scorer

FIXTURES = Path(__file__).parents[1] / "fixtures"
TRAIN = "train images --labels labels.csv --features pixels --size 16 --out model.limen --force"
COSTS = f"{TRAIN} --method margin --c 0.1 --annotations annotations.csv"


def predictions(limen, source="images", model="model.limen", options=""):
    limen(f"predict {model} {source} --out out.csv --force {options}")
    return pd.read_csv("out.csv", dtype={"image": str, "label": str})


def weights(limen, line):
    limen(line)
    return load_model("model.limen").scorer.weights


@pytest.mark.parametrize("options", ["", "--kernel rbf", "--method logistic", "--features sift"])
def test_a_model_labels_images_that_it_has_not_seen(stripes, limen, options):
    stripes[:24].to_csv("labels.csv", index=False)
    assert "24 images (24 with costs" in limen(f"{TRAIN} {options}")
    table = predictions(limen)
    assert list(table) == ["image", "label", "score"]
    assert list(table["label"]) == list(stripes["label"])
    assert list(table["score"] > 0) == list(stripes["label"] == "upright")


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("method", "kernel"),
    [("human", "rbf"), *((name, "linear") for name in GRIDS if name not in ("margin", "hinge"))],
)
def test_saved_arrays_score_as_the_estimator_does(method, kernel, classes):
    X, y = make_blobs(90, 4, centers=classes, cluster_std=6, random_state=0)
    learner = Learner(method, kernel, X[:45] / 10, y[:45], {"cost": np.linspace(0.5, 1, 45)}, 0)
    fitted, rows = learner.fit(GRIDS[method][1][0]), X[45:] / 10
    scores = to_scorer(fitted).score(rows)
    codes = scores[:, 0] > 0 if classes == 2 else scores.argmax(axis=1)
    assert list(codes) == list(fitted.predict(rows))
    if hasattr(fitted, "decision_function"):
        np.testing.assert_allclose(scores.squeeze(), fitted.decision_function(rows), atol=1e-9)


@pytest.mark.parametrize("scorer", ["linear", "kernel", "network", "trees"])
def test_models_of_format_1_still_open(stripes, limen, tmp_path, scorer):
    (tmp_path / "old.limen").write_bytes((FIXTURES / f"model-v1-{scorer}.limen").read_bytes())
    assert np.mean(predictions(limen, model="old.limen")["label"] == stripes["label"]) > 0.95


def test_every_kind_of_feature_file_gives_the_same_scores(stripes, limen):
    limen(COSTS)
    expected = predictions(limen)["score"]
    rows = np.array([read_image(f"images/{name}").ravel() / 255 for name in stripes["image"]])
    np.save("rows.npy", rows)
    np.savez("rows.npz", features=rows[::-1], image=stripes["image"].to_numpy(str)[::-1])
    pd.DataFrame(rows, stripes["image"]).to_csv("rows.csv", sep=";", decimal=",")
    dump_svmlight_file(rows, np.arange(48) % 2, "rows.svm")
    for source in ("rows.npy", "rows.npz", "rows.csv", "rows.svm"):
        limen(COSTS.replace("images", source))
        scores = predictions(limen, source).set_index("image")["score"]
        ordered = scores[::-1] if source == "rows.npz" else scores
        np.testing.assert_allclose(ordered, expected, atol=1e-4)
    assert "cannot take images" in limen("predict model.limen images --out x.csv", 2)
    np.save("rows.npy", rows[:, :5])
    assert "5 features a row" in limen("predict model.limen rows.npy --out x.csv", 2)


def test_svmlight_weights_give_the_authors_objective(stripes, limen):
    X, y = make_blobs(30, 2, centers=2, cluster_std=3, random_state=0)
    slack = np.linspace(0.1, 3, 30)
    dump_svmlight_file(X, 2 * y - 1, "rows.svm", zero_based=False)
    np.savetxt("weights.txt", slack)
    limen("train rows.svm --weights weights.txt --c 2 --out model.limen")
    scaled = X / np.sqrt(X.var(axis=0).sum())
    direct = HumanWeightedSVC(loss="squared", C=2).fit(scaled, y, slack_weight=slack)
    table = predictions(limen, "rows.svm")
    np.testing.assert_allclose(table["score"], direct.decision_function(scaled), atol=1e-6)
    assert set(table["label"]) == {"-1", "1"}


def test_any_numeric_column_can_be_the_cost(stripes, limen):
    expected = weights(limen, COSTS)
    messy = stripes.assign(image=stripes["image"].str.upper(), Ease=10 * stripes["cost"])
    text = messy[::-1].drop(columns="cost").to_csv(sep=";", decimal=",", index=False)
    Path("annotations.csv").write_text(f"Pilot study\n\n{text}", encoding="utf-8-sig")
    np.testing.assert_allclose(weights(limen, f"{COSTS} --cost ease --cost-scale 0.1"), expected)
    assert np.abs(weights(limen, f"{COSTS} --cost ease --cost-scale 1") - expected).max() > 0.01


def test_counts_in_the_labels_table_are_annotations(stripes, limen):
    counts = stripes.drop(columns="cost").assign(correct=stripes["cost"] * 100 // 5, judgments=20)
    counts.loc[:9, ["correct", "judgments"]] = np.nan
    counts.to_csv("labels.csv", index=False)
    line = f"{TRAIN} --method margin --c 0.1"
    assert "38 with costs from shrunk accuracy" in limen(line)
    assert np.abs(weights(limen, line) - weights(limen, f"{line} --costly hard")).max() > 0.01


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("image,cost\n000.png,1\nlost.png,1", "line 3: no image named 'lost.png'"),
        ("image,cost\n000.png,-1", "line 2: '000.png' has a negative 'cost'"),
        ("image,cost\n000.png,1\n001.png,", "line 3: '001.png' has a missing 'cost'"),
        ("image,cost\n000.png,high", "'high' in column 'cost' is not a number"),
        ("image,cost\n000.png,1\n000.png,2", "two rows that disagree"),
        ("image,ease\n000.png,1", "no column named 'cost'"),
        ("image,correct,judgments\n000.png,6,5", "more 'correct' than 'judgments'"),
        ("image,correct,judgments\n000.png,0.5,5", "not whole"),
    ],
)
def test_faulty_annotations_are_named(stripes, limen, table, message):
    Path("annotations.csv").write_text(table)
    output = limen(COSTS, 2)
    assert message in output
    assert "annotations.csv" in output
    assert not list(Path().glob("*.limen"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method best", "Unknown method 'best'"),
        ("--features surf", "Unknown features 'surf'"),
        ("--target image", "does not look like a column of classes"),
        ("--target colour", "no column named 'colour'"),
        ("--c 0", "above 0"),
        ("--method forest --kernel rbf", "--kernel is for the SVM"),
        ("--weights labels.csv", "goes with a svmlight file"),
        ("--cache labels.csv", "the cache is a folder"),
        ("--out labels.csv", "this is an input"),
    ],
)
def test_faulty_options_are_named(stripes, limen, options, message):
    assert message in limen(f"{TRAIN} {options}", 2)


def test_a_class_of_one_image_is_pointed_out(stripes, limen):
    stripes.loc[0, "label"] = "acros"
    stripes.to_csv("labels.csv", index=False)
    assert "Only '000.png' has the class 'acros'" in limen(COSTS)


def test_a_damaged_image_is_listed_and_the_rest_are_used(stripes, limen):
    Path("images/005.png").write_bytes(b"")
    for line in (COSTS, "predict model.limen images --out out.csv"):
        output = limen(line, 3)
        assert "47 images" in output
        assert "005.png" in output


def test_a_damaged_model_is_refused(stripes, limen):
    limen(COSTS)
    meta, arrays = load_archive("model.limen", kind="model", version=3)
    changes = [
        ({"classes": ["a", "b", "c"]}, {}),
        ({"scorer": "trees"}, {}),
        ({"intake": {"reach": 10**400}}, {}),
        ({"features": {"name": "hog"}}, {}),
        ({}, {"scorer-weights": np.full((256, 1), np.nan)}),
    ]
    for words, numbers in changes:
        save_archive(
            "bad.limen", kind="model", version=3, meta=meta | words, arrays=arrays | numbers
        )
        assert "a damaged model" in limen("predict bad.limen images --out out.csv", 2)
    assert "not a Limen model" in limen("predict labels.csv images --out out.csv", 2)


def test_a_saved_filter_is_the_first_step(stripes, limen):
    images = np.array([read_image(f"images/{name}") for name in stripes["image"]])
    saved = SavedFilter(Blur(sigma=1.0).fit(images), "blur")
    for name, image in zip(stripes["image"], saved.transform(images), strict=True):
        write_image(f"blurred/{name}", image)
    limen(COSTS.replace("images", "blurred"))
    expected, unfiltered = (predictions(limen, source)["score"] for source in ("blurred", "images"))
    save_filter("filter.limen", saved)
    limen(f"{COSTS} --filter filter.limen")
    Path("filter.limen").unlink()
    assert not np.allclose(unfiltered, expected)
    np.testing.assert_allclose(predictions(limen)["score"], expected)
    skipped = predictions(limen, "blurred", options="--already-filtered")
    np.testing.assert_allclose(skipped["score"], expected)
    save_filter("filter.limen", replace(saved, finder="cascade"))
    assert "aligned faces" in limen(f"{COSTS} --filter filter.limen --no-find-faces")
