"""Streaming a video's frames as a player shows them, through PyAV."""

import heapq
import math
import struct
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import av

from limen.arrays import Pixels
from limen.errors import InputError
from limen.io._containers import (
    JUMP_S,
    MAY_JUMP,
    REORDERED,
    SAME_TIME_S,
    check_size,
    explaining_failures,
    open_video,
)
from limen.io._display import FrameConverter, filter_graph, layout_of
from limen.io._files import PathLike, existing_file
from limen.io._key_frames import KeyFrame, can_seek, key_frames

_SUFFIXES = "mp4 m4v mov qt 3gp 3g2 mkv webm avi mpg mpeg vob ts mts m2ts wmv asf flv ogv mxf dv"
VIDEO_SUFFIXES = frozenset(f".{suffix}" for suffix in _SUFFIXES.split())
# Sound files are listed with videos, so that they are reported and not overlooked.
SOUND_SUFFIXES = frozenset({".m4a", ".mp3", ".wav", ".ogg", ".flac", ".aac"})

_WORTH_SEEKING_S = 10.0
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")

Timed = tuple[float, float, Any]  # A decoded frame's time and duration, and the frame.


def is_video(name: str) -> bool:
    return Path(name).suffix.lower() in VIDEO_SUFFIXES | SOUND_SUFFIXES


@dataclass(frozen=True)
class Frame:
    """A decoded frame. `time` counts from the first frame; it and `duration` are in seconds."""

    time: float
    duration: float
    _decoded: Any
    _display: FrameConverter
    _file: Path

    def pixels(self, *, colour: bool = False) -> Pixels:
        """Return the frame upright, in sRGB, with square pixels, at the first frame's size."""
        with explaining_failures(self._file):
            return self._display.pixels(self._decoded, colour)


def read_frames(path: PathLike, *, start_s: float = 0.0) -> Iterator[Frame]:
    """Yield the frames whose `time` is at least `start_s`, just as a whole read gives them.

    Decoding starts at a key frame shortly before, unless the file's timestamps are so irregular
    that it must start at the beginning. A file that ends early raises after its last frame.
    """
    return (frame for frame in _frames_from_before(path, start_s) if frame.time >= start_s)


def frames_at(path: PathLike, times: Iterable[float]) -> Iterator[Frame]:
    """Yield the frames that have these times, in rising order. Long gaps are not decoded."""
    frames: Iterator[Frame] = iter(())
    frame = None
    for time in times:
        if frame is None or (time > frame.time + _WORTH_SEEKING_S and can_seek(Path(path))):
            frames, frame = read_frames(path, start_s=time - SAME_TIME_S), None
        while frame is None or frame.time < time - SAME_TIME_S:
            if (frame := next(frames, None)) is None:
                raise InputError(f"{path}: has no frame at {time:g} s.")
        yield frame


def video_length(path: PathLike) -> float:
    """Return the seconds at which the last frame ends, decoding only the end where that is exact.

    It raises for a file that ends early, as `read_frames` does.
    """
    (last,) = deque(_frames_from_before(path, math.inf), maxlen=1)
    return last.time + last.duration


def _frames_from_before(path: PathLike, start_s: float) -> Iterator[Frame]:
    file = existing_file(path)
    with open_video(file) as (container, stream):
        reader = _Reader(file, container, stream)
        frames = _deinterlaced(reader.timed())
        first = next(frames)
        display = FrameConverter(stream, first[2])
        check_size(file, *display.size)
        keys = key_frames(file) if start_s > 0 else ()
        earlier = [key for key in keys if key.sure_s - reader.origin <= start_s]
        onward = reader.resumed(earlier[-1]) if earlier else chain([first], frames)
        if onward is None:
            yield from _frames_from_before(file, 0)
            return
        for time, duration, frame in onward:
            yield Frame(time, duration, frame, display, file)
        reader.check_whole()


