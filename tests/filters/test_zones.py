"""What is sent of a face's controls."""

import numpy as np
import pytest
from _actors import controls
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from limen.errors import InputError
from limen.faces import CONTROLS, HEAD, draw_avatar
from limen.filters._zones import Zones

SPREAD = controls(lid=1, gaze=1, brow=1, lip=1, mouth=1, yaw=50, pitch=40, roll=40)
FACES = arrays(float, (8, 12), elements=st.floats(-1, 1)).map(lambda rows: rows * SPREAD)
LID, CORNERS = CONTROLS.index("left_lid"), CONTROLS.index("mouth_corners")


def sent_in_clip(frames, rate=30):
    zones, frames = Zones(), np.array(frames)
    return zones.hide_clip(frames, rate, zones.rest(frames, 3 * rate))


def test_different_resting_faces_are_sent_as_one():
    faces = np.random.default_rng(0).uniform(-0.14, 0, (50, 12)) * SPREAD
    assert not Zones().hide(faces).any()
    assert len(np.unique(Zones(0).hide(faces), axis=0)) == 50


def test_without_zones_a_face_is_sent_as_it_is():
    face = controls(
        left_lid=0.31, right_lid=0.12, gaze_x=-0.2, gap=0.15, width=0.1, corners=0.33, yaw=3
    )
    np.testing.assert_allclose(Zones(0).hide(face[None])[0], face)


@given(FACES, FACES)
def test_a_rest_never_erases_or_reverses_what_shows_without_it(faces, others):
    zones = Zones()
    plain, rested = zones.hide(faces), zones.hide(faces, zones.rest(others, 1))
    free = [
        name[:4] != "gaze" and name != "mouth_width" for name in CONTROLS
    ]  # They follow others.
    assert (np.sign(plain) * rested >= np.abs(plain))[:, free].all()


def test_a_rest_shows_smaller_movements_and_needs_enough_pictures():
    zones, resting, nod = Zones(), np.zeros((6, 12)), controls(pitch=14)[None]
    assert not zones.hide(nod, zones.rest(resting[:5], 6)).any()
    assert zones.hide(nod, zones.rest(resting, 6))[0, CONTROLS.index("pitch")] > 0


def test_eyes_shut_for_most_of_a_recording_stay_shut():
    sent = sent_in_clip([controls(lid=1)] * 480 + [controls()] * 120)
    assert (sent[:480, LID] == 1).all()
    assert not sent[480:].any()


def test_uneven_lids_are_a_wink_only_if_one_narrows_and_never_make_an_eye_bulge():
    pairs = [(-0.65, -0.3), (-0.4, 0.1), (0.55, 1.0), (1.0, 0.0)]
    sent = Zones().hide(np.array([controls(left_lid=a, right_lid=b) for a, b in pairs]))
    assert sent[:, :2].tolist() == [[0, 0], [0, 0], [0, 1], [1, 0]]


def test_a_droop_and_a_smile_that_never_change_still_show():
    assert sent_in_clip([controls(lid=0.7)] * 300)[:, LID].min() >= 0.25
    assert sent_in_clip([controls(mouth=0.6)] * 300)[:, CORNERS].min() >= 0.5


@pytest.mark.parametrize(
    ("rate", "length", "depth"), [(30, 1, 0.6), (30, 2, 1), (10, 1, 1), (60, 5, 0.7)]
)
def test_a_blink_keeps_its_frames(rate, length, depth):
    frames = np.zeros((200, 12))
    frames[100 : 100 + length] = controls(lid=depth)
    assert np.flatnonzero(sent_in_clip(frames, rate)[:, LID] == 1).tolist() == [
        *range(100, 100 + length)
    ]


def test_a_quick_glance_down_is_no_blink():
    frames = np.zeros((30, len(CONTROLS)))
    frames[:, :2], frames[15, :2] = -0.4, 0.15
    assert not Zones().hide_clip(frames, 30)[:, :2].any()


def test_noise_around_any_value_does_not_flicker():
    rng = np.random.default_rng(0)
    for level in np.linspace(0, 0.9, 19):
        sent = sent_in_clip(SPREAD * (level + rng.normal(0, 0.008, (200, 12))))
        assert (np.diff(sent[:, : HEAD.start], axis=0) != 0).sum(axis=0).max() <= 2, level


def test_what_was_not_read_is_not_filled_in_from_its_neighbours():
    frames = np.tile(controls(mouth=0.8), (60, 1))
    frames[20:30] = frames[31:35] = np.nan
    unread = np.isnan(sent_in_clip(frames))
    assert np.flatnonzero(unread.all(axis=1)).tolist() == [*range(20, 35)]
    assert unread.sum() == 15 * 12


def test_controls_can_be_dropped_or_favoured():
    face = controls(lid=0.4, yaw=30)[None]
    sent = Zones(drop=("head",), favour=("eyes",)).hide(face)[0]
    assert np.isnan(sent[HEAD]).all()
    assert sent[LID] > 0 == Zones().hide(face)[0, LID]
    with pytest.raises(InputError, match=r"No control named 'ears'.*left_lid"):
        Zones(drop=("ears",))
    with pytest.raises(InputError, match="both dropped and favoured"):
        Zones(drop=("head",), favour=("yaw",))


def test_every_control_changes_the_picture_and_unread_is_not_rest():
    faces = [*np.diag(SPREAD / 2), controls(), controls(lid=np.nan), controls() * np.nan]
    assert len({draw_avatar(face, 64).tobytes() for face in faces}) == 15
