"""What every face finder offers: poses in a picture, and a close look at one of them."""

from typing import ClassVar, Self

import numpy as np

from limen.arrays import Pixels
from limen.faces._poses import Poses, pose_distance

# Frames over which x, y, side and roll are smoothed.
_SPANS = (7, 7, 21, 11)
#: How far from a pose, by `pose_distance`, a look accepts a face.
LOOK_REACH = 0.6


class Finder:
    """Subclasses give `name` and `find`. They are given grey pictures unless they set `colour`.

    One that runs a known network bears its name, and saved files then record that network's hash.
    """

    name: ClassVar[str]
    colour: ClassVar[bool] = False
    #: Whether a look that is centred on the last one feeds on its error, so that it must lag.
    drifts: ClassVar[bool] = False
    #: Up to so many photos, threads finish before processes would have made up for their start.
    photos_for_threads: ClassVar[int] = 0

    def ready(self) -> Self:
        """Return this finder with all that it needs, which may mean a download."""
        return self

    def find(self, image: Pixels) -> Poses:
        """Return a pose for each face, the surest first."""
        raise NotImplementedError

    def search(self, frame: Pixels) -> Poses:
        """Return the faces in a video's frame that are sure enough to start following."""
        return self.find(frame)

    def look(self, frame: Pixels, pose: Poses) -> Poses | None:
        """Return the face at about this pose, or None if there is none."""
        near = [each for each in self.find(frame) if pose_distance(each, pose) <= LOOK_REACH]
        return min(near, key=lambda each: pose_distance(each, pose), default=None)


def steadied(poses: Poses) -> Poses:
    """Smooth each run of poses. A gap, or a jump of half a face, starts a new run."""
    from scipy.ndimage import find_objects, label
    from scipy.signal import savgol_filter

    smooth = poses.copy()
    jumps = np.hypot(*np.diff(poses[:, :2], axis=0, prepend=poses[:1, :2]).T) > poses[:, 2] / 2
    for (run,) in find_objects(label(~np.isnan(poses[:, 0]) & ~jumps)[0]):
        for column, span in enumerate(_SPANS):
            if (length := min(span, (run.stop - run.start - 1) | 1)) > 3:
                smooth[run, column] = savgol_filter(poses[run, column], length, 2)
    return smooth
