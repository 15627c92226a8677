"""The avatar as a filter: its settings, and one face's own states drawn on the public face."""

from typing import Any, Self

import numpy as np

from limen.arrays import Floats, Pixels
from limen.errors import InputError
from limen.faces import LANDMARKER, STATES, FaceReader
from limen.filters._base import ImageTransformer
from limen.io import to_pixels

_SIZES = (64, 1024)
_CROP = (192, 192, 3)


class Avatar(ImageTransformer):
    """Redraws tight crops of faces on one public face, with their expression and pose.

    `transform` takes each picture alone, and returns (n, size, size, 3) RGB. That is what a model
    of avatars is given for a new face. It blends nobody, so it does not hide identity: `protect`
    makes releases. It needs the network `face-landmarker`.

    Parameters
    ----------
    blend
        The fewest people who share a released file. By default, `protect` chooses.
    size
        The side of the pictures, in pixels.
    """

    networks = (LANDMARKER,)

    def __init__(self, *, blend: int | None = None, size: int = 256) -> None:
        self.blend = blend
        self.size = size

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the settings, and note the shape of the crops.

        Parameters
        ----------
        X
            Crops, (n, height, width) or (n, height, width, 3).
        y
            Not used.

        Returns
        -------
        The filter itself.
        """
        self._fit_rows(X)
        self._output_shape()
        return self

    def _output_shape(self) -> tuple[int, ...]:
        if not _SIZES[0] <= self.size <= _SIZES[1]:
            raise InputError(
                f"--size must be from {_SIZES[0]} to {_SIZES[1]} for an avatar, not {self.size}."
            )
        if self.blend is not None and self.blend < 1:
            raise InputError(f"--blend must be at least 1, not {self.blend}.")
        return self.size, self.size, 3

    def _apply(self, rows: Floats) -> Floats:
        crops = to_pixels(self._images(rows))
        crops = crops[..., 0] if crops.shape[3] == 1 else crops
        return np.array([self._redrawn(crop) for crop in crops], dtype=np.float32)

    def _redrawn(self, crop: Pixels) -> Pixels:
        from limen.faces import Look, draw_face  # Which loads Numba.

        height, width = crop.shape[:2]
        whole = np.array([width / 2, height / 2, 0.875 * min(height, width), 0])
        reading = FaceReader().read(crop, whole)
        return draw_face(
            Look(reading.values if reading else np.full(len(STATES), np.nan)), self.size
        )


def avatar_for_crops(**settings: Any) -> Avatar:
    """Return a checked avatar, ready for the crops that a finder's faces are cut to."""
    return Avatar(**settings).fit(np.zeros((1, *_CROP), np.uint8))
