import json

import numpy as np
import pandas as pd
import pytest

from limen.detect import SecondStage
from limen.detect._boxes import intersections
from limen.detect._formats import read_faces
from limen.io import read_image
from limen.workflows._detect.detect import detect
from limen.workflows._detect.train_detector import train_detector


@pytest.fixture(scope="module")
def train(scenes, tmp_path_factory):
    """Train on proposals from a file, so that the first stage runs only once."""
    folder = tmp_path_factory.mktemp("models")
    proposals = folder / "proposals.csv"
    detect(scenes / "train", out=proposals, finder="cascade", grouping=False, jobs=1)

    def run(**options):
        settings = {"truth": scenes / "train.csv", "proposals": proposals, "jobs": 1, "size": 24}
        out = folder / "model.limen"
        train_detector(scenes / "train", out=out, force=True, **settings | options)
        return SecondStage.load(out)

    return run


@pytest.fixture(scope="module")
def missed(scenes, run_cli, tmp_path_factory):
    """The export for a detector that is sure of each photo's left face only."""
    folder, table = tmp_path_factory.mktemp("missed"), pd.read_csv(scenes / "test.csv")
    table.assign(score=table["x"].lt(100) + 0.5).to_csv(folder / "found.csv", index=False)
    options = "--truth", scenes / "test.csv", "--images", scenes / "test", "--threshold", 1
    options += "--foils", 1, "--out", folder / "out"
    assert run_cli("export-missed", folder / "found.csv", *options).exit_code == 0
    return folder / "out"


def test_a_trained_stage_beats_the_first_on_new_photos(scenes, run_cli, tmp_path):
    model, precision = tmp_path / "model.limen", []
    options = "--truth", scenes / "train.csv", "--finder=cascade", "--out", model, "--jobs", 1
    assert run_cli("train-detector", scenes / "train", *options).exit_code == 0
    for stage in (("--finder=cascade",), ("--model", model)):
        options = "--threshold", "-inf", "--jobs", 1, "--force", "--out", tmp_path / "f.csv"
        run_cli("detect", scenes / "test", *stage, *options)
        options = "--truth", scenes / "test.csv", "--force", "--out", tmp_path / "score"
        run_cli("score", tmp_path / "f.csv", *options)
        report = json.loads((tmp_path / "score" / "report.json").read_text())
        precision.append(report["average_precision"]["mean"])
    assert precision[1] > max(0.7, precision[0] + 0.2)


def test_mining_adds_negatives_and_the_seed_fixes_the_model(train):
    plain, mined, again = train(rounds=0), train(), train()
    assert mined.training["mined"][0] > mined.training["mined"][1]
    added = mined.training["negatives"] - plain.training["negatives"]
    assert added == sum(mined.training["mined"])
    np.testing.assert_array_equal(mined.weights, again.weights)


def test_the_export_holds_the_missed_faces_and_face_free_foils(scenes, missed):
    table = pd.read_csv(missed / "labels.csv")
    truth = read_faces(scenes / "test.csv", scored=False).regions
    faces, foils = (table[table["label"] == label] for label in ("face", "no face"))
    assert sorted(faces["source"]) == sorted(truth)
    assert len(foils) >= 5
    assert set(foils["side"]) <= set(faces["side"])
    for row in table.itertuples():
        square, boxes = np.array([[row.x, row.y, row.side, row.side]]), truth[row.source].shapes
        shares = intersections(square, boxes)[0] / boxes[:, 2:].prod(axis=1)
        assert shares[1] == 1 if row.label == "face" else not shares.any()
        crop, photo = read_image(missed / "images" / row.image), scenes / "test" / row.source
        place = read_image(photo)[row.y :, row.x :][: row.side, : row.side]
        assert crop.shape == (250, 250)
        assert crop.mean() == pytest.approx(place.mean(), abs=1)


def test_the_export_makes_a_fast_face_finder_study(missed, run_cli, tmp_path):
    options = "--labels", missed / "labels.csv", "--out", tmp_path
    assert run_cli("study", "new", "present-absent", missed / "images", *options).exit_code == 0
    assert "Fast Face Finder" in (tmp_path / "study.toml").read_text()


def test_a_cost_lifts_its_patch_over_the_margin(train, missed, tmp_path):
    # One foil is called a face. The hinge gives up on it, and a high cost forbids that.
    table = pd.read_csv(missed / "labels.csv")
    odd = table.index[table["label"] == "no face"][0]
    table.loc[odd, "label"] = "face"
    table.to_csv(tmp_path / "labels.csv", index=False)
    (tmp_path / "costs.csv").write_text(f"image,cost\n{table['image'][odd]},1\n")
    options = {"patches": missed / "images", "labels": tmp_path / "labels.csv", "rounds": 0}
    options |= {"annotations": tmp_path / "costs.csv", "cost_scale": 1000}
    patch, margins = read_image(missed / "images" / table["image"][odd], size=(24, 24)), []
    for method in ("hinge", "human"):
        model = train(**options, method=method)
        margins.append((model.features.transform([patch]) @ model.weights + model.bias)[0, 0])
        assert (model.training["annotated"], model.training["with_costs"]) == (len(table), 1)
    assert margins[0] < 0.5 < 0.99 < margins[1]


def test_bad_training_input_gives_one_message(scenes, missed, run_cli, tmp_path):
    (tmp_path / "one.csv").write_text("image,x,y,w,h\n000.png,10,10,40,40\n")
    labels = (missed / "labels.csv").read_text().replace(",face,", ",cat,")
    (tmp_path / "cats.csv").write_text(labels)
    truth, patches = ("--truth", scenes / "train.csv"), ("--patches", missed / "images")
    cases = {
        "either --truth FILE or --fddb DIR": (),
        "Too little to train on": ("--truth", tmp_path / "one.csv"),
        "both --patches DIR and --labels CSV": (*truth, *patches),
        "no patch has 'face'": (*truth, *patches, "--labels", tmp_path / "cats.csv"),
        "--method must be": (*truth, "--method", "forest"),
    }
    for cause, options in cases.items():
        result = run_cli(
            "train-detector",
            scenes / "train",
            "--finder=cascade",
            "--out",
            tmp_path / "m",
            *options,
        )
        assert (result.exit_code, cause in result.output) == (2, True), result.output
        assert not (tmp_path / "m").exists()
