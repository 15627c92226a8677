"""Following every face through a video's frames. A cut, a gap or a jump ends a track."""

from dataclasses import dataclass, field

import numpy as np

from limen.arrays import Floats, Pixels
from limen.faces._detail import N_DETAIL
from limen.faces._poses import Poses, pose_distance
from limen.faces._reading import Reading
from limen.faces._survey.appearance import NOVEL, appearance_of
from limen.faces._survey.cuts import Moment, is_cut
from limen.faces._survey.searches import FinderSearch, Follower
from limen.faces._survey.tracks import Track

# Seconds between searches for newcomers, and between looks at a face's appearance.
_SEARCH_EVERY_S, _APPEARANCE_EVERY_S = 1.0, 0.5
# In sides of a face: how near two poses of the same face are, and how far one can move at once.
_SAME, _JUMP = 0.4, 0.8
_FIRST_APPEARANCES = 8  # A track keeps so many, and then at most one for each few seconds.
_SECONDS_AN_APPEARANCE = 2.5


@dataclass(eq=False)
class GrowingTrack:
    """A track to which frames are being added."""

    follower: Follower
    spans: list[tuple[float, float]] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)
    appearances: list[Floats] = field(default_factory=list)
    _last: Moment | None = None
    _looked_s: float = -np.inf

    @property
    def pose(self) -> Poses:
        return self.readings[-1].pose

    def add(self, picture: Pixels, span: tuple[float, float], reading: Reading) -> bool:
        """Add a frame, unless the face has jumped or looks like someone else."""
        now = Moment.of(picture, reading.pose, span[0])
        if self._last and (pose_distance(self.pose, now.pose) > _JUMP or is_cut(self._last, now)):
            return False
        self.spans.append(span)
        self.readings.append(reading)
        self._last = now
        if span[0] - self._looked_s >= _APPEARANCE_EVERY_S:
            self._looked_s = span[0]
            earned = (span[0] - self.spans[0][0]) / _SECONDS_AN_APPEARANCE
            if len(self.appearances) < _FIRST_APPEARANCES + earned:
                self._keep_appearance()
        return True

    def finished(self) -> Track:
        self._keep_appearance()  # The last one links the track to its continuation.
        detailed = [n for n, reading in enumerate(self.readings) if reading.detail is not None]
        times, ends = np.array(self.spans).T
        return Track(
            times,
            ends,
            np.array([reading.pose for reading in self.readings]),
            np.array([reading.values for reading in self.readings]),
            np.array([reading.problem for reading in self.readings], object),
            np.array([self.readings[n].detail for n in detailed], "f2").reshape(-1, N_DETAIL),
            np.array(detailed, np.intp),
            np.array(self.appearances, np.float16),
        )

    def _keep_appearance(self) -> None:
        assert self._last is not None
        now = appearance_of(self._last.picture, self.pose)
        if all(np.linalg.norm(now - kept) > NOVEL for kept in self.appearances):
            self.appearances.append(now)


class Following:
    """The tracks of one part of a video, so far.

    The whole frame is searched when a face is lost, and otherwise only now and then.
    """

    def __init__(self, search: FinderSearch) -> None:
        self._search = search
        self._open: list[GrowingTrack] = []
        self._done: list[Track] = []
        self._searched_s = -np.inf

    def add(self, picture: Pixels, span: tuple[float, float], given: Poses | None = None) -> None:
        """Take the next frame, with its start and end. `given` poses take the search's place."""
        before, self._open = self._open, []
        free = [] if given is None else list(given)
        for track in before:
            pose = _take_nearest(free, track.pose)
            reading = None
            if given is None or pose is not None:
                reading = track.follower.read(picture, pose, span[0])
            self._continue(track, picture, span, reading)
        changed = before != self._open
        wait_s = _SEARCH_EVERY_S if self._open else self._search.waiting_s
        if given is None and (changed or span[0] - self._searched_s >= wait_s):
            free = list(self._search.poses(picture, span[0], bool(self._open)))
            self._searched_s = span[0]
        for pose in filter(self._is_free, free):
            follower = self._search.follower()
            reading = follower.read(picture, pose, span[0])
            self._start(follower, picture, span, reading)

    def finished(self) -> list[Track]:
        tracks = self._done + [track.finished() for track in self._open]
        return sorted(tracks, key=lambda track: (track.start_s, *track.place))

    def _continue(
        self,
        track: GrowingTrack,
        picture: Pixels,
        span: tuple[float, float],
        reading: Reading | None,
    ) -> None:
        if reading and self._is_free(reading.pose) and track.add(picture, span, reading):
            self._open.append(track)
        else:
            self._done.append(track.finished())
            self._start(track.follower, picture, span, reading)

    def _start(
        self,
        follower: Follower,
        picture: Pixels,
        span: tuple[float, float],
        reading: Reading | None,
    ) -> None:
        if reading and self._is_free(reading.pose):
            self._open.append(GrowingTrack(follower))
            self._open[-1].add(picture, span, reading)

    def _is_free(self, pose: Poses) -> bool:
        return all(pose_distance(pose, track.pose) > _SAME for track in self._open)


def _take_nearest(poses: list[Poses], last: Poses) -> Poses | None:
    """Remove from `poses` the one that goes on from `last`, and return it."""
    apart = [pose_distance(pose, last) for pose in poses]
    if min(apart, default=np.inf) > _JUMP:
        return None
    return poses.pop(int(np.argmin(apart)))
