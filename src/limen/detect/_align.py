"""From the cascades' rough box of a face to the pose that sets it upright and centred."""

import cv2
import numpy as np

from limen.arrays import Pixels
from limen.detect._boxes import Detections, centres
from limen.detect._haar import STRIDE, WINDOW, load_cascade, stages_passed
from limen.detect._photo import Photo, turn
from limen.detect._symmetry import straighten
from limen.faces import Poses

# A pose's side and its centre's drop, in the frontal cascade's windows and in a box's width.
_SIDE, _DROP = 0.94, 0.03
_BOX_SIDE, _BOX_DROP = 1.2, 0.12
_SCALES = 1.04 ** np.arange(-8, 9)
_SEARCHED = 30  # The side of the view in which a 20-pixel window is moved.


def fitted_poses(photo: Photo, found: Detections) -> Poses:
    """Return a pose for each of the cascades' grouped boxes."""
    widths = found.boxes[:, 2]
    middles = centres(found.boxes) + turn(widths[:, None] * [0, _BOX_DROP], found.angles)
    poses = np.column_stack([middles, widths * _BOX_SIDE, np.radians(found.angles)])
    for pose in poses:
        for _ in range(3):
            pose[:] = refit(photo, pose)[0]
    return poses


def brightened(image: Pixels) -> Pixels:
    """Stretch a dim grey image, in which the cascade would pass over every window as flat."""
    low, high = np.percentile(image[::8, ::8], [0.5, 99.5])
    if high - low >= 128:
        return image
    gain = 192 / max(high - low, 12)
    return np.asarray(cv2.addWeighted(image, gain, image, 0, 32 - gain * low), dtype=np.uint8)


def refit(photo: Photo, pose: Poses) -> tuple[Poses, float]:
    """Return a better pose near this one, and the votes for a frontal face there.

    The cascade is run at many close sizes on an upright view, and its windows are averaged, which
    is far steadier than any one of them. With under one vote the pose is returned as it was.
    """
    cascade, roll = load_cascade("frontalface_alt"), np.degrees(pose[3])
    windows = []
    for index, ratio in enumerate(_SCALES):
        scale = pose[2] / _SIDE * ratio / WINDOW
        # Alternate sizes sit half a stride apart, which fills the gaps of the cascade's grid.
        offset = np.array([index % 2, index // 2 % 2]) * scale
        centre = pose[:2] + turn(offset[None], roll)[0]
        view = photo.view(tuple(centre), scale, roll, (_SEARCHED, _SEARCHED))
        (depth,) = stages_passed(view, [cascade])
        missed = len(cascade.stage_ends) - depth.astype(float)
        rows, columns = np.nonzero(missed <= 4)
        places = (STRIDE * np.column_stack([columns, rows]) + (WINDOW - _SEARCHED) / 2) * scale
        sizes = np.full(len(rows), np.log(ratio))
        windows.append(np.column_stack([places + offset, sizes, 0.5 ** missed[rows, columns]]))
    table = np.vstack(windows)
    if (votes := float(table[:, 3].sum())) < 1:
        return pose, votes
    across, down, growth = table[:, 3] @ table[:, :3] / votes
    side = pose[2] * np.exp(growth)
    centre = pose[:2] + turn(np.array([[across, down + _DROP * side]]), roll)[0]
    return straighten(photo, np.array([*centre, side, pose[3]])), votes
