"""Reading faces, and reading the avatar's own drawing back."""

import cv2
import numpy as np
import pandas as pd
import pytest
from _actors import controls

from limen.detect import choose_finder
from limen.faces import CONTROLS, controls_at, draw_avatar, face_in_avatar
from limen.faces._control_reader import mesh_at
from limen.io import read_image

pytestmark = pytest.mark.usefixtures("networks")


def read_back(values):
    pose = face_in_avatar(values[None], 256)[0]
    return pd.Series(controls_at(draw_avatar(values), pose), CONTROLS)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("left_lid", 1), ("right_lid", 1), ("gaze_x", 1), ("gaze_x", -1), ("gaze_y", 1)],
        *[("brow_raise", 1), ("brow_knit", 1), ("lip_gap", 0.8), ("mouth_width", 1)],
        *[("mouth_corners", 1), ("yaw", 30), ("yaw", -30), ("pitch", 20), ("roll", 20)],
    ],
)
def test_a_drawn_control_is_read_back_with_its_sign(name, value):
    change = read_back(controls(**{name: value})) - read_back(controls())
    assert change[name] / value > 0.25


def test_a_dropped_jaw_with_a_faint_smile_is_no_laugh():
    gasp, laugh = (read_back(controls(gap=1, mouth=smile)) for smile in (0.375, 1))
    assert gasp["mouth_corners"] < 0.3 < 0.8 < laugh["mouth_corners"]


@pytest.fixture(scope="module")
def portraits(shared_data, with_networks):
    with with_networks():
        finder = choose_finder("yunet")
        paths = sorted((shared_data / "london" / "photos").iterdir())[3::25]
        photos = [read_image(path, mode="colour") for path in paths]
        return [(photo, finder.find(photo)[0]) for photo in photos]


def unread(photo, pose):
    return {name for name, v in zip(CONTROLS, controls_at(photo, pose), strict=True) if np.isnan(v)}


def test_dark_glasses_and_masks_are_unreadable_in_that_part_alone(portraits):
    for photo, pose in portraits:
        assert not unread(photo, pose)
        points = mesh_at(photo, pose).points[:, :2].round().astype(np.int32)
        glasses = photo.copy()
        for eye in ([33, 133], [362, 263]):
            middle, radii = (
                points[eye].mean(axis=0).astype(int),
                (pose[2] * np.array([0.18, 0.14])).astype(int),
            )
            cv2.ellipse(glasses, middle.tolist(), radii.tolist(), 0, 0, 360, (25, 25, 30), -1)
        assert unread(glasses, pose) == set(CONTROLS[:6])
        outline = points[[234, 197, 454, 361, 397, 152, 172, 132]]
        for colour in ((150, 190, 225), (235, 235, 235), (30, 30, 30)):
            assert unread(cv2.fillPoly(photo.copy(), [outline], colour), pose) >= set(CONTROLS[6:9])


def test_real_dark_glasses_are_unreadable(shared_data):
    folder, finder = shared_data / "yale" / "images", choose_finder("yunet")
    photos = [read_image(path, mode="colour") for path in sorted(folder.glob("*_glasses.jpg"))]
    hidden = ["left_lid" in unread(photo, finder.find(photo)[0]) for photo in photos]
    assert 1 <= sum(hidden) <= 2  # One of the fifteen pairs is dark.


def test_what_is_no_face_is_not_guessed():
    noise = np.random.default_rng(0).integers(0, 256, (128, 128), dtype=np.uint8)
    for picture in (noise, np.zeros_like(noise), np.full_like(noise, 255), noise[:3, :2].copy()):
        assert np.isnan(controls_at(picture)).all()


def test_a_mirror_swaps_left_and_right(portraits):
    photo, pose = portraits[0]
    turned = cv2.warpAffine(photo, cv2.getRotationMatrix2D(tuple(pose[:2]), -15, 1), (400, 400))
    read = controls_at(turned, pose)
    mirrored = controls_at(turned[:, ::-1].copy(), pose * [-1, 1, 1, -1] + [400, 0, 0, 0])
    assert read[-1] - controls_at(photo, pose)[-1] == pytest.approx(15, abs=1.5)
    assert mirrored[-1] == pytest.approx(-read[-1], abs=1.5)
