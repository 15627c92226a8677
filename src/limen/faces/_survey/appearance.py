"""How a face looks, which tells people apart within one sitting.

An appearance is the directions of the edges in the face, and in the head with its hair. It is no
face recogniser: the same person on another day, or from another angle, is as unlike as a stranger.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from limen.arrays import Floats, Pixels
from limen.faces._poses import Poses, cut_face

Appearances = NDArray[np.float16]

#: Appearances are unit vectors. Two that are nearer than this are of one person.
ALIKE = 0.62
#: One that is this far from all of a track's own is worth keeping too.
NOVEL = 0.3

_SIDE, _CELL, _DIRECTIONS = 48, 4, np.arange(8, dtype=np.float32) * np.float32(np.pi / 4)
_VIEWS = (1.0, 1.6)  # In sides of the face.
_GLIMPSE = 12


def appearance_of(picture: Pixels, pose: Poses) -> Floats:
    """Return the appearance of the face at `pose`."""
    return _unit(np.concatenate([_edges(picture, pose * [1, 1, view, 1]) for view in _VIEWS]))


def glimpse_of(picture: Pixels, pose: Poses) -> Floats:
    """Return a thumbnail as a unit vector, which is cheap enough to take in every frame."""
    return _unit(np.log(cut_face(picture, pose, (_GLIMPSE,) * 2, stride=pose[2] / 48) + 10.0))


def distances(groups: Sequence[Appearances]) -> Floats:
    """Return, for each pair of groups, the distance between their two nearest appearances."""
    every = np.concatenate(groups, dtype=np.float32)
    firsts = np.cumsum([0, *map(len, groups[:-1])])
    cosines = [
        np.maximum.reduceat((every @ group.astype(np.float32).T).max(axis=1), firsts)
        for group in groups
    ]
    return np.sqrt(np.maximum(2 - 2 * np.array(cosines), 0))


def _edges(picture: Pixels, square: Poses) -> Floats:
    view = cut_face(picture, square, (_SIDE, _SIDE), stride=2)
    grey = view if view.ndim == 2 else cv2.cvtColor(view, cv2.COLOR_RGB2GRAY)
    down, across = np.gradient(np.sqrt(grey, dtype=np.float32))
    strength, angle = cv2.cartToPolar(across, down)
    shares = np.maximum(0, np.cos(angle[..., None] - _DIRECTIONS))
    edges = cv2.GaussianBlur(strength[..., None] * shares * shares * shares, (0, 0), _CELL / 3)
    cells = edges[_CELL // 2 :: _CELL, _CELL // 2 :: _CELL]
    cells = cells / (np.linalg.norm(cells, axis=2, keepdims=True) + cells.mean() + 1e-6)
    # What lies outside the picture is the same smear for everyone.
    inside = _inside(picture.shape, square, len(cells))
    return (
        _unit((cells - cells[inside].mean()) * inside[..., None]) if inside.any() else cells.ravel()
    )


def _inside(shape: tuple[int, ...], square: Poses, count: int) -> NDArray[np.bool_]:
    """Return which of a square's `count` by `count` cells are centred in the picture."""
    steps = ((np.arange(count) + 0.5) / count - 0.5) * square[2]
    places = (steps + 1j * steps[:, None]) * np.exp(1j * square[3]) + complex(*square[:2])
    x, y = places.real, places.imag
    return np.asarray((x >= 0) & (x <= shape[1]) & (y >= 0) & (y <= shape[0]))


def _unit(values: Floats) -> Floats:
    centred = (values - values.mean()).ravel()
    return np.asarray(centred / (np.linalg.norm(centred) + 1e-6), np.float32)