class _Reader:
    """Decodes a stream, and notes how far the file reaches."""

    def __init__(self, file: Path, container: Any, stream: Any) -> None:
        self._file, self._container, self.stream = file, container, stream
        self._usual = float(1 / (self.stream.guessed_rate or self.stream.average_rate or 25))
        self.origin = math.nan  # The first frame's time in the file, once it is read.
        self._length = self._others_end = 0.0
        self._ends_badly = False

    def resumed(self, key: KeyFrame) -> Iterator[Timed] | None:
        """Go on from a key frame. None if the file's index leads elsewhere, as a false one does."""
        try:
            self._container.seek(key.stamp, stream=self.stream)
            frames = self.timed()
            first, second = next(frames), next(frames)
        except (av.FFmpegError, InputError, StopIteration):
            return None
        if not first[2].key_frame or second[0] >= key.sure_s - self.origin:
            return None
        return _deinterlaced(chain([first, second], frames))

    def _decoded(self) -> Iterator[Any]:
        started, corrupt = False, deque([False], maxlen=3)
        for packet in self._container.demux():
            if packet.stream is not self.stream:
                if packet.pts is not None:
                    end = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                    self._others_end = max(self._others_end, end)
                continue
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                if started:  # A recording of a stream may start between two key frames.
                    raise
                continue
            started = started or bool(frames)
            corrupt.append(packet.is_corrupt or any(frame.is_corrupt for frame in frames))
            yield from frames
        self._ends_badly = any(corrupt)

    def _stamped(self) -> Iterator[Timed]:
        """Yield frames with the file's times, closing the jumps where recordings were joined."""
        tick, shift, end = float(self.stream.time_base), 0.0, None
        may_jump = self._container.format.name in MAY_JUMP
        for frame in self._decoded():
            stamp = frame.dts if frame.pts is None else frame.pts
            time = (end or 0.0) if stamp is None else stamp * tick + shift
            if may_jump and end is not None and not -REORDERED * self._usual < time - end < JUMP_S:
                shift, time = shift + end - time, end
            duration = frame.duration * tick if frame.duration > 0 else self._usual
            end = time + duration if end is None else max(end, time + duration)
            yield time, duration, frame

    def _ordered(self) -> Iterator[Timed]:
        """Give the earliest time to the earliest frame. The frames' order is the right one."""
        times: list[float] = []
        waiting: deque[tuple[float, Any]] = deque()
        for time, duration, frame in self._stamped():
            heapq.heappush(times, time)
            waiting.append((duration, frame))
            if len(waiting) > REORDERED * self.stream.codec_context.has_b_frames:
                yield heapq.heappop(times), *waiting.popleft()
        while waiting:
            yield heapq.heappop(times), *waiting.popleft()

    def timed(self) -> Iterator[Timed]:
        """Yield frames at rising times from zero, each lasting until the next."""
        shown, start = None, 0.0
        for stamp, duration, frame in self._ordered():
            if math.isnan(self.origin):
                self.origin = stamp
            time = round(stamp - self.origin, 9)
            if shown is not None:
                time = time if time > start + SAME_TIME_S else self._length
                yield start, time - start, shown
            shown, start, self._length = frame, time, time + duration
        if shown is None:
            raise InputError(
                f"{self._file}: a truncated or damaged video (no frame could be decoded)."
            )
        yield start, self._length - start, shown

    def check_whole(self) -> None:
        """Raise if the file is known to stop before the video does."""
        kind, stream = self._container.format.name, self.stream
        if self._ends_badly or _lacks_bytes(self._file, kind):
            raise InputError(
                f"{self._file}: a truncated video (it breaks off at {self._length:.1f} s)."
            )
        reached = self._length
        if kind == "avi":  # FFmpeg shortens the duration to fit the bytes that it finds.
            stated = float(stream.frames * stream.time_base)
            reached += self.origin
        elif kind in ("mpeg", "mpegts", "asf"):  # Their duration is a guess, or is the sound's.
            return
        elif stream.duration:
            stated = float(stream.duration * stream.time_base)
        else:
            stated = (self._container.duration or 0) / 1e6
            reached = max(self.origin + reached, self._others_end)
        if reached < stated - max(0.25, 3 * self._usual):
            raise InputError(
                f"{self._file}: a truncated video ({reached:.1f} s of {stated:.1f} s are there)."
            )


def _lacks_bytes(file: Path, kind: str) -> bool:
    """A transport stream has packets of one size, and an ASF file states its own."""
    size = file.stat().st_size
    if kind == "mpegts":
        return all(size % packet for packet in (188, 192, 204))
    if kind == "asf":
        with file.open("rb") as stream:
            properties = stream.read(1 << 16).partition(_ASF_PROPERTIES)[2]
        return len(properties) >= 32 and size < struct.unpack_from("<Q", properties, 24)[0]
    return False


def _deinterlaced(frames: Iterator[Timed]) -> Iterator[Timed]:
    """Pass each run of interlaced frames through `yadif`, which gives one frame for each."""
    for (interlaced, _), run in groupby(frames, lambda t: (t[2].interlaced_frame, layout_of(t[2]))):
        if not interlaced:
            yield from run
            continue
        graph, held = None, None
        for time, duration, frame in run:
            graph = graph or filter_graph(frame, ["yadif"])
            frame.pts = round(time * 90_000)
            graph.push(frame)
            if held:
                yield *held, graph.pull()
            held = time, duration
        if graph and held:
            graph.push(None)
            yield *held, graph.pull()
