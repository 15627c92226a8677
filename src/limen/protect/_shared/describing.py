"""Describing a clear face and a delivered file by the same numbers."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from limen.arrays import Floats, Pixels
from limen.audit import MATCHERS, Matcher, describe_motion, gradients
from limen.faces import (
    ACTIONS,
    SHAPE,
    SKIN,
    SLACK,
    STATES,
    FaceReader,
    Finder,
    Poses,
    Reading,
    Span,
    Track,
    cut_face,
)
from limen.io import is_video, read_frames, read_image, resize, sha256_file, write_whole

#: The descriptions in which a file can be seen to look like a person.
OF_LOOKS = ("edges", "gradients", "skin", "whole picture", "recogniser")
PICTURE = "picture"

Numbers = dict[str, Floats]

_STEP_S, _MOST_FRAMES = 0.095, 40  # Of a clip, about ten frames a second are read.
_ANGLES = np.isin(STATES, ("yaw", "pitch", "roll"))
_DEGREES = 30  # In a unit of the other states.
_CUT, _SMALL = (128, 128), (48, 48)


@dataclass(frozen=True)
class FaceDescriber:
    """Turns faces into numbers. Without `reads`, no network but the finder's looks at a file.

    With `scenes`, the whole picture is described too. `cache` keeps files' descriptions.
    """

    finder: Finder
    reads: bool
    scenes: bool
    recognisers: Sequence[Matcher] = ()
    cache: Path | None = None

    def delivered(self, path: Path) -> Numbers:
        """Describe a delivered file, from its own pixels."""
        if self.cache is None or self.recognisers:
            return self.file(path)
        entry = self.cache / f"{sha256_file(path)}-{self.reads:d}.npz"
        if not entry.exists():
            content = io.BytesIO()
            np.savez(content, **self.file(path))  # type: ignore[arg-type]
            write_whole(entry, content.getvalue(), private=True)
        with np.load(entry) as saved:
            return dict(saved)

    def file(self, path: Path, span: Span = (0, np.inf), pose: Poses | None = None) -> Numbers:
        """Describe the face at `pose`, or else the largest, in a photo or in a span of a video."""
        reader, first = FaceReader(), None
        readings: dict[float, Reading] = {}
        for time, picture in frames_of(path, span):
            reading = reader.read(picture, None, time) if readings else None
            if reading is None:
                start = self._find(picture) if pose is None else pose
                reading = reader.read(picture, start, time) if self.reads else None
            if reading is not None and not reading.problem:
                readings[time] = reading
            if first is None:
                first = self._of_picture(picture, start if reading is None else reading.pose)
            if not self.reads:
                break
        details = [each.detail for each in readings.values() if each.detail is not None]
        values = np.array([each.values for each in readings.values()])
        return (first or {}) | _of_readings(np.array(list(readings)), values, np.array(details))

    def track(self, track: Track, path: Path | None) -> Numbers:
        """Describe a face that was read already, and its first picture if `path` has that."""
        times = np.array(list(islice(_spaced(track.times), _MOST_FRAMES)))
        rows = np.searchsorted(track.times, times)
        details = track.details[track.detail_frames <= rows[-1]]
        numbers = _of_readings(times, track.values[rows], details)
        if path is not None:
            seen = int(track.seen.argmax())
            for _, picture in islice(frames_of(path, (track.times[seen], np.inf)), 1):
                numbers |= self._of_picture(picture, track.poses[seen])
        return numbers

    def _find(self, picture: Pixels) -> Poses:
        """Return the largest face's pose. A picture in which none is found is taken for one."""
        found = self.finder.find(picture if self.finder.colour else _grey(picture))
        if len(found):
            return np.asarray(found[found[:, 2].argmax()])
        height, width = picture.shape[:2]
        return np.array([width / 2, height / 2, 0.875 * min(height, width), 0])

    def _of_picture(self, picture: Pixels, pose: Poses) -> Numbers:
        face = cut_face(picture, pose, _CUT)
        small, edges = resize(face, _SMALL), MATCHERS[1]
        numbers = {
            PICTURE: small.ravel(),
            "pixels": resize(face, (16, 16)).ravel(),
            "edges": edges.rows(_grey(small)[None])[0],
            "gradients": gradients(small[None], cells=(6,))[0],
        }
        if self.scenes:
            numbers["whole picture"] = edges.rows(_grey(resize(picture, _SMALL))[None])[0]
        numbers |= {each.name: each.rows(face[None])[0] for each in self.recognisers}
        return {name: row.astype(np.float32) for name, row in numbers.items()}


def pictures_of(rows: Floats) -> Pixels:
    """Return the small faces that rows of `PICTURE` hold."""
    return rows.reshape(-1, *_SMALL, 3).astype(np.uint8)


def frames_of(path: Path, span: Span) -> Iterator[tuple[float, Pixels]]:
    """Yield a photo, or a bounded number of a span's frames, in RGB and with their times."""
    if not is_video(path.name):
        yield 0.0, read_image(path, mode="colour")
        return
    last, count = -np.inf, 0
    for frame in read_frames(path, start_s=max(0, span[0] - SLACK)):
        if frame.time + SLACK >= span[1] or count == _MOST_FRAMES:
            return
        if frame.time - last >= _STEP_S:
            last, count = frame.time, count + 1
            yield frame.time, frame.pixels(colour=True)


def _spaced(times: Floats) -> Iterator[float]:
    """Yield the times that `frames_of` would take."""
    last = -np.inf
    for time in times:
        if time - last >= _STEP_S:
            yield (last := time)


def _of_readings(times: Floats, values: Floats, details: np.ndarray) -> Numbers:
    if not len(details):
        return {}
    detail = details.mean(axis=0, dtype=np.float32)
    states = pd.DataFrame(values).interpolate(limit_direction="both").fillna(0).to_numpy(copy=True)
    states[:, _ANGLES] /= _DEGREES
    numbers = {
        "actions": detail[ACTIONS],
        "shape": detail[SHAPE],
        "skin": detail[SKIN],
        "states": states.mean(axis=0),
    }
    if len(times) > 3:
        numbers["motion"] = describe_motion(states, float(np.median(np.diff(times))), noise=0.02)
    return numbers


def _grey(picture: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY))
