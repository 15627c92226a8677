"""Writing video that browsers play, and that holds nothing but its pictures."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from limen.arrays import Pixels
from limen.io._display import filter_graph, layout_of
from limen.io._files import PathLike

_TICK = Fraction(1, 90_000)
_ENCODING = {"crf": "12", "preset": "veryfast", "threads": "1", "bf": "0"}
# Without tags, each player guesses at the colours, and the guess depends on the size.
_TAGS = {"colorspace": 1, "color_primaries": 1, "color_trc": 13, "color_range": 1}
_TO_BT709 = ["scale=out_color_matrix=bt709:out_range=tv", "format=yuv420p"]
_WITHOUT_SEI = "filter_units=remove_types=6"


class ClipWriter:
    """Takes frames of one shape, each with its time and duration in seconds."""

    def __init__(self, container: Any) -> None:
        self._container = container
        self._stream: Any = None
        self._layout: object = None
        self._durations: dict[int, int] = {}
        self._last = -1

    def add(self, pixels: Pixels, time: float, duration: float) -> None:
        if pixels.shape[0] % 2 or pixels.shape[1] % 2:  # H.264 in browsers needs even sides.
            even = [(0, pixels.shape[0] % 2), (0, pixels.shape[1] % 2), (0, 0)][: pixels.ndim]
            pixels = np.pad(pixels, even, mode="edge")
        rgb = np.ascontiguousarray(pixels) if pixels.ndim == 3 else np.dstack([pixels] * 3)
        frame = av.VideoFrame.from_ndarray(rgb, format="rgb24")
        if self._stream is None:
            self._open(frame)
        if self._layout != layout_of(frame):
            self._layout, self._graph = layout_of(frame), filter_graph(frame, _TO_BT709)
        self._graph.push(frame)
        frame = self._graph.pull()
        self._last = max(self._last + 1, round(time / _TICK))
        frame.pts, frame.time_base = self._last, _TICK
        self._durations[self._last] = max(1, round(duration / _TICK))
        self._mux(frame)

    def _open(self, frame: Any) -> None:
        self._stream = self._container.add_stream("libx264", options=dict(_ENCODING))
        codec = self._stream.codec_context
        codec.height, codec.width, codec.pix_fmt = frame.height, frame.width, "yuv420p"
        self._stream.time_base = codec.time_base = _TICK
        for tag, value in _TAGS.items():
            setattr(codec, tag, value)
        self._container.start_encoding()
        self._strip = av.BitStreamFilterContext(_WITHOUT_SEI, self._stream)

    def _mux(self, frame: Any) -> None:
        for packet in self._stream.encode(frame) if self._stream else ():
            packet.duration = self._durations.pop(packet.pts)
            for plain in self._strip.filter(packet):
                plain.time_base = _TICK
                self._container.mux(plain)


@contextmanager
def write_clip(path: PathLike) -> Iterator[ClipWriter]:
    """Write an H.264 MP4 that browsers play, with no sound and no metadata."""
    options = {"movflags": "+faststart", "fflags": "+bitexact", "movie_timescale": "90000"}
    with av.open(str(Path(path).resolve()), "w", format="mp4", options=options) as container:
        writer = ClipWriter(container)
        yield writer
        writer._mux(None)


def pad_clip(path: Path, length: int) -> None:
    """Lengthen an MP4 to `length` bytes, at least eight more, with a box that players skip."""
    extra = length - path.stat().st_size
    with path.open("ab") as file:
        file.write(struct.pack(">I4s", extra, b"free"))
        file.truncate(length)
