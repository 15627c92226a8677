"""Unfiltered pictures and clips, cut from the originals for people to look at."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

from limen.arrays import Pixels
from limen.errors import InputError
from limen.io import ClipWriter, is_video, read_frames, read_image, resize, write_clip, write_image
from limen.parallel import parallel_map
from limen.protect._sources import Sources, framed

_FACE = (256, 256)
_SIDE = 640

#: Left, top, right and bottom, in pixels.
Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class Copy:
    """A photo, or a stretch of a video, to write at `path`. A PNG takes the stretch's middle.

    A time that is NaN stands for the video's start or end. A `box` is the part to keep.
    """

    image: str
    start_s: float
    end_s: float
    path: Path
    box: Box | None = None

    def part_of(self, pixels: Pixels) -> Pixels:
        left, top, right, bottom = self.box or (None,) * 4
        return _shrunk(pixels[top:bottom, left:right])


def write_copies(sources: Sources, copies: Sequence[Copy], jobs: int | None) -> None:
    """Write the copies, reading each original once. Stills are cropped if faces are looked for."""
    distinct = sorted({copy.path: copy for copy in copies}.values(), key=lambda copy: copy.image)
    by_file = [list(group) for _, group in groupby(distinct, key=lambda copy: copy.image)]
    write = partial(_write, sources)
    list(parallel_map(write, by_file, jobs=jobs, description="Copying originals", threads=True))


def _write(sources: Sources, copies: list[Copy]) -> None:
    name = copies[0].image
    if is_video(name):
        _cut(sources, copies)
        return
    if sources.find_faces:
        (picture,) = sources.faces(name, [0], _FACE, "colour")
    else:
        picture = read_image(sources.path(name), mode="native")
    for copy in copies:
        write_image(copy.path, copy.part_of(picture))


def _cut(sources: Sources, copies: list[Copy]) -> None:
    source, waiting = sources.path(copies[0].image), list(copies)
    clips: dict[Path, tuple[ExitStack, ClipWriter, float]] = {}
    with ExitStack() as stack:
        for frame in read_frames(source):
            time = frame.time + 1e-5
            for copy in [copy for copy in waiting if not time < copy.start_s]:
                if not is_video(copy.path.name):
                    if not time + frame.duration < (copy.start_s + copy.end_s) / 2:
                        write_image(copy.path, _still(sources, frame.pixels(colour=True)))
                        waiting.remove(copy)
                elif time >= copy.end_s:
                    waiting.remove(copy)
                    if copy.path in clips:
                        clips.pop(copy.path)[0].close()
                else:
                    if copy.path not in clips:
                        copy.path.parent.mkdir(parents=True, exist_ok=True)
                        own = stack.enter_context(ExitStack())
                        clips[copy.path] = own, own.enter_context(write_clip(copy.path)), frame.time
                    _, clip, first = clips[copy.path]
                    clip.add(
                        copy.part_of(frame.pixels(colour=True)), frame.time - first, frame.duration
                    )
            if not waiting:
                break
    for copy in copies:
        if not copy.path.exists():
            raise InputError(f"{source}: has no frame from {copy.start_s:g} to {copy.end_s:g} s.")


def _still(sources: Sources, frame: Pixels) -> Pixels:
    """Return a frame's largest face, which spares tracking a whole recording, or else all of it."""
    if finder := sources.finder:
        seen = frame if finder.colour else frame.mean(axis=2).astype(frame.dtype)
        if len(poses := finder.find(seen)):
            return framed(frame, poses[poses[:, 2].argmax()], _FACE)
    return _shrunk(frame)


def _shrunk(pixels: Pixels) -> Pixels:
    scale = min(1.0, _SIDE / max(pixels.shape[:2]))
    height, width = (max(1, round(side * scale)) for side in pixels.shape[:2])
    return resize(pixels, (height, width))
