"""What a survey gives: each face's track through a file, and the stretches cut from it."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from limen.arrays import Floats, Mask, Rows
from limen.faces._poses import Poses
from limen.io import write_whole

#: Times are compared with this slack, in seconds, since tables round them.
SLACK = 1e-4
NO_FACE = "no face is seen"


@dataclass(frozen=True, eq=False)
class Track:
    """One face in successive frames. A photo's face is a track of one moment, at time 0.

    `times`, `ends`, `poses`, `values` and `problems` have a row for each frame: when it starts
    and ends, where the face is, its `STATES` (NaN where unread, and none if faces are only found),
    and why it cannot be used, or "". `details` has a row for each of `detail_frames`.
    `appearances` has one for each way that the face looked.
    """

    times: Floats
    ends: Floats
    poses: Poses
    values: Floats
    problems: NDArray[np.object_]
    details: NDArray[np.float16]
    detail_frames: Rows
    appearances: NDArray[np.float16]

    @property
    def start_s(self) -> float:
        return float(self.times[0])

    @property
    def end_s(self) -> float:
        return float(self.ends[-1])

    @property
    def seen(self) -> Mask:
        """The frames that show the face. Only tracks that were joined have others."""
        return np.asarray(~np.isnan(self.poses[:, 0]))

    @property
    def place(self) -> tuple[int, int]:
        """The face's centre when it is first seen, in pixels. With the time, it names the face."""
        x, y = self.poses[self.seen.argmax(), :2]
        return round(x), round(y)

    def frames_in(self, start_s: float, end_s: float) -> slice:
        """Return the frames that begin in a span of time."""
        return slice(*np.searchsorted(self.times + SLACK, [start_s, end_s]).tolist())

    def __getitem__(self, frames: slice) -> Self:
        first, stop, _ = frames.indices(len(self.times))
        detailed = slice(*np.searchsorted(self.detail_frames, [first, stop]))
        return replace(
            self,
            **{name: getattr(self, name)[frames] for name in _BY_FRAME},
            details=self.details[detailed],
            detail_frames=self.detail_frames[detailed] - first,
        )

    def only(self, frames: Sequence[int]) -> Self:
        """Return some of the frames, without their details."""
        rows = {name: getattr(self, name)[frames] for name in _BY_FRAME}
        return replace(self, **rows, details=self.details[:0], detail_frames=self.detail_frames[:0])


_BY_FRAME = ("times", "ends", "poses", "values", "problems")


@dataclass(frozen=True, eq=False)
class Stretch(Track):
    """A window of one person's track in `image`, or a photo's face, which `face` counts from 1."""

    image: str
    person: str
    face: int = 1

    def row(self) -> dict[str, Any]:
        """Return what names this stretch in a table."""
        times = {"start_s": round(self.start_s, 6), "end_s": round(self.end_s, 6)}
        row = {"image": self.image, "face": self.face, **(times if self.end_s else {})}
        return row | {"face_x": self.place[0], "face_y": self.place[1], "person": self.person}


@dataclass(frozen=True, eq=False)
class Survey:
    """Every face in a file of pictures of `shape`. `times` and `ends` are of the frames read."""

    shape: tuple[int, ...]
    times: Floats
    ends: Floats
    tracks: Sequence[Track]

    @property
    def is_photo(self) -> bool:
        return not self.ends.any()

    def joined(self, tracks: Sequence[Track]) -> Track:
        """Return tracks as one, over every frame that was read, with NaN where none of them is."""
        count, width = len(self.times), max((t.values.shape[1] for t in self.tracks), default=0)
        poses, values = np.full((count, 4), np.nan), np.full((count, width), np.nan, np.float32)
        problems = np.empty(count, object)
        problems[:] = NO_FACE
        details, detail_frames = [], [np.empty(0, np.intp)]
        for track in sorted(tracks, key=lambda track: track.start_s):
            frames = np.searchsorted(self.times, track.times)
            poses[frames], values[frames] = track.poses, track.values
            problems[frames] = track.problems
            details += list(track.details)
            detail_frames.append(frames[track.detail_frames])
        detailed = np.array(details, np.float16), np.concatenate(detail_frames)
        return Track(self.times, self.ends, poses, values, problems, *detailed, np.empty(0, "f2"))

    @classmethod
    def of_parts(cls, parts: Sequence["Survey"]) -> "Survey":
        """Put together the surveys of successive parts of a video."""
        return cls(
            max(part.shape for part in parts),  # A part that holds no frame has none.
            np.concatenate([part.times for part in parts]),
            np.concatenate([part.ends for part in parts]),
            [track for part in parts for track in part.tracks],
        )

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {"shape": self.shape, "times": self.times, "ends": self.ends}
        for number, track in enumerate(self.tracks):
            problems, codes = np.unique(track.problems, return_inverse=True)
            own = vars(track) | {"problems": codes.astype(np.uint8), "texts": problems.astype(str)}
            arrays |= {f"{number}.{name}": array for name, array in own.items()}
        content = io.BytesIO()
        np.savez(content, count=len(self.tracks), **arrays)
        write_whole(path, content.getvalue())

    @classmethod
    def load(cls, path: Path) -> "Survey":
        with path.open("rb") as file, np.load(file) as saved:
            tracks = []
            for number in range(saved["count"]):
                own = {field.name: saved[f"{number}.{field.name}"] for field in fields(Track)}
                own["problems"] = saved[f"{number}.texts"].astype(object)[own["problems"]]
                tracks.append(Track(**own))
            return cls(tuple(saved["shape"].tolist()), saved["times"], saved["ends"], tracks)
