"""Staying on one person in a video, by following everyone else as well.

No face is recognised. People are told apart by where they are and how they move.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from limen.arrays import Pixels
from limen.faces import Poses, pose_distance

Search = Callable[[Pixels], Poses]
Look = Callable[[Pixels, Poses], Poses | None]

# Frames between searches of the whole picture for newcomers.
_SEARCH_EVERY = 15
# Frames for which someone else is remembered once they are out of view.
_REMEMBERED = 150
# Poses nearer than this, in sides of a face, are of the same face.
_SAME = 0.4
# How far a lost face may have gone, in its own sides: at once, and for each further frame.
_REACH, _REACH_A_FRAME = 1.0, 0.15


class _Track:
    """A face's last `pose`, and where it is `expected` next.

    That follows the poses with a lag: a look centred on the last one would feed on its own error.
    """

    def __init__(self, pose: Poses) -> None:
        self.pose = self.expected = pose
        self.velocity, self.missed = np.zeros(4), 0

    def move(self, pose: Poses | None) -> None:
        if pose is None:
            self.missed += 1
            return
        if self.missed:
            self.expected, self.velocity = pose, np.zeros(4)
        surprise = pose - self.expected
        self.velocity = 0.8 * self.velocity + surprise * [0.2, 0.2, 0, 0]
        self.expected = self.expected + surprise * [0.6, 0.6, 0.4, 0.5] + self.velocity
        self.pose, self.missed = pose, 0


def follow_one(frames: Iterable[Pixels], search: Search, look: Look) -> Iterator[Poses | None]:
    """Yield, for each frame, the pose of whoever is largest when faces first appear.

    `search` finds every face in a frame, and `look` the one at a pose. Whoever has been seen beside
    that person is not taken for them, so frames in which they are hidden give None.
    """
    person: _Track | None = None
    others: list[_Track] = []
    previous = None
    for index, frame in enumerate(frames):
        if person is None:
            if tracks := [_Track(pose) for pose in search(frame)]:
                person, *others = sorted(tracks, key=lambda track: -track.pose[2])
        else:
            before = [track.pose for track in (person, *others) if not track.missed]
            _step([person, *others], frame, look)
            if person.missed == 1 and previous is not None:
                # Someone may have come in since the last search.
                newcomers = [_Track(pose) for pose in _apart(search(previous), before)]
                _step(newcomers, frame, look)
                others += newcomers
            if person.missed or index % _SEARCH_EVERY == 0:
                _assign(search(frame), person, others)
            others = [track for track in others if track.missed < _REMEMBERED]
        previous = frame
        yield None if person is None or person.missed else person.pose


def _apart(poses: Iterable[Poses], taken: list[Poses]) -> list[Poses]:
    return [pose for pose in poses if all(pose_distance(pose, other) > _SAME for other in taken)]


def _step(tracks: list[_Track], frame: Pixels, look: Look) -> None:
    """Move each track that is in view. Of two that land on one face, the less surprised has it."""
    seen = [(track, look(frame, track.expected)) for track in tracks if not track.missed]
    found = [(track, pose) for track, pose in seen if pose is not None]
    poses: dict[_Track, Poses] = {}
    for track, pose in sorted(found, key=lambda pair: pose_distance(pair[0].expected, pair[1])):
        if _apart([pose], list(poses.values())):
            poses[track] = pose
    for track in tracks:
        track.move(poses.get(track))


def _assign(found: Poses, person: _Track, others: list[_Track]) -> None:
    """Give each face that no track is on to the nearest lost one, or else start another."""
    tracks = [person, *others]
    free = _apart(found, [track.pose for track in tracks if not track.missed])
    for pose in sorted(free, key=lambda pose: pose_distance(pose, person.pose)):
        lost = [track for track in tracks if track.missed and _could_be(track, pose, person)]
        if lost:
            min(lost, key=lambda track: pose_distance(track.pose, pose)).move(pose)
        elif not person.missed:
            others.append(_Track(pose))


def _could_be(track: _Track, pose: Poses, person: _Track) -> bool:
    if track is person and track.missed == 1:
        return True  # One face went just as another came: a cut, or a jolt of the camera.
    return pose_distance(track.pose, pose) < _REACH + _REACH_A_FRAME * track.missed
