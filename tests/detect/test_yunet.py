"""`limen detect --finder yunet`, with the real weights."""

import json
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest

from limen import workflows
from limen.detect import FaceDetector, SecondStage, YuNetProposer, box_overlaps, read_faces
from limen.detect._boxes import centres
from limen.errors import InputError
from limen.io import list_images, read_image, write_image
from limen.weights import model_path

FIXTURES = Path(__file__).parents[1] / "fixtures"

pytestmark = pytest.mark.usefixtures("networks")


@pytest.fixture(scope="module")
def portrait(shared_data):
    folder = shared_data / "london" / "photos"
    return read_image(folder / list_images(folder)[0], mode="colour")


def test_it_agrees_with_opencvs_own_call(scene):
    image = cv2.resize(scene[0], None, None, 2, 2)
    opencv = cv2.FaceDetectorYN.create(str(model_path("yunet")), "", image.shape[::-1], 0.7)
    theirs = opencv.detect(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR))[1]
    ours = FaceDetector(proposer=YuNetProposer()).detect(image)
    assert len(ours) == 2
    np.testing.assert_allclose(ours.scores, theirs[:, 14], atol=1e-5)
    np.testing.assert_allclose(ours.boxes, theirs[:, :4], atol=4)
    np.testing.assert_allclose(ours.landmarks.reshape(2, 10), theirs[:, 4:14], atol=4)


def test_a_thorough_search_mirrors_its_looks_back(scene):
    plain, thorough = (
        FaceDetector(proposer=YuNetProposer(thorough=each)).detect(scene[0]) for each in (0, 1)
    )
    plain, thorough = (each[each.boxes[:, 0].argsort()] for each in (plain, thorough))
    assert len(thorough) == 2
    assert not np.array_equal(plain.scores, thorough.scores)
    np.testing.assert_allclose(thorough.landmarks, plain.landmarks, atol=3)


@pytest.mark.parametrize("side", [40, 1000, 5000])
def test_a_portrait_of_any_size_has_one_face(portrait, side):
    detector = FaceDetector(proposer=YuNetProposer())
    found = detector.detect(cv2.resize(portrait, (side, side), interpolation=cv2.INTER_AREA))
    assert len(found) == 1
    assert box_overlaps(found.boxes * 400 / side, detector.detect(portrait).boxes) > 0.8


def test_min_size_finds_small_faces_in_a_large_photo_once_each(portrait):
    """One lies on the seam between two tiles."""
    photo = np.full((300, 8000, 3), 200, np.uint8)
    for x in (100, 4000, 7900):
        photo[100:160, x - 30 : x + 30] = cv2.resize(portrait, (60, 60), None, 0, 0, cv2.INTER_AREA)
    assert not len(FaceDetector(proposer=YuNetProposer()).detect(photo))
    found = FaceDetector(proposer=YuNetProposer(min_size=20)).detect(photo)
    assert sorted(centres(found.boxes)[:, 0]) == pytest.approx([100, 4000, 7900], abs=3)
    assert not len(FaceDetector(proposer=YuNetProposer(min_size=40)).detect(photo))


def test_a_plain_detect_uses_yunet_and_says_so(scenes, run_cli, tmp_path):
    result = run_cli("detect", scenes / "test" / "000.png", "--out", tmp_path / "f.csv")
    assert "Finder: yunet.\n" in result.output


def test_landmarks_are_written_and_two_workers_agree(scenes, run_cli, tmp_path):
    for name, jobs in (("1.csv", 1), ("2.csv", 2), ("1.json", 1)):
        options = "--finder", "yunet", "--jobs", jobs, "--out", tmp_path / name
        assert "Finder: yunet.\n" in run_cli("detect", scenes / "test", *options).output
    assert (tmp_path / "1.csv").read_text() == (tmp_path / "2.csv").read_text()
    table = pd.read_csv(tmp_path / "1.csv")
    assert len(table) == 20
    assert table.eval("x < left_eye_x < nose_x < right_eye_x < x + width").all()
    assert table.eval("y < left_eye_y < nose_y < right_mouth_y < y + height").all()
    entries = json.loads((tmp_path / "1.json").read_text())["annotations"]
    points = np.reshape([entry["keypoints"] for entry in entries], (20, 5, 3))
    np.testing.assert_allclose(points[..., :2].reshape(20, 10), table.iloc[:, 6:])


