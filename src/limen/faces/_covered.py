"""Telling when dark glasses or a mask hide what the mesh would otherwise guess."""

import cv2
import numpy as np

from limen.arrays import Floats
from limen.faces._landmarks import Mesh

# Outlines on the mesh. Those in pairs are for the picture's left and right.
_LENSES = ((226, 29, 28, 243, 120, 118, 117), (446, 259, 258, 463, 349, 347, 346))
_CHEEKS = ((187, 205, 206, 216, 207), (411, 425, 426, 436, 427))
_FOREHEAD, _MOUTH = (108, 151, 337, 9), (57, 165, 164, 391, 287, 406, 18, 182)
_DARK_LENS, _BLUER = 0.56, 0.12
# The contrast under which there are no lips: if the mesh is sure of a face, and if it is not.
_FLAT, _FLAT_IF_UNSURE, _SURE = 0.16, 0.24, 11.0


def covered(mesh: Mesh) -> tuple[bool, bool]:
    """Say whether the eyes are hidden, and whether the mouth is.

    Eyes are hidden if both, with the skin under them, are far darker than the face. A mouth is
    hidden if no lips stand out, or if the lower face is much bluer than the forehead.
    """
    forehead = np.median(_within(mesh, _FOREHEAD), axis=0) + 1
    cheeks = np.median(np.vstack([_within(mesh, cheek) for cheek in _CHEEKS]), axis=0) + 1
    darkest, brightest = np.percentile(_within(mesh, _MOUTH).mean(axis=1), [3, 90])
    contrast = (brightest - darkest) / max(brightest, forehead.mean())
    upper, lower = ((skin[2] - skin[0]) / (skin.sum() + 30) for skin in (forehead, cheeks))
    flat = _FLAT if mesh.presence > _SURE else _FLAT_IF_UNSURE
    masked = bool(contrast < flat or lower - upper > _BLUER)
    lenses = max(np.percentile(_within(mesh, lens).mean(axis=1), 80) for lens in _LENSES)
    return bool(lenses < _DARK_LENS * (forehead if masked else cheeks).mean()), masked


def _within(mesh: Mesh, outline: tuple[int, ...]) -> Floats:
    """Return the (n, 3) colours inside an outline."""
    corners = np.rint(mesh.in_view(mesh.points[list(outline), :2])).astype(np.int32)
    corners = corners.clip(0, len(mesh.view) - 1)
    low, high = corners.min(axis=0), corners.max(axis=0) + 1
    inside = cv2.fillConvexPoly(np.zeros((high - low)[::-1], np.uint8), corners - low, (1,))
    return mesh.view[low[1] : high[1], low[0] : high[0]][inside > 0].astype(np.float32)
