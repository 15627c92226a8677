"""The FFmpeg filters that turn a decoded frame into the picture that a player shows."""

import math
import struct
import threading
from collections.abc import Sequence
from typing import Any

import av
import numpy as np

from limen.arrays import Pixels

# Transfers and primaries go by their numbers in ITU-T H.273. PyAV's FFmpeg has no `zscale`, and
# its `scale` takes seconds to prepare a tone map, so `lutrgb` stands in on each side of `tonemap`.
# HDR light is a share of 1,000 nits, in which paper white is 203 (ITU-R BT.2408).
_PQ_ROOT = "pow(V,1/78.84375)"
_HDR_TO_LINEAR = {
    16: f"10*pow(max({_PQ_ROOT}-0.8359375,0)/(18.8515625-18.6875*{_PQ_ROOT}),1/0.1593017578)",
    18: "pow(if(lte(V,0.5),V*V/3,(exp((V-0.55991073)/0.17883277)+0.28466892)/12),1.2)",
}
_HEADROOM = 1000 / 203
_SRGB_TO_LINEAR = "if(lte(V,0.04045),V/12.92,pow((V+0.055)/1.055,2.4))"
_LINEAR_TO_SRGB = "if(lte(V,0.0031308),12.92*V,1.055*pow(V,1/2.4)-0.055)"
_TO_SRGB_PRIMARIES = {
    9: "rr=1.6605:rg=-0.5876:rb=-0.0728:gr=-0.1246:gg=1.1329:gb=-0.0083:br=-0.0182:bg=-0.1006:bb=1.1187",  # noqa: E501
    12: "rr=1.2249:rg=-0.2249:gr=-0.0421:gg=1.0421:br=-0.0196:bg=-0.0786:bb=1.0983",
}


def layout_of(frame: Any) -> tuple[int, int, str, int, int]:
    """Return what must stay the same among the frames that pass through one filter graph."""
    return frame.width, frame.height, frame.format.name, frame.colorspace, frame.color_range


def filter_graph(frame: Any, filters: Sequence[str]) -> Any:
    """Return a chain of filters, each `name` or `name=options`, for frames like this one."""
    source = "video_size={}x{}:pix_fmt={}:colorspace={:d}:range={:d}".format(*layout_of(frame))
    graph = av.filter.Graph()
    nodes = [graph.add("buffer", f"{source}:time_base=1/90000:pixel_aspect=1")]
    for name, _, options in (each.partition("=") for each in filters):
        nodes.append(graph.add(name, f"{options}:threads=1".lstrip(":")))
    graph.link_nodes(*nodes, graph.add("buffersink")).configure()
    return graph


class FrameConverter:
    """Shows each frame of a stream upright, in sRGB, in square pixels, at the size of the first."""

    def __init__(self, stream: Any, first: Any) -> None:
        self._lock = threading.Lock()
        self._graphs: dict[bool, tuple[object, Any]] = {}
        turns = _turns(first)
        size = [max(1, round(first.width * (stream.sample_aspect_ratio or 1))), first.height]
        self.size = size[::-1] if "transpose=cclock_flip" in turns else size
        self._filters = [
            "setparams=color_primaries=unknown:color_trc=unknown",  # `_colours` sees to these.
            *turns,
            # FFmpeg 8 and 9 place colour samples differently unless they are told where.
            "scale={}:{}:in_chroma_loc=center".format(*self.size),
            *_colours(stream.codec_context.color_trc, stream.codec_context.color_primaries),
        ]

    def pixels(self, frame: Any, colour: bool) -> Pixels:
        with self._lock:
            layout, graph = self._graphs.get(colour, (None, None))
            if layout != layout_of(frame):
                last = "format=rgb24" if colour else "format=gray"
                graph = filter_graph(frame, [*self._filters, last])
                self._graphs[colour] = layout_of(frame), graph
            graph.push(frame)
            return np.ascontiguousarray(graph.pull().to_ndarray())


def _turns(frame: Any) -> list[str]:
    """Return the filters for the display matrix, which takes (x, y) to (ax + cy, bx + dy)."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return []
    a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix))
    angle = math.atan2(b, a)
    if abs(math.remainder(angle, math.pi / 2)) > math.radians(1):
        needed = {"vflip": a * d < b * c, f"rotate={angle}": True}
    elif abs(b) > abs(a):
        needed = {"transpose=cclock_flip": True, "hflip": c < 0, "vflip": b < 0}
    else:
        needed = {"hflip": a < 0, "vflip": d < 0}
    return [name for name in needed if needed[name]]


def _colours(transfer: int, primaries: int) -> list[str]:
    """Return the filters from HDR or a wide gamut to sRGB. Other video needs none."""
    if transfer not in _HDR_TO_LINEAR and primaries not in _TO_SRGB_PRIMARIES:
        return []
    filters = ["format=gbrp16le", _curve(_HDR_TO_LINEAR.get(transfer, _SRGB_TO_LINEAR))]
    if primaries in _TO_SRGB_PRIMARIES:
        filters.append(f"colorchannelmixer={_TO_SRGB_PRIMARIES[primaries]}")
    if transfer in _HDR_TO_LINEAR:
        filters += [
            "setparams=color_trc=linear",
            f"exposure={math.log2(_HEADROOM)}",
            f"tonemap=mobius:param=0.5:desat=0:peak={_HEADROOM}",
            "format=gbrp16le",
            "setparams=color_trc=unknown",
        ]
    return [*filters, _curve(_LINEAR_TO_SRGB), "scale=sws_dither=none"]


def _curve(formula: str) -> str:
    levels = f"65535*min(1,{formula.replace('V', '(val/65535)')})"
    return f"lutrgb=r={levels}:g={levels}:b={levels}"
