"""From a surveyed video to rows: one for each stretch that is asked for, or for each window."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from limen.arrays import Floats
from limen.classify._face_features import FaceFeatures, FrameReader, unless_unread
from limen.classify._places import Place
from limen.classify._visibility import UNCUT, Read, Visibility
from limen.faces import LEAST_SEEN, SLACK, UNCLEAR, Surveyed, Surveyor, Track, cut_windows, track_at
from limen.io import read_frames

_WHO = f"{UNCLEAR}. If it is the person's, say so in a table for --who."
_OPEN_ENDED_S = 10.0  # Frames are sampled from a stretch with no end as from one of this length.


@dataclass(frozen=True)
class VideoRows:
    """Describes videos, in this process. With `of_clips` a row has a stretch's course, and without
    it the stretch's mean moment."""

    features: FaceFeatures
    surveyor: Surveyor
    of_clips: bool

    def of_windows(self, video: Surveyed, window_s: float) -> Read:
        """Return a row for each window, whether or not the person is seen in it."""
        if video.error:
            return self._read({}, {video.image: video.error})
        course = video.course
        places = [Place(video.image, *span) for span in cut_windows(0, course.end_s, window_s)]
        found = {str(place): row for place, row in self._rows(course, places, window_s)}
        unclear = {
            str(Place(row.image, row.start_s, row.end_s, centre=(row.face_x, row.face_y))): _WHO  # type: ignore[arg-type]
            for row in video.unfiled()
            if row.cause == UNCLEAR
        }
        if all(visibility.seen < LEAST_SEEN for _, visibility in found.values()):
            return self._read({}, unclear or {video.image: self._unseen(video, Place(video.image))})
        return self._read(found, unclear)

    def of_stretches(self, video: Surveyed, names: Sequence[str]) -> Read:
        """Return a row for each named stretch in which its face is mostly seen."""
        if video.error:
            return self._read({}, dict.fromkeys(names, video.error))
        places = {Place.parse(name): name for name in names}
        by_face: dict[tuple[Track, ...], list[Place]] = {}
        for place in sorted(places, key=lambda place: place.start_s):
            by_face.setdefault(_tracks(video, place), []).append(place)
        rows: dict[Place, tuple[Floats, Visibility]] = {}
        for tracks, own in by_face.items():
            rows |= self._rows(video.survey.joined(tracks), own)
        found, left_out = {}, {}
        for place, name in places.items():
            if place in rows and rows[place][1].seen < LEAST_SEEN:
                left_out[name] = self._unseen(video, place)
            elif place not in rows or 2 * rows[place][1].seconds < place.length_s < math.inf:
                path = self.surveyor.path(name)
                left_out[name] = f"{path}: the video has no frames for most of that time."
            else:
                found[name] = rows[place]
        return self._read(found, left_out)

    def _read(self, found: dict[str, tuple[Floats, Visibility]], left_out: dict[str, str]) -> Read:
        rows, shares = [row for row, _ in found.values()], [each for _, each in found.values()]
        return Read.of(list(found), rows, self.features.width(self.of_clips), left_out, shares)

    def _unseen(self, video: Surveyed, place: Place) -> str:
        path = self.surveyor.path(str(place))
        if any(start < place.end_s and end > place.start_s for start, end in video.unclear_spans):
            return f"{path}: {UNCLEAR}."
        return (
            f"{path}: no face is seen for most of the time.{'' if self.surveyor.finder else UNCUT}"
        )

    def _rows(
        self, course: Track, places: Sequence[Place], window_s: float | None = None
    ) -> Iterator[tuple[Place, tuple[Floats, Visibility]]]:
        """Yield the row of each place that holds a frame. They are in the order of their starts."""
        whole = {place: course[course.frames_in(*place.span)] for place in places}
        whole = {place: frames for place, frames in whole.items() if len(frames.times)}
        sampled = [self._sampled(frames, place, window_s) for place, frames in whole.items()]
        values: Iterator[list[Any]]
        if (read := self.features.frame_reader()) is None:
            values = (list(map(unless_unread, frames.values)) for frames in sampled)
        else:
            values = self._read_again(places[0].file, sampled, read)
        for place, frames, own in zip(whole, sampled, values, strict=True):
            seconds = min(whole[place].end_s, place.end_s) - place.start_s
            yield place, self._row(own, frames, seconds)

    def _sampled(self, frames: Track, place: Place, window_s: float | None) -> Track:
        if (count := self.features.frames_a_clip) is None:
            return frames
        length = window_s or (place.length_s if place.length_s < math.inf else _OPEN_ENDED_S)
        taken: list[int] = []
        for index, time in enumerate(frames.times):
            if time + SLACK >= place.start_s + length / count * len(taken):
                taken.append(index)
        return frames.only(taken)

    def _read_again(
        self, file: str, stretches: Sequence[Track], read: FrameReader
    ) -> Iterator[list[Any]]:
        """Yield `read` of each stretch's frames, or None where the face is not seen."""
        poses = {t: p for each in stretches for t, p in zip(each.times, each.poses, strict=True)}
        frames = read_frames(self.surveyor.path(file), start_s=min(poses, default=0))
        held: dict[float, Any] = {}
        for stretch in stretches:
            held = {time: value for time, value in held.items() if time >= stretch.start_s}
            while stretch.times[-1] not in held:
                if (pose := poses.get((frame := next(frames)).time)) is None:
                    continue
                held[frame.time] = None
                if not np.isnan(pose[0]):
                    value = read(frame.pixels(colour=True), pose if self.surveyor.finder else None)
                    held[frame.time] = unless_unread(value)
            yield [held[time] for time in stretch.times]

    def _row(self, values: list[Any], frames: Track, seconds: float) -> tuple[Floats, Visibility]:
        shares = [[v is not None, v is not None and self.features.is_whole(v)] for v in values]
        seen, whole = np.average(shares, axis=0, weights=frames.ends - frames.times).tolist()
        if round(seen, 6) < LEAST_SEEN:
            row: Floats = np.zeros(self.features.width(self.of_clips))
        elif self.of_clips:
            row = self.features.of_clip(values, frames)
        else:
            row = self.features.of_moments([v for v in values if v is not None]).mean(axis=0)
        return row, Visibility(round(seen, 6), whole, seconds)


def _tracks(video: Surveyed, place: Place) -> tuple[Track, ...]:
    """Return the tracks of the face that a place points at, or else the person's."""
    if place.centre is None:
        return tuple(video.tracks_of(video.person))
    if (index := track_at(video.survey, place.start_s, *place.centre)) is None:
        return ()
    pairs = zip(video.survey.tracks, video.owners, strict=True)
    return tuple(track for track, owner in pairs if owner.face == video.owners[index].face)
