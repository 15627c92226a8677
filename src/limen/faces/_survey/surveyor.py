"""Surveying one photo, or parts of one video, and the cache that keeps the result."""

import hashlib
import shutil
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np

from limen.arrays import Floats, Pixels
from limen.faces._finder import Finder
from limen.faces._landmarks import LANDMARKER
from limen.faces._poses import Poses
from limen.faces._reading import Reading
from limen.faces._states import STATES
from limen.faces._survey.following import Following, GrowingTrack
from limen.faces._survey.searches import FinderSearch, UprightSearch, whole_picture
from limen.faces._survey.tracks import SLACK, Survey, Track
from limen.faces._survey.windows import Span, overlaps
from limen.io import (
    Frame,
    Mode,
    existing_file,
    read_frames,
    read_image,
    video_length,
    write_whole,
)
from limen.weights import hash_of, model_path

# Raise it whenever a survey of the same file would differ, so that no cache is used.
_VERSION = 5
_HASHED_BYTES = 1 << 16
_NO_ROWS = np.empty((0, 5))


@dataclass(frozen=True)
class Surveyor:
    """How the faces in a folder's files are found. With no `finder`, a picture is one face.

    With `reads`, they are read too, and followed by their landmarks. `given` maps a file to rows of
    frame and pose, and then takes the finder's place. What is found is kept in `cache`, if any.
    A video is surveyed, and saved, in parts of `part_s` seconds. `elsewhere` has the files that
    are not in `folder`.
    """

    folder: Path
    finder: Finder | None = None
    given: Mapping[str, Floats] | None = None
    reads: bool = False
    cache: Path | None = None
    part_s: float = 20.0
    elsewhere: Mapping[str, Path] = field(default_factory=dict)

    def path(self, name: str) -> Path:
        return self.elsewhere.get(name, self.folder / name)

    def fetch_networks(self) -> None:
        """Get what reading needs, so that its absence is not put down to a file."""
        if self.reads:
            model_path(LANDMARKER)

    def photo(self, name: str, image: Pixels | None = None) -> Survey:
        """Survey a photo, whose pixels are read unless they are given."""
        entry = self._entry(name)
        if (survey := _recall(entry, "photo")) is None:
            if image is None:
                mode: Mode = "colour" if self._in_colour else "grey"
                image = read_image(self.path(name), mode=mode)
            survey = _remember(entry, "photo", self.picture(image, name))
        return survey

    def picture(self, image: Pixels, name: str = "") -> Survey:
        """Survey a picture in memory. Faces come in the finder's order, the surest first."""
        search = self._search(in_video=False)
        poses = search.poses(image) if self.given is None else self.given.get(name, _NO_ROWS)[:, 1:]
        tracks = []
        for pose in poses:
            track = GrowingTrack(search.follower())
            track.add(image, (0.0, 0.0), track.follower.read(image, pose) or _unread(pose))
            tracks.append(track.finished())
        return Survey(image.shape[:2], np.zeros(1), np.zeros(1), tracks)

    def length(self, name: str) -> float:
        """Return a video's length in seconds. It raises if the file is damaged or cut short."""
        if (entry := self._entry(name)) is None:
            return video_length(self.path(name))
        with suppress(FileNotFoundError, ValueError):
            return float((entry / "length").read_text())
        length = video_length(self.path(name))
        write_whole(entry / "length", repr(length).encode())
        return length

    def parts(self, name: str, spans: Sequence[Span]) -> list[Survey]:
        """Survey spans of a video, which are in order and apart. Each is saved as it is done."""
        entry = self._entry(name)
        known = {span: _recall(entry, _label(span)) for span in spans}
        if missing := [span for span in spans if known[span] is None]:
            for span, frames in groupby(self._frames(name, missing), lambda each: each[0]):
                survey = self._follow(name, (each[1:] for each in frames))
                known[span] = _remember(entry, _label(span), survey)
        return [known[span] or Survey((), np.empty(0), np.empty(0), []) for span in spans]

    def parts_with(self, name: str, spans: Sequence[Span]) -> list[Span]:
        """Return spans of a video that cover these, and are the saved ones wherever some are."""
        entry = self._entry(name)
        labels = [] if entry is None else [file.stem.split("-") for file in entry.glob("*-*.npz")]
        saved = [(float(start), float(end)) for start, end in labels]
        chosen: list[Span] = []
        for part in [*sorted(saved, key=lambda part: part[0] - part[1]), *spans]:
            if overlaps(part, spans) and not overlaps(part, chosen):
                chosen.append(part)
        return sorted(chosen)

    def forget(self, name: str) -> None:
        """Delete all that the cache holds of a file."""
        if self.cache is not None:
            with suppress(FileNotFoundError):
                shutil.rmtree(self.cache / _digest(name))

    @property
    def _in_colour(self) -> bool:
        return self.reads or (self.finder is not None and self.finder.colour)

    def _search(self, *, in_video: bool) -> FinderSearch:
        return (UprightSearch if self.reads else FinderSearch)(self.finder, in_video=in_video)

    def _frames(self, name: str, spans: Sequence[Span]) -> Iterator[tuple[Span, int, Frame]]:
        """Yield the frames in the spans. Their numbers count from the start only for `given`."""
        coming = list(spans)[::-1]
        start_s = max(0, spans[0][0] - SLACK) if self.given is None else 0
        for number, frame in enumerate(read_frames(self.path(name), start_s=start_s)):
            while frame.time + SLACK >= coming[-1][1]:
                coming.pop()
                if not coming:
                    return
            if frame.time + SLACK >= coming[-1][0]:
                yield coming[-1], number, frame

    def _follow(self, name: str, frames: Iterator[tuple[int, Frame]]) -> Survey:
        looks = self.reads or self.finder is not None
        rows = None if self.given is None else self.given.get(name, _NO_ROWS)
        following = Following(self._search(in_video=True))
        spans: list[Span] = []
        for number, frame in frames:
            if looks or not spans:
                picture = frame.pixels(colour=self._in_colour)
            spans.append((frame.time, frame.time + frame.duration))
            if looks:
                given = None if rows is None else rows[rows[:, 0] == number, 1:]
                following.add(picture, spans[-1], given)
        times, ends = np.array(spans).T
        tracks = following.finished() if looks else [_whole_track(picture.shape, times, ends)]
        return Survey(picture.shape[:2], times, ends, tracks)

    def _entry(self, name: str) -> Path | None:
        """Return the cache's folder for this file as it now is, surveyed in this way."""
        if self.cache is None:
            return None
        path = existing_file(self.path(name))
        status, finder = path.stat(), self.finder.name if self.finder else None
        with suppress(OSError), path.open("rb") as file:  # The file's reader says what is wrong.
            state = status.st_size, status.st_mtime_ns, file.read(_HASHED_BYTES)
            given = None if self.given is None else self.given.get(name, _NO_ROWS).tobytes()
            how = _VERSION, finder, hash_of(finder), self.reads and hash_of(LANDMARKER), given
            self.cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            return self.cache / _digest(name) / _digest((state, how))
        return None


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def _label(span: Span) -> str:
    return "{:.6f}-{:.6f}".format(*span)


def _recall(entry: Path | None, label: str) -> Survey | None:
    if entry is not None:
        # An entry that is absent or damaged is made again.
        with suppress(FileNotFoundError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
            return Survey.load(entry / f"{label}.npz")
    return None


def _remember(entry: Path | None, label: str, survey: Survey) -> Survey:
    if entry is not None:
        survey.save(entry / f"{label}.npz")
    return survey


def _unread(pose: Poses) -> Reading:
    problem = "the face could not be read: it may be turned away, hidden or blurred"
    return Reading(pose, np.full(len(STATES), np.nan, np.float32), None, problem, -np.inf)


def _whole_track(shape: tuple[int, ...], times: Floats, ends: Floats) -> Track:
    count = len(times)
    by_frame = (
        np.tile(whole_picture(shape), (count, 1)),
        np.empty((count, 0)),
        np.full(count, "", object),
    )
    nothing = np.empty(0, np.float16), np.empty(0, np.intp)
    return Track(times, ends, *by_frame, *nothing, np.ones((1, 1), np.float16))
