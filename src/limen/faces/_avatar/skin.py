"""The average face's skin, with the creases and wrinkles of an expression.

Creases lie in the same place on everyone, so their average can be drawn. Wrinkles do not, and would
average to nothing. So only their depth is measured, and the same few lines are drawn for all.
"""

from functools import cache

import cv2
import numpy as np

from limen.arrays import Floats, Pixels
from limen.faces._average import SKIN_CORNER, SKIN_SCALE, average_face
from limen.faces._detail import PATCH_COLUMNS, PATCH_ROWS, PATCH_SCALE, PATCH_TOP
from limen.faces._states import BROW_KNIT, BROW_RAISE, SMILE

#: The forehead's lines, and the furrows between the brows. 1 is a usual full depth.
N_WRINKLES = 2
_FULL_ROUGHNESS = np.array([0.025, 0.035])
_LIGHTEST = 0.08  # A crease is a shadow. Where the skin grows lighter, a little is enough.
_TOP = -0.75  # Of the skin that changes, in eye spans.


def skin_for(
    states: Floats, creases: Floats | None, wrinkles: Floats | None, gain: float
) -> Pixels:
    """Return the head's RGBA texture."""
    change = _smile() * np.float32(np.clip(states[SMILE], 0, 1))
    if creases is not None:
        half = np.minimum(creases, _LIGHTEST * np.tanh(creases.clip(0) / _LIGHTEST))
        whole = np.hstack([half[:, ::-1], half]).astype(np.float32)
        patch = change[_patch_top() :]
        patch += cv2.resize(whole, patch.shape[1::-1], interpolation=cv2.INTER_CUBIC)[..., None]
    depths = wrinkles_with(states) + (0 if wrinkles is None else wrinkles)
    depths = (gain * depths - 0.15).clip(0, 1.3).astype(np.float32)
    change = np.float32(gain) * change + np.tensordot(depths, _wrinkles(), 1)[..., None]
    skin = average_face().skin.copy()
    skin[*_region(), :3] = np.minimum(skin[*_region(), :3] * cv2.exp(change), 255)
    return skin


def wrinkles_with(states: Floats) -> Floats:
    """Return the depths that raised and knit brows bring by themselves."""
    return np.asarray(states[..., [BROW_RAISE, BROW_KNIT]])


def wrinkles_in(patches: Floats) -> Floats:
    """Return the (n, 2) depths in the `SKIN` parts of details: how rough the skin is there."""
    cells = patches.reshape(-1, PATCH_ROWS, PATCH_COLUMNS)
    steps = np.diff(cells[:, :6, :8], 2, axis=1), np.diff(cells[:, 6:12, :4], axis=2)
    roughness = np.column_stack([np.sqrt(np.square(step).mean(axis=(1, 2))) for step in steps])
    return np.asarray(roughness / _FULL_ROUGHNESS)


def smile_creases() -> Floats:
    """Return what a full smile adds to the skin by itself, as `creases` would give it."""
    grey, cells = _smile()[_patch_top() :].mean(axis=2), (2 * PATCH_COLUMNS, PATCH_ROWS)
    return np.asarray(
        cv2.resize(grey, cells, interpolation=cv2.INTER_AREA)[:, PATCH_COLUMNS:].ravel()
    )


@cache
def _region() -> tuple[slice, slice]:
    corners = np.array([[-PATCH_COLUMNS, 0], [PATCH_COLUMNS, PATCH_ROWS]]) / PATCH_SCALE
    corners[:, 1] += [_TOP, PATCH_TOP]
    (left, top), (right, bottom) = np.rint((corners - SKIN_CORNER) * SKIN_SCALE).astype(int)
    return slice(top, bottom), slice(left, right)


def _patch_top() -> int:
    return round((PATCH_TOP - _TOP) * SKIN_SCALE)


@cache
def _smile() -> Floats:
    """Return the skin's change in a smile, faded out towards the region's edge."""
    change = average_face().smile[_region()]
    down, across = (np.minimum(np.arange(n), np.arange(n)[::-1]) for n in change.shape[:2])
    fade = np.clip(np.minimum.outer(down, across) / (0.1 * SKIN_SCALE), 0, 1)
    return np.asarray(change * fade[..., None], dtype=np.float32)


@cache
def _wrinkles() -> Floats:
    """Return the change in log grey that each kind of wrinkle makes at its full depth."""
    y, x = (np.mgrid[_region()] + 0.5) / SKIN_SCALE + SKIN_CORNER[::-1, None, None]

    def groove(across: Floats, along: Floats, width: float) -> Floats:
        dip = np.exp(-np.square(across / width)) - 0.3 * np.exp(-np.square(across / 2.5 / width))
        return np.asarray(-dip * np.exp(-(along**4)))

    wave = 0.012 * np.cos(11 * x) - 0.08 * x**2
    lines = sum(
        depth * groove(y - height + wave, x / length, 0.013)
        for height, length, depth in ((-0.45, 0.36, 0.26), (-0.54, 0.42, 0.26), (-0.63, 0.34, 0.16))
    )
    furrows = 0.4 * groove(np.abs(x) - 0.06 - 1.2 * (y + 0.22) ** 2, (y + 0.25) / 0.1, 0.021)
    return np.array([lines, furrows], dtype=np.float32)
