"""`train`, `predict` and `compare` with votes, and a saved model in Python."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from limen.classify import load_model
from limen.errors import InputError
from limen.io import read_image
from limen.trials import read_counts

CLASSES = ["<b>ant</b>", "bee", "cat"]
COMPARE = "compare rows.npz --votes votes.csv --splits 2 --train-size 60 --force"


@pytest.fixture
def voted(tmp_path, monkeypatch):
    """Work beside `rows.npz` and simulated `votes.csv`; give the rows, true shares and votes."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    rows, names = rng.normal(size=(400, 20)), [f"{number:03}.png" for number in range(400)]
    shares = softmax(2 * rows[:, :3], axis=1)
    votes = pd.DataFrame(rng.multinomial(rng.integers(3, 12, 400), shares), names, CLASSES)
    np.savez("rows.npz", features=rows, image=names)
    votes.rename_axis("image").to_csv("votes.csv")
    return rows, shares, votes.rename_axis("image")


@pytest.mark.parametrize("method", ["logistic", "margin"])
def test_probabilities_are_the_shares_of_people(voted, limen, method):
    rows, shares, _ = voted
    output = limen(f"train rows.npz --votes votes.csv --method {method} --out m")
    assert "400 with votes from votes.csv" in output
    assert "is a tie, broken at random" in output
    limen("predict m rows.npz --probabilities --out p.csv")
    table, columns = pd.read_csv("p.csv"), [f"p_{name}" for name in CLASSES]
    assert list(table) == ["image", "label", "score", *columns]
    assert np.abs(table[columns].to_numpy() - shares).mean() < 0.04
    model = load_model("m")
    np.testing.assert_allclose(model.predict_proba(rows), table[columns], atol=1e-7)
    assert list(model.predict(rows)) == list(table["label"])
    assert list(model.classes_[model.decision_function(rows).argmax(1)]) == list(table["label"])
    assert model.score(rows, table["label"]) == 1
    with pytest.raises(InputError, match="takes no images"):
        model.predict(np.zeros((2, 8, 8)))
    with pytest.raises(InputError, match="the model takes 20"):
        model.predict(rows[:, :5])


def test_a_model_of_format_2_opens_with_its_calibration(voted):
    rows, shares, _ = voted
    model = load_model(Path(__file__).parents[1] / "fixtures" / "model-v2-votes.limen")
    assert model.classes == CLASSES
    assert model.training["votes"].startswith("votes.csv")
    said = model.predict_proba(rows)
    np.testing.assert_allclose(said[0], [0.243856, 0.118807, 0.637338], atol=1e-6)
    assert np.abs(said - shares).mean() < 0.04


def test_votes_as_people_save_them_give_one_model(voted, limen, run_cli):
    rows, _, votes = voted
    shares = votes.div(votes.sum(axis=1), axis=0)
    votes.replace(0, np.nan).iloc[::-1, ::-1].to_csv("blanks.csv", sep=";")
    shares.round(4).assign(Judgments=votes.sum(axis=1)).to_csv("shares.csv")
    (100 * shares).round(2).assign(judgments=votes.sum(axis=1)).to_csv("percent.csv")
    assert run_cli("annotate", "votes.csv", "--counts", "--out", "measured").exit_code == 0
    shares.to_csv("uncounted.csv")
    said = {}
    for name in (
        "votes.csv",
        "blanks.csv",
        "shares.csv",
        "percent.csv",
        "measured",
        "uncounted.csv",
    ):
        limen(f"train rows.npz --votes {name} --c 4 --out m --force")
        said[name] = load_model("m").decision_function(rows)
    assert not np.allclose(said.pop("uncounted.csv"), said["votes.csv"], atol=1e-3)
    for scores in said.values():
        np.testing.assert_allclose(scores, said["votes.csv"], atol=1e-6)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.assign(bee=-1), "", "line 2: '000.png' has a negative 'bee'"),
        (
            lambda t: t.assign(bee=["many", *t["bee"][1:]]),
            "",
            "'many' in column 'bee' is not a number",
        ),
        (lambda t: t.assign(rt=0.37), "", "Is one of the columns not a class?"),
        (lambda t: t.assign(judgments=2), "", "neither whole counts"),
        (lambda t: t[["bee"]], "", "two classes or more"),
        (lambda t: 0 * t, "", "no image has a vote"),
        (lambda t: t.assign(label="dog"), "", "no column of votes for the label 'dog'"),
        (lambda t: t.rename(index={"000.png": "lost.png"}), "", "no image named 'lost.png'"),
        (lambda t: t, "--method human", "takes costs, not votes"),
        (lambda t: t, "--annotations votes.csv", "takes the place of costs"),
    ],
)
def test_faulty_votes_are_refused(voted, limen, change, options, message):
    change(voted[2]).to_csv("votes.csv")
    assert message in limen(f"train rows.npz --votes votes.csv --out m {options}", 2)


