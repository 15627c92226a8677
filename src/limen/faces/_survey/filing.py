"""From a file's tracks and their owners to its stretches, and what is left out of it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from limen.arrays import Mask
from limen.faces._survey.tracks import NO_FACE, SLACK, Stretch, Survey, Track
from limen.faces._survey.whose import Owner
from limen.faces._survey.windows import WINDOW_PARTS, Span, cut_windows, merged, overlaps

#: What the user answers for a face that is to stay out.
NOBODY = "nobody"
#: A stretch is used only if its face is seen for this share of it.
LEAST_SEEN = 0.5
UNCLEAR = "it is not clear whose face this is"

_CAUSES = {None: UNCLEAR, NOBODY: "you said that this face is nobody's"}
_TOO_BRIEF = "the face is seen too briefly"
_GLIMPSED_S = 0.5  # The user is not asked about a face that is seen for less. Many are none.
_BRIDGED_S = 0.4  # A face that is lost for no longer is unread in its stretch, which goes on.


class LeftOut(NamedTuple):
    """A file, a face or a span of time that is not used. Only a video's have times.

    A face has its centre, and a number in its file. In a video, that of the person is 1.
    """

    image: str
    cause: str
    start_s: float | None = None
    end_s: float | None = None
    face: int | None = None
    face_x: int | None = None
    face_y: int | None = None
    person: str | None = None


@dataclass(frozen=True)
class Surveyed:
    """One file of `person`'s, with an owner for each track. With an `error`, nothing was found.

    `spans` are those of a video that were asked for, which is all of it unless it `is_sampled`.
    """

    image: str
    person: str
    survey: Survey
    owners: Sequence[Owner] = ()
    spans: Sequence[Span] = field(default_factory=list)
    error: str = ""
    is_sampled: bool = False

    def tracks_of(self, person: str | None) -> list[Track]:
        """Return a person's tracks, or with None those that are not clearly anyone's."""
        pairs = zip(self.survey.tracks, self.owners, strict=True)
        return [track for track, owner in pairs if owner.person == person]

    @property
    def course(self) -> Track:
        """The person's face in every frame that was read, with NaN where they are not seen."""
        return self.survey.joined(self.tracks_of(self.person))

    @property
    def unclear_spans(self) -> list[Span]:
        """When a face is in view that is not clearly anyone's."""
        return _spans(self.tracks_of(None))

    def cut(self, window_s: float) -> tuple[list[Stretch], list[LeftOut]]:
        """Return the stretches that are filed under someone, and list all else."""
        if self.error:
            return [], [LeftOut(self.image, self.error, person=self.person)]
        stretches, left_out = [], list(self.unfiled())
        for stretch in self._faces() if self.survey.is_photo else self._windows(window_s):
            if cause := _problem(stretch) or self._too_short(stretch, window_s):
                left_out.append(self._face_left_out(cause, stretch, stretch.face, stretch.person))
            else:
                stretches.append(stretch)
        return stretches, left_out

    def _faces(self) -> Iterator[Stretch]:
        for index, (track, owner) in enumerate(zip(self.survey.tracks, self.owners, strict=True)):
            if owner.person is not None and owner.person not in _CAUSES:
                yield Stretch(**vars(track), image=self.image, person=owner.person, face=index + 1)

    def _windows(self, window_s: float) -> Iterator[Stretch]:
        for person in dict.fromkeys(owner.person for owner in self.owners):
            if person is None or person == NOBODY:
                continue
            course = self.survey.joined(self.tracks_of(person))
            pairs = zip(self.survey.tracks, self.owners, strict=True)
            arrivals = [track.start_s for track, owner in pairs if owner.person != person]
            for span in self.spans:
                for run in _runs(course[course.frames_in(*span)], arrivals):
                    for window in cut_windows(run.start_s, run.end_s, window_s):
                        if len((track := run[run.frames_in(*window)]).times):
                            yield Stretch(**vars(track), image=self.image, person=person)

    def _too_short(self, stretch: Stretch, window_s: float) -> str:
        is_all = len(stretch.times) == len(self.survey.times)
        if is_all or stretch.end_s - stretch.start_s + SLACK >= window_s / WINDOW_PARTS:
            return ""
        return _TOO_BRIEF

    def unfiled(self) -> Iterator[LeftOut]:
        """Yield the faces that are nobody's, and the times at which no face is seen."""
        faces: dict[Owner, list[Track]] = {}
        for index, (track, owner) in enumerate(zip(self.survey.tracks, self.owners, strict=True)):
            if owner.person in _CAUSES and self.survey.is_photo:
                yield self._face_left_out(_CAUSES[owner.person], track, index + 1)
            elif owner.person in _CAUSES and overlaps((track.start_s, track.end_s), self.spans):
                faces.setdefault(owner, []).append(track)
        for number, (owner, tracks) in enumerate(faces.items(), start=2):
            course, cause = self.survey.joined(tracks), _CAUSES[owner.person]
            if sum(track.end_s - track.start_s for track in tracks) + SLACK < _GLIMPSED_S:
                cause = _TOO_BRIEF
            for span in _spans(tracks):
                run = course[course.frames_in(*span)]
                yield self._face_left_out(cause, run, number)
        anyone = self.survey.joined(self.survey.tracks)
        for span in self.spans:
            part = anyone[anyone.frames_in(*span)]
            for first, stop in _edges(~part.seen):
                if part.ends[stop - 1] - part.times[first] > _BRIDGED_S:
                    gap = part[first:stop]
                    yield LeftOut(self.image, NO_FACE, *_rounded(gap), person=self.person)

    def _face_left_out(
        self, cause: str, track: Track, face: int, person: str | None = None
    ) -> LeftOut:
        start_s, end_s = (None, None) if self.survey.is_photo else _rounded(track)
        return LeftOut(self.image, cause, start_s, end_s, face, *track.place, person)


def _rounded(track: Track) -> Span:
    return round(track.start_s, 6), round(track.end_s, 6)


def _spans(tracks: Sequence[Track]) -> list[Span]:
    return merged((track.start_s, track.end_s) for track in tracks)


def _runs(course: Track, arrivals: Sequence[float]) -> Iterator[Track]:
    """Yield the parts in which the face is seen, over brief gaps in which nobody else arrives."""
    kept = course.seen
    for first, stop in _edges(~kept):
        start_s, end_s = course.times[first], course.ends[stop - 1]
        if first and stop < len(kept) and end_s - start_s <= _BRIDGED_S:
            kept[first:stop] = not any(start_s <= time < end_s - SLACK for time in arrivals)
    return (course[first:stop] for first, stop in _edges(kept))


def _edges(holds: Mask) -> list[list[int]]:
    return list(np.flatnonzero(np.diff(holds, prepend=False, append=False)).reshape(-1, 2).tolist())


def _problem(track: Track) -> str:
    """Return the commonest reason why a face cannot be used, if it mostly cannot."""
    problems = Counter(track.problems.tolist())
    if problems.pop("", 0) >= LEAST_SEEN * len(track.times):
        return ""
    return str(problems.most_common(1)[0][0])
