"""The stock Viola-Jones detector, which is the baseline that people are compared with."""

from functools import lru_cache
from threading import get_ident

import cv2
import numpy as np

from limen.arrays import Pixels
from limen.detect._boxes import Detections
from limen.detect._haar import cascade_text


@lru_cache(maxsize=16)
def _cascade(thread: int) -> cv2.CascadeClassifier:
    # Read from memory: on Windows, OpenCV cannot open a path that is not ASCII.
    flags = cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY
    storage = cv2.FileStorage(cascade_text("frontalface_default"), flags)
    cascade = cv2.CascadeClassifier()
    cascade.read(storage.getFirstTopLevelNode())
    return cascade


def viola_jones(image: Pixels) -> Detections:
    """Return the boxes at OpenCV's default settings, scored by their numbers of windows."""
    boxes, windows = _cascade(get_ident()).detectMultiScale2(image)
    return Detections(boxes, np.ravel(windows))
