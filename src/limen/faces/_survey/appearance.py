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

#: Two appearances that are nearer than this are of one person.
ALIKE = 0.64
#: One that is this far from all of a track's own is worth keeping too.
NOVEL = 0.3

_SIDE, _CELL, _DIRECTIONS = 48, 4, np.arange(8, dtype=np.float32) * np.float32(np.pi / 4)
_MOST_SAMPLES = 240  # Across a large face, whose every pixel need not count.
_AROUND_HEAD = np.array([1, 1, 1.6, 1])


def appearance_of(picture: Pixels, pose: Poses) -> Floats:
    """Return the appearance of the face at `pose`: a unit vector, if the whole head is in view.

    Tight crops of different people are more alike than their heads, so theirs are made longer.
    """
    face, head = pose, pose * _AROUND_HEAD
    share = max(0.25, float(_inside(picture.shape, head).mean()))
    return _unit(np.append(_edges(picture, face), _edges(picture, head))) / share**0.4


def head_change(before: Pixels, was: Poses, after: Pixels, now: Poses) -> float:
    """Return how much most of the head changes. An expression moves only a part of it."""
    change = _edges(before, was * _AROUND_HEAD) - _edges(after, now * _AROUND_HEAD)
    cells = (change**2).reshape(-1, len(_DIRECTIONS)).sum(axis=1)
    cells = cells[_inside(before.shape, was * _AROUND_HEAD).ravel()]
    return float(np.sqrt(np.median(cells) * len(cells))) if len(cells) else 0.0


def distances(groups: Sequence[Appearances]) -> Floats:
    """Return, for each pair of groups, the distance between their two nearest appearances."""
    every = np.concatenate(groups, dtype=np.float32)
    firsts = np.cumsum([0, *map(len, groups[:-1])])
    squares, nearest = (every**2).sum(axis=1), []
    for first, group in zip(firsts, groups, strict=True):
        own = slice(first, first + len(group))
        apart = squares[:, None] + squares[own] - 2 * every @ every[own].T
        nearest.append(np.minimum.reduceat(apart.min(axis=1), firsts))
    return np.sqrt(np.maximum(nearest, 0))


def _edges(picture: Pixels, square: Poses) -> Floats:
    view = cut_face(picture, square, (_SIDE, _SIDE), stride=max(2, square[2] / _MOST_SAMPLES))
    grey = view if view.ndim == 2 else cv2.cvtColor(view, cv2.COLOR_RGB2GRAY)
    down, across = np.gradient(np.sqrt(grey, dtype=np.float32))
    strength, angle = cv2.cartToPolar(across, down)
    shares = np.maximum(0, np.cos(angle[..., None] - _DIRECTIONS))
    edges = cv2.GaussianBlur(strength[..., None] * shares * shares * shares, (0, 0), _CELL / 3)
    cells = edges[_CELL // 2 :: _CELL, _CELL // 2 :: _CELL]
    cells = cells / (np.linalg.norm(cells, axis=2, keepdims=True) + cells.mean() + 1e-6)
    # What lies outside the picture is the same smear for everyone.
    inside = _inside(picture.shape, square)
    return (
        _unit((cells - cells[inside].mean()) * inside[..., None]) if inside.any() else cells.ravel()
    )


def _inside(shape: tuple[int, ...], square: Poses) -> NDArray[np.bool_]:
    """Return which of a square's cells are centred in the picture."""
    count = _SIDE // _CELL
    steps = ((np.arange(count) + 0.5) / count - 0.5) * square[2]
    places = (steps + 1j * steps[:, None]) * np.exp(1j * square[3]) + complex(*square[:2])
    x, y = places.real, places.imag
    return np.asarray((x >= 0) & (x <= shape[1]) & (y >= 0) & (y <= shape[0]))


def _unit(values: Floats) -> Floats:
    centred = (values - values.mean()).ravel()
    return np.asarray(centred / (np.linalg.norm(centred) + 1e-6), np.float32)
