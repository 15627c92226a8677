"""What a report shows of a release: files beside their originals, and what was left."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from pathlib import Path

import numpy as np
import pandas as pd

from limen.arrays import Pixels
from limen.audit import Clip, Context, Example
from limen.errors import InputError
from limen.faces import SLACK, Poses, Track, cut_face, letterbox
from limen.io import is_video, read_frames, read_image, video_length, write_clip
from limen.parallel import parallel_map
from limen.protect._evidence import Delivered
from limen.protect._settings import AuditSettings
from limen.protect._sources import Sources

_SIZE = (160, 160)
_AROUND = 1.6  # A face is shown with this much of the picture around it, in its own sides.
_STILLS, _CLIPS, _LEFT = 16, 3, 8
_BESIDE_A_STILL, _BESIDE_A_CLIP = 4, 3
_LONGEST_S = 6.0


@dataclass(frozen=True)
class _Original:
    """A photo or a span of a video, and where its face is, if that is known."""

    path: Path
    start_s: float
    end_s: float
    pose: Poses | None = None

    def frames(self) -> Iterator[Pixels]:
        if not is_video(self.path.name):
            yield self._framed(read_image(self.path, mode="colour"))
            return
        start_s = np.nan_to_num(self.start_s)
        end_s = np.fmin(self.end_s, start_s + _LONGEST_S) - SLACK
        frames = read_frames(self.path, start_s=max(0, start_s - SLACK))
        for frame in takewhile(lambda frame: frame.time < end_s, frames):
            yield self._framed(frame.pixels(colour=True))

    def _framed(self, picture: Pixels) -> Pixels:
        if self.pose is None:
            return letterbox(picture, _SIZE)
        return cut_face(picture, self.pose * [1, 1, _AROUND, 0], _SIZE, stride=2)


def _originals(
    rows: pd.DataFrame, sources: Sources, tracks: Sequence[Track | None] | None = None
) -> list[_Original]:
    """Return the rows' originals that are still there. `tracks` go by the rows' index."""
    found = []
    for index, image, start_s, end_s in rows.reindex(
        columns=["image", "start_s", "end_s"]
    ).itertuples():
        track = tracks[index] if tracks else None
        pose = None if track is None else np.nanmedian(track.poses, axis=0)
        found.append(_Original(sources.path(image), float(start_s), float(end_s), pose))
    return [each for each in found if each.path.is_file()]


def shared_examples(
    rows: pd.DataFrame,
    files: Sequence[str],
    tracks: Sequence[Track | None] | None,
    sources: Sources,
    settings: AuditSettings,
    jobs: int | None,
) -> list[Example | Clip]:
    """Show the first of `files`, each with a few of the faces that it stands for."""
    stills = []
    for file in [file for file in files if not is_video(file)][:_STILLS]:
        own = rows[rows["file"] == file].head(_BESIDE_A_STILL if settings.originals else 0)
        faces = [face for (face,) in _frames_of(_originals(own, sources, tracks), 1, most=1)]
        tiles = [*faces, *[np.full((*_SIZE, 3), 255, np.uint8)] * (_BESIDE_A_STILL - len(faces))]
        before = (
            np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])])[::2, ::2] if faces else None
        )
        (after,) = _Original(Path(file), 0, 0).frames()
        heading = "Pictures, under some of the faces in them" if settings.originals else "Pictures"
        stills.append(Example(before, after, heading))
    return [*stills, *clip_examples(rows, files, sources, settings, tracks, jobs)]


def clip_examples(
    rows: pd.DataFrame,
    files: Sequence[str],
    sources: Sources,
    settings: AuditSettings,
    tracks: Sequence[Track | None] | None = None,
    jobs: int | None = 1,
) -> list[Clip]:
    """Play the first clips among `files`, each to the right of its originals in `rows`."""
    heading = "Clips, to the right of their originals" if settings.originals else "Clips"
    clips = []
    for file in [file for file in files if is_video(file)][:_CLIPS]:
        own = rows[rows["file"] == file].head(_BESIDE_A_CLIP if settings.originals else 0)
        beside = _frames_of(_originals(own, sources, tracks), jobs)
        clips.append(Clip(_side_by_side(beside, Path(file)), bool(beside), heading))
    return clips


def delivered_clips(delivered: Delivered, settings: AuditSettings) -> list[Clip]:
    """Play a few clips that each have one original."""
    rows = pd.DataFrame(
        {"image": image, "start_s": start_s, "file": str(delivered.folder / file)}
        for image, files in delivered.key.items()
        for start_s, file in files
    ).sample(frac=1, random_state=settings.seed)
    rows = rows[rows["image"].map(is_video) & rows["file"].map(is_video)].head(_CLIPS)
    with suppress(InputError):  # The audit has listed the files that cannot be read.
        rows["end_s"] = rows["start_s"] + [video_length(file) for file in rows["file"]]
        return clip_examples(rows, list(rows["file"]), delivered.sources, settings)
    return []


def _side_by_side(originals: Sequence[Sequence[Pixels]], file: Path) -> bytes:
    frames = list(takewhile(lambda frame: frame.time < _LONGEST_S, read_frames(file)))
    with tempfile.TemporaryDirectory() as folder:
        with write_clip(Path(folder) / "clip.mp4") as clip:
            for number, frame in enumerate(frames):
                row = [each[number * len(each) // len(frames)] for each in originals]
                row.append(letterbox(frame.pixels(colour=True), _SIZE))
                clip.add(np.hstack(row), frame.time, frame.duration)
        return (Path(folder) / "clip.mp4").read_bytes()


def _frames_of(
    originals: Sequence[_Original], jobs: int | None, most: int | None = None
) -> list[list[Pixels]]:
    """Return the frames of each original, except of one that has been damaged since."""

    def read(original: _Original) -> list[Pixels]:
        with suppress(InputError):
            return list(islice(original.frames(), most))
        return []

    return list(filter(None, parallel_map(read, originals, jobs=jobs, threads=True)))


def with_left_faces(
    context: Context,
    key: pd.DataFrame,
    left: pd.DataFrame,
    sources: Sources,
    *,
    originals: bool,
    jobs: int | None,
) -> Context:
    """Add each person's share of faces that were released, and show those that were `left`."""
    left = left.reindex(columns=["image", "start_s", "end_s", "person", "cause"])
    left = left.sample(frac=1, random_state=0)
    released, others = (table["person"].dropna().value_counts() for table in (key, left))
    shares = pd.DataFrame({"released": released, "faces": released.add(others, fill_value=0)})
    shares = shares.fillna(0).astype(int).drop("", errors="ignore").sort_index()
    shares = shares.loc[(shares["released"] / shares["faces"]).sort_values(kind="stable").index]
    causes = pd.Series(
        [
            cause.removeprefix(f"{sources.path(image)}: ").rstrip(".")
            for image, cause in zip(left["image"], left["cause"], strict=True)
        ],
        left.index,
        dtype=object,
    )
    examples = [
        Example(face, None, f"Left out: {cause}")
        for cause in causes.value_counts().index[: 4 if originals else 0]
        for (face,) in _frames_of(_originals(left[causes == cause][:_LEFT], sources), jobs, most=1)
    ]
    return replace(
        context,
        examples=[*context.examples, *examples],
        shares=shares.rename_axis("person").reset_index().to_dict("records"),  # type: ignore[arg-type]
        left_faces=causes.value_counts().to_dict(),  # type: ignore[arg-type]
    )
