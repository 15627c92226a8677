"""Copying an image or a clip into a study, with nothing in it but what is to be seen.

Every image becomes a PNG and every clip an H.264 MP4, so that a format cannot betray a class.
Clips are always encoded afresh: a copy of their packets would keep frames that an edit list hides,
and whatever else the stream carries.
"""

from pathlib import Path

import av

from limen.arrays import Pixels
from limen.errors import InputError
from limen.io import (
    existing_file,
    is_video,
    read_frames,
    read_image,
    resize,
    write_clip,
    write_image,
)

MAX_SIDE = 1600
MAX_CLIP_BYTES = 64 << 20


def stored_suffix(source: Path) -> str:
    return ".mp4" if is_video(source.name) else ".png"


def store_media(source: Path, target: Path) -> None:
    """Write `source` at `target` without its metadata, or else write nothing."""
    if not is_video(source.name):
        write_image(target, _limited(read_image(source, mode="native")), compression=6)
        return
    existing_file(source, max_bytes=MAX_CLIP_BYTES)
    try:
        _encode_afresh(source, target)
        if target.stat().st_size > MAX_CLIP_BYTES:
            raise InputError(f"{source}: as H.264, over the limit of {MAX_CLIP_BYTES >> 20} MiB.")
    except InputError:
        target.unlink(missing_ok=True)
        raise


def _limited(pixels: Pixels) -> Pixels:
    height, width = pixels.shape[:2]
    scale = min(1, MAX_SIDE / max(height, width))
    return resize(pixels, (max(1, round(height * scale)), max(1, round(width * scale))))


def _encode_afresh(source: Path, target: Path) -> None:
    with write_clip(target) as clip:
        for frame in read_frames(source):
            clip.add(_limited(frame.pixels(colour=True)), frame.time, frame.duration)


def clip_seconds(path: Path) -> float:
    """Return the length of a stored clip."""
    try:
        with av.open(str(path.resolve()), format="mp4") as clip:
            return float((clip.duration or 0) / av.time_base)
    except av.FFmpegError as error:
        raise InputError(f"{path}: the clip cannot be read ({error.strerror}).") from error