def test_ellipses_fit_fddb_better_than_boxes(shared_data, tmp_path):
    fddb, listed = shared_data / "fddb", tmp_path / "list.txt"
    lines, end = (fddb / "FDDB-folds" / "FDDB-fold-07-ellipseList.txt").read_text().split("\n"), 0
    for _ in range(30):
        end += 2 + int(lines[end + 1])
    (truth := tmp_path / "truth.txt").write_text("\n".join(lines[:end]))
    listed.write_text("\n".join(read_faces(truth, scored=False).regions))
    rates = []
    for ellipses in (False, True):
        options = {"list_file": listed, "ellipses": ellipses, "force": True, "jobs": 1}
        workflows.detect(fddb / "originalPics", finder="yunet", out=tmp_path / "f", **options)
        score = workflows.score(tmp_path / "f", truth=truth, out=tmp_path / "s", force=True)
        rates.append(score.curve.at(5))
    assert rates[1][0] > 0.85
    assert rates[1][1] > max(0.8 * rates[1][0], rates[0][1] + 0.05)


def test_a_second_stage_keeps_its_own_finder(scenes, run_cli, tmp_path):
    model, photo = tmp_path / "model.limen", scenes / "test" / "000.png"
    options = {"truth": scenes / "train.csv", "rounds": 0, "size": 24, "jobs": 1}
    workflows.train_detector(scenes / "train", finder="yunet", out=model, **options)
    for stage, finder in (
        (model, "yunet"),
        (FIXTURES / "second-stage-v2.limen", "yunet"),
        (FIXTURES / "second-stage-v1.limen", "cascade"),
    ):
        result = workflows.detect(photo, model=stage, out=tmp_path / "f.csv", force=True)
        assert (result.finder, result.faces) == (finder, 2)
        found = FaceDetector(SecondStage.load(stage)).detect(read_image(photo))
        assert (found.landmarks is not None) == (finder == "yunet")
    result = run_cli(
        "detect", photo, "--model", model, "--finder", "cascade", "--out", tmp_path / "g"
    )
    assert (result.exit_code, "trained behind the yunet finder" in result.output) == (2, True)


def test_observe_takes_it_as_a_model(shared_data, run_cli, tmp_path):
    """It sees turned and lowered faces that the stock cascade misses."""
    profiles = shared_data / "pointing" / "images"
    poses = pd.read_csv(shared_data / "pointing" / "labels.csv")
    names = poses.query("abs(yaw) == 60 and pitch == -30")["image"][:6]
    for number, name in enumerate(names):
        image = read_image(profiles / name, mode="colour")
        write_image(tmp_path / "images" / f"face-{number}.png", image)
        write_image(tmp_path / "images" / f"wall-{number}.png", image[:40, :40])
    shown = pd.DataFrame({"image": list_images(tmp_path / "images")})
    shown.assign(label=["face"] * 6 + ["no face"] * 6).to_csv(tmp_path / "l.csv", index=False)
    options = "--labels", tmp_path / "l.csv", "--jobs", 1, "--out", tmp_path / "out"
    run_cli("observe", tmp_path / "images", "--model", "yunet", "--model", "viola-jones", *options)
    trials = pd.read_csv(tmp_path / "out" / "trials.csv")
    right = trials.eval("response == truth").groupby(trials["observer"]).mean()
    assert right["yunet"] == 1 > right["viola-jones"]


def test_a_second_stage_made_with_other_weights_is_refused(tmp_path):
    with (
        zipfile.ZipFile(FIXTURES / "second-stage-v2.limen") as old,
        zipfile.ZipFile(tmp_path / "new.limen", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'"8f2383e4', b'"00000000'))
    with pytest.raises(InputError, match="another version of the yunet network"):
        SecondStage.load(tmp_path / "new.limen")


@pytest.mark.parametrize("shape", [(1, 1), (2, 9000), (9000, 1, 3)])
@pytest.mark.parametrize("options", [(), ("--thorough",), ("--min-size", 10), ("--min-size", 9e4)])
def test_slivers_have_no_faces(run_cli, tmp_path, shape, options):
    write_image(photo := tmp_path / "a.png", np.zeros(shape, np.uint8))
    result = run_cli("detect", photo, "--finder", "yunet", *options, "--out", tmp_path / "f.csv")
    assert (result.exit_code, "Faces found: 0." in result.output) == (0, True)
