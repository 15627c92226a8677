"""Reading faces, and reading the avatar's own drawing back."""

from unittest.mock import Mock

import cv2
import numpy as np
import pandas as pd
import pytest

from limen.detect import choose_finder
from limen.faces import (
    STATES,
    FaceReader,
    Look,
    _reading,
    draw_face,
    face_in_drawing,
    sample_folder,
)
from limen.faces._landmarks import fit_landmarks
from limen.faces._reading import TOO_SMALL
from limen.io import read_image

EYES, MOUTH = set(STATES[:6]), set(STATES[6:10])


def read_back(**states):
    values = np.array([states.get(name, 0.0) for name in STATES])
    pose = face_in_drawing(values[None], 256)[0]
    return pd.Series(FaceReader().read(draw_face(Look(values)), pose).values, STATES)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("left_lid", 1), ("right_lid", 1), ("gaze_x", 1), ("gaze_x", -1), ("gaze_y", 1)],
        *[("brow_raise", 0.6), ("brow_knit", 0.6), ("mouth_open", 0.8), ("smile", 1)],
        *[("pucker", 1), ("mouth_down", 1), ("yaw", 30), ("yaw", -30), ("pitch", 20), ("roll", 20)],
    ],
)
def test_a_drawn_state_is_read_back(name, value):
    change = read_back(**{name: value}) - read_back()
    assert 0.25 < change[name] / value < 1.6


@pytest.mark.parametrize(
    "states",
    [
        {"mouth_down": 0.8, "brow_knit": 0.3},
        {"mouth_open": 0.6, "left_lid": -0.4, "right_lid": -0.4, "brow_raise": 0.4},
        {"mouth_open": 0.25, "mouth_down": 0.5, "brow_knit": 0.6, "left_lid": 0.4},
    ],
)
def test_a_distressed_face_is_not_drawn_smiling(states):
    assert read_back(**states)["smile"] < 0.1


@pytest.mark.parametrize("light", [1, 0.2])
def test_a_still_face_skips_the_network_and_a_blink_of_one_frame_does_not(light, monkeypatch):
    states = np.zeros((40, len(STATES)))
    states[[10, 21, 32], :2] = 1
    noise = np.random.default_rng(0).normal(0, 3 * light, (40, 256, 256, 3))
    frames = light * np.array([draw_face(Look(row)) for row in states]) + noise
    fit = Mock(wraps=fit_landmarks)
    monkeypatch.setattr(_reading, "fit_landmarks", fit)
    reader, poses = FaceReader(), [face_in_drawing(states, 256)[0], *[None] * 39]
    lids = [
        reader.read(frame.clip(0, 255).astype(np.uint8), pose, number / 30).values[0]
        for number, (frame, pose) in enumerate(zip(frames, poses, strict=True))
    ]
    assert np.flatnonzero(lids > np.median(lids) + 0.25).tolist() == [10, 21, 32]
    assert fit.call_count <= 20


@pytest.fixture(scope="module")
def portraits():
    finder = choose_finder()
    photos = [read_image(p, mode="colour") for p in sorted(sample_folder().glob("*/*.jpg"))[1::9]]
    poses = [finder.find(photo)[0] for photo in photos]
    meshes = [fit_landmarks(a, b * [1, 1, 1.6, 1]) for a, b in zip(photos, poses, strict=True)]
    points = [mesh.points[:, :2].round().astype(np.int32) for mesh in meshes]
    return list(zip(photos, poses, points, strict=True))


def unread(photo, pose):
    reading = FaceReader().read(np.ascontiguousarray(photo), pose)
    return set(STATES) if reading is None else set(np.compress(np.isnan(reading.values), STATES))


def test_dark_glasses_and_masks_are_unread_in_that_part_alone(portraits):
    for photo, pose, points in portraits:
        assert not unread(photo, pose)
        glasses, radii = photo.copy(), (pose[2] * np.array([0.18, 0.14])).astype(int).tolist()
        for eye in ([33, 133], [362, 263]):
            middle = points[eye].mean(axis=0).astype(int).tolist()
            cv2.ellipse(glasses, middle, radii, 0, 0, 360, (25, 25, 30), -1)
        assert unread(glasses, pose) == EYES
        outline = points[[234, 197, 454, 361, 397, 152, 172, 132]]
        for colour in ((150, 190, 225), (235, 235, 235), (30, 30, 30)):
            assert unread(cv2.fillPoly(photo.copy(), [outline], colour), pose) >= MOUTH


def test_a_part_outside_the_picture_is_unread(portraits):
    for photo, pose, points in portraits:
        assert unread(photo[: points[2, 1] + 2], pose) == MOUTH
        top = points[6, 1] + 3
        assert unread(photo[top:], pose - [0, top, 0, 0]) == EYES


def test_a_face_22_pixels_wide_is_too_small(portraits):
    for photo, pose, points in portraits:
        scale = 22 / np.ptp(points[:, 0])
        small = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        reading = FaceReader().read(small, pose * [scale, scale, scale, 1])
        assert reading.problem == TOO_SMALL
        assert np.isnan(reading.values).all()


def test_real_dark_glasses_are_unread(shared_data):
    folder, finder = shared_data / "yale" / "images", choose_finder()
    photos = [read_image(path, mode="colour") for path in sorted(folder.glob("*_glasses.jpg"))]
    hidden = ["left_lid" in unread(photo, finder.find(photo)[0]) for photo in photos]
    assert 1 <= sum(hidden) <= 2  # One of the fifteen pairs is dark.


def test_what_is_no_face_is_not_guessed():
    noise = np.random.default_rng(0).integers(0, 256, (128, 128), dtype=np.uint8)
    for picture in (noise, np.zeros_like(noise), np.full_like(noise, 255)):
        assert unread(picture, np.array([64, 64, 100, 0])) == set(STATES)


def test_a_mirror_swaps_left_and_right(portraits):
    photo, pose, _ = portraits[0]
    height, width = photo.shape[:2]
    turn = cv2.getRotationMatrix2D(tuple(pose[:2]), -15, 1)
    turned = cv2.warpAffine(photo, turn, (width, height))
    upright, read = (FaceReader().read(each, pose).values[-1] for each in (photo, turned))
    mirrored = FaceReader().read(turned[:, ::-1].copy(), pose * [-1, 1, 1, -1] + [width, 0, 0, 0])
    assert read - upright == pytest.approx(15, abs=1.5)
    assert mirrored.values[-1] == pytest.approx(-read, abs=1.5)
