"""The photos and videos to be protected, and where the faces are in them."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from limen.arrays import Floats, Mask, Pixels
from limen.detect import choose_finder, read_poses
from limen.errors import InputError
from limen.faces import (
    SLACK,
    Answer,
    Span,
    Survey,
    Surveyed,
    Surveyor,
    cut_face,
    cut_windows,
    merged,
    sample_spans,
    steadied,
    survey,
)
from limen.io import (
    IMAGE_SUFFIXES,
    SOUND_SUFFIXES,
    VIDEO_SUFFIXES,
    Mode,
    PathLike,
    frames_at,
    is_video,
    list_files,
    open_account,
    read_frames,
    read_image,
    resize,
)

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Layout:
    """Where a filter takes its faces from, in a file whose pictures have `shape`.

    For a photo, `poses` has a row for each face. For a video it has a row for each frame that was
    read, NaN where the person is not seen. `times` has each frame's start and then the last one's
    end, and `ends` each one's end. `taken_over` marks those in which only others are seen.
    `poses` is None if faces are not being looked for.
    """

    shape: tuple[int, ...]
    poses: Floats | None = None
    times: Floats | None = None
    ends: Floats = field(default_factory=lambda: np.empty(0))
    taken_over: Mask = field(default_factory=lambda: np.empty(0, bool))

    def windows(self, length_s: float) -> dict[float, tuple[int, int]]:
        """Return each window's first frame, and the one after its last, by its place in time.

        That is its number, or a fraction if it starts where someone else's time ends.
        """
        times, windows = np.asarray(self.times)[:-1], {}
        for first, stop in self.runs(~self.taken_over):
            is_late = first and self.taken_over[first - 1]
            for span in cut_windows(times[first], self.ends[stop - 1], length_s):
                start, end = np.searchsorted(times + SLACK, span).tolist()
                place = float(span[0] + SLACK) / length_s
                if start < end:
                    windows[place if is_late and start == first else int(place)] = start, end
        return windows

    def runs(self, holds: Mask) -> list[tuple[int, int]]:
        """Return the first and after-last frames of each unbroken time in which `holds`."""
        follows = np.asarray(self.times)[1:-1] < self.ends[:-1] + SLACK
        goes_on = holds[:-1] & holds[1:] & follows
        firsts, lasts = holds & ~np.append(False, goes_on), holds & ~np.append(goes_on, False)
        return list(
            zip(np.flatnonzero(firsts).tolist(), (np.flatnonzero(lasts) + 1).tolist(), strict=True)
        )

    @property
    def blank(self) -> Mask:
        """Which frames of a video have no face."""
        return (
            np.zeros(len(self.ends), dtype=bool)
            if self.poses is None
            else np.isnan(self.poses[:, 0])
        )


@dataclass(frozen=True)
class Sources(Surveyor):
    """A folder of photos and videos. `own` has, for a video, the numbers of its person's tracks.

    Without that, whose each track is follows from the one video alone. `answers` are the user's
    word on who faces are. `spans` has the times to read of a video that is only sampled.
    """

    own: Mapping[str, Sequence[int]] = field(default_factory=dict)
    spans: Mapping[str, Sequence[Span]] = field(default_factory=dict)
    answers: Sequence[Answer] = ()

    def staged(self, stage: Path) -> Self:
        return replace(self, cache=stage.resolve() / ".faces")

    def survey(
        self,
        names: Sequence[str],
        people: Mapping[str, str],
        window_s: float,
        *,
        sample: int | None = None,
        taken: Mapping[str, Sequence[Span]] | None = None,
        jobs: int | None = None,
    ) -> Iterator[Surveyed]:
        """Survey files, or a `sample` of each person's windows that includes those `taken`."""
        spans = None
        if sample is not None:
            spans = sample_spans(self, names, people, sample, window_s, taken, jobs)
        return survey(self, names, people=people, answers=self.answers, spans=spans, jobs=jobs)

    def knowing(self, surveyed: Iterable[Surveyed]) -> Self:
        """Return sources that follow in each video whom `survey` took for its person."""
        own, spans = dict(self.own), dict(self.spans)
        for each in surveyed:
            own[each.image] = [n for n, o in enumerate(each.owners) if o.person == each.person]
            if each.is_sampled:
                spans[each.image] = each.spans
        return replace(self, own=own, spans=spans)

    @property
    def find_faces(self) -> bool:
        return self.finder is not None

    def suit_threads(self, names: Sequence[str]) -> bool:
        """Say whether threads will get through these files sooner than processes.

        A finder often holds the GIL, but processes take seconds to start.
        """
        if self.finder is None or self.given is not None:
            return True
        return len(names) <= self.finder.photos_for_threads and not any(map(is_video, names))

    def layout(
        self, name: str, image: Pixels | None = None, *, require_face: bool = True
    ) -> Layout:
        """Survey a file; raise if it is damaged, or shows no face that is clearly its person's."""
        found, layout = self._video(name) if is_video(name) else self._photo(name, image)
        if require_face and np.isnan(np.asarray(layout.poses)).all():
            cause = "no face is clearly the person's" if found.tracks else "no face was found"
            raise InputError(f"{self.path(name)}: {cause}.")
        return layout if self.find_faces else replace(layout, poses=None)

    def _photo(self, name: str, image: Pixels | None) -> tuple[Survey, Layout]:
        is_usable = image is not None and (image.ndim == 3) == self._in_colour
        found = self.photo(name, image if is_usable else None)
        return found, Layout(found.shape, np.reshape([t.poses[0] for t in found.tracks], (-1, 4)))

    def _video(self, name: str) -> tuple[Survey, Layout]:
        (video,) = survey(self, [name], spans=self.spans, jobs=1)
        if not (found := video.survey).shape:
            raise InputError(video.error or f"{self.path(name)}: none of it is in the sample.")
        own = [found.tracks[n] for n in self.own[name]] if name in self.own else video.tracks_of("")
        course, anyone = found.joined(own), found.joined(found.tracks)
        poses = np.full_like(course.poses, np.nan)
        frames = [course.frames_in(*span) for span in merged(video.spans)]
        for part in frames:
            poses[part] = steadied(course.poses[part]) if self.given is None else course.poses[part]
        kept = np.r_[*frames]
        times = np.append(course.times[kept], course.ends[kept[-1]])
        taken_over = (anyone.seen & ~course.seen)[kept]
        return found, Layout(found.shape, poses[kept], times, course.ends[kept], taken_over)

    def pictures(self, name: str, frames: Sequence[int], mode: Mode) -> Iterator[Pixels]:
        """Yield a photo once for each of `frames`, or those frames of a video's layout."""
        if not is_video(name):
            return pictures(self.path(name), frames, mode)
        times = np.asarray(self.layout(name, require_face=False).times)[list(frames)]
        return (frame.pixels(colour=mode != "grey") for frame in frames_at(self.path(name), times))

    def faces(
        self, name: str, frames: Sequence[int], size: tuple[int, int], mode: Mode
    ) -> list[Pixels]:
        """Return the face, or else the whole picture, in the given frames (0 for a photo)."""
        whole = self.pictures(name, frames, mode)
        poses = self.layout(name).poses if self.find_faces else None
        return [
            framed(p, None if poses is None else poses[f], size)
            for f, p in zip(frames, whole, strict=True)
        ]


