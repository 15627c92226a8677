"""Poses from YuNet: a search of a small copy, and then a close look at each face, set upright."""

import numpy as np

from limen.arrays import Floats, Pixels
from limen.detect._photo import Photo, turn
from limen.detect._symmetry import straighten
from limen.detect._yunet import SCORE, landmarks, merged, rolls, run_yunet
from limen.faces import LOOK_REACH, Poses, cut_face, pose_distance

# YuNet searches a picture whose shorter side has been brought into this range of pixels.
_SEARCHED, _LONGEST = (128, 288), 4096
# Its close look at a face is so many pixels, and so many of the face's sides, across.
_VIEW, _CONTEXT = 96, 1.7
# The confidence that earns a close look; and, in that look, to be a face and to stay one.
_TO_LOOK, _TO_START, TO_KEEP = 0.4, 0.75, 0.5
_SURE = 0.8  # A face, whatever the close look says.
_SIDES_A_BOX = 1 / 1.08


def find_poses(weights: bytes, image: Pixels) -> Poses:
    """Return a pose for each face in a grey or RGB picture, the surest first."""
    shorter, longer = sorted(image.shape[:2])
    scale = min(float(np.clip(shorter, *_SEARCHED)) / shorter, _LONGEST / longer)
    rows, looks = merged(run_yunet(weights, image, _TO_LOOK, scale)), []
    for rough, score in zip(poses_of_rows(rows), rows[:, SCORE], strict=True):
        # Around a tight crop the view is mostly smeared edge, and can be the less sure look.
        pose, closer = look_closely(weights, image, rough, _TO_LOOK) or (rough, 0.0)
        if closer >= _TO_START or score >= _SURE:
            looks.append((pose, max(score, closer)))
    poses: list[Poses] = []
    for pose, _ in sorted(looks, key=lambda look: -look[1]):
        if all(pose_distance(pose, surer) > 0.4 for surer in poses):
            poses.append(pose)
    return np.reshape(poses, (-1, 4))


def look_closely(
    weights: bytes, image: Pixels, pose: Poses, lowest: float
) -> tuple[Poses, float] | None:
    """Return the face at about this pose, and the network's confidence in it."""
    view = cut_face(image, pose * [1, 1, _CONTEXT, 1], (_VIEW, _VIEW))
    rows = merged(run_yunet(weights, view, lowest))
    seen, expected = poses_of_rows(rows), np.array([_VIEW / 2, _VIEW / 2, _VIEW / _CONTEXT, 0])
    distances = [pose_distance(each, expected) for each in seen]
    if min(distances, default=np.inf) > LOOK_REACH:
        return None
    best = int(np.argmin(distances))
    fitted = seen[best]
    # Symmetry gives the roll five times as exactly, if the face is turned to the camera.
    if frontal := _frontality(landmarks(rows)[best]):
        fitted = fitted + frontal * (straighten(Photo(view), fitted, degrees=12) - fitted)
    scale = pose[2] * _CONTEXT / _VIEW
    centre = pose[:2] + turn((fitted[None, :2] - _VIEW / 2) * scale, np.degrees(pose[3]))[0]
    return np.array([*centre, fitted[2] * scale, pose[3] + fitted[3]]), rows[best, SCORE]


def poses_of_rows(rows: Floats) -> Poses:
    sides = np.sqrt(rows[:, 2] * rows[:, 3]) * _SIDES_A_BOX
    return np.column_stack([rows[:, :2] + rows[:, 2:4] / 2, sides, rolls(rows)])


def _frontality(points: Floats) -> float:
    """Return 1 if the nose lies midway between the eyes and the mouth's corners, falling to 0."""
    aside = abs(points[2, 0] - points[[0, 1, 3, 4], 0].mean())
    return float(np.clip(2 - 6 * aside / max(abs(points[1, 0] - points[0, 0]), 1), 0, 1))
