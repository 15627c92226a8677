"""Telling, far more cheaply than a network could, that a face has not moved."""

from typing import NamedTuple

import numpy as np

from limen.arrays import Floats, Pixels
from limen.faces._poses import Poses, cut_face

_FACE_IN_VIEW = np.array([1, 1, 0.7, 1])
_CELLS, _SAMPLES_A_CELL, _RIM = 22, 6, 4  # An eye is about four cells wide, and one high.
# The most that any cell may change, over the face's contrast. In such frames of webcam video, the
# network's own reading of a lid moves by under 0.07, 99 times in 100.
_STILL = 0.2


class Glance(NamedTuple):
    """The brightness of each cell of a grid over a face."""

    square: Poses
    cells: Floats

    @classmethod
    def at(cls, frame: Pixels, square: Poses) -> "Glance":
        """Take it in the square that the landmark network saw."""
        face = square * _FACE_IN_VIEW
        stride = face[2] / (_CELLS * _SAMPLES_A_CELL - 1)
        cells = np.atleast_3d(cut_face(frame, face, (_CELLS, _CELLS), stride=stride))
        return cls(square, cells.mean(axis=2, dtype=np.float32))

    def is_still_in(self, frame: Pixels) -> bool:
        change = np.abs(self.at(frame, self.square).cells - self.cells).max()
        return bool(change < _STILL * (self.cells[_RIM:-_RIM, _RIM:-_RIM].std() + 1))