@dataclass(frozen=True)
class FaceSearch:
    """Whether faces are looked for, and by which finder, unless a `table` says where they are."""

    wanted: bool = False
    finder: str | None = None
    table: PathLike | None = None

    def open(self, images: PathLike) -> tuple[Sources, list[str]]:
        """Return the sources at `images`, and their names."""
        folder, names = list_sources(images)
        given = None if self.table is None else read_poses(self.table, names)
        finds = self.wanted or self.finder is not None or given is not None
        finder = choose_finder(self.finder, needed=given is None) if finds else None
        if finder and given is None:
            _log.warning(f"Faces are found by the {finder.name} finder.")
        return Sources(folder, finder=finder, given=given), names


def framed(picture: Pixels, pose: Floats | None, size: tuple[int, int]) -> Pixels:
    """Return what a filter takes: the face at `pose`, or the whole picture."""
    if pose is None:
        return resize(picture, size)
    return cut_face(picture, pose, size)


def pictures(path: Path, frames: Sequence[int], mode: Mode) -> Iterator[Pixels]:
    """Yield a photo once for each of `frames`, or those frames, in rising order, of a video."""
    if not is_video(path.name):
        yield from [read_image(path, mode=mode)] * len(frames)
        return
    wanted = list(frames)[::-1]
    for index, frame in enumerate(read_frames(path)):
        while wanted and wanted[-1] == index:
            wanted.pop()
            yield frame.pixels(colour=mode != "grey")
        if not wanted:
            return
    raise InputError(f"{path}: has fewer frames than the original.")


def list_sources(path: PathLike) -> tuple[Path, list[str]]:
    """Return a folder and the photos and videos in it, or a single file and its folder."""
    source = Path(path)
    if source.is_file():
        open_account(source, "file", [source.resolve().name])
        return source.resolve().parent, [source.resolve().name]
    names = list_files(source, IMAGE_SUFFIXES | VIDEO_SUFFIXES | SOUND_SUFFIXES)
    if not names:
        raise InputError(f"{source}: no images or videos here.")
    return source.resolve(), names
