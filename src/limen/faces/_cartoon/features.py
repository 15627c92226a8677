"""Painting the eyes, brows and mouth. Each result is remembered, since controls come in steps."""

from functools import lru_cache

import numpy as np

from limen.arrays import Pixels
from limen.faces._cartoon.head import EYE_X, MOUTH_Y, bump, ramp
from limen.faces._cartoon.skin import HAIR, SHADE, Patch, curve
from limen.io import to_pixels

UPPER, LOWER = (-0.875, -0.75, 0.875, 0.25), (-0.875, 0.25, 0.875, 1.3125)
_LASHES, _LIPS = (40, 26, 24), (184, 102, 98)


@lru_cache(maxsize=128)
def upper_face(
    left_lid: float | None,
    right_lid: float | None,
    gaze_x: float | None,
    gaze_y: float | None,
    brow_raise: float | None,
    brow_knit: float | None,
) -> Pixels:
    """Paint the eyes and brows. None stands for what was not read."""
    patch = Patch(UPPER)
    for side, lid in ((-1, left_lid), (1, right_lid)):
        if brow_raise is not None or brow_knit is not None:
            _brow(patch, side, brow_raise or 0, brow_knit or 0)
        if lid is not None:
            _eye(patch, side, lid, gaze_x or 0, gaze_y or 0)
    if left_lid is None or right_lid is None:
        patch.mark_unreadable(0.0, 0.78, 0.22)
    return to_pixels(patch.pixels)


def _eye(patch: Patch, side: int, shut: float, gaze_x: float, gaze_y: float) -> None:
    middle = side * EYE_X
    inner, outer = (middle - side * 0.205, 0.022), (middle + side * 0.215, 0.0)

    def lid(height: float) -> np.ndarray:
        return curve(inner, (middle - side * 0.12, height), (middle + side * 0.12, height), outer)

    # The first step already brings the lid down to the pupil, so that it is seen at a glance.
    top = float(np.interp(shut, [-1, 0, 0.25, 0.5, 0.75], [-0.26, -0.125, -0.045, 0.0, 0.085]))
    bottom = float(np.interp(shut, [-1, 0, 0.75], [0.15, 0.095, 0.085]))
    upper, lower, crease = lid(top), lid(bottom), lid(min(top, -0.13) - 0.05) - [0, 0.02]
    patch.tint(patch.shape(crease, upper[::-1], soft=0.012), SHADE, 0.16)
    patch.tint(patch.stroke(crease, [0, 0.018, 0.016, 0], soft=0.008), SHADE, 0.8 - 0.5 * shut)
    patch.tint(patch.stroke(lower + np.array([0, 0.05]), [0, 0.03, 0], soft=0.02), SHADE, 0.35)
    if top < bottom:
        opening = patch.shape(upper, lower[::-1])
        u, y = middle + 0.125 * gaze_x, -0.015 - 0.07 * gaze_y
        patch.tint(opening, (246, 242, 238))
        patch.tint(opening * ramp(np.abs(patch.u - middle), 0.1, 0.24), (196, 160, 152), 0.6)
        for radius, colour in ((0.098, (44, 30, 24)), (0.082, (98, 66, 42)), (0.044, (12, 10, 10))):
            patch.tint(opening * patch.disc(u, y, radius), colour)
        patch.tint(opening * patch.stroke(upper, [0.03, 0.07, 0.03], soft=0.012), _LASHES, 0.4)
        patch.tint(opening * patch.disc(u - 0.032, y - 0.026, 0.017), (255, 255, 255), 0.9)
        patch.tint(patch.stroke(lower, [0.004, 0.008, 0.012]), (110, 66, 56), 0.8)
    patch.tint(patch.stroke(upper, [0.006, 0.022, 0.028, 0.02]), _LASHES)


def _brow(patch: Patch, side: int, lift: float, knit: float) -> None:
    frown = max(knit, -lift, 0) ** 0.6
    lift = max(lift, 0) ** 0.7
    y = -0.29 - 0.17 * lift
    inner = side * (0.16 - 0.07 * frown - 0.04 * min(knit, 0)), y + 0.01 + 0.15 * frown
    arch = side * 0.47, y - 0.10 - 0.10 * lift + 0.09 * frown
    line = curve(inner, arch, (side * 0.72, y + 0.05 + 0.05 * lift - 0.03 * frown))
    patch.tint(patch.stroke(line, [0.06, 0.075, 0.06, 0.012], soft=0.007), HAIR, 0.95)
    furrow = curve((side * 0.06, -0.40), (side * 0.03, -0.26), (side * 0.06, -0.12))
    patch.tint(patch.stroke(furrow, [0, 0.035, 0], soft=0.008), (110, 66, 52), frown)
    wrinkle = curve((0, -0.60), (side * 0.25, -0.66), (side * 0.5, -0.62))
    patch.tint(patch.stroke(wrinkle, [0.018, 0.014, 0], soft=0.008), SHADE, 0.7 * lift)


