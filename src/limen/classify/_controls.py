"""A face's controls, before any hiding, as features: at one moment, and over a clip."""

import numpy as np

from limen.arrays import Floats, Mask
from limen.faces import CONTROLS, HEAD, LIDS, NETWORKS
from limen.weights import hash_of

#: What `--features` calls them, and what a model records.
NAME = "controls"
CONFIG = {"name": NAME, "version": 1, "networks": {name: hash_of(name) for name in NETWORKS}}
#: The number of features of a moment, and of a clip.
WIDTHS = (17, 93)

_DEGREES = 30.0  # Of the head, which then count as one full expression.
_LIP_GAP, _GAZE, _YAW = (CONTROLS.index(name) for name in ("lip_gap", "gaze_x", "yaw"))
_SHUT, _HALF_SHUT, _WIDE_OPEN, _ASIDE = 0.7, 0.4, 0.6, 25.0
# Movement is measured over this time, so that a faster camera's jitter does not add to it.
_STEP_S = 0.1


def moment_features(controls: Floats) -> Floats:
    """Return (n, 17) features of (n, 12) controls. A part that could not be read is at rest.

    After the controls come a wink, a look aside and a turned head, whichever way they go, and
    whether the eyes and the mouth could not be read.
    """
    hidden = np.isnan(controls[:, [LIDS.start, _LIP_GAP]])
    return np.column_stack([np.nan_to_num(_channels(controls)), hidden])


def course_features(controls: Floats, times: Floats, durations: Floats) -> Floats:
    """Return the features of one clip, from the (n, 12) controls of its frames, shape (93,).

    Each of the 15 channels gives its mean, spread, 10th and 90th centiles, and speed. Each of four
    states (eyes shut, eyes at least half shut, mouth wide open, head turned aside) gives its share
    of the time, its longest and its mean spell, and its spells a second. Last come the shares of
    the time in which the eyes and the mouth could not be read.
    """
    lids = controls[:, LIDS].min(axis=1)
    states = (lids, _SHUT), (lids, _HALF_SHUT), (controls[:, _LIP_GAP], _WIDE_OPEN)
    parts = [_summary(channel, times, durations) for channel in _channels(controls).T]
    for values, level in (*states, (np.abs(controls[:, _YAW]), _ASIDE)):
        parts.append(_spells(values > level, durations, durations[~np.isnan(values)].sum()))
    hidden = durations @ np.isnan(controls[:, [LIDS.start, _LIP_GAP]]) / durations.sum()
    return np.concatenate([*parts, hidden])


def _channels(controls: Floats) -> Floats:
    scaled = controls.copy()
    scaled[:, HEAD] /= _DEGREES
    wink = np.diff(scaled[:, LIDS], axis=1)
    return np.column_stack([scaled, np.abs(wink), np.abs(scaled[:, [_GAZE, _YAW]])])


def _summary(values: Floats, times: Floats, durations: Floats) -> Floats:
    known = ~np.isnan(values)
    if not known.any():
        return np.zeros(5)
    values, times, weights = values[known], times[known], durations[known]
    mean = np.average(values, weights=weights)
    spread = np.sqrt(np.average((values - mean) ** 2, weights=weights))
    centiles = np.quantile(values, [0.1, 0.9], weights=weights, method="inverted_cdf")
    later = np.interp(times + _STEP_S, times, values)
    return np.array([mean, spread, *centiles, np.average(np.abs(later - values), weights=weights)])


def _spells(holds: Mask, durations: Floats, readable_s: float) -> Floats:
    edges = np.flatnonzero(np.diff(holds, prepend=False, append=False)).reshape(-1, 2)
    if not len(edges):
        return np.zeros(4)
    lengths = np.diff(np.append(0, durations.cumsum())[edges], axis=1)
    spells = lengths.max(), lengths.mean(), len(lengths) / readable_s
    return np.array([lengths.sum() / readable_s, *np.log1p(spells)])