def test_true_labels_go_with_votes_on_some_images(voted, limen):
    _, shares, votes = voted
    labels = np.array(["<b>ant</b>", "Bee"])[shares[:, :2].argmax(axis=1)]
    pd.Series(labels, votes.index, name="label")[5:].to_csv("labels.csv")
    votes[:200].to_csv("votes.csv")
    output = limen(f"{COMPARE} --labels labels.csv --out out")
    assert "votes but no label, and are not used: 5" in output
    assert "no votes, whose label counts as one: 200" in output
    assert list(pd.read_csv("out/predictions.csv"))[4:] == ["p_<b>ant</b>", "p_Bee", "p_cat"]
    for method, classes in (("margin", 2), ("logistic", 3)):
        limen(
            f"train rows.npz --votes votes.csv --labels labels.csv --method {method} --out {method}"
        )
        assert load_model(method).predict_proba(voted[0]).shape == (400, classes)


def test_the_named_measure_leads_and_each_has_its_conclusion(voted, limen, browser):
    output = limen(f"{COMPARE} --measure cross-entropy --out own")
    assert "'logistic' changed cross-entropy to the votes by -" in output
    report = json.loads(Path("own/report.json").read_text())
    assert list(report["measures"]) == ["cross-entropy", "accuracy", "calibration", "difficulty"]
    page = browser.new_page()
    page.goto(Path("own/report.html").resolve().as_uri())
    assert page.inner_text(".verdict") == report["sentence"]
    assert page.locator("h3 span").all_inner_texts() == [
        each["conclusion"] for each in list(report["measures"].values())[1:]
    ]
    assert "<b>ant</b>" in page.inner_text("#design")

    limen(f"{COMPARE} --predictions own/predictions.csv --out judged")
    judged = json.loads(Path("judged/report.json").read_text())
    assert judged["measure"] == "accuracy"
    for name, each in report["measures"].items():
        assert judged["measures"][name]["values"] == pytest.approx(each["values"], abs=1e-5)
    table = pd.read_csv("own/predictions.csv")
    table.iloc[:, :4].to_csv("labels-only.csv", index=False)
    line = f"{COMPARE} --predictions labels-only.csv --out judged"
    assert "Other measures" not in limen(line)
    assert "needs probabilities" in limen(f"{line} --measure difficulty", 2)
    table.assign(p_cat=2).to_csv("scores.csv", index=False)
    assert "add up to 1" in limen(f"{COMPARE} --predictions scores.csv --out judged", 2)


def test_likeness_needs_votes(stripes, limen):
    line = "compare images --labels labels.csv --annotations annotations.csv --out out"
    assert "needs votes" in limen(f"{line} --measure calibration", 2)


def test_a_saved_model_takes_images_as_predict_does(stripes, limen):
    line = "train images --labels labels.csv --features hog --size 16 --force --out m"
    limen(line)
    limen("predict m images --probabilities --out p.csv")
    table, model = pd.read_csv("p.csv"), load_model("m")
    images = [read_image(Path("images", name)) for name in table["image"]]
    for given in (images, np.array(images), np.array(images, float)):
        np.testing.assert_allclose(model.decision_function(given), table["score"], atol=1e-5)
    np.testing.assert_allclose(model.predict_proba(images)[:, 1], table["p_upright"], atol=1e-5)
    limen(f"{line} --c 1")
    limen("predict m images --probabilities --out q.csv")
    assert {"p_across", "p_upright"} <= set(pd.read_csv("q.csv"))


@pytest.mark.parametrize(
    ("options", "classes", "message"),
    [
        ("train --kernel rbf", 2, "at most 20,000 training rows"),
        ("train", 10_000, "10,000 classes, and at most 1,000"),
        ("compare --train-size 20001", 2, "at most 20,000 images"),
    ],
)
def test_limits_are_checked_before_any_training(
    tmp_path, limen, monkeypatch, options, classes, message
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("limen.learn.Scaling.fit", lambda *_, **__: pytest.fail("it trained"))
    np.save("rows.npy", np.arange(20_001)[:, None])
    table = pd.DataFrame({"image": range(20_001), "label": np.arange(20_001) % classes})
    table.to_csv("labels.csv", index=False)
    assert message in limen(f"{options} rows.npy --labels labels.csv --out out", 2)


def test_a_column_of_remarks_and_a_row_of_totals_are_no_votes(tmp_path, caplog):
    file = tmp_path / "votes.csv"
    file.write_text("Image,cat,Remarks,dog\na.png,9,checked,1\nb.png,2,,8\nTotal,11,,9\n")
    counts = read_counts(file)
    assert counts.votes.to_dict() == {
        "cat": {"a.png": 9, "b.png": 2},
        "dog": {"a.png": 1, "b.png": 8},
    }
    assert counts.table.attrs["set_aside"] == {"totals": 1}
    assert "no votes are in the column remarks" in caplog.text
