"""Taking a person's build out of their states, without taking out what they do.

Narrow eyes and low brows are a trait, and would both mislead a labeller and name the person. But
someone may sleep or smile throughout, so a rest may differ from the average face's by only as much
as people's builds do.
"""

import warnings

import numpy as np

from limen.arrays import Floats
from limen.faces._states import LIDS, STATES

# For each state: the quantile of a person's values that is their rest, and its limits.
_RESTS = {
    "left_lid": (0.4, -0.3, 0.3),
    "right_lid": (0.4, -0.3, 0.3),
    "gaze_x": (0.5, -0.15, 0.15),
    "gaze_y": (0.5, -0.4, 0.4),
    "brow_raise": (0.5, -0.6, 0.6),
    "brow_knit": (0.2, 0, 0.45),
    "mouth_open": (0.1, 0, 0.03),
    "smile": (0.1, 0, 0.02),
    "pucker": (0.3, 0, 0.7),
    "mouth_down": (0.6, -0.5, 0.5),
    "yaw": (0.5, -3, 3),
    "pitch": (0.5, -6, 6),
    "roll": (0.5, -2, 2),
}


def rest_of(values: Floats) -> Floats:
    """Return a person's rest, from (n, 13) states of theirs."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A part never read.
        rest = [
            np.clip(np.nanquantile(column, _RESTS[name][0]), *_RESTS[name][1:])
            for name, column in zip(STATES, values.T, strict=True)
        ]
    return np.nan_to_num(rest).astype(np.float32)


def from_rest(values: Floats, rest: Floats) -> Floats:
    """Return states as the average face would show them. Shut eyes stay shut."""
    states = values - rest
    states[..., LIDS] /= 1 - rest[LIDS]
    return states
