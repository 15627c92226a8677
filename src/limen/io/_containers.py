"""Opening a video file with PyAV, and saying whose fault it is when that fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av

from limen.errors import InputError
from limen.io._images import MAX_PIXELS

# How many frames from its place a timestamp may lie, as in a file that has them in coding order.
REORDERED = 8
# Recordings in these containers are joined end to end, so a step this long is no pause.
MAY_JUMP, JUMP_S = ("mpeg", "mpegts"), 10
SAME_TIME_S = 1e-4

# A playlist under a video's name would make FFmpeg open other files.
_CONTAINERS = "mov,matroska,avi,mpeg,mpegts,asf,flv,mxf,dv,mp3,wav,ogg,flac,aac"
_OPENING: dict[str, Any] = {"options": {"format_whitelist": _CONTAINERS}}
if av.__version__.startswith("18."):  # The last for Python 3.11. It fails on a title in Latin-1.
    _OPENING["metadata_errors"] = "ignore"


@contextmanager
def open_video(file: Path) -> Iterator[tuple[Any, Any]]:
    """Yield the container, and the stream that a player would choose."""
    with explaining_failures(file), av.open(str(file.resolve()), **_OPENING) as container:
        # PyAV has FFmpeg make up missing times, which it gets wrong for B-frames in AVI.
        container.flags &= ~av.container.Flags.gen_pts.value  # type: ignore[operator]
        streams = [
            s for s in container.streams.video if not s.disposition & s.disposition.attached_pic
        ]
        if not streams:
            raise InputError(f"{file}: holds sound only, and no video.")
        stream = max(streams, key=lambda s: bool(s.disposition & s.disposition.default))
        if stream.codec_context is None:
            raise InputError(f"{file}: FFmpeg has no decoder for this video's codec.")
        check_size(file, stream.codec_context.width, stream.codec_context.height)
        yield container, stream


@contextmanager
def explaining_failures(file: Path) -> Iterator[None]:
    """Blame the file for what FFmpeg finds wrong with it, and for nothing else."""
    try:
        yield
    except MemoryError:
        raise
    except PermissionError as error:
        raise InputError(f"{file}: cannot be read ({error.strerror}).") from error
    except av.FFmpegError as error:
        raise InputError(f"{file}: a truncated or damaged video ({error.strerror}).") from error


def check_size(file: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{file}: more than the limit of {MAX_PIXELS:,} pixels a frame.")
