"""`limen compare`, from files to its page."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from limen.workflows._learn.compare import compare

COMPARE = (
    "compare images --labels labels.csv --annotations annotations.csv --features pixels --size 1 "
    "--splits 3 --group scene --force"
)


def report(folder):
    return json.loads(Path(folder, "report.json").read_text())


def test_the_report_agrees_with_the_tables_for_any_workers(stripes, limen):
    output = limen(f"{COMPARE} --out one")
    limen(f"{COMPARE} --out two --jobs 2")
    for name in ("splits.csv", "predictions.csv"):
        assert Path("one", name).read_bytes() == Path("two", name).read_bytes()
    found = report("one")
    assert found["sentence"] in output
    assert list(found["arms"]) == ["human", "squared", "margin"]
    assert 2 <= found["fits"]["hinge"]["support_vectors"] <= 40
    table = pd.read_csv("one/predictions.csv").merge(stripes, on="image")
    accuracy = (table["label_x"] == table["label_y"]).groupby(table["arm"]).mean()
    assert found["accuracy"] == pytest.approx(accuracy.to_dict())
    assert accuracy.nunique() > 1


@pytest.mark.parametrize("column", ["scene", "source"])
def test_variants_of_one_source_never_cross_a_split(stripes, limen, column):
    stripes.rename(columns={"scene": column}).to_csv("labels.csv", index=False)
    line = COMPARE if column == "scene" else COMPARE.replace("--group scene", "")
    limen(f"{line} --export-only --out out")
    splits = pd.read_csv("out/splits.csv").merge(stripes[["image", "scene"]])
    assert (splits.groupby(["split", "scene"])["role"].nunique() == 1).all()
    assert list(splits["cost"].isna()) == list(splits["role"] == "test")


def test_its_own_predictions_get_the_same_verdict(stripes, limen):
    limen(f"{COMPARE} --method logistic --out own")
    limen(f"{COMPARE} --predictions own/predictions.csv --out judged")
    assert report("judged")["arms"] == report("own")["arms"]


@pytest.fixture
def elsewhere(stripes, limen):
    """Predictions on exported splits: `net` is always right, and its controls give one answer."""
    limen(f"{COMPARE} --splits 10 --export-only --out out")
    tests = pd.read_csv("out/splits.csv").query("role == 'test'")[["split", "image", "label"]]
    controls = [tests.assign(arm=arm, label="across") for arm in ("net-plain", "net-shuffled")]
    return pd.concat([tests.assign(arm="net"), *controls], ignore_index=True)


JUDGE = f"{COMPARE} --splits 10 --predictions mine.csv --out out"


def test_predictions_made_elsewhere_are_judged(elsewhere, limen):
    elsewhere.sample(frac=1, random_state=0).to_csv("mine.csv", sep=";", index=False)
    assert "helped: 'net' changed accuracy by +50.0 points" in limen(JUDGE)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table[1:], "", "has no prediction for"),
        (lambda table: pd.concat([table, table[:1]]), "", "is repeated"),
        (lambda table: table.replace("across", "sideways"), "", "not one of the classes"),
        (lambda table: table.assign(split=table["split"] - 1), "", "not a split from 1 to 10"),
        (lambda table: table.query("arm != 'net-shuffled'"), "", "NAME-shuffled"),
        (lambda table: table, "--seed 1", "not a test image of its split"),
    ],
)
def test_predictions_that_do_not_fit_are_refused(elsewhere, limen, change, options, message):
    change(elsewhere).to_csv("mine.csv", index=False)
    assert message in limen(f"{JUDGE} {options}", 2)


def test_costs_that_cannot_matter_are_pointed_out(stripes, limen):
    line = COMPARE.replace("--annotations annotations.csv", "--method margin --out out")
    assert "no human costs" in limen(line, 2)
    stripes.assign(cost=0.5).to_csv("labels.csv", index=False)
    assert "Costs do not vary" in limen(line)


def test_features_that_say_nothing_are_pointed_out(stripes, limen):
    np.save("rows.npy", np.arange(48)[:, None] // 4)  # Each scene has both classes equally.
    line = f"{COMPARE} --method margin --out out"
    assert "Try other features" in limen(line.replace("images", "rows.npy"))
    assert "Try other features" not in limen(f"{line} --size 16")


def test_the_page_shows_a_planted_gain_and_keeps_text_as_text(tmp_path, browser):
    rows = np.random.default_rng(0).normal(size=(600, 20))
    np.save(tmp_path / "rows.npy", rows)
    labels = np.where(rows[:, 0] > 0, "<b>yes</b>", "no")
    table = pd.DataFrame({"image": range(600), "label": labels, "cost": np.abs(rows[:, 0])})
    table.to_csv(tmp_path / "labels.csv", index=False)
    result = compare(
        tmp_path / "rows.npy",
        labels=tmp_path / "labels.csv",
        out=tmp_path / "out",
        methods=["margin"],
        cost_scale=10,
        train_size=60,
        jobs=1,
    )
    page = browser.new_page()
    page.goto((result.folder / "report.html").as_uri())
    assert page.inner_text(".verdict").startswith("The human data helped")
    assert page.locator("#arms tr").count() == 4
    assert "<b>yes</b>" in page.inner_text("#design")
    assert page.locator("figure img").evaluate("image => image.naturalWidth") > 0
