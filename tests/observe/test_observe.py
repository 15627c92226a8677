import json
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy.special import ndtr
from sklearn.metrics import cohen_kappa_score

from limen.errors import InputError
from limen.io import write_image
from limen.observe._model_scores import Shown, score_images
from limen.trials import read_trials
from limen.workflows import annotate
from limen.workflows._measure.branches import make_branches
from limen.workflows._measure.observe import observe

CLASSES = np.array(["face", "no face"])


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """Simulated: observers see half of the images at level 2.5, and a model does at level 4.5."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("world")
    number = np.arange(480)
    key = pd.DataFrame({"image": np.char.mod("%03d.png", number), "truth": CLASSES[number % 2]})
    key["level"] = number // 2 % 6 + 1
    for name, truth in zip(key["image"], key["truth"], strict=True):
        pixels = rng.integers(100, size=(8, 8), dtype=np.uint8)
        pixels[:4] += np.uint8(100 * (truth == "face"))
        write_image(folder / "images" / name, pixels)
    key.to_csv(folder / "manifest.csv", index=False)
    people = key.merge(pd.DataFrame({"observer": range(10)}), how="cross")
    sees = rng.random(len(people)) < ndtr(people["level"] - 2.5)
    people["response"] = people["truth"].where(sees, rng.choice(CLASSES, len(people)))
    people.assign(observer_kind="simulated").to_csv(folder / "trials.csv", index=False)
    sees = rng.random(480) < ndtr(key["level"] - 4.5)
    score = np.where(sees, 2 - 4 * (number % 2), rng.uniform(-1, 1, 480))
    key.assign(score=score)[["image", "score"]].to_csv(folder / "net.csv", index=False)
    return folder, key.assign(right=(score > 0) == (key["truth"] == "face")), people


@pytest.fixture(scope="module")
def compared(world):
    folder = world[0]
    models = {"<b id=injected>net": folder / "net.csv", "oracle": lambda i: bool(i.max() > 100)}
    return observe(folder, trials=folder / "trials.csv", models=models, out=folder / "out")


def test_thresholds_and_their_gap_are_recovered(compared):
    people, net, oracle = compared.summary["observers"].values()
    gap = compared.summary["comparisons"]["<b id=injected>net"]["threshold_gap"]
    for found, true in ((people["threshold"], 2.5), (net["threshold"], 4.5), (gap, 2.0)):
        assert found["low"] < true < found["high"] < found["low"] + 2
    assert oracle["accuracy"] == 1
    assert oracle["threshold"] is None


def test_consistency_and_correlation_match_direct_sums(world, compared):
    _, key, people = world
    right = (people["response"] == people["truth"]).to_numpy().reshape(480, 10)
    found = compared.summary["comparisons"]["<b id=injected>net"]
    kappa = np.mean([cohen_kappa_score(one, key["right"]) for one in right.T])
    assert found["error_consistency"]["kappa"] == pytest.approx(kappa)
    r = np.corrcoef(right.mean(axis=1), key["right"])[0, 1]
    assert found["correlation"]["accuracy"]["value"] == pytest.approx(r)
    best = np.corrcoef(right.mean(axis=1), ndtr(key["level"] - 2.5))[0, 1]
    assert found["correlation"]["ceiling"] == pytest.approx(best, abs=0.04)
    within = found["correlation_within"]["accuracy"]
    assert within["low"] < 0 < within["high"] < r


def test_missed_images_are_a_set_to_study_and_train_on(world, compared, run_cli, tmp_path):
    _, key, people = world
    seen = (people["response"] == people["truth"]).groupby(people["image"]).mean()
    wrong = key[~key["right"]].set_index("image")
    missed = compared.out / "missed"
    labels = pd.read_csv(missed / "labels.csv").set_index("image")
    controls, labels = (part for _, part in labels.groupby("condition"))
    assert key.set_index("image")["right"][controls.index].all()
    assert set(wrong.index[(seen[wrong.index] == 1) & (wrong["level"] > 2)]) <= set(labels.index)
    assert (seen[labels.index] >= 0.8).all()
    assert (labels["label"] == wrong["truth"][labels.index]).all()
    given = [missed / "images", "--labels", missed / "labels.csv", "--out"]
    assert run_cli("study", "new", "present-absent", *given, tmp_path / "study").exit_code == 0
    model = tmp_path / "m.limen"
    assert run_cli("train", *given, model, "--features", "pixels", "--jobs", 1).exit_code == 0
    key[~key["image"].isin([*labels.index, *controls.index])][:40].to_csv(
        tmp_path / "held.csv", index=False
    )
    run_cli("predict", model, world[0] / "images", "--out", tmp_path / "said.csv", "--jobs", 1)
    models = [model, tmp_path / "said.csv"]
    result = observe(
        world[0], labels=tmp_path / "held.csv", models=models, out=tmp_path / "o", jobs=1
    )
    assert (result.trials["response"] == result.trials["truth"]).all()


def test_model_trials_are_a_trial_table(world, compared):
    trials = read_trials(compared.out / "trials.csv")
    assert trials.conditions == ("level",)
    assert set(trials.table["observer_kind"]) == {"model"}
    assert trials.table["correct"].sum() == 480 + world[1]["right"].sum()


def test_the_page_says_that_observers_are_simulated(compared, browser):
    page = browser.new_page()
    page.goto((compared.out / "report.html").as_uri())
    assert page.locator("#injected").count() == 0
    assert "Nothing here describes people" in page.inner_text(".notice")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.locator(".gallery img").count() > 10


@pytest.fixture
def few(world, tmp_path, run_cli):
    """Run a model on 000.png, which is a face, and 001.png, which is not."""
    world[1][["image", "truth"]][:2].to_csv(tmp_path / "two.csv", index=False)
    (tmp_path / "classes.csv").write_text("Class;Answer\nMan;face\n0;face\n*;No face\n")

    def run(name, text, *options):
        (tmp_path / name.partition(":")[0]).write_text(text)
        options = [tmp_path / item if item.endswith(".csv") else item for item in options]
        given = ["--labels", tmp_path / "two.csv", "--model", tmp_path / name, *options]
        return run_cli("observe", world[0] / "images", *given, "--out", tmp_path / "out")

    return run


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("m.csv", "image,label\n000.png,Face\n001.png,no face\n", ""),
        ("m.csv", "image,label,score\n000.png,face,-2\n001.png,no face,1\n", "--alternatives 2"),
        ("m.csv", "image;score\nimg\\000.png;0,9\nimg\\001.png;0,2\n", "--cut 0.5"),
        ("m.csv", "image,score\n000.png,0.2\n001.png,\n", "--alternatives 2"),
        ("m.csv", "image,face,no face\n000,-1,-2\n001,3,4\n", ""),
        (
            "m.csv",
            "image,man,bus,car\n000.png,.5,.3,.2\n001.png,.3,.3,.4\n",
            "--classes classes.csv",
        ),
        ("m.csv", "image,x,y,width,height,score\n000.png,0,0,5,5,-1\n000.png,1,1,5,5,-2\n", ""),
        ("m.py:f", "def f(image): return image.max() - 100.0", ""),
        ("m.py:f", "def f(image): return 'face' if image.max() > 100 else 'no face'", ""),
        ("m.py:f", "def f(image): return [[image.max(), 100, 0]]", "--classes classes.csv"),
    ],
)
def test_every_form_of_scores(few, tmp_path, name, text, options):
    result = few(name, text, *options.split())
    assert result.exit_code == 0, result.output
    trials = pd.read_csv(tmp_path / "out" / "trials.csv")
    assert (trials["response"] == trials["truth"]).all()
    assert not trials["guessed"].any()


@pytest.mark.parametrize(
    ("name", "text", "options", "cause"),
    [
        ("m.csv", "image,score\n000.png,1\n", "", "no row for 001.png"),
        ("m.csv", "image,score\n000.png,.9\n001.png,.1\n", "", "--cut 0.5"),
        ("m.csv", "image,score\n000.png,1\n000.png,2\n001.png,-1\n", "", "line 3"),
        (
            "m.csv",
            "image,label\n000.png,face\n001.png,bus\n",
            "",
            "'bus' is not one of the answers",
        ),
        ("m.csv", "image,score\n000.png,1\n001.png,-1\n", "--present cat", "not among"),
        (
            "m.csv",
            "image,score\n000.png,1\n001.png,-1\n",
            "--alternatives 3",
            "needs 2 distractors",
        ),
        ("m.py:f", "def f(image): return 1 / 0", "", "failed on 000.png: ZeroDivisionError"),
        ("m.py:f", "def f(image): return float('nan')", "", "NaN"),
        ("m.py:f", "def f(image): return image", "", "neither a score"),
        ("m.py:g", "def f(image): return 1", "", "no function named 'g'"),
        ("m.limen", "not a model", "", "m.limen"),
    ],
)
def test_unusable_models_are_refused(few, tmp_path, name, text, options, cause):
    result = few(name, text, *options.split())
    assert result.exit_code == 2
    assert cause in result.output
    assert not (tmp_path / "out").exists()


@settings(max_examples=40)
@given(st.lists(st.sampled_from(["label", "score", "cat", "x"]), unique=True), st.data())
def test_any_table_of_scores_is_read_or_refused(tmp_path_factory, columns, data):
    cells = st.tuples(*[st.sampled_from(["", "1", "-2.5", "cat", "inf"])] * len(columns))
    names = ["a.png", "b.png", *data.draw(st.lists(st.sampled_from(["A", "c", ""]), max_size=2))]
    path = tmp_path_factory.getbasetemp() / "any-scores.csv"
    rows = [(name, *data.draw(cells)) for name in names]
    pd.DataFrame(rows, columns=["image", *columns]).to_csv(path, index=False)
    try:
        scores = score_images(path, Shown(path.parent, names[:2], names[:2]), 1)
    except InputError:
        return
    assert list(scores.index) == names[:2]
    assert (scores < np.inf).all(axis=None)


def test_models_repeat_a_studys_forced_choices_and_go_further(faces, run_cli, tmp_path):
    scenes = make_branches(
        faces, out=tmp_path / "set", count=90, size=48, levels=[0.2, 0.5, 1], jobs=1
    )
    scenes.manifest.query("level < 1").to_csv(tmp_path / "hard.csv", index=False)
    given = [scenes.out / "images", "--labels", tmp_path / "hard.csv", "--out", tmp_path / "study"]
    run_cli("study", "new", "forced-choice", *given)
    run_cli("study", "rehearse", tmp_path / "study", "--observers", 3, "--out", tmp_path / "tried")
    trials = tmp_path / "tried" / "trials.csv"
    result = observe(
        scenes.out, trials=trials, models={"blind": lambda _: None}, out=tmp_path / "o"
    )

    def shown(table):
        return {frozenset(cell.split("|")) for cell in table["alternatives"]}

    assert shown(result.trials.query("level < 1")) == shown(
        pd.read_csv(trials).query("phase == 'main'")
    )
    assert result.trials["guessed"].all()
    levels = result.curves.groupby("observer")["level"].max().to_dict()
    assert levels == {"blind": 1, "simulated observers": 0.5}


def test_one_command_draws_both_detectors_and_no_human_curve(shared_data, run_cli, tmp_path):
    photos, options = shared_data / "london" / "photos", {"size": 100, "face_size": (60, 70)}
    make_branches(photos, out=tmp_path / "set", count=48, levels=[0.1, 1], jobs=1, **options)
    assert run_cli("observe", tmp_path / "set", "--out", tmp_path / "o", "--jobs", 1).exit_code == 0
    trials = pd.read_csv(tmp_path / "o" / "trials.csv")
    seen = (trials["response"] == trials["truth"]) & ~trials["guessed"]
    by_level = seen.groupby([trials["level"], trials["observer"]]).mean()
    assert by_level[1].min() > 0.7 > 0.4 > by_level[0.1].max()
    report = json.loads((tmp_path / "o" / "report.json").read_text())
    assert list(report["observers"]) == ["viola-jones", "cascade"]
    assert "people" not in (tmp_path / "o" / "figures" / "curves.svg").read_text()


def test_every_two_kinds_of_observer_are_compared_at_every_level(world, compared):
    _, key, people = world
    table = compared.consistency.set_index(["first", "second", "level"])
    crowd, net = "simulated observers", "<b id=injected>net"
    right = (people["response"] == people["truth"]).to_numpy().reshape(480, 10)[key["level"] == 2]
    kappa = np.mean([cohen_kappa_score(*pair) for pair in combinations(right.T, 2)])
    assert table["kappa"][crowd, crowd, "2"] == pytest.approx(kappa)
    # These observers share nothing but the level, so κ is above 0 only when levels are pooled.
    assert table["low"][crowd, crowd, "2"] < 0 < table["low"][crowd, crowd, "all"]
    assert table["too_few"][net, "oracle", "all"]


@pytest.mark.parametrize("errors", [0, 1])
def test_a_model_with_an_error_or_none_has_too_few_to_estimate(world, errors):
    folder, key, people = world
    said = key.set_index("image")["truth"].copy()
    said.iloc[:errors] = "no face"
    result = observe(folder, trials=people, models={"net": said}, jobs=1)
    found = result.summary["comparisons"]["net"]
    assert found["error_consistency"]["too_few"]
    assert np.isnan(
        [found["error_consistency"]["low"], *found["correlation"]["accuracy"].values()]
    ).all()
    assert "Error consistency of net with people: too few errors to estimate." in result.sentences
    assert "too few errors to estimate" in (result.out / "report.html").read_text()


def test_a_study_of_missed_images_has_every_class_and_gets_no_curve_in_their_counts(tmp_path):
    rng, truth = np.random.default_rng(0), np.repeat(["cat", "dog", "fox"], 20)
    people = pd.DataFrame({"image": range(60), "truth": truth, "response": truth})
    people = people.merge(pd.DataFrame({"observer": range(14)}), how="cross")
    people = people.sample(frac=0.8, random_state=0)
    said = np.where(np.arange(60) < 12, "dog", truth)
    images = np.zeros((60, 4, 4), np.uint8)
    result = observe(images, trials=people, models={"net": said}, jobs=1)
    labels = pd.read_csv(result.out / "missed" / "labels.csv")
    assert labels.value_counts(["label", "condition"]).to_dict() == {
        ("cat", "missed"): 12, ("cat", "control"): 8,
        ("dog", "control"): 12, ("fox", "control"): 12,
    }  # fmt: skip
    assert labels["judgments"].nunique() > 3
    again = labels.rename(columns={"label": "truth"}).drop(columns="correct")
    again = pd.concat(again.sample(frac=1, random_state=n).assign(observer=n) for n in range(6))
    again["response"] = np.where(rng.random(len(again)) < 0.8, again["truth"], "dog")
    again["row"] = np.arange(len(again)) % 44 % 15
    summary = annotate(again).summary
    assert (summary["conditions"], summary["curves"]) == (["condition"], [])


@pytest.mark.parametrize("with_people", [True, False])
def test_a_column_of_the_labels_is_joined_as_the_condition(world, with_people):
    folder, key, people = world
    labels = key[["image", "truth"]].assign(Side=np.where(key["level"] > 3, "far", "near"))
    trials = people.drop(columns="level") if with_people else None
    models = [folder / "net.csv"]
    result = observe(folder, labels=labels, trials=trials, condition="side", models=models, jobs=1)
    found = result.curves.query("observer == 'net'").set_index("level")["accuracy"]
    assert found.to_dict() == pytest.approx(key.groupby(labels["Side"])["right"].mean().to_dict())


@pytest.mark.parametrize("wrong", [True, False])
def test_time_outs_count_as_they_do_in_annotate(world, wrong):
    folder, _, people = world
    people = people[:1200].assign(response=people["response"].mask(people.index % 7 == 0))
    right = (people["response"] == people["truth"])[people["response"].notna() | wrong]
    models = [folder / "net.csv"]
    observed = observe(folder, trials=people, models=models, timeouts_wrong=wrong, jobs=1).summary
    annotated = annotate(people, timeouts_wrong=wrong, conditions=[], method="majority").summary
    assert observed["observers"]["people"]["accuracy"] == pytest.approx(right.mean())
    assert annotated["accuracy"] == pytest.approx(right.mean())


def test_each_figure_is_a_file_with_text_and_a_table_and_draws_on_given_axes(compared):
    figures = compared.out / "figures"
    page = (compared.out / "report.html").read_text()
    assert page.count("data:image/svg+xml") == len(list(figures.glob("*.svg"))) == 3
    texts = [
        text.text for text in ElementTree.parse(figures / "overlap.svg").iterfind(".//{*}text")
    ]
    assert "<b id=injected>net with simulated observers" in texts
    pairs, axes = pd.read_csv(figures / "overlap.csv"), Figure().subplots()
    assert compared.plot_overlap(ax=axes) is axes
    drawn = np.vstack([points.get_offsets() for points in axes.collections[1:]])
    np.testing.assert_allclose(drawn, pairs[["expected", "observed"]], atol=1e-6)
    assert len(pairs) == 45 + 10
    assert "<b id" not in compared._repr_html_()