@lru_cache(maxsize=128)
def lower_face(gap: float | None, width: float | None, corners: float | None) -> Pixels:
    """Paint the mouth and cheeks. None stands for what was not read."""
    patch = Patch(LOWER)
    if gap is None and width is None and corners is None:
        patch.mark_unreadable(0.84, 0.55, 0.3)
    else:
        _mouth(patch, gap or 0, width or 0, corners or 0)
    return to_pixels(patch.pixels)


def _mouth(patch: Patch, gap: float, width: float, corners: float) -> None:
    pout = max(-corners, 0) ** 0.7
    # A dropped jaw takes up a faint smile, or a yawn and a gasp would both look like a laugh.
    width, smile = (v - min(max(v, 0), 0.7 * max(gap, 0) * (1 - v)) for v in (width, corners))
    # People begin to call a face smiling at about 0.3, so that is where the drawing changes most.
    wide, smile = np.interp([width, smile], [0, 0.125, 0.25, 0.375, 1], [0, 0.04, 0.18, 0.45, 1])
    width = min(width, 0) + wide
    half = 0.29 + 0.19 * width - 0.04 * gap * (1 - smile)
    # Every broad smile shows teeth: whether a person's own does is a trait, and is not sent.
    opening = 0.36 * max(gap, 0) ** 0.75 + 0.21 * max(smile - 0.32, 0)
    corner_y = MOUTH_Y - 0.145 * smile + 0.12 * pout + 0.4 * opening * (1 - smile) ** 2
    top = MOUTH_Y - 0.18 * opening + 0.012 * smile - 0.02 * pout
    along = np.sin(np.linspace(-1, 1, 41) * np.pi / 2)
    rounded = min(1.0, 4 * opening) * (1 - smile) ** 2

    def edge(middle_y: float, reach: float = 0.0, roundness: float = rounded) -> np.ndarray:
        bow = (1 - along**2) ** (1 - 0.5 * roundness)
        return np.column_stack([(half + reach) * along, corner_y + (middle_y - corner_y) * bow])

    upper, lower = edge(top), edge(top + opening, roundness=max(rounded, min(0.5, 4 * opening)))
    fullness = ((1 - along**2) ** 0.7)[:, None] * [0, 1 - 0.3 * width]
    notch = 1 - 0.25 * np.exp(-((along / 0.14) ** 2))[:, None]
    above, below = upper - 0.065 * fullness * notch, lower + 0.095 * fullness
    patch.tint(bump(patch.u, patch.y, 0.52, 0.42, 0.13, 0.07), (246, 196, 170), 0.55 * smile)
    for side in (-1, 1):
        fold = curve((0.21, 0.42), (half + 0.17, 0.54), (half + 0.07, corner_y + 0.16)) * [side, 1]
        patch.tint(patch.stroke(fold, [0.012, 0.04, 0.03, 0], 0.014), SHADE, 0.1 + 0.85 * smile)
    patch.tint(patch.stroke(below[10:-10] + np.array([0, 0.04]), [0, 0.05, 0], 0.02), SHADE, 0.5)
    patch.tint(patch.shape(above, below[::-1], soft=0.006), _LIPS)
    patch.tint(patch.shape(above, upper[::-1], soft=0.006), (140, 70, 70), 0.45)
    shine = (lower + below)[14:-14] / 2
    patch.tint(patch.stroke(shine, [0, 0.03, 0], 0.01), (232, 168, 158), 0.6)
    if opening:
        inside = patch.shape(upper, lower[::-1])
        patch.tint(inside, (48, 18, 22))
        tongue = bump(patch.u, patch.y, 0, top + opening + 0.02, 0.15, 0.07)
        patch.tint(inside * ramp(tongue, 0.3, 0.6), (170, 76, 84), min(1.0, 2.5 * gap))
        bite = top + 0.05 + 0.07 * smile - (0.1 + 0.3 * smile) * patch.u**2
        teeth = inside * ramp(patch.y - bite, 0.006, -0.006)
        patch.tint(teeth * ramp(np.abs(patch.u), half, 0.55 * half), (248, 245, 236))
        patch.tint(teeth * ramp(np.cos(patch.u * 70), 0.85, 1), (150, 130, 120), 0.3)
    patch.tint(patch.stroke(upper, [0.02, 0.014, 0.018, 0.014, 0.02], 0.003), (84, 38, 38), 0.9)
    patch.tint(bump(patch.u, patch.y, half, corner_y, 0.022, 0.022), (96, 50, 44), 0.7)
