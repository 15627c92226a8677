"""Telling a cut to someone else from all that one person does between two frames."""

from typing import NamedTuple

import cv2
import numpy as np

from limen.arrays import Floats, Pixels
from limen.faces._poses import Poses, cut_face
from limen.faces._survey.appearance import head_change

_GLIMPSE, _SIDE, _AROUND = 12, 64, np.array([1, 1, 2, 1])
# The least that a cut changes: a glimpse, the head's edges, and what no movement explains.
_SUDDEN, _EDGES, _UNEXPLAINED = 0.2, 0.36, 0.24
# More may change in a longer time between frames: so much a second, up to so many seconds.
_A_SECOND, _LONGEST_S = 0.5, 0.4


class Moment(NamedTuple):
    """A face in a frame. Its `glimpse` is a thumbnail, which is cheap enough for every frame."""

    picture: Pixels
    pose: Poses
    time_s: float
    glimpse: Floats

    @classmethod
    def of(cls, picture: Pixels, pose: Poses, time_s: float) -> "Moment":
        small = np.log(cut_face(picture, pose, (_GLIMPSE, _GLIMPSE), stride=pose[2] / 48) + 10.0)
        small -= small.mean()
        return cls(picture, pose, time_s, small / (np.linalg.norm(small) + 1e-6))


def is_cut(before: Moment, after: Moment) -> bool:
    """Tell whether a face is someone else's than in the frame before.

    An expression or a change of light leaves most of the head's edges as they were. A quick
    movement does not, but it keeps the colours, and optical flow can undo it.
    """
    if np.linalg.norm(after.glimpse - before.glimpse) < _SUDDEN:
        return False
    allowance = _A_SECOND * min(after.time_s - before.time_s, _LONGEST_S)
    poses = before.pose, after.pose
    edges = min(head_change(before.picture, before.pose, after.picture, pose) for pose in poses)
    if edges < _EDGES + allowance:
        return False
    first = _view(before.picture, before.pose)
    still, following = (_view(after.picture, pose) for pose in poses)
    unmoved = min(_left_by_flow(first, still), _left_by_flow(first, following))
    colours = np.abs(_colours(first) - _colours(still)).sum() / 2
    return bool(unmoved + colours > _UNEXPLAINED + allowance / 2)


def _view(picture: Pixels, pose: Poses) -> Pixels:
    view = cut_face(picture, pose * _AROUND, (_SIDE, _SIDE))
    return view if view.ndim == 3 else np.dstack([view] * 3)


def _left_by_flow(first: Pixels, second: Pixels) -> float:
    """Return how two views differ once the second is moved onto the first, over their contrast."""
    greys = [cv2.cvtColor(view, cv2.COLOR_RGB2GRAY) for view in (first, second)]
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(*greys, None)  # type: ignore[call-overload]
    places = np.dstack(list(np.indices(greys[0].shape))[::-1]).astype(np.float32) + flow
    moved = cv2.remap(second, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
    return float(cv2.absdiff(moved, first)[8:-8, 8:-8].mean() / (first.std() + 1e-6))


def _colours(view: Pixels) -> Floats:
    counts = cv2.calcHist([view], [0, 1, 2], None, [12] * 3, [0, 256] * 3)
    return np.asarray(cv2.GaussianBlur(counts, (3, 3), 0.6) / _SIDE**2)
