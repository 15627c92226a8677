"""OpenCV's Haar cascades, evaluated so that a rejected window still tells how far it got.

OpenCV reports only the windows that pass every stage, and tries them one at a time. Here the
early stages run on whole rows of windows with vector instructions.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
from numpy.typing import NDArray

WINDOW = 20
STRIDE = 2
# Windows whose grey levels have a smaller standard deviation are not tried. OpenCV uses 10.
MIN_CONTRAST = 5.0

Ints = NDArray[np.int32]
Singles = NDArray[np.float32]


@dataclass(frozen=True)
class Cascade:
    """Stages of stumps, each stump on up to three weighted rectangles of a 20 × 20 window."""

    corners: NDArray[np.intp]  # (stumps, 12): each rectangle's four corners, as 21 y + x
    stumps: Singles  # (stumps, 6): three weights, the threshold, the votes below and above it
    stage_ends: NDArray[np.intp]
    stage_thresholds: Singles


def cascade_text(name: str) -> str:
    """Return the XML of a cascade that comes with OpenCV."""
    return (Path(cv2.__file__).with_name("data") / f"haarcascade_{name}.xml").read_text("utf-8")


@cache
def load_cascade(name: str, *, mirrored: bool = False) -> Cascade:
    """Return one of the stump cascades that come with OpenCV, such as "frontalface_alt"."""
    root = ElementTree.fromstring(cascade_text(name))[0]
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
    from limen.detect._haar_loops import integrate, run_stages

    rows, columns = ((side - WINDOW) // STRIDE + 1 for side in grey.shape)
    sums, spread = integrate(grey, min_contrast)
    _, _, plane_rows, pitch = sums.shape
    y, x = np.divmod(np.arange((WINDOW + 1) ** 2, dtype=np.uint64), WINDOW + 1)
    offsets = (((y & 1) * 2 + (x & 1)) * plane_rows + (y >> 1)) * pitch + (x >> 1)
    depths = []
    for cascade in cascades:
        depth = np.zeros((rows, pitch), np.uint8)
        run_stages(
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
