"""The avatar's shape: a head, two ears, a neck and shoulders, as grids of points.

Lengths are in half-widths of the head. x runs right, y down and z towards the viewer, from the
point between the eyes. A point's place on the skin's picture is (u, y): u is x on the face, and
runs on round the head.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.interpolate import PchipInterpolator

from limen.arrays import Floats

EYE_X, MOUTH_Y, NOSE_Y = 0.41, 0.76, 0.40
# Places on the skin's picture that hold one plain colour.
EAR_PLACE, NECK_PLACE, SHIRT_PLACE = (-2.4, 1.45), (-1.8, 1.45), (2.4, 1.45)

_TOP, _CHIN = -1.33, 1.33
# Down the head: y, half-width, and z of the front and of the back.
_OUTLINE = np.array(
    [
        [_TOP, 0.0, -0.15, -0.15],
        [-1.29, 0.30, 0.17, -0.47],
        [-1.15, 0.58, 0.48, -0.80],
        [-0.85, 0.84, 0.78, -1.10],
        [-0.35, 0.96, 0.95, -1.22],
        [0.10, 0.95, 0.96, -1.15],
        [0.55, 0.87, 0.99, -0.80],
        [0.90, 0.70, 0.98, -0.35],
        [1.15, 0.47, 0.93, 0.05],
        [1.28, 0.25, 0.85, 0.38],
        [_CHIN, 0.0, 0.64, 0.64],
    ]
)
# Rises and hollows of the face: x (mirrored), y, their spreads, and the height.
_RELIEF = (
    (0.0, NOSE_Y - 0.03, 0.10, 0.11, 0.20),
    (0.0, 0.14, 0.075, 0.20, 0.12),
    (0.14, NOSE_Y + 0.02, 0.07, 0.06, 0.05),
    (EYE_X - 0.05, -0.01, 0.24, 0.15, -0.05),
    (0.38, -0.30, 0.30, 0.11, 0.025),
    (0.52, 0.38, 0.22, 0.20, 0.04),
    (0.0, MOUTH_Y, 0.28, 0.12, 0.04),
    (0.0, 1.14, 0.22, 0.11, 0.04),
)


@dataclass(frozen=True)
class Surface:
    """Grids of `points` and outward `normals`, (rows, columns, 3), and of skin `places`."""

    points: Floats
    normals: Floats
    places: Floats

    @classmethod
    def of(cls, points: Floats, places: Floats | tuple[float, float]) -> "Surface":
        normals = np.cross(np.gradient(points, axis=1), np.gradient(points, axis=0))
        normals /= np.linalg.norm(normals, axis=2, keepdims=True) + 1e-12
        return cls(points, normals, np.broadcast_to(places, (*points.shape[:2], 2)).copy())


def ramp(values: Floats, start: float, stop: float) -> Floats:
    """Rise smoothly from 0 at `start` to 1 at `stop`."""
    share = np.clip((values - start) / (stop - start), 0, 1)
    return np.asarray(share * share * (3 - 2 * share))


def bump(u: Floats, y: Floats, at_u: float, at_y: float, wide: float, tall: float) -> Floats:
    """A Gaussian of height 1, mirrored on the two sides of the face."""
    return np.asarray(np.exp(-(((np.abs(u) - at_u) / wide) ** 2 + ((y - at_y) / tall) ** 2) / 2))


def above_hairline(u: Floats, y: Floats) -> Floats:
    """Return how far a place lies within the hair; negative on bare skin."""
    fringe = [(-0.8, -0.5), (-0.45, -0.68), (0.1, -0.8), (0.42, -0.88), (0.72, -0.64)]
    side = [(0.95, -0.22), (1.08, 0.12), (1.35, -0.05), (1.7, 0.6), (2.7, 0.75)]
    across, height = np.transpose(sorted(fringe + side + [(-at, down) for at, down in side]))
    return np.asarray(PchipInterpolator(across, height)(u) - y)


@cache
def head() -> Surface:
    even = np.linspace(-1, 1, 81)
    angle = np.pi * (0.4 * even + 0.6 * even**3)  # Finer on the face than behind it.
    down = np.linspace(-1, 1, 84)
    heights = _CHIN * (0.35 * down + 0.65 * np.sin(down * np.pi / 2))
    wide, front, back = PchipInterpolator(_OUTLINE[:, 0], _OUTLINE[:, 1:])(heights).T[:, :, None]
    y, x = np.broadcast_arrays(heights[:, None], wide * np.sin(angle))
    facing = np.cos(angle)
    z = (front + back) / 2 + (front - back) / 2 * np.sign(facing) * np.abs(facing) ** 0.85
    turned = np.clip(angle, -0.9, 0.9)
    u = wide * np.sin(turned) + (angle - turned) * 0.72
    z = z + sum(height * bump(u, y, *place) for *place, height in _RELIEF)
    points = np.stack([x, y, z], axis=2)
    outward = points - [0, 0, -0.1]
    thickness = 0.11 * ramp(above_hairline(u, y), -0.02, 0.22)
    points += outward / np.linalg.norm(outward, axis=2, keepdims=True) * thickness[..., None]
    return Surface.of(points, np.stack([u, y], axis=2))


def opened(points: Floats, gap: float) -> Floats:
    """Return the head's points with the jaw dropped."""
    drop = (
        0.24
        * gap
        * ramp(points[..., 1], MOUTH_Y - 0.1, MOUTH_Y + 0.4)
        * ramp(points[..., 2], -0.6, 0.5)
    )
    return np.asarray(points + drop[..., None] * [0, 1, -0.3])


def _ball(centre: tuple[float, ...], radii: tuple[float, ...], count: int) -> Floats:
    down, around = np.meshgrid(
        np.linspace(0.02, np.pi - 0.02, count), np.linspace(-np.pi, np.pi, count), indexing="ij"
    )
    unit = [np.sin(down) * np.sin(around), -np.cos(down), np.sin(down) * np.cos(around)]
    return np.asarray(np.stack(unit, axis=2) * radii + centre)


@cache
def ears() -> list[Surface]:
    surfaces = []
    for side in (-1, 1):
        points = _ball((0, 0, 0), (0.06, 0.25, 0.15), 16)
        places = points[..., [2, 1]] * [0.9, 0.45] + EAR_PLACE
        points[..., 0] += side * (0.98 - 0.45 * points[..., 2] - 0.12 * points[..., 1])
        surfaces.append(Surface.of(points + np.array([0, 0.2, -0.05]), places))
    return surfaces


@cache
def body() -> list[Surface]:
    """The neck and shoulders, which stay still."""
    neck = _ball((0, 1.2, -0.15), (0.53, 1.6, 0.55), 40)
    shaded = np.stack(
        [np.full(neck.shape[:2], NECK_PLACE[0]), 1.3 + 0.2 * (neck[..., 1] - 1).clip(0, 1)], axis=2
    )
    shoulders = _ball((0, 2.42, -0.3), (1.9, 0.95, 0.85), 48)
    return [Surface.of(neck, shaded), Surface.of(shoulders, SHIRT_PLACE)]
