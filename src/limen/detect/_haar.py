"""OpenCV's Haar cascades, evaluated so that a rejected window still tells how far it got.

OpenCV reports only the windows that pass every stage, and tries them one at a time. Here the
early stages run on whole rows of windows with vector instructions.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numba
import numpy as np
from numpy.typing import NDArray

WINDOW = 20
STRIDE = 2
# Windows whose grey levels have a smaller standard deviation are not tried. OpenCV uses 10.
MIN_CONTRAST = 5.0
_CHUNK = 512

Ints = NDArray[np.int32]
Singles = NDArray[np.float32]


@dataclass(frozen=True)
class Cascade:
    """Stages of stumps, each stump on up to three weighted rectangles of a 20 × 20 window."""

    corners: NDArray[np.intp]  # (stumps, 12): each rectangle's four corners, as 21 y + x
    stumps: Singles  # (stumps, 6): three weights, the threshold, the votes below and above it
    stage_ends: NDArray[np.intp]
    stage_thresholds: Singles


@cache
def load_cascade(name: str, *, mirrored: bool = False) -> Cascade:
    """Return one of the stump cascades that come with OpenCV, such as "frontalface_alt"."""
    file = Path(cv2.__file__).with_name("data") / f"haarcascade_{name}.xml"
    root = ElementTree.parse(file).getroot()[0]
    features = root.findall("features/_/rects")
    stages = root.findall("stages/_")
    rectangles, stumps = [], []
    for stump in root.iterfind("stages/_/weakClassifiers/_"):
        _, _, feature, threshold = stump.findtext("internalNodes", "").split()
        rows = [(row.text or "").split() for row in features[int(feature)]]
        rows += [["0"] * 5] * (3 - len(rows))
        rectangles.append([row[:4] for row in rows])
        votes = stump.findtext("leafValues", "").split()
        stumps.append([*(row[4] for row in rows), threshold, *votes])
    x, y, width, height = np.moveaxis(np.array(rectangles, np.intp), -1, 0)
    if mirrored:
        x = WINDOW - x - width
    across = np.stack([x, x + width, x, x + width], axis=-1)
    down = np.stack([y, y, y + height, y + height], axis=-1)
    thresholds = np.array([stage.findtext("stageThreshold") for stage in stages], np.float32)
    return Cascade(
        corners=(down * (WINDOW + 1) + across).reshape(-1, 12),
        stumps=np.array(stumps, np.float32),
        stage_ends=np.cumsum([len(stage.findall("weakClassifiers/_")) for stage in stages]),
        stage_thresholds=thresholds - np.float32(1e-5),  # OpenCV's allowance for rounding
    )


def stages_passed(
    grey: NDArray[np.uint8], cascades: list[Cascade], *, min_contrast: float = MIN_CONTRAST
) -> list[NDArray[np.uint8]]:
    """Return, for each cascade, how many stages each window passes.

    Entry (row, column) is the window whose corner is at `STRIDE` × (column, row).
    """
    rows, columns = ((side - WINDOW) // STRIDE + 1 for side in grey.shape)
    sums, spread = _integrate(grey, min_contrast)
    _, _, plane_rows, pitch = sums.shape
    y, x = np.divmod(np.arange((WINDOW + 1) ** 2, dtype=np.uint64), WINDOW + 1)
    offsets = (((y & 1) * 2 + (x & 1)) * plane_rows + (y >> 1)) * pitch + (x >> 1)
    depths = []
    for cascade in cascades:
        depth = np.zeros((rows, pitch), np.uint8)
        _run_stages(
            sums.reshape(-1),
            spread.reshape(-1)[: (rows - 1) * pitch + columns],
            offsets[cascade.corners],
            cascade.stumps,
            cascade.stage_ends,
            cascade.stage_thresholds,
            depth.reshape(-1),
        )
        depths.append(depth[:, :columns])
    return depths


# Indices are unsigned: a check for negative ones would stop LLVM vectorising.
_compile = numba.njit(cache=True, nogil=True, error_model="numpy")
_inline = numba.njit(inline="always")


@_compile
def _integrate(grey: NDArray[np.uint8], min_contrast: float) -> tuple[Ints, Singles]:
    """Return the integral image, and each window's contrast times its area (0 if not tried).

    The integral image is split by even and odd rows and columns, which puts the same corner of
    neighbouring windows side by side. Its sums may wrap around; their differences are still right.
    """
    height, width = grey.shape
    sums = np.zeros((2, 2, height // 2 + 1, width // 2 + 1), np.int32)
    squares = np.zeros((height // 2 + 1, width // 2 + 1), np.int32)
    above = np.zeros((2, width), np.int64)
    for y in range(height):
        row, row_square = np.int64(0), np.int64(0)
        for x in range(width):
            value = np.int64(grey[y, x])
            row += value
            row_square += value * value
            above[0, x] += row
            above[1, x] += row_square
            sums[(y + 1) & 1, (x + 1) & 1, (y + 1) >> 1, (x + 1) >> 1] = above[0, x]
        if y % 2 == 0:
            squares[y >> 1, : (width + 1) // 2] = above[1, ::2]
    # Contrast is taken inside a border of one pixel, so all four corners are odd.
    odd, far, area = sums[1, 1], WINDOW // 2 - 1, (WINDOW - 2) ** 2
    spread = np.zeros(squares.shape, np.float32)
    for y in range((height - WINDOW) // 2 + 1):
        for x in range((width - WINDOW) // 2 + 1):
            total = np.int32(odd[y, x] - odd[y, x + far] - odd[y + far, x] + odd[y + far, x + far])
            total_square = np.int32(
                squares[y, x]
                - squares[y, x + far]
                - squares[y + far, x]
                + squares[y + far, x + far]
            )
            scaled = np.sqrt(area * total_square - total * total)
            spread[y, x] = scaled if scaled > area * min_contrast else 0
    return sums, spread


@_inline
def _rectangle(sums: Ints, at: int | np.uint64, a: int, b: int, c: int, d: int) -> np.float32:
    return np.float32(np.int32(sums[at + a] - sums[at + b] - sums[at + c] + sums[at + d]))


@_compile
def _run_stages(
    sums: Ints,
    spread: Singles,
    offsets: NDArray[np.uint64],
    stumps: Singles,
    stage_ends: NDArray[np.intp],
    stage_thresholds: Singles,
    depth: NDArray[np.uint8],
) -> None:
    votes = np.empty(_CHUNK, np.float32)
    alive = np.empty(_CHUNK, np.uint64)
    for start in range(0, len(spread), _CHUNK):
        size, base, count = min(_CHUNK, len(spread) - start), np.uint64(start), 0
        for k in range(size):
            alive[count] = k
            count += spread[start + k] > 0
        first = 0
        for stage, last in enumerate(stage_ends):
            if count == 0:
                break
            votes[:] = 0
            if count * 10 > size:
                _vote_all(sums, spread, offsets[first:last], stumps[first:last], base, votes[:size])
            else:
                for k in alive[:count]:
                    at = base + k
                    votes[k] = _vote_one(sums, spread[at], offsets, stumps, first, last, at)
            survivors = 0
            for k in alive[:count]:
                passes = votes[k] >= stage_thresholds[stage]
                depth[base + k] += passes
                alive[survivors] = k
                survivors += passes
            first, count = last, survivors


@_compile
def _vote_all(
    sums: Ints,
    spread: Singles,
    offsets: NDArray[np.uint64],
    stumps: Singles,
    base: np.uint64,
    votes: Singles,
) -> None:
    """Add a stage's votes for consecutive windows, rejected or not: with vectors it is cheaper."""
    for stump in range(len(stumps)):
        o, s = offsets[stump], stumps[stump]
        a, b, c, d, e, f, g, h = o[0], o[1], o[2], o[3], o[4], o[5], o[6], o[7]
        p, q, r, t = o[8], o[9], o[10], o[11]
        first, second, third, threshold, below, above = s[0], s[1], s[2], s[3], s[4], s[5]
        for k in range(len(votes)):
            at = base + np.uint64(k)
            value = first * _rectangle(sums, at, a, b, c, d)
            value += second * _rectangle(sums, at, e, f, g, h)
            if third != 0:
                value += third * _rectangle(sums, at, p, q, r, t)
            votes[k] += below if value < threshold * spread[at] else above


@_inline
def _vote_one(
    sums: Ints,
    spread: float,
    o: NDArray[np.uint64],
    stumps: Singles,
    first: int,
    last: int,
    at: int,
) -> np.float32:
    total = np.float32(0)
    for k in range(np.uint64(first), np.uint64(last)):
        value = stumps[k, 0] * _rectangle(sums, at, o[k, 0], o[k, 1], o[k, 2], o[k, 3])
        value += stumps[k, 1] * _rectangle(sums, at, o[k, 4], o[k, 5], o[k, 6], o[k, 7])
        if stumps[k, 2] != 0:
            value += stumps[k, 2] * _rectangle(sums, at, o[k, 8], o[k, 9], o[k, 10], o[k, 11])
        total += stumps[k, np.uint64(5 - (value < stumps[k, 3] * spread))]
    return total
