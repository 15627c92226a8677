"""The shape of a face that fills a picture, however little of it a filter has left."""

import numpy as np

from limen.arrays import Floats, Pixels
from limen.faces._average import average_face, fit_rigidly
from limen.faces._landmarks import fit_landmarks

_AROUND_CROP = 1.4  # The network's view, in sides of the picture.


def shapes_of(crops: Pixels) -> Floats:
    """Return every third landmark of each tight crop, with its pose removed, as a row."""
    height, width = crops.shape[1:3]
    square = np.array([width / 2, height / 2, _AROUND_CROP * min(height, width), 0])
    distinct = {crop.tobytes(): crop for crop in crops}  # A release often repeats a picture.
    shapes = {
        key: fit_rigidly(fit_landmarks(crop, square, passes=1).points, average_face().rest)[0]
        for key, crop in distinct.items()
    }
    return np.array([shapes[crop.tobytes()][::3].ravel() for crop in crops])
