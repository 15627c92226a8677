"""Finding the faces that are to be read."""

import cv2
import numpy as np

from limen.arrays import Pixels
from limen.faces._finder import Finder
from limen.faces._poses import Poses


def upright_faces(picture: Pixels, finder: Finder, *, in_video: bool) -> Poses:
    """Return a pose for each face."""
    if picture.ndim == 3 and not finder.colour:
        picture = np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY))
    return finder.search(picture) if in_video else finder.find(picture)
