"""The two ways to find faces and stay on them: by a finder alone, or upright and by landmarks."""

from dataclasses import replace

import numpy as np

from limen.arrays import Pixels
from limen.faces._finder import Finder
from limen.faces._landmarks import fit_landmarks
from limen.faces._poses import Poses
from limen.faces._reading import FaceReader, Reading
from limen.io import conform

_AROUND_POSE = 1.6
# In the landmark network's logits: a face that is surely upright, and the least for which a picture
# is turned, if it shows a face as it is, or none. A face on its side can get 18.
_SURELY_UPRIGHT, _WORTH_TURNING, _WORTH_TURNING_IF_NONE = 21.0, 10.0, 5.0
_TURNING_EVERY_S = 2.0  # While no face is followed.


def whole_picture(shape: tuple[int, ...]) -> Poses:
    """Return the pose of a face that fills a picture."""
    return np.array([shape[1] / 2, shape[0] / 2, 0.875 * min(shape[:2]), 0])


class FinderSearch:
    """Finds faces and reads none. It searches every frame in which no face is followed."""

    waiting_s = 0.0

    def __init__(self, finder: Finder | None, *, in_video: bool) -> None:
        self._finder, self._in_video = finder, in_video

    def poses(self, picture: Pixels, time_s: float = 0.0, following: bool = False) -> Poses:
        """Return the faces in a picture. `following` says that some are already known."""
        if self._finder is None:
            return whole_picture(picture.shape)[None]
        if not self._finder.colour:
            picture = conform(picture, picture.shape[:2])
        return self._finder.search(picture) if self._in_video else self._finder.find(picture)

    def follower(self) -> "Follower":
        return FinderFollower(self._finder or Finder())


class UprightSearch(FinderSearch):
    """Finds faces to read, in pictures that may lie on their side or upside down."""

    waiting_s = 0.2
    _turns, _turned_s, _is_settled = 0, -np.inf, False

    def poses(self, picture: Pixels, time_s: float = 0.0, following: bool = False) -> Poses:
        poses = self._found(picture, self._turns)
        is_new = len(poses) and not self._is_settled
        is_due = is_new or time_s - self._turned_s >= _TURNING_EVERY_S
        if following or self._finder is None or not is_due:
            return poses
        if not len(poses):
            poses = self._found_if_tight(picture)
        self._turned_s, best = time_s, _presence(picture, poses)
        least = _WORTH_TURNING if len(poses) else _WORTH_TURNING_IF_NONE
        for turns in (self._turns + np.array([2, 1, 3])) % 4:
            if best >= _SURELY_UPRIGHT:
                break
            others = self._found(picture, turns)
            if (presence := _presence(picture, others)) > max(best, least):
                poses, best, self._turns = others, presence, int(turns)
        self._is_settled |= best > _WORTH_TURNING
        return poses

    def follower(self) -> "Follower":
        return TurnedReader(self._turns)

    def _found(self, picture: Pixels, turns: int) -> Poses:
        turned = _turned(picture, turns)
        return _turned_poses(super().poses(turned), turned.shape, -turns)

    def _found_if_tight(self, picture: Pixels) -> Poses:
        """Search with a margin, which a finder needs around a face that fills the picture."""
        margin = min(picture.shape[:2]) // 3
        padded = np.pad(picture, [(margin, margin)] * 2 + [(0, 0)] * (picture.ndim - 2))
        return self._found(padded, self._turns) - [margin, margin, 0, 0]


class FinderFollower:
    """Follows a face by a finder's close looks."""

    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._expected: Poses = np.zeros(4)
        self._velocity: Poses = np.zeros(4)

    def read(self, frame: Pixels, pose: Poses | None, time_s: float = 0.0) -> Reading | None:
        """Take the face to be at `pose`, or else look for it where it is expected."""
        if pose is not None:
            self._expected = pose
        elif (pose := self._finder.look(frame, self._expected)) is None:
            return None
        elif self._finder.drifts:
            surprise = pose - self._expected
            self._velocity = 0.8 * self._velocity + surprise * [0.2, 0.2, 0, 0]
            self._expected = self._expected + surprise * [0.6, 0.6, 0.4, 0.5] + self._velocity
        else:
            self._expected = pose
        return Reading(pose, np.empty(0, np.float32), None, "", 0.0)


class TurnedReader:
    """Follows and reads a face in frames that are upright after `turns`. Poses are the frame's."""

    def __init__(self, turns: int) -> None:
        self._reader, self._turns = FaceReader(), turns

    def read(self, frame: Pixels, pose: Poses | None, time_s: float = 0.0) -> Reading | None:
        turned = _turned(frame, self._turns)
        if pose is not None:
            pose = _turned_poses(pose, frame.shape, self._turns)
        if (reading := self._reader.read(turned, pose, time_s)) is None:
            return None
        return replace(reading, pose=_turned_poses(reading.pose, turned.shape, -self._turns))


Follower = FinderFollower | TurnedReader


def _presence(picture: Pixels, poses: Poses) -> float:
    """Return how sure the landmark network is of the largest face."""
    if not len(poses):
        return -np.inf
    square = poses[poses[:, 2].argmax()] * [1, 1, _AROUND_POSE, 1]
    return fit_landmarks(picture, square, passes=1).presence


def _turned(picture: Pixels, turns: int) -> Pixels:
    return np.ascontiguousarray(np.rot90(picture, turns))


def _turned_poses(poses: Poses, shape: tuple[int, ...], turns: int) -> Poses:
    """Return where poses lie once their picture has had so many quarter turns anticlockwise."""
    if not turns:
        return poses
    x, y, side, roll = poses.T
    height, width = shape[:2]
    for _ in range(turns % 4):
        x, y, height, width = y, width - x, width, height
    return np.array([x, y, side, (roll - turns * np.pi / 2 + np.pi) % (2 * np.pi) - np.pi]).T
