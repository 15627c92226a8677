"""Reading a face in a photo, or in the frames of a video. What is not seen is never guessed."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from limen.arrays import Floats, Pixels
from limen.faces._average import angles_of, average_face, fit_rigidly
from limen.faces._covered import covered
from limen.faces._detail import detail_of
from limen.faces._landmarks import (
    EYE_CORNERS,
    LOWER_LIP,
    MOUTH_CORNERS,
    UPPER_LIP,
    Mesh,
    actions_of,
    fit_landmarks,
)
from limen.faces._poses import Poses, pose_of_eyes
from limen.faces._states import BROW_POINTS, BROWS, GAZE, LIDS, MOUTH, STATES, states_of
from limen.faces._stillness import Glance

#: The fewest pixels between the outer corners of the eyes. A face is about 1.6 times as wide.
SMALLEST_SPAN = 20
TOO_SMALL = f"the face is too small: under {SMALLEST_SPAN} pixels across the eyes"
IN_PROFILE = "the face is in profile"

_AROUND_POSE = 1.6  # The network's first view, in sides of a finder's pose.
_SURE, _PROFILE = 0.0, 65.0
# Lids and lips are measured whenever the face moves. The rest changes more slowly, and costs more.
_ACTIONS_EVERY_S, _DETAIL_EVERY_S = 0.09, 0.29
_PARTS = (
    (np.r_[LIDS, GAZE], EYE_CORNERS.ravel()),
    (np.r_[BROWS], BROW_POINTS),
    (np.r_[MOUTH], np.r_[UPPER_LIP, LOWER_LIP, MOUTH_CORNERS]),
)


@dataclass(frozen=True)
class Reading:
    """A face at one moment. `values` has one for each of `STATES`, and NaN for an unread part.

    `detail` is given a few times a second. `problem` says why nothing could be read, if so.
    `presence` is the network's logit of there being a face.
    """

    pose: Poses
    values: Floats
    detail: NDArray[np.float16] | None
    problem: str
    presence: float


class FaceReader:
    """Reads one face in successive frames, each time starting from where it was.

    A face that has not moved keeps its reading, until its next detail is due.
    """

    def __init__(self) -> None:
        self._square: Poses | None = None
        self._actions: Floats = np.empty(0)
        self._hidden = (False, False)
        self._actions_s = self._detail_s = -np.inf
        self._last: tuple[Reading, Glance] | None = None

    def read(self, frame: Pixels, pose: Poses | None, time_s: float = 0.0) -> Reading | None:
        """Read the face at `pose`, or else where it last was. None means that none is there."""
        if pose is None and self._last and not self._wants_detail(time_s):
            reading, glance = self._last
            if glance.is_still_in(frame):
                return replace(reading, detail=None)
        self._last = None
        if (mesh := self._follow(frame, pose)) is None:
            return None
        reading = self._measure(mesh, frame, time_s)
        self._last = reading, Glance.at(frame, mesh.square)
        return reading

    def _wants_detail(self, time_s: float) -> bool:
        return not 0 < time_s - self._detail_s < _DETAIL_EVERY_S

    def _measure(self, mesh: Mesh, frame: Pixels, time_s: float) -> Reading:
        shape, rotation, span = fit_rigidly(mesh.points, average_face().rest)
        angles, found = angles_of(rotation), pose_of_eyes(*mesh.points[EYE_CORNERS].mean(axis=1))
        if span < SMALLEST_SPAN or abs(angles[0]) > _PROFILE:
            nothing = np.full(len(STATES), np.nan, dtype=np.float32)
            problem = TOO_SMALL if span < SMALLEST_SPAN else IN_PROFILE
            return Reading(found, nothing, None, problem, mesh.presence)
        detail = None
        detailed = self._wants_detail(time_s)
        if detailed or time_s - self._actions_s >= _ACTIONS_EVERY_S:
            self._actions, self._actions_s = actions_of(mesh), time_s
        if detailed:
            detail = detail_of(mesh, shape, self._actions, angles[0], frame.shape)
            self._hidden, self._detail_s = covered(mesh), time_s
        values = states_of(shape, self._actions, angles)
        outside = (mesh.points[:, :2] < 0) | (mesh.points[:, :2] > frame.shape[1::-1])
        eyes_hidden, mouth_hidden = self._hidden
        for (states, points), hidden in zip(
            _PARTS, (eyes_hidden, eyes_hidden, mouth_hidden), strict=True
        ):
            if hidden or outside[points].any():
                values[states] = np.nan
        return Reading(found, values, detail, "", mesh.presence)

    def _follow(self, frame: Pixels, pose: Poses | None) -> Mesh | None:
        last, self._square = self._square, None
        if last is not None and pose is not None and np.hypot(*(last - pose)[:2]) > pose[2] / 3:
            last = None
        mesh = None if last is None else fit_landmarks(frame, last, passes=1)
        if mesh is not None and _moved(mesh) > 0.12:  # The face has outrun the view.
            mesh = fit_landmarks(frame, mesh.next_square, passes=1)
        if pose is not None and (mesh is None or mesh.presence < _SURE):
            mesh = fit_landmarks(frame, pose * [1, 1, _AROUND_POSE, 1])
        if mesh is None or mesh.presence < _SURE:
            return None
        # Holding the view still through small moves keeps its jitter out of the readings.
        self._square = mesh.square if _moved(mesh) < 0.03 else mesh.next_square
        return mesh


def _moved(mesh: Mesh) -> float:
    """Return how far the view that suits the points is from the one used, in sides or radians."""
    return float((np.abs(mesh.next_square - mesh.square) / [*[mesh.square[2]] * 3, 1]).max())
