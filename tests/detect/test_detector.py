import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from limen.detect import CascadeProposer, Detections, FaceDetector, SecondStage, YuNetProposer
from limen.detect._boxes import box_overlaps, group, pool, thin
from limen.detect._formats import read_faces
from limen.detect._haar import STRIDE, load_cascade, stages_passed
from limen.detect._second_stage import box_corrections, corrected
from limen.errors import InputError
from limen.io import list_images, read_image, write_image

MODEL = Path(__file__).parents[1] / "fixtures" / "second-stage-v1.limen"
CASCADE = "detect", "--finder", "cascade"


def test_the_scanner_accepts_the_windows_that_opencv_does(scene):
    opencv = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_alt.xml")
    cascade, accepted = load_cascade("frontalface_alt"), 0
    for scale in (0.3, 0.35, 0.4, 0.45):
        grey = cv2.resize(scene[0], None, None, scale, scale, cv2.INTER_AREA)
        depth = stages_passed(grey, [cascade], min_contrast=10)[0]
        for (row, column), stages in np.ndenumerate(depth):
            window = grey[STRIDE * row :, STRIDE * column :][:20, :20]
            theirs = len(opencv.detectMultiScale(window, 2, 0))
            assert theirs == (stages == len(cascade.stage_ends))
            accepted += theirs
    assert accepted


def test_the_mirrored_cascade_sees_the_mirrored_image(scene):
    plain = stages_passed(scene[0], [load_cascade("profileface")])[0]
    mirrored = stages_passed(scene[0][:, ::-1].copy(), [load_cascade("profileface", mirrored=True)])
    assert plain.max() > 5
    np.testing.assert_array_equal(plain, mirrored[0][:, ::-1])


def test_thinning_equals_brute_force():
    rng = np.random.default_rng(0)
    found = Detections(rng.uniform([0, 0, 5, 5], [150, 60, 70, 70], (300, 4)), rng.random(300))
    kept = []
    for box in found.best_first().boxes:
        if not kept or box_overlaps(box[None], np.array(kept)).max() <= 0.3:
            kept.append(box)
    np.testing.assert_array_equal(thin(found, 0.3).boxes, kept)
    np.testing.assert_array_equal(pool(found, 0.3).boxes, kept)
    assert pool(found, 0.3).scores.sum() == pytest.approx(found.scores.sum())


def test_a_group_is_the_weighted_mean_with_the_summed_score():
    merged = group(Detections([[0, 0, 20, 20], [4, 0, 20, 20], [90, 0, 20, 20]], [3, 1, 2]))
    assert merged.boxes.tolist() == [[1, 0, 20, 20], [90, 0, 20, 20]]
    assert merged.scores.tolist() == [4, 2]


def test_corrections_lead_to_their_targets():
    found, target = Detections([[10, 20, 30, 40]], 1, 25), np.array([[14.0, 18, 35, 33]])
    np.testing.assert_allclose(corrected(found, box_corrections(found, target)), target)


@pytest.mark.parametrize("shape", [(80, 90), (80, 90, 3), (1, 1), (3, 500)])
def test_a_blank_image_has_no_faces(shape):
    for model in (None, SecondStage.load(MODEL)):
        assert FaceDetector(model, proposer=CascadeProposer()).detect(
            np.zeros(shape, np.uint8)
        ).boxes.shape == (0, 4)


def test_faces_are_found_with_no_model_and_with_the_saved_one(scene):
    image, faces = scene
    for model, needed in ((None, 0.5), (SecondStage.load(MODEL), 0.8)):
        found = FaceDetector(model, proposer=CascadeProposer()).detect(image)
        assert len(found) == 2
        assert box_overlaps(faces, found.boxes).max(axis=1).min() > needed


def test_faces_are_found_across_the_seams_of_a_large_image(scene):
    image, faces = scene
    large, corner = np.full((200, 1400), 128, np.uint8), 1020 - int(faces[0, 0] + faces[0, 2] / 2)
    large[40:160, corner : corner + 200] = image
    found = FaceDetector(proposer=CascadeProposer(profiles=False, tilt=0)).detect(large)
    assert box_overlaps(faces + np.array([corner, 40, 0, 0]), found.boxes).max(axis=1).min() > 0.5


