"""The cartoon of filter format 2. Models that were trained through it hold it, and need it.

A control is drawn as 0 while it lies in its dead zone, the range in which resting faces differ.
Beyond that it moves in steps, stretched so that a full expression is still full.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from limen.arrays import Floats, Mask
from limen.filters._base import ImageTransformer
from limen.io import to_pixels

# For each control: its part of the face, its dead zone's two ends, a full expression, and the step.
_TABLE = {
    "left_lid": ("eyes", -0.55, 0.56, 1, 1 / 4),
    "right_lid": ("eyes", -0.55, 0.56, 1, 1 / 4),
    "gaze_x": ("gaze", -0.35, 0.35, 1, 1 / 2),
    "gaze_y": ("gaze", -0.55, 0.55, 1, 1 / 2),
    "brow_raise": ("brows", -0.75, 0.75, 1, 1 / 2),
    "brow_knit": ("brows", -0.75, 0.75, 1, 1 / 2),
    "lip_gap": ("mouth", -0.7, 0.3, 1, 1 / 4),
    "mouth_width": ("mouth", -0.6, 0.6, 1, 1 / 8),
    "mouth_corners": ("mouth", -0.4, 0.03, 1, 1 / 8),
    "yaw": ("head", -10, 10, 50, 10),
    "pitch": ("head", -18, 18, 40, 10),
    "roll": ("head", -10, 10, 40, 10),
}
_LOW, _HIGH, _FULL, _STEP = np.array([row[1:] for row in _TABLE.values()], dtype=float).T
_LIDS, _GAZE, _WIDTH, _CORNERS = slice(0, 2), slice(2, 4), 7, 8
_UNEVEN = 0.3  # Lids that differ by less are drawn as their mean.
_WITH_SMILE = np.array([0.5, 0.5, 0, 0, 0, 0, 0.35, 0, 0, 0, 0, 0])


class Cartoon(ImageTransformer):
    """`zones` scales the dead zones and steps, `favour` halves some, and `drop` hides some."""

    def __init__(
        self, *, zones: float, rest: bool, drop: Sequence[str], favour: Sequence[str], size: int
    ) -> None:
        self.zones = zones
        self.rest = rest
        self.drop = drop
        self.favour = favour
        self.size = size

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit_rows(X)
        return self

    def _output_shape(self) -> tuple[int, ...]:
        return self.size, self.size, 3

    def _apply(self, rows: Floats) -> Floats:
        from limen.faces import controls_at, draw_cartoon

        crops = to_pixels(self._images(rows))
        crops = crops[..., 0] if crops.shape[3] == 1 else crops
        sent = self._hidden(np.array([controls_at(crop) for crop in crops], dtype=float))
        return np.array([draw_cartoon(row, self.size) for row in sent], dtype=np.float32)

    def _hidden(self, values: Floats) -> Floats:
        scales = self.zones * np.where(_named(self.favour), 0.5, 1)
        if self.zones:
            values[:, _LIDS] = self._evened(values[:, _LIDS], scales[0])
        smile = np.nan_to_num(values[:, [_CORNERS]]).clip(0, 1)
        low = _LOW * scales
        high = np.minimum(_HIGH * scales + smile * _WITH_SMILE * scales, 0.85 * _FULL)
        sent = np.maximum(values - high, 0) / (1 - high / _FULL)
        sent += np.minimum(values - low, 0) / np.maximum(1 + low / _FULL, 0.1)
        usual = np.abs(values[:, _WIDTH] - values[:, _CORNERS]) < _HIGH[_WIDTH] * scales[_WIDTH]
        sent[usual, _WIDTH] = sent[usual, _CORNERS].clip(0)
        if self.zones:
            step = _STEP * scales
            sent = np.sign(sent) * step * np.ceil(np.abs(sent) / step)
        sent = np.clip(sent, -1.2 * _FULL, 1.2 * _FULL)
        sent[:, :9] = sent[:, :9].clip(-1, 1)
        sent[(sent[:, _LIDS] > 0.6).any(axis=1), _GAZE] = 0
        sent[:, _named(self.drop)] = np.nan
        return np.asarray(sent.round(3) + 0.0)

    def _evened(self, lids: Floats, scale: float) -> Floats:
        """Give both lids their mean, unless one winks."""
        lean = lids - lids[:, ::-1]
        winks = ~(np.abs(lean) < _UNEVEN * scale) & ~(lids.max(axis=1) < 0)[:, None]
        parted = lids + min(self.zones, 1) * np.where(lean > 0, 0.25, 0.75) * lean.clip(-0.5, 0.5)
        return np.where(winks, parted.clip(lids.clip(max=0)), lids.mean(axis=1, keepdims=True))


def _named(names: Sequence[str]) -> Mask:
    return np.array([name in names or row[0] in names for name, row in _TABLE.items()])
