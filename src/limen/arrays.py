"""Names for the kinds of array that pass between packages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

__all__: list[str] = []

Floats = NDArray[np.floating[Any]]
Pixels = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]
#: Numbers from 0 that stand for classes, images or observers.
Codes = NDArray[np.intp]
