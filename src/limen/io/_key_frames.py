"""Where a video can be entered without changing any frame's time. Nothing is decoded here."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from limen.io._containers import JUMP_S, MAY_JUMP, REORDERED, SAME_TIME_S, open_video


@dataclass(frozen=True)
class KeyFrame:
    """A frame at which decoding can start, at `stamp` in the stream's ticks.

    From `sure_s` on, in the file's seconds, frames are as a read from the start gives them: the
    first few after a key frame may lack neighbours that their time or deinterlacing needs.
    """

    stamp: int
    sure_s: float


def can_seek(file: Path) -> bool:
    """Tell whether a video can be read from a later time without decoding all before it."""
    return bool(key_frames(file))


def key_frames(file: Path) -> tuple[KeyFrame, ...]:
    """Return the key frames in order, or none if a frame's time depends on all before it."""
    status = file.stat()
    return _key_frames(file.resolve(), status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=16)
def _key_frames(file: Path, modified_ns: int, size: int) -> tuple[KeyFrame, ...]:
    with open_video(file) as (container, stream):
        packets = [
            (packet.pts, packet.dts, packet.is_keyframe)
            for packet in container.demux(stream)
            if packet.size and not packet.is_discard
        ]
        tick, may_jump = float(stream.time_base), container.format.name in MAY_JUMP
        reach = REORDERED * stream.codec_context.has_b_frames
    shown, coded, is_key = np.array(packets, float).reshape(-1, 3).T
    stamps = coded if np.isnan(shown).any() else shown
    times, places = np.sort(stamps) * tick, np.argsort(np.argsort(stamps))
    steps = np.diff(coded * tick if may_jump else times)
    regular = (
        (np.diff(times) > 2 * SAME_TIME_S).all()
        and (np.abs(places - np.arange(len(places))) <= reach).all()
        and not (may_jump and ((steps <= 0) | (steps >= JUMP_S)).any())
    )
    if not regular:
        return ()
    sure = places + reach + 2
    return tuple(
        KeyFrame(int(np.fmin(coded[i], stamps[i]) if may_jump else stamps[i]), times[sure[i]])
        for i in np.flatnonzero(is_key)
        if i and sure[i] < len(times) - reach
    )
