"""The picture that is wrapped round the avatar's head, and the brush that paints on it."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from limen.arrays import Floats, Pixels
from limen.faces._cartoon import head
from limen.faces._cartoon.head import EYE_X, NOSE_Y, bump, ramp
from limen.io import to_pixels

Colour = tuple[int, int, int]

DENSITY = 128  # Pixels in a half-width of the head.
CORNER, _EXTENT = np.array([-2.75, -1.375]), np.array([5.5, 3.0])
SKIN, SHADE, HAIR = (222, 172, 140), (150, 96, 74), (66, 46, 38)
UNKNOWN = (150, 156, 168)
_FINER = 2


class Patch:
    """A part of the skin, from (left, top) to (right, bottom), to paint on in the head's units."""

    def __init__(self, box: tuple[float, float, float, float]) -> None:
        self._corner = np.array(box[:2])
        self.pixels = bare_skin()[region(box)].astype(np.float32)
        rows, columns = np.indices(self.pixels.shape[:2], dtype=np.float32) / DENSITY
        self.u, self.y = columns + box[0], rows + box[1]

    def tint(self, cover: Floats, colour: Colour, strength: float = 1.0) -> None:
        self.pixels += (np.array(colour, np.float32) - self.pixels) * (strength * cover)[..., None]

    def shape(self, *edges: Floats, soft: float = 0.0) -> Floats:
        """Return how much of each pixel lies within an outline made of (n, 2) `edges`."""
        height, width = self.pixels.shape[:2]
        mask = np.zeros((height * _FINER, width * _FINER), np.uint8)
        outline = ((np.vstack(edges) - self._corner) * DENSITY + 0.25) * _FINER * 16
        cv2.fillPoly(mask, [np.rint(outline).astype(np.int32)], (255,), cv2.LINE_AA, 4)
        cover = cv2.resize(mask, (width, height), interpolation=cv2.INTER_AREA) / np.float32(255)
        return np.asarray(cv2.GaussianBlur(cover, (0, 0), soft * DENSITY) if soft else cover)

    def stroke(self, line: Floats, widths: Sequence[float], soft: float = 0.0) -> Floats:
        """The same for a line whose width passes through `widths` from end to end."""
        along = np.gradient(line, axis=0)
        half = np.interp(np.linspace(0, len(widths) - 1, len(line)), range(len(widths)), widths) / 2
        out = along[:, ::-1] * [1, -1] * (half / (np.hypot(*along.T) + 1e-9))[:, None]
        return self.shape(line + out, (line - out)[::-1], soft=soft)

    def disc(self, u: float, y: float, radius: float) -> Floats:
        return ramp(np.hypot(self.u - u, self.y - y), radius + 0.006, radius - 0.006)

    def mark_unreadable(self, y: float, half_width: float, half_height: float) -> None:
        """Cover a part with a grey panel and a question mark."""
        reach = (self.u / half_width) ** 4 + ((self.y - y) / half_height) ** 4
        self.tint(ramp(reach, 1, 0.85), UNKNOWN)
        hook = curve((-0.07, -0.08), (-0.05, -0.2), (0.24, -0.13), (0, -0.03), (0, 0.05))
        self.tint(self.stroke(hook + np.array([0, y]), [0.04, 0.04]), (255, 255, 255))
        self.tint(self.disc(0, y + 0.12, 0.028), (255, 255, 255))


def curve(*points: tuple[float, float]) -> Floats:
    """Return 32 points of the Bézier curve with these control points."""
    share, corners = np.linspace(0, 1, 32)[:, None, None], np.array(points)[None]
    while corners.shape[1] > 1:
        corners = (1 - share) * corners[:, :-1] + share * corners[:, 1:]
    return corners[:, 0]


def region(box: tuple[float, float, float, float]) -> tuple[slice, slice]:
    left, top, right, bottom = np.rint((np.array(box) - [*CORNER, *CORNER]) * DENSITY).astype(int)
    return slice(top, bottom), slice(left, right)


@cache
def bare_skin() -> Pixels:
    """Paint what no control changes: hair, nose, cheeks, ears, neck and shirt."""
    y, u = np.indices((_EXTENT[::-1] * DENSITY).astype(int)) / DENSITY + CORNER[::-1, None, None]
    skin = np.full((*u.shape, 3), SKIN, dtype=float)

    def tint(cover: Floats, colour: Colour) -> None:
        skin[:] += (colour - skin) * cover[..., None]

    tint(0.22 * bump(u, y, 0.55, 0.40, 0.20, 0.16), (222, 122, 112))
    tint(0.30 * bump(u, y, EYE_X - 0.05, -0.06, 0.20, 0.10), SHADE)
    tint(0.22 * bump(u, y, 0.13, 0.22, 0.035, 0.16), SHADE)
    tint(0.45 * bump(u, y, 0, NOSE_Y + 0.105, 0.11, 0.03), SHADE)
    tint(0.55 * bump(u, y, 0.185, NOSE_Y + 0.03, 0.016, 0.045), SHADE)
    tint(0.90 * bump(u, y, 0.09, NOSE_Y + 0.075, 0.032, 0.015), (78, 42, 36))
    tint(0.30 * bump(u, y, 0, NOSE_Y - 0.07, 0.04, 0.07), (250, 220, 196))
    within = head.above_hairline(u, y)
    tint(0.5 * ramp(within, -0.14, 0.02), SHADE)
    sweep = np.arctan2(u - 0.42, y + 1.5) + 0.25 * y
    strands = np.sin(47 * sweep) * np.sin(19 * sweep + 2 * y) + 0.6 * np.sin(113 * sweep + 5 * y)
    hair = ramp(within + 0.012 * strands, -0.012, 0.012)
    tint(hair, HAIR)
    tint(
        hair * (0.10 + 0.06 * strands) * (1 + 1.5 * bump(u, y, 0.3, -1.0, 0.5, 0.12)),
        (168, 128, 98),
    )
    (ear_u, ear_y), neck_u = head.EAR_PLACE, head.NECK_PLACE[0]
    spare = y > 1.25
    tint(spare * (u < -2.1) * 0.7 * bump(u, y, -ear_u, ear_y, 0.06, 0.055), SHADE)
    tint(spare * (np.abs(u - neck_u) < 0.1) * (0.25 + 0.55 * ramp(y, 1.45, 1.34)), SHADE)
    tint(spare * (u > 2.1), (72, 108, 132))
    return to_pixels(skin)
