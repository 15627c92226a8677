"""The finder that needs no download: Viola-Jones cascades, made permissive."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from limen.arrays import Pixels
from limen.detect._align import brightened, fitted_poses, refit
from limen.detect._boxes import Detections, around, concatenate, group
from limen.detect._haar import STRIDE, WINDOW, load_cascade, stages_passed
from limen.detect._photo import Photo, turn
from limen.errors import InputError
from limen.faces import Finder, Poses

#: The votes at which a group of windows is a face, with few false alarms.
CASCADE_THRESHOLD = 3.5
# A pose is not sought for a face narrower than this share of the picture's shorter side.
_SMALLEST_IN_PHOTO, _SMALLEST_IN_VIDEO = 1 / 24, 1 / 12
# A face needs more votes to be taken up than to be kept, so that tracking does not flicker.
_VOTES_TO_START, _VOTES_TO_KEEP = 6.0, 3.0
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
class CascadeProposer(Finder):
    """OpenCV's frontal and profile cascades, with their near misses.

    A window that passes every stage has one vote, which halves for each stage that it misses.

    Parameters
    ----------
    min_size : float
        The smallest window, in pixels.
    step : float
        The ratio between one window size and the next.
    profiles : bool
        Whether the profile cascade runs too, both ways.
    tilt : float
        The frontal cascade also runs at so many degrees each way, unless this is 0.
    """

    name = "cascade"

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
        """Propose the faces in one photo.

        Parameters
        ----------
        image : uint8 array of shape (height, width) or (height, width, 3)
            Grey or RGB.

        Returns
        -------
        Detections
            Every promising window as a face-shaped box, with its vote as its score.
        """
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

    def find(self, image: Pixels) -> Poses:
        return self._poses(brightened(image), _SMALLEST_IN_PHOTO)

    def search(self, frame: Pixels) -> Poses:
        photo = Photo(brightened(frame))
        fits = [refit(photo, pose) for pose in self._poses(photo.pixels, _SMALLEST_IN_VIDEO)]
        return np.reshape([pose for pose, votes in fits if votes >= _VOTES_TO_START], (-1, 4))

    def look(self, frame: Pixels, pose: Poses) -> Poses | None:
        fitted, votes = refit(Photo(brightened(frame)), pose)
        return fitted if votes >= _VOTES_TO_KEEP else None

    def _poses(self, image: Pixels, smallest: float) -> Poses:
        sized = replace(self, min_size=max(self.min_size, smallest * min(image.shape)))
        faces = group(sized(image))
        return fitted_poses(Photo(image), faces[faces.scores >= CASCADE_THRESHOLD])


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
