import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr, ndtri

from limen.io import read_table, write_image
from limen.workflows._measure.annotate import annotate

MARKUP = "=<b id=injected>$x$</b>"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Simulated: accuracy is 75% at level 3. One observer guesses, and one rushes."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("study")
    image, observer = np.indices((120, 12)).reshape(2, -1)
    level = image // 2 % 6 + 1
    right = rng.random(len(image)) < np.where(observer == 0, 0.5, 0.5 + 0.5 * ndtr(level - 3))
    classes = np.array(["face", "no face"])
    table = pd.DataFrame(
        {
            "observer": np.where(observer == 5, MARKUP, np.char.mod("%03d", observer)),
            "image": np.char.mod("%d.png", image),
            "response": classes[(image + ~right) % 2],
            "truth": classes[image % 2],
            "rt_ms": np.where(observer == 1, 120, 900 - 60 * level) * rng.lognormal(0, 0.1, 1440),
            "level": level,
        }
    )
    table.to_csv(folder / "trials.csv", index=False)
    for number in range(120):
        write_image(folder / "images" / f"{number}.png", np.full((8, 8), number, np.uint8))
    return table, annotate(folder / "trials.csv", out=folder / "out")


@pytest.fixture
def run(tmp_path, run_cli):
    def run(table, *options):
        table.to_csv(tmp_path / "trials.csv", index=False)
        return run_cli("annotate", tmp_path / "trials.csv", "--out", tmp_path / "out", *options)

    return run


def test_the_files_keep_their_contract(study):
    table, result = study
    saved = pd.read_csv(result.out / "annotations.csv").set_index("image")
    wanted = "judgments correct accuracy_raw accuracy accuracy_low accuracy_high rt_ms cost"
    assert list(saved)[:8] == wanted.split()
    right = (table["response"] == table["truth"]).groupby(table["image"]).sum()
    assert saved["correct"].to_dict() == right.to_dict()
    assert saved["accuracy"].between(saved["accuracy_low"], saved["accuracy_high"]).all()
    assert set(read_table(result.out / "observers.csv")["observer"]) == set(table["observer"])


def test_the_threshold_is_recovered(study):
    curve = study[1].summary["curves"][0]
    assert curve["threshold_low"] < 3 < curve["threshold_high"] < curve["threshold_low"] + 2


def test_observers_are_flagged_and_kept(study):
    table, result = study
    observers = result.tables["observers"].set_index("observer")
    assert list(observers.index[observers["guessing"]]) == ["000"]
    assert list(observers.index[observers["rushing"]]) == ["001"]
    assert result.summary["trials"] == len(table)
    own = table[table["observer"] == "003"]
    hits, alarms = ndtri(((own["response"] == "face").groupby(own["truth"]).sum() + 0.5) / 61)
    found = observers.loc["003", ["d_prime", "bias"]]
    assert list(found) == pytest.approx([hits - alarms, -(hits + alarms) / 2])


def test_the_page_shows_its_pictures_and_keeps_text_as_text(study, browser):
    page = browser.new_page()
    page.goto((study[1].out / "report.html").as_uri())
    assert page.locator("#injected").count() == 0
    assert MARKUP in page.inner_text("#observers")
    assert page.locator(".gallery img").count() == 14
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def test_whatever_is_left_out_is_counted(study, run, tmp_path):
    table = study[0].drop(columns="level").assign(phase="main", observer_kind="human", timing_ok="")
    table.loc[2:3, "phase"], table.loc[4:6, "observer_kind"] = "practice", "model"
    table.loc[7, "timing_ok"], table.loc[8:11, "response"] = "false", ""
    output = run(table, "--drop-flagged", "--cost-from", "time").output
    for words in ("practice: 2", "model observers: 3", "timing: 1", "wrong): 4", "left out: 2"):
        assert words in output
    saved = pd.read_csv(tmp_path / "out" / "annotations.csv")
    assert saved["judgments"].sum() == 1190
    assert saved["cost"].corr(saved["rt_ms"]) < -0.8


def test_an_image_is_not_hard_for_having_been_flashed(run, tmp_path):
    rng = np.random.default_rng(0)
    image, observer = np.indices((100, 30)).reshape(2, -1)
    brief = rng.random(3000) < np.where(image < 50, 0.8, 0.2)
    right = rng.random(3000) < np.where(brief, 0.6, 0.95)
    table = pd.DataFrame({"observer": observer, "image": image, "truth": image % 2})
    table = table.assign(response=(image + ~right) % 2, duration_ms=np.where(brief, 17, 100))
    run(table)
    saved = pd.read_csv(tmp_path / "out" / "annotations.csv")
    gap = saved.groupby(saved["image"] < 50)[["accuracy_raw", "accuracy"]].mean().diff().iloc[1]
    assert gap["accuracy_raw"] < -0.15
    assert abs(gap["accuracy"]) < 0.04
    run(table, "--by", "duration_ms", "--force")
    split = pd.read_csv(tmp_path / "out" / "annotations.csv").groupby("duration_ms")["accuracy"]
    assert list(split.mean()) == pytest.approx([0.6, 0.95], abs=0.03)


