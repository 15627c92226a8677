"""YuNet as the finder, with its real weights."""

import json
import pickle
import zipfile
from dataclasses import replace

import cv2
import numpy as np
import pytest

from limen.detect import choose_finder
from limen.errors import InputError
from limen.faces._poses import poses_of_eyes
from limen.filters import load_filter, save_filter
from limen.io import list_images, read_image, read_table, write_image
from limen.parallel import parallel_map
from limen.weights import NETWORKS


@pytest.fixture(scope="module")
def finder(networks):
    return choose_finder("yunet")


@pytest.fixture(scope="module")
def heads(drawn_faces):
    """Two drawn people."""
    names = list_images(drawn_faces / "images")
    return [read_image(drawn_faces / "images" / names[row]) for row in (0, 10)]


def scene(*placed, shape=(200, 480)):
    """Draw each (picture, centre x, side) in turn, so that later ones are in front."""
    canvas = np.full((shape[0], shape[1] + 400), 128, np.uint8)
    for picture, x, side in placed:
        left, top = 200 + round(x - side / 2), (shape[0] - side) // 2
        canvas[top : top + side, left : left + side] = cv2.resize(picture, (side, side))
    return canvas[:, 200:-200].copy()


def test_the_default_is_yunet_whatever_is_in_the_models_folder(no_networks):
    with pytest.raises(InputError, match="limen models add face_detection_yunet"):
        choose_finder()
    assert choose_finder("cascade").name == "cascade"


def test_threads_that_share_it_find_what_one_thread_does(finder, heads):
    pictures = [scene((heads[n % 2], 80 + 9 * n, 120), shape=(160 + 8 * n, 400)) for n in range(16)]
    alone = np.vstack([finder.find(picture) for picture in pictures])
    shared = parallel_map(finder.find, pictures, jobs=4, threads=True)
    assert alone.shape == (16, 4)
    np.testing.assert_array_equal(np.vstack(list(shared)), alone)


def test_it_travels_to_workers_that_have_no_models_folder(finder, heads, no_networks):
    picture = scene((heads[0], 100, 120))
    found = finder.find(picture)
    assert len(found) == 1
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(finder)).find(picture), found)


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (3000, 2, 3), (300, 300, 3)])
def test_noise_of_any_shape_has_no_face(finder, shape):
    noise = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    assert finder.find(noise).shape == (0, 4)


@pytest.mark.parametrize(
    "folder", ["london/photos", "yale/images", "pointing/images", "lfw/images"]
)
def test_portraits_profiles_and_tight_crops_give_one_face(finder, shared_data, folder):
    names = list_images(shared_data / folder)
    for name in names[:: len(names) // 25]:
        assert len(finder.find(read_image(shared_data / folder / name, mode="colour"))) == 1, name


@pytest.mark.parametrize(("degrees", "zoom"), [(15, 0.7), (-30, 1.1), (0, 8), (0, 0.25)])
def test_the_pose_follows_a_known_turn_and_zoom(finder, shared_data, degrees, zoom):
    folder, side = shared_data / "london" / "photos", round(400 * max(zoom, 1))
    matrix = cv2.getRotationMatrix2D((200, 200), -degrees, zoom)
    matrix[:, 2] += side / 2 - 200
    for name in list_images(folder)[:40:10]:
        photo = read_image(folder / name, mode="colour")
        moved = cv2.warpAffine(photo, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)
        (before,), (after,) = finder.find(photo), finder.find(moved)
        assert after[:2] == pytest.approx(matrix @ [*before[:2], 1], abs=0.04 * after[2])
        assert after[2] == pytest.approx(zoom * before[2], rel=0.06)
        assert np.degrees(after[3] - before[3]) == pytest.approx(degrees, abs=2.5)


def test_the_eyes_lie_where_dlib_finds_them(finder, shared_data):
    import importlib.util

    import dlib

    models = importlib.util.find_spec("face_recognition_models").submodule_search_locations[0]
    predict = dlib.shape_predictor(f"{models}/models/shape_predictor_5_face_landmarks.dat")
    detect, folder = dlib.get_frontal_face_detector(), shared_data / "london" / "photos"
    for name in list_images(folder)[::25]:
        photo = read_image(folder / name, mode="colour")
        corners = np.array([(p.x, p.y) for p in predict(photo, detect(photo)[0]).parts()][:4])
        (theirs,) = poses_of_eyes(corners.reshape(2, 2, 2).mean(axis=1).reshape(1, 4) + 0.5)
        (ours,) = finder.find(photo)
        assert ours[:2] == pytest.approx(theirs[:2], abs=0.06 * theirs[2])
        assert ours[2] == pytest.approx(theirs[2], rel=0.17)
        assert np.degrees(ours[3] - theirs[3]) == pytest.approx(0, abs=3)


def test_a_saved_filter_keeps_its_finder(drawn_faces, networks, run_cli, tmp_path, request):
    names = list_images(drawn_faces / "images")[:24]
    for name in names:
        write_image(tmp_path / "in" / name, np.pad(read_image(drawn_faces / "images" / name), 16))
    labels = read_table(drawn_faces / "labels.csv")
    labels[labels["image"].isin(names)].to_csv(tmp_path / "labels.csv", index=False)
    task = "--labels", tmp_path / "labels.csv", "--hide", "person", "--person", "person"
    saved, photo = tmp_path / "out" / "filter.limen", tmp_path / "in" / names[0]

    def apply(*options):
        return run_cli(
            "apply", saved, photo, *options, "--force", "--out", tmp_path / "more"
        ).output

    options = "--method", "blur", "--sigma", 8, "--find-faces", "--jobs", 1
    fitted = run_cli("protect", tmp_path / "in", *task, *options, "--out", saved.parent)
    assert "found by the yunet finder" in fitted.output
    assert "found by the yunet finder" in apply("--find-faces")
    assert "protect again with --finder cascade" in apply("--finder", "cascade")
    meta = json.loads(zipfile.ZipFile(saved).read("limen.json"))["meta"]
    assert (meta["finder"], meta["finder_sha256"]) == ("yunet", NETWORKS["yunet"].sha256)
    request.getfixturevalue("no_networks")
    assert "limen models add" in apply("--find-faces")
    (tmp_path / "boxes.csv").write_text(f"image,x,y,w,h\n{names[0]},16,16,48,48\n")
    assert "limen models add" not in apply("--faces", tmp_path / "boxes.csv")
    assert list(read_table(tmp_path / "more" / "key.csv")["image"]) == [names[0]]
    save_filter(saved, replace(load_filter(saved), finder="cascade"))
    assert "found by the cascade finder" in apply("--find-faces")
