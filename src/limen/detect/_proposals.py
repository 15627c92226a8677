"""First stages: Viola-Jones cascades made permissive, and YuNet."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from threading import get_ident
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from limen.detect._boxes import Detections, around, concatenate
from limen.detect._haar import STRIDE, WINDOW, load_cascade, stages_passed
from limen.detect._photo import Photo, turn
from limen.errors import InputError

# Windows reach this many of their own pixels past the photo's edge.
_MARGIN = 4
# Profiles and tilted faces are sought from this multiple of the smallest size up. Most windows
# are small ones, so that saves most of their cost.
_POSED_FROM = 1.45
_TILTED_VOTE = 0.5


@dataclass(frozen=True)
class _Pose:
    cascade: str
    mirrored: bool
    stages: int  # that a window must pass
    face: tuple[float, float, float, float]  # centre's shift, width and height, in windows


_FRONTAL = _Pose("frontalface_alt", False, 13, (0.0, -0.07, 0.84, 1.22))
_PROFILES = (
    _Pose("profileface", False, 16, (-0.11, -0.05, 0.76, 1.1)),
    _Pose("profileface", True, 16, (0.11, -0.05, 0.76, 1.1)),
)


@dataclass(frozen=True, kw_only=True)
class CascadeProposer:
    """OpenCV's frontal and profile cascades, with their near misses.

    A window that passes every stage has one vote, which halves for each stage that it misses.
    `min_size` is the smallest window in pixels, and `step` the ratio between sizes. The frontal
    cascade also runs at `tilt` degrees each way, unless that is 0.
    """

    min_size: float = 20
    step: float = 1.1
    profiles: bool = True
    tilt: float = 25

    def __post_init__(self) -> None:
        limits = {"min_size": (10, 100_000), "step": (1.01, 2), "tilt": (0, 90)}
        for name, (low, high) in limits.items():
            if not low <= getattr(self, name) <= high:
                raise InputError(f"{name} must be from {low} to {high}, not {getattr(self, name)}.")

    def __call__(self, image: NDArray[np.uint8]) -> Detections:
        """Return every promising window as a face-shaped box, with its vote."""
        photo = Photo(image)
        parts: list[Detections] = []
        scale = self.min_size / WINDOW
        while min(photo.height, photo.width) / scale + 2 * _MARGIN >= WINDOW:
            posed = scale * WINDOW >= _POSED_FROM * self.min_size
            profiles = _PROFILES if posed and self.profiles else ()
            parts += _scan(photo, scale, 0, (_FRONTAL, *profiles))
            for angle in (-self.tilt, self.tilt) if posed and self.tilt else ():
                parts += _scan(photo, scale, angle, (_FRONTAL,))
            scale *= self.step
        return concatenate(parts)


def _scan(
    photo: Photo, scale: float, angle: float, poses: tuple[_Pose, ...]
) -> Iterator[Detections]:
    """Yield each pose's windows at one scale and tilt."""
    size = np.array([photo.width, photo.height])
    cos, sin = abs(math.cos(math.radians(angle))), abs(math.sin(math.radians(angle)))
    extent = (np.array([[cos, sin], [sin, cos]]) @ size / scale).astype(int) + 2 * _MARGIN
    if extent.min() < WINDOW:
        return
    cascades = [load_cascade(pose.cascade, mirrored=pose.mirrored) for pose in poses]
    for corner, shape in _tiles(extent):
        middle = size / 2 + turn((corner + (shape - extent) / 2)[None] * scale, angle)[0]
        view = photo.view(tuple(middle), scale, angle, (shape[1], shape[0]))
        for pose, cascade, depth in zip(
            poses, cascades, stages_passed(view, cascades), strict=True
        ):
            rows, columns = np.nonzero(depth >= pose.stages + bool(angle))
            if not len(rows):
                continue
            in_view = STRIDE * np.column_stack([columns, rows]) + (WINDOW - shape) / 2
            face = WINDOW * np.array(pose.face)
            middles = middle + turn((in_view + face[:2]) * scale, angle)
            votes = 0.5 ** (len(cascade.stage_ends) - depth[rows, columns].astype(float))
            boxes = around(middles, np.tile(face[2:] * scale, (len(rows), 1)))
            found = Detections(boxes, votes * (_TILTED_VOTE if angle else 1), angle)
            yield found[((middles >= 0) & (middles <= size)).all(axis=1)]


def _tiles(extent: NDArray[Any], side: int = 1024) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """Yield the corner and size of tiles that hold each window once, to bound the memory."""
    for top in range(0, extent[1] - WINDOW + 1, side):
        for left in range(0, extent[0] - WINDOW + 1, side):
            corner = np.array([left, top])
            yield corner, np.minimum(extent - corner, side + WINDOW - STRIDE)


@dataclass(frozen=True)
class YuNetProposer:
    """The YuNet network of Wu, Peng and Yu (2023), from an ONNX file that you give.

    Boxes whose confidence is under `floor` are not proposed. A photo whose longer side exceeds
    `max_side` is shrunk to it first.
    """

    file: str | Path
    floor: float = 0.1
    max_side: int = 2048

    def __post_init__(self) -> None:
        self(np.zeros((64, 64), np.uint8))

    def __call__(self, image: NDArray[np.uint8]) -> Detections:
        """Return the network's boxes, with confidences from 0 to 1."""
        photo = Photo(image)
        shrink = min(1, self.max_side / max(photo.width, photo.height))
        size = max(1, round(photo.width * shrink)), max(1, round(photo.height * shrink))
        small = cv2.resize(photo.pixels, size, interpolation=cv2.INTER_AREA)
        bgr = cv2.cvtColor(small, cv2.COLOR_GRAY2BGR if small.ndim == 2 else cv2.COLOR_RGB2BGR)
        bgr = np.pad(bgr, [(0, max(0, 64 - size[1])), (0, max(0, 64 - size[0])), (0, 0)])
        if not Path(self.file).is_file():
            raise InputError(f"{self.file}: no such file.")
        try:
            network = _yunet(str(self.file), self.floor, get_ident())
            network.setInputSize((bgr.shape[1], bgr.shape[0]))
            faces = network.detect(bgr)[1]
        except cv2.error as error:
            raise InputError(f"{self.file}: not a YuNet model that OpenCV can run.") from error
        if faces is None:
            return Detections()
        faces = faces[np.isfinite(faces).all(axis=1) & (faces[:, 2:4] > 0).all(axis=1)]
        tilts = np.degrees(np.arctan2(faces[:, 7] - faces[:, 5], abs(faces[:, 6] - faces[:, 4])))
        return Detections(faces[:, :4] / shrink, faces[:, -1], tilts)


@lru_cache(maxsize=16)
def _yunet(file: str, floor: float, thread: int) -> Any:
    """Load the network once for each thread: it keeps its input size between calls."""
    return cv2.FaceDetectorYN.create(file, "", (64, 64), floor)
