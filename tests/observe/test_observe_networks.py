"""`limen observe` with networks, and `observe` and `annotate` with counts in place of trials."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from limen import workflows
from limen.errors import InputError
from limen.measure import cost_from_counts

onnx = pytest.importorskip("onnx")


@pytest.fixture
def tints(tmp_path, monkeypatch):
    """Work beside red and blue `images/`, `labels.csv`, and a network that gives mean colours."""
    monkeypatch.chdir(tmp_path)
    Path("images").mkdir()
    rng, rows = np.random.default_rng(0), []
    for number in range(40):
        colour = rng.integers(60, 100, 3) + 120 * np.eye(3, dtype=int)[2 * (number % 2)]
        Image.new("RGB", (8, 8), tuple(colour.tolist())).save(f"images/{number:02}.png")
        rows.append((f"{number:02}.png", ("red", "blue")[number % 2]))
    table = pd.DataFrame(rows, columns=["image", "label"])
    table.to_csv("labels.csv", index=False)
    helper, kind = onnx.helper, onnx.TensorProto.FLOAT
    graph = helper.make_graph(
        [helper.make_node("GlobalAveragePool", ["x"], ["y"])],
        "network",
        [helper.make_tensor_value_info("x", kind, ("n", 3, 8, 8))],
        [helper.make_tensor_value_info("y", kind, None)],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), "net.onnx")
    return table


def observe(model="net.onnx", **options):
    options = {"labels": "labels.csv", "out": "out", "force": True, "jobs": 1} | options
    return workflows.observe("images", models={"net": model}, **options).summary


def accuracy(summary):
    return summary["observers"]["net"]["accuracy"]


def test_a_table_maps_a_networks_classes_to_answers(tints):
    Path("right.csv").write_text("class,answer\n0,red\n*,blue\nzebra,red\n")
    Path("wrong.csv").write_text("class,answer\n0,blue\n2,red\n")
    Path("other.csv").write_text("class,answer\nzebra,blue\n")
    summary = observe(classes="right.csv")
    assert (accuracy(summary), summary["notes"]) == (1, ["net: it has no class named zebra."])
    assert accuracy(observe(classes="wrong.csv")) == 0
    assert accuracy(observe(classes="wrong.csv", read_out=True)) == 1
    with pytest.raises(InputError, match="none of the classes in --classes"):
        observe(classes="other.csv")


@pytest.mark.parametrize("options", [{}, {"alternatives": 3, "present": "red"}])
def test_a_read_out_is_fitted_where_the_classes_are_not_the_answers(tints, options):
    summary = observe(**options)
    assert accuracy(summary) == 1
    assert "linear read-out" in summary["notes"][0]


def test_a_read_out_never_sees_an_images_own_source():
    from limen.observe._network_scores import read_out

    rng = np.random.default_rng(0)
    rows = rng.normal(size=(60, 200)).repeat(3, axis=0)
    truth, sources = pd.Series(np.arange(180) // 3 % 2).astype(str), pd.Series(np.arange(180) // 3)
    assert (read_out(rows, truth, sources, 0).idxmax(axis=1) == truth).mean() < 0.7
    assert (read_out(rows, truth, pd.Series(range(180)), 0).idxmax(axis=1) == truth).mean() > 0.9


@pytest.mark.slow
def test_a_pretrained_networks_classes_go_by_any_of_their_names(tints):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.manual_seed(0)
    names = {0: "cherry, red", 1: "leaf", 2: "sky, blue"}
    config = transformers.ResNetConfig(
        embedding_size=4, hidden_sizes=[4], depths=[1], id2label=names
    )
    model = transformers.ResNetForImageClassification(config).eval()
    model.classifier[1].bias.data = torch.tensor([9.0, 0, 0])  # It always says cherry.
    model.save_pretrained("net")
    transformers.ViTImageProcessorPil(size={"height": 8, "width": 8}).save_pretrained("net")
    Path("classes.csv").write_text("class,answer\nCherry,blue\n2,red\n")
    for options, answer in (({}, "red"), ({"classes": "classes.csv"}, "blue")):
        assert observe("net", **options)["notes"] == []
        assert set(pd.read_csv("out/trials.csv")["response"]) == {answer}
    Path("classes.csv").write_text("class,answer\ncherry,blue\n0,red\n")
    with pytest.raises(InputError, match=r"class 0 \(cherry, red\) two answers"):
        observe("net", classes="classes.csv")


@pytest.fixture
def counted(tints):
    """The same simulated judgments as `trials.csv`, `right.csv` and `votes.csv`."""
    rng = np.random.default_rng(1)
    trials = tints.rename(columns={"label": "truth"}).assign(ease=rng.uniform(0.55, 1, 40))
    trials = trials.merge(pd.DataFrame({"observer": range(30)}), how="cross")
    right = rng.random(len(trials)) < trials.pop("ease")
    trials["response"] = np.where(right == (trials["truth"] == "red"), "red", "blue")
    trials.to_csv("trials.csv", index=False)
    table = tints.assign(correct=right.groupby(trials["image"]).sum().to_numpy(), judgments=30)
    table.to_csv("right.csv", index=False)
    pd.crosstab(trials["image"], trials["response"]).to_csv("votes.csv")
    return table


@pytest.mark.parametrize("counts", ["right.csv", "votes.csv"])
def test_counts_give_observe_the_figures_of_the_trials(counted, counts):
    theirs, ours = observe(trials="trials.csv"), observe(counts=counts)
    assert ours["observers"]["people"]["accuracy"] == theirs["observers"]["people"]["accuracy"]
    a, b = (each["comparisons"]["net"]["correlation"] for each in (ours, theirs))
    assert a["margin"] == pytest.approx(b["margin"])
    assert a["ceiling"] == pytest.approx(b["ceiling"], abs=0.03)
    assert ours["comparisons"]["net"]["error_consistency"] is None
    assert "Error consistency" not in Path("out/report.html").read_text()


def test_without_right_answers_the_majority_is_used_and_said(counted):
    assert (
        "majority's answer counts as right" in observe(counts="votes.csv", labels=None)["notes"][1]
    )
    counted.drop(columns="label").to_csv("right.csv", index=False)
    with pytest.raises(InputError, match="add the right answers"):
        observe(counts="right.csv", labels=None)


def test_counts_give_annotate_the_figures_of_the_trials(counted, run_cli):
    theirs = workflows.annotate("trials.csv", out="a", method="majority")
    votes = pd.read_csv("votes.csv").assign(truth=counted["label"])
    votes.to_csv("votes.csv", index=False)
    ours = workflows.annotate("votes.csv", counts=True, out="b")
    clear = ~theirs.tables["labels"]["tied"]
    pd.testing.assert_frame_equal(
        *(each.tables["labels"][clear] for each in (ours, theirs)), check_dtype=False
    )
    reliability = float(ours.summary["advice"][1].split()[-1].rstrip(")."))
    assert reliability == pytest.approx(theirs.summary["reliability"]["accuracy"]["full"], abs=0.05)
    assert (
        "1,200 judgments of 40" in run_cli("annotate", "right.csv", "--counts", "--out", "c").output
    )
    for folder in "bc":
        table = pd.read_csv(f"{folder}/annotations.csv")
        assert list(table["correct"]) == list(theirs.tables["annotations"]["correct"])
        expected = cost_from_counts(counted["correct"], counted["judgments"])
        np.testing.assert_allclose(table["cost"], expected, atol=1e-6)
    assert json.loads(Path("c/report.json").read_text())["observers"] is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,correct,judgments\na,5,4", "line 2: 'a' has more 'correct'"),
        ("image,x,y\na,1,2\na,3,1", "line 3: 'a' has more than one row"),
        ("image,x,y\na,0.5,0.5", "Add their number of votes"),
        ("image,truth,x,y\na,z,1,2", "not one of: x, y"),
        ("image,correct,judgments\na,0,0", "no image has a judgment"),
    ],
)
def test_faulty_counts_are_refused(tmp_path, text, message):
    (tmp_path / "counts.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        workflows.annotate(tmp_path / "counts.csv", counts=True, out=tmp_path / "out")
