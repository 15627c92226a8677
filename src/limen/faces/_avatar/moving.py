"""Moving the average face's points so that they show given states."""

from functools import cache

import numpy as np

from limen.arrays import Floats
from limen.faces._average import average_face
from limen.faces._landmarks import LOWER_LIDS, UPPER_LIDS
from limen.faces._states import (
    FULL_OPEN,
    LIDS,
    MOUTH_OPEN,
    SMILE,
    STATES,
    lengths_at_rest,
    lengths_of,
)

_WIDEST_EYES, _SHUT_FROM = -0.5, 0.9
_SHUT = 1.1  # The upper lid comes to lie over the rim of the lower.
_STRONG = 0.7  # In full smiles: the size of an expression that gets half of the gain.
_TRACE = 0.12, 0.35
_LOWER_LID_SHARE = 0.15  # Of a closing.


def rigged(states: Floats) -> Floats:
    """Return the (..., 478, 3) movement that the named states make by themselves."""
    face = average_face()
    amounts = states[..., [STATES.index(name) for name in face.rig_names]]
    amounts = amounts * np.where(face.rig_names == "mouth_open", FULL_OPEN, 1)
    return np.asarray(np.tensordot(amounts, face.rig, 1))


def points_for(states: Floats, further: Floats | None) -> tuple[Floats, float]:
    """Return the points, facing ahead, and the gain that the expression was given.

    The network understates a slight expression and averaging weakens it, so it is drawn up to twice
    as strong. Whatever that and the `further` (478, 2) movement do, the lids and the lips end as
    far apart as the states say.
    """
    face = average_face()
    shares = np.ones(len(STATES))
    # The jaw is set below. A trace of a smile is halved first, or it would pass for a smile.
    shares[[MOUTH_OPEN, SMILE]] = 0, np.interp(states[SMILE], _TRACE, [0.5, 1])
    movement = rigged(states * shares)
    if further is not None:
        movement[:, :2] += further
    smile = face.rig[list(face.rig_names).index("smile")]
    size = np.linalg.norm(movement[:, :2]) / np.linalg.norm(smile[:, :2])
    gain = 1 + 1 / (1 + (size / _STRONG) ** 4)
    points = face.rest + gain * movement
    jaw = face.rig[list(face.rig_names).index("mouth_open")]
    points += jaw * (max(0, states[MOUTH_OPEN]) * FULL_OPEN - lengths_of(points)[5])
    closure = np.interp(states[LIDS], [_WIDEST_EYES, 0, _SHUT_FROM], [_WIDEST_EYES, 0, _SHUT])
    wanted = lengths_at_rest()[:2] * (1 - closure)
    for upper, lower, gap, near in zip(UPPER_LIDS, LOWER_LIDS, wanted, _near_lids(), strict=True):
        outline = face.rest[lower, 1] - face.rest[upper, 1]
        closing = points[lower, 1] - points[upper, 1] - outline * gap / outline[2:5].mean()
        points[:, 1] += near @ np.r_[(1 - _LOWER_LID_SHARE) * closing, -_LOWER_LID_SHARE * closing]
    return points, float(gain)


@cache
def _near_lids() -> list[Floats]:
    """Return, for each eye, how far each point follows those of its upper and lower lid."""
    rest, shares = average_face().rest, []
    for upper, lower in zip(UPPER_LIDS, LOWER_LIDS, strict=True):
        lids = np.r_[upper, lower]
        distances = np.linalg.norm(rest[:, None, :2] - rest[lids, :2], axis=2)
        nearest = 1 / (distances**4 + 1e-14)
        fading = np.exp(-np.square(distances.min(axis=1, keepdims=True) / 0.05))
        shares.append(fading * nearest / nearest.sum(axis=1, keepdims=True))
    return shares