def test_without_truth_there_are_labels(study, run, tmp_path):
    assert run(study[0].drop(columns="truth")).exit_code == 0
    labels = pd.read_csv(tmp_path / "out" / "labels.csv").set_index("image")["label"]
    easy = study[0].query("level > 4").groupby("image")["truth"].first()
    assert (labels[easy.index] == easy).all()
    assert not (tmp_path / "out" / "annotations.csv").exists()


def test_paired_comparisons_give_a_scale(run, tmp_path):
    table = pd.DataFrame(
        {"observer": range(4), "left": "A", "right": "B", "response": list("AAAB")}
    )
    assert run(table).exit_code == 0
    assert pd.read_csv(tmp_path / "out" / "pairs.csv")["share_first"][0] == 0.75
    assert pd.read_csv(tmp_path / "out" / "scores.csv")["strength"][0] == pytest.approx(
        0.74, abs=0.01
    )


def test_one_trial_is_enough_for_a_report(run, tmp_path):
    table = pd.DataFrame([{"observer": "o", "image": "i", "response": "a", "truth": "a"}])
    assert "cannot be checked" in run(table).output
    assert json.loads((tmp_path / "out" / "report.json").read_text())["accuracy"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--threshold", "0.4"], "no 40% threshold"),
        (["--by", "colour"], "no column named 'colour'"),
        (["--answer", "face", "--answer", "cat"], "'no face' is outside the answer set"),
        (["--where", "level=9"], "no row is an answer"),
        (["--observer-kind", "model"], "observers are human"),
    ],
)
def test_bad_requests_leave_nothing(study, run, tmp_path, options, message):
    result = run(study[0], *options)
    assert result.exit_code == 2
    assert message in result.output
    assert not (tmp_path / "out").exists()


def test_rapid_faces(shared_data, run_cli, tmp_path):
    output = run_cli(
        "annotate", shared_data / "rapid-faces" / "trials.csv", "--out", tmp_path
    ).output
    curves = pd.read_csv(tmp_path / "curves.csv").query("truth != 'all'")
    assert list(curves["accuracy"].round(4)) == [0.9189, 0.9776, 0.9693, 0.9782]
    assert "response time is mostly noise" in output
    page = (tmp_path / "report.html").read_text()
    pooled = pd.read_csv(tmp_path / "curves.csv").query("truth == 'all'")
    assert "chance is 50" not in page.lower()
    assert all(f">{chance:.3f}<" in page for chance in pooled["chance"])


def test_the_chance_that_corrects_accuracy_is_the_one_shown(run, tmp_path):
    truth = ["a"] * 80 + ["b"] * 20
    response = ["a"] * 90 + ["b"] * 10
    run(pd.DataFrame({"observer": 1, "image": range(100), "truth": truth, "response": response}))
    page = (tmp_path / "out/report.html").read_text()
    assert "Chance is 74.0%" in page  # 0.8 · 0.9 + 0.2 · 0.1
    assert re.search(r">0\.740</td>\s*<td[^>]*>0\.615<", page)  # (0.9 − 0.74) / (1 − 0.74)


@pytest.mark.parametrize("method", ["dawid-skene", "glad"])
def test_a_split_vote_is_a_toss_up_unless_the_records_differ(run, tmp_path, method):
    rows = [(o, i, "no" if i % 8 else "yes") for o in "ab" for i in range(80)]
    rows += [("a", "split", "yes"), ("b", "split", "no")]
    table = pd.DataFrame(rows, columns=["observer", "image", "response"])
    assert "tied, marked in labels.csv: 1." in run(table, "--method", method).output
    labels = pd.read_csv(tmp_path / "out/labels.csv").set_index("image")
    assert labels["confidence"]["split"] == pytest.approx(0.5, abs=0.02)

    rows += [("guesser", i, "no" if i % 3 else "yes") for i in range(80)]
    rows += [("a", "other", "no"), ("guesser", "other", "yes")]
    run(pd.DataFrame(rows, columns=table.columns), "--method", method, "--force")
    other = pd.read_csv(tmp_path / "out/labels.csv").set_index("image").loc["other"]
    assert (other["label"], other["tied"], other["confidence"] > 0.7) == ("no", True, True)
