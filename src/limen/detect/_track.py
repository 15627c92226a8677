"""Following one face through a video, and steadying its pose."""

from collections.abc import Iterable

import numpy as np
from scipy.ndimage import find_objects, label
from scipy.signal import savgol_filter

from limen.detect._align import brightened, find_faces, refit
from limen.detect._photo import Photo, Pixels
from limen.detect._poses import Poses

_SMALLEST = 1 / 12
# A face needs more votes to be taken up than to be kept, so that tracking does not flicker.
_VOTES_TO_START, _VOTES_TO_KEEP = 6.0, 3.0
# Frames over which x, y, side and roll are smoothed.
_SPANS = (7, 7, 21, 11)


def track_face(frames: Iterable[Pixels]) -> Poses:
    """Return a pose for each grey frame, NaN where no face looks towards the camera.

    The largest face is taken up, and followed for as long as it is seen. Only poses are
    smoothed, never pixels, so that a brief change of expression is not blurred away.
    """
    missing = np.full(4, np.nan)
    poses, pose = [], missing
    for frame in frames:
        photo = Photo(brightened(frame))
        votes = 0.0
        if pose is not missing:
            pose, votes = refit(photo, pose)
        if votes < _VOTES_TO_KEEP:
            fits = [refit(photo, found) for found in find_faces(frame, smallest=_SMALLEST)]
            sure = [fitted for fitted, votes in fits if votes >= _VOTES_TO_START]
            pose = max(sure, key=lambda fitted: fitted[2], default=missing)
        poses.append(pose.tolist())
    return steadied(np.array(poses).reshape(-1, 4))


def steadied(poses: Poses) -> Poses:
    """Smooth each run of poses. A gap, or a jump of half a face, starts a new run."""
    smooth = poses.copy()
    jumps = np.hypot(*np.diff(poses[:, :2], axis=0, prepend=poses[:1, :2]).T) > poses[:, 2] / 2
    for (run,) in find_objects(label(~np.isnan(poses[:, 0]) & ~jumps)[0]):
        for column, span in enumerate(_SPANS):
            if (length := min(span, (run.stop - run.start - 1) | 1)) > 3:
                smooth[run, column] = savgol_filter(poses[run, column], length, 2)
    return smooth
