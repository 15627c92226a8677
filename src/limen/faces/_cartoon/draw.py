"""Posing, lighting and drawing the cartoon."""

import math
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from limen.arrays import Floats, Pixels
from limen.faces._cartoon import features, head, skin
from limen.faces._cartoon.raster import draw_grid
from limen.faces._controls import HEAD, MOUTH

_SPAN = 3.5  # Half-widths of the head that the picture is across.
_CENTRE, _PIVOT = np.array([0, 0.1]), np.array([0, 0.45, -0.1])
_LIGHT = np.array([-0.28, -0.38, 0.88])
_FINER = 1.5


def draw_cartoon(controls: Floats, side: int = 256) -> Pixels:
    """Return the cartoon with these twelve controls, as (side, side, 3) RGB.

    A part whose controls are NaN is covered by a question mark. If all are, so is the head.
    """
    return _drawn(tuple(None if math.isnan(value) else value for value in controls.tolist()), side)


@lru_cache(maxsize=32)
def _drawn(controls: tuple[float | None, ...], side: int) -> Pixels:
    picture, nearest = _backdrop(round(side * _FINER))
    picture, nearest = picture.copy(), nearest.copy()
    if all(value is None for value in controls):
        _question_mark(picture)
    else:
        texture = skin.bare_skin().copy()
        texture[skin.region(features.UPPER)] = features.upper_face(*controls[: MOUTH.start])
        texture[skin.region(features.LOWER)] = features.lower_face(*controls[MOUTH])
        turn = _turn(*(angle or 0 for angle in controls[HEAD])).as_matrix()
        face = head.head()
        points = head.opened(face.points, controls[MOUTH.start] or 0)
        for surface in (head.Surface(points, face.normals, face.places), *head.ears()):
            _draw(picture, nearest, surface, turn, texture)
    drawn = np.asarray(cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA), np.uint8)
    drawn.flags.writeable = False
    return drawn


def _draw(
    picture: Pixels, nearest: Floats, surface: head.Surface, turn: Floats, texture: Pixels
) -> None:
    points = (surface.points - _PIVOT) @ turn.T + _PIVOT
    grid = np.empty((*points.shape[:2], 6))
    grid[..., :2] = ((points[..., :2] - _CENTRE) / _SPAN + 0.5) * len(picture)
    grid[..., 2] = points[..., 2]
    grid[..., 3:5] = (surface.places - skin.CORNER) * skin.DENSITY
    grid[..., 5] = 0.56 + 0.52 * (surface.normals @ (turn.T @ _LIGHT)).clip(-0.1)
    draw_grid(picture, nearest, grid, texture)


@lru_cache(maxsize=2)
def _backdrop(side: int) -> tuple[Pixels, Floats]:
    wall = np.linspace((226, 232, 238), (196, 206, 216), side)[:, None]
    picture = np.repeat(wall, side, axis=1).astype(np.uint8)
    nearest = np.full((side, side), -9.0)
    for surface in head.body():
        _draw(picture, nearest, surface, np.eye(3), skin.bare_skin())
    return picture, nearest


def _question_mark(picture: Pixels) -> None:
    unit = len(picture) / 100
    centre, radii = (round(50 * unit), round(46 * unit)), (round(28 * unit), round(38 * unit))
    cv2.ellipse(picture, centre, radii, 0, 0, 360, skin.UNKNOWN, -1, cv2.LINE_AA)
    start, font = (round(37 * unit), round(61 * unit)), cv2.FONT_HERSHEY_SIMPLEX
    cv2.putText(picture, "?", start, font, 1.45 * unit, (255,) * 3, round(4 * unit), cv2.LINE_AA)


def _turn(yaw: Any, pitch: Any, roll: Any) -> Rotation:
    return Rotation.from_euler("xyz", np.transpose([pitch, yaw, roll]), degrees=True)
