"""What a face does, as thirteen named numbers: its states.

Left and right are the picture's. Angles are in degrees. The other states are 0 on the average face
at rest, and about 1 at a full expression. NaN marks a part that could not be read.
"""

from functools import cache

import numpy as np

from limen.arrays import Floats
from limen.faces._average import average_face
from limen.faces._landmarks import (
    EYE_CORNERS,
    IRISES,
    LOWER_LIDS,
    LOWER_LIP,
    MOUTH_CORNERS,
    UPPER_LIDS,
    UPPER_LIP,
)

STATES = (
    "left_lid",  # shut; wide open if negative
    "right_lid",
    "gaze_x",  # to the right
    "gaze_y",  # up
    "brow_raise",
    "brow_knit",
    "mouth_open",
    "smile",
    "pucker",
    "mouth_down",  # the corners
    "yaw",  # turned to the right
    "pitch",  # tipped up
    "roll",  # tilted clockwise
)
LIDS, GAZE, BROWS, MOUTH, HEAD = slice(0, 2), slice(2, 4), slice(4, 6), slice(6, 10), slice(10, 13)
BROW_RAISE, BROW_KNIT, MOUTH_OPEN, SMILE, PUCKER, MOUTH_DOWN = range(4, 10)

# In eye spans: the gap that the network leaves between shut lids, and a full move of each part.
SHUT_GAP, FULL_GAZE, FULL_RAISE, FULL_OPEN, FULL_DOWN = (
    0.015,
    np.array([0.06, -0.03]),
    0.1,
    0.3,
    0.05,
)
BROW_POINTS = np.array([52, 105, 65, 66, 55, 107, 282, 334, 295, 296, 285, 336])
# Among the network's actions.
_KNITS, _SMILES, _PUCKER = [1, 2], [44, 45], 38


def states_of(shape: Floats, actions: Floats, angles: Floats) -> Floats:
    """Return the states, from points set against the average face, the actions, and the pose."""
    rest = lengths_at_rest()
    change = lengths_of(shape) - rest
    states = [
        *(-change[:2] / (rest[:2] - SHUT_GAP)),
        *(change[2:4] / FULL_GAZE),
        change[4] / FULL_RAISE,
        actions[_KNITS].mean(),
        max(0, change[5]) / FULL_OPEN,
        actions[_SMILES].mean(),
        actions[_PUCKER],
        change[6] / FULL_DOWN,
        *angles,
    ]
    return np.array(states, dtype=np.float32)


def lengths_of(shape: Floats) -> Floats:
    """Return each eye's gap, the irises' x and y, the brows' height, the lips' gap, and how far
    the mouth's corners lie below its middle."""
    y = shape[:, 1]
    lids = (y[LOWER_LIDS[:, 2:5]] - y[UPPER_LIDS[:, 2:5]]).mean(axis=1)
    corners = shape[EYE_CORNERS.ravel(), :2].mean(axis=0)
    irises = shape[IRISES, :2].mean(axis=0) - corners
    upper, lower = y[UPPER_LIP[3:6]].mean(), y[LOWER_LIP[3:6]].mean()
    droop = y[MOUTH_CORNERS].mean() - (upper + lower) / 2
    return np.array([*lids, *irises, corners[1] - y[BROW_POINTS].mean(), lower - upper, droop])


@cache
def lengths_at_rest() -> Floats:
    return lengths_of(average_face().rest)