def test_without_grouping_every_box_keeps_its_score(scene):
    image, faces = scene
    given = Detections([faces[0], faces[0] + 1, [0, 0, 30, 30], [5, 5, 0, 0]], [3, 2, -1, -2])
    assert FaceDetector(proposer=CascadeProposer(), grouping=False).detect(
        image, given
    ).scores.tolist() == [3, 2, -1, -2]
    rescored = FaceDetector(SecondStage.load(MODEL), grouping=False).detect(image, given)
    assert sorted(rescored.boxes.tolist()) == sorted(given.boxes.tolist())
    assert (rescored.scores > 0).tolist() == [True, True, False, False]


def test_wrong_arrays_are_refused():
    with pytest.raises(InputError, match="uint8"):
        FaceDetector(proposer=CascadeProposer()).detect(np.zeros((40, 40)))


@pytest.fixture(scope="module")
def mock_yunet(tmp_path_factory):
    """A network with YuNet's inputs and outputs, for which a red 32 × 32 cell is a face."""
    import onnx
    from onnx import helper, numpy_helper

    nodes, constants, outputs = [], [], []
    eyes = [0, 0, 0.5, 0.5, *[0] * 6]
    biases = {"cls": [0], "obj": [1], "bbox": [0.5, 0.5, 0, 0], "kps": eyes}
    for stride in (8, 16, 32):
        for kind, bias in biases.items():
            name, weights = f"{kind}_{stride}", np.zeros((len(bias), 3, stride, stride), np.float32)
            if name == "cls_32":
                weights[0, 2] = 1 / (255 * 32 * 32)  # OpenCV's order is blue, green, red.
            arrays = {"w": weights, "b": np.float32(bias), "s": np.int64([1, -1, len(bias)])}
            constants += [numpy_helper.from_array(a, name + key) for key, a in arrays.items()]
            window = {"strides": [stride] * 2, "kernel_shape": [stride] * 2}
            nodes += [
                helper.make_node("Conv", ["input", f"{name}w", f"{name}b"], [f"{name}c"], **window),
                helper.make_node("Transpose", [f"{name}c"], [f"{name}t"], perm=[0, 2, 3, 1]),
                helper.make_node("Reshape", [f"{name}t", f"{name}s"], [name]),
            ]
            shape = [1, (64 // stride) ** 2, len(bias)]
            outputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
    image = helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, [1, 3, 64, 64])
    graph = helper.make_graph(nodes, "mock", [image], outputs, constants)
    file = tmp_path_factory.mktemp("yunet") / "yunet.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)]), file)
    return file


def test_yunet_gets_its_colour_order_and_gives_boxes_in_photo_pixels(mock_yunet, run_cli, tmp_path):
    image = np.zeros((200, 320, 3), np.uint8)
    image[64:128, 128:192, 0] = image[:64, :64, 2] = 255
    found = YuNetProposer(mock_yunet, max_side=160)(image)
    np.testing.assert_allclose(found.boxes, [[128, 64, 64, 64]])
    np.testing.assert_allclose([found.scores[0], found.angles[0]], [1, 45], atol=1e-2)
    write_image(tmp_path / "a.png", image)
    run_cli("detect", tmp_path / "a.png", "--finder", mock_yunet, "--out", tmp_path / "f.csv")
    assert len(read_faces(tmp_path / "f.csv", scored=True).regions["a.png"]) == 4


def test_every_format_scores_the_same(scenes, run_cli, tmp_path):
    overall = []
    for kind, file in (("fddb", "f.txt"), ("csv", "f.csv"), ("coco", "f.json"), ("coco", "f.out")):
        found, out = tmp_path / file, tmp_path / file.replace(".", "")
        run_cli(*CASCADE, scenes / "test", "--format", kind, "--out", found, "--jobs", 1)
        run_cli("score", found, "--truth", scenes / "test.csv", "--out", out)
        overall.append(json.loads((out / "report.json").read_text())["overall"])
    assert overall[0]["discrete"] >= 0.7
    assert overall == overall[:1] * 4
    assert (tmp_path / "f.txt").read_text().startswith("000\n")


def test_two_workers_write_the_same_file(scenes, run_cli, tmp_path):
    for jobs in (1, 2):
        out = tmp_path / f"{jobs}.csv"
        run_cli(*CASCADE, scenes / "test", "--model", MODEL, "--jobs", jobs, "--out", out)
    assert (tmp_path / "1.csv").read_text().count("\n") > 15
    assert (tmp_path / "1.csv").read_text() == (tmp_path / "2.csv").read_text()


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_bad_images_are_listed_and_the_run_goes_on(scenes, run_cli, tmp_path):
    photos, out = tmp_path / "photos", tmp_path / "found.txt"
    write_image(photos / "blank.png", np.zeros((50, 50), np.uint8))
    shutil.copy(scenes / "test" / "000.png", photos / "good.png")
    (photos / "cut.png").write_bytes((photos / "good.png").read_bytes()[:500])
    Image.new("1", (13_000, 13_000)).save(photos / "huge.png")
    Image.new("L", (40_000, 2)).save(photos / "long.png")
    result = run_cli(*CASCADE, photos, "--out", out, "--draw", tmp_path / "drawn", "--jobs", 1)
    assert result.exit_code == 3
    assert all(f"{name}.png" in result.output for name in ("cut", "huge", "long"))
    assert out.read_text().startswith("blank\n0\ngood\n2\n")
    assert list_images(tmp_path / "drawn") == ["blank.png", "good.png"]
    assert (
        (read_image(tmp_path / "drawn" / "good.png", mode="colour") == (255, 140, 0)).all(2).any()
    )


def test_a_list_keeps_its_names_and_order(scenes, run_cli, tmp_path):
    (tmp_path / "list.txt").write_text("\ufeff002\r\n\r\n..\\test\\gone\r\n../train/001.png\r\n")
    options = "--list", tmp_path / "list.txt", "--draw", tmp_path / "drawn", "--jobs", 1
    result = run_cli(*CASCADE, scenes / "test", *options, "--out", tmp_path / "f.txt")
    assert result.exit_code == 3
    assert list(read_faces(tmp_path / "f.txt", scored=True).regions) == ["002", "../train/001.png"]
    assert list_images(tmp_path) == ["drawn/002.png", "drawn/_../train/001.png"]


def test_a_coco_list_lends_its_ids(scenes, run_cli, tmp_path):
    listed = {"images": [{"id": 42, "file_name": "000.png"}], "categories": [{"id": 0}]}
    (tmp_path / "in.json").write_text(json.dumps(listed))
    run_cli(*CASCADE, scenes / "test", "--list", tmp_path / "in.json", "--out", tmp_path / "f.json")
    entry = json.loads((tmp_path / "f.json").read_text())["annotations"][0]
    assert (entry["image_id"], entry["category_id"]) == (42, 0)


def test_pycocotools_takes_the_results_list(scenes, run_cli, tmp_path):
    """The truth is laid out as Roboflow writes it, with an unused category of the same name."""
    from pycocotools.coco import COCO

    boxes = read_faces(scenes / "test.csv", scored=False).regions["000.png"].shapes.tolist()
    truth = {
        "info": {},
        "images": [{"id": 42, "file_name": "000.png"}],
        "categories": [{"id": 0, "name": "faces"}, {"id": 1, "name": "faces"}],
        "annotations": [
            {"id": n, "image_id": 42, "category_id": 1, "bbox": box} for n, box in enumerate(boxes)
        ],
    }
    (listed := tmp_path / "in.json").write_text(json.dumps(truth))
    options = "--list", listed, "--format", "coco-results", "--out", tmp_path / "f.json"
    run_cli(*CASCADE, scenes / "test", *options)
    loaded = COCO(listed).loadRes(str(tmp_path / "f.json"))
    assert len(loaded.getAnnIds(imgIds=42, catIds=1)) == 2
    scored = run_cli("score", tmp_path / "f.json", "--truth", listed, "--out", tmp_path / "s")
    assert "100.0% of 2 faces" in scored.output


def test_the_cascades_ellipses_have_their_boxes_place_and_area(scenes, run_cli, tmp_path):
    run_cli(*CASCADE, scenes / "test" / "000.png", "--out", tmp_path / "b")
    run_cli(*CASCADE, scenes / "test" / "000.png", "--ellipses", "--out", tmp_path / "e")
    boxes, ovals = (read_faces(tmp_path / name, scored=True).regions["000"] for name in "be")
    assert (len(ovals), ovals.are_ellipses) == (2, True)
    np.testing.assert_allclose(ovals.boxes(), boxes.shapes, atol=0.05)


def test_the_second_stage_mends_another_detectors_output(scenes, run_cli, tmp_path):
    truth = read_faces(scenes / "test.csv", scored=False).regions["000.png"].shapes
    rows = [*(truth + np.array([5, -4, 0, 0])), [85, 0, 25, 25]]
    lines = [f"000,{x},{y},{w},{h},0.9" for x, y, w, h in rows]
    (tmp_path / "theirs.csv").write_text("\n".join(["image,x,y,w,h,score", *lines]))
    options = "--proposals", tmp_path / "theirs.csv", "--model", MODEL, "--jobs", 1
    run_cli("detect", scenes / "test", *options, "--out", tmp_path / "f.csv")
    ((name, found),) = read_faces(tmp_path / "f.csv", scored=True).regions.items()
    assert (name, len(found)) == ("000.png", 2)
    before, after = (box_overlaps(truth, b).max(axis=1) for b in (np.array(rows), found.shapes))
    assert (after > before + 0.1).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--format", "xml"), "--format must be"),
        (("--step", 1), "step must be"),
        (("--threshold", "nan"), "must be a number"),
        (("--model", __file__), "not a Limen second stage"),
        (("--finder", "no.onnx"), "no.onnx: no such file"),
        (("--finder", "own.onnx", "--frontal"), "Choose one first stage"),
        (("--finder", "yunet"), "limen models add face_detection_yunet_2023mar.onnx"),
        (("--finder", "other"), "Choose from: yunet, cascade"),
        (("--finder", "yunet", "--step", 1.2), "--step belongs to --finder cascade"),
        (("--finder", "yunet", "--proposals", __file__), "Choose one first stage"),
        (("--thorough",), "--thorough belongs to --finder yunet"),
        (("--ellipses",), "Add --format fddb"),
        (("--format", "coco-results"), "as --list"),
        (("--list", __file__), "none of the named images"),
    ],
)
def test_bad_options_give_one_message(no_networks, scenes, run_cli, tmp_path, options, cause):
    result = run_cli(*CASCADE, scenes / "test", "--out", tmp_path / "f.csv", *options)
    assert (result.exit_code, cause in result.output) == (2, True)
    assert not list(tmp_path.iterdir())


def test_real_faces_are_found_with_no_model(shared_data, run_cli, tmp_path):
    fddb, listed = shared_data / "fddb", tmp_path / "list.txt"
    names = (fddb / "FDDB-folds" / "FDDB-fold-07.txt").read_text().split()[:20]
    listed.write_text("\n".join(names))
    found = tmp_path / "found.txt"
    run_cli(*CASCADE, fddb / "originalPics", "--list", listed, "--out", found, "--jobs", 1)
    truth = read_faces(fddb / "FDDB-folds" / "FDDB-fold-07-ellipseList.txt", scored=False).regions
    overlaps = [
        box_overlaps(truth[name].boxes(), each.shapes)
        for name, each in read_faces(found, scored=True).regions.items()
    ]
    for axis, needed in ((1, 0.65), (0, 0.85)):  # recall, then precision
        assert np.hstack([o.max(axis=axis, initial=0) > 0.5 for o in overlaps]).mean() > needed
