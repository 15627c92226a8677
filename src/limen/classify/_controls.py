"""A face's controls, before any hiding, as features: at one moment, and over a clip."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from limen.arrays import Floats, Mask
from limen.faces import BLINK_RATE, CONTROLS, LANDMARKER, NETWORKS, STATES, with_full_blinks
from limen.weights import hash_of

#: What `--features` calls them, and what a model records.
NAME = "controls"

_DEGREES = 30.0  # Of the head, which then count as one full expression.
_SHUT, _HALF_SHUT, _WIDE_OPEN, _ASIDE = 0.7, 0.4, 0.6, 25.0
# Movement is measured over this time, so that a faster camera's jitter does not add to it.
_STEP_S = 0.1
_LIDS, _HEAD = slice(0, 2), slice(-3, None)


@dataclass(frozen=True)
class Channels:
    """The controls that some `networks` read, of which the lids come first and the head last."""

    version: int
    networks: tuple[str, ...]
    names: tuple[str, ...]
    mouth: str

    @property
    def config(self) -> dict[str, Any]:
        hashes = {name: hash_of(name) for name in self.networks}
        return {"name": NAME, "version": self.version, "networks": hashes}

    def width(self, of_clips: bool) -> int:
        """Return the number of features of a clip, or of a moment."""
        count = len(self.names) + 3
        return 5 * count + 18 if of_clips else count + 2

    def of_moments(self, controls: Floats) -> Floats:
        """Return features for each row of controls. A part that could not be read is at rest.

        After the controls come a wink, a look aside and a turned head, whichever way they go, and
        whether the eyes and the mouth could not be read.
        """
        return np.column_stack([np.nan_to_num(self._channels(controls)), self._hidden(controls)])

    def of_clip(self, controls: Floats, times: Floats, durations: Floats) -> Floats:
        """Return the features of one clip, from the controls of its frames.

        Each channel gives its mean, spread, 10th and 90th centiles, and speed. Each of four states
        (eyes shut, eyes at least half shut, mouth wide open, head turned aside) gives its share of
        the time, its longest and its mean spell, and its spells a second. Last come the shares of
        the time in which the eyes and the mouth could not be read.
        """
        rate, seen = 1 / float(np.median(durations)), ~np.isnan(controls[:, 0])
        if self.version > 1 and rate >= BLINK_RATE and seen.any():
            controls = controls.copy()
            controls[seen, _LIDS] = with_full_blinks(controls[seen, _LIDS], rate)
        lids = controls[:, _LIDS].min(axis=1)
        mouth, yaw = (controls[:, self.names.index(name)] for name in (self.mouth, "yaw"))
        states = (lids, _SHUT), (lids, _HALF_SHUT), (mouth, _WIDE_OPEN), (np.abs(yaw), _ASIDE)
        parts = [_summary(channel, times, durations) for channel in self._channels(controls).T]
        for values, level in states:
            parts.append(_spells(values > level, durations, durations[~np.isnan(values)].sum()))
        return np.concatenate([*parts, durations @ self._hidden(controls) / durations.sum()])

    def _channels(self, controls: Floats) -> Floats:
        scaled = controls.copy()
        scaled[:, _HEAD] /= _DEGREES
        wink = np.diff(scaled[:, _LIDS], axis=1)
        aside = scaled[:, [self.names.index("gaze_x"), self.names.index("yaw")]]
        return np.column_stack([scaled, np.abs(wink), np.abs(aside)])

    def _hidden(self, controls: Floats) -> Mask:
        return np.asarray(np.isnan(controls[:, [0, self.names.index(self.mouth)]]))


CURRENT = Channels(2, (LANDMARKER,), STATES, "mouth_open")
#: Those of the models that Limen 0.1 trained.
FIRST = Channels(1, tuple(NETWORKS), tuple(CONTROLS), "lip_gap")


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
