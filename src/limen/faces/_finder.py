"""What every face finder offers: poses in a picture, and one face followed through a video."""

from collections.abc import Iterable, Iterator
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

    def follow(self, frame: Pixels, last: Poses | None) -> Poses | None:
        """Return the face nearest to the `last` frame's, or the largest if there was none."""
        if not len(found := self.find(frame)):
            return None
        rank = -found[:, 2] if last is None else np.hypot(*(found[:, :2] - last[:2]).T)
        return np.asarray(found[rank.argmin()])

    def follow_all(self, frames: Iterable[Pixels]) -> Iterator[Poses | None]:
        """Yield one person's pose in each frame as it arrives, or None where they are not seen."""
        pose = None
        for frame in frames:
            yield (pose := self.follow(frame, pose))

    def track(self, frames: Iterable[Pixels]) -> Poses:
        """Return a pose for each frame, NaN where the face is not seen.

        Only poses are smoothed, never pixels, so that a brief expression is not blurred away.
        """
        poses = [[np.nan] * 4 if p is None else p.tolist() for p in self.follow_all(frames)]
        return steadied(np.array(poses).reshape(-1, 4))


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
