"""Copying an image or a clip into a study, with nothing in it but what is to be seen."""

from pathlib import Path

from limen.errors import InputError, import_extra
from limen.io import read_image, write_image
from limen.io._images import resize

CLIP_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".webm"})
MAX_SIDE = 1600
MAX_CLIP_BYTES = 64 << 20

_CONTAINERS = {"h264": "mp4", "vp8": "webm", "vp9": "webm", "av1": "webm"}


def store_media(source: Path, stem: Path) -> str:
    """Write `source` at `stem` plus a suffix, without its metadata, and return the file's name.

    Every image becomes a PNG, so that a format cannot betray a class.
    """
    if source.suffix.lower() in CLIP_SUFFIXES:
        return _store_clip(source, stem)
    pixels = read_image(source, mode="native")
    height, width = pixels.shape[:2]
    scale = min(1, MAX_SIDE / max(height, width))
    size = max(1, round(height * scale)), max(1, round(width * scale))
    write_image(stem.with_suffix(".png"), resize(pixels, size), compression=6)
    return f"{stem.name}.png"


def _store_clip(source: Path, stem: Path) -> str:
    """Copy the video packets as they are, and leave sound, titles and tags behind."""
    av = import_extra("av", "video")
    if source.stat().st_size > MAX_CLIP_BYTES:
        raise InputError(f"{source}: larger than the limit of {MAX_CLIP_BYTES >> 20} MiB a clip.")
    try:
        with source.open("rb") as file, av.open(file, format=_demuxer(source)) as original:
            if not original.streams.video:
                raise InputError(f"{source}: there is no video in this file.")
            video = original.streams.video[0]
            codec = video.codec_context.codec.canonical_name
            if codec not in _CONTAINERS:
                raise InputError(f"{source}: not every browser plays {codec}. Use H.264 or VP9.")
            target = stem.with_suffix(f".{_CONTAINERS[codec]}")
            with av.open(str(target), "w", options={"fflags": "+bitexact"}) as copy:
                stream = copy.add_stream_from_template(video)
                for packet in original.demux(video):
                    if packet.size:
                        packet.stream = stream
                        copy.mux(packet)
    except av.FFmpegError as error:
        for partial in stem.parent.glob(f"{stem.name}.*"):
            partial.unlink()
        raise InputError(f"{source}: the clip cannot be read ({error.strerror}).") from error
    if not target.is_file():
        raise InputError(f"{source}: the clip has no frames.")
    return target.name


def _demuxer(source: Path) -> str:
    return "webm" if source.suffix.lower() == ".webm" else "mp4"


def clip_seconds(path: Path) -> float:
    """Return the length of a stored clip."""
    av = import_extra("av", "video")
    try:
        with path.open("rb") as file, av.open(file, format=_demuxer(path)) as clip:
            return float((clip.duration or 0) / av.time_base)
    except av.FFmpegError as error:
        raise InputError(f"{path}: the clip cannot be read ({error.strerror}).") from error
