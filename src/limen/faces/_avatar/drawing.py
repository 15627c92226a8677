"""Drawing the average face with given states."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from limen.arrays import Floats, Pixels
from limen.faces._avatar.moving import points_for
from limen.faces._avatar.raster import draw_triangles
from limen.faces._avatar.skin import skin_for
from limen.faces._average import PART_SCALE, SKIN_CORNER, SKIN_SCALE, average_face, rotation_of
from limen.faces._landmarks import (
    EYE_CORNERS,
    IRISES,
    LOWER_LIDS,
    LOWER_LIP,
    MOUTH_CORNERS,
    N_POINTS,
    UPPER_LIDS,
    UPPER_LIP,
)
from limen.faces._poses import Poses, pose_of_eyes
from limen.faces._states import BROWS, FULL_GAZE, GAZE, HEAD, LIDS, MOUTH

# In eye spans: the picture's top left corner, its side, and the point about which the head turns.
_CORNER, _SIDE, _PIVOT = np.array([-1.25, -0.9]), 2.5, np.array([0, 0.55, 0.4])
_FINER = 1.5
# The network reads a turn or a nod as smaller than it is. Beyond a profile there is no head.
_TURN_GAINS, _MOST_TURN = np.array([1.15, 1.35, 1]), np.array([58, 40, 75])
_UNREAD = (128, 132, 138)
# The outlines of what is covered when a part is unread.
_COVERS = (
    (LIDS, [226, 30, 27, 189, 413, 257, 260, 446, 448, 450, 453, 233, 230, 228]),
    (BROWS, [156, 71, 104, 151, 333, 301, 383, 444, 8, 224]),
    (MOUTH, [216, 203, 2, 423, 436, 434, 431, 199, 211, 214]),
)


@dataclass(frozen=True)
class Look:
    """All that one picture is drawn from: the `states`, and what a face does beyond them.

    `further` moves the points, (478, 2). `creases` is added to the log of half the skin's patch,
    and `wrinkles` to the depth of the forehead's lines and of the furrows between the brows.
    """

    states: Floats
    further: Floats | None = None
    creases: Floats | None = None
    wrinkles: Floats | None = None


def draw_face(look: Look, side: int = 256) -> Pixels:
    """Return (side, side, 3) RGB. A part whose states are NaN is covered in grey."""
    face, states = average_face(), np.nan_to_num(look.states)
    points, gain = points_for(states, look.further)
    flat = np.vstack(
        [points, face.layout[N_POINTS:] + face.follow @ (points - face.layout[:N_POINTS])]
    )
    picture = _backdrop(round(side * _FINER)).copy()
    seen = _in_picture(flat, states[HEAD], len(picture))
    on_skin = (face.layout[:, :2] - SKIN_CORNER) * SKIN_SCALE - 0.5
    corners = np.column_stack([seen[:, :2], on_skin, np.ones(len(seen))])
    skin = skin_for(states, look.creases, look.wrinkles, gain)
    outer, inner = (t[np.argsort(-seen[t, 2].sum(axis=1))] for t in _outer_and_inner())
    draw_triangles(picture, corners, outer, skin)
    _draw_eyes(picture, flat, seen, states[GAZE])
    _draw_mouth(picture, flat, seen)
    draw_triangles(picture, corners, inner, skin)
    for part, outline in _COVERS:
        if np.isnan(look.states[part]).any():
            hull = cv2.convexHull(np.rint(seen[outline, :2]).astype(np.int32))
            cv2.fillConvexPoly(picture, hull, _UNREAD, cv2.LINE_AA)
    return np.asarray(cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA), np.uint8)


def face_in_drawing(states: Floats, side: int) -> Poses:
    """Return the pose of the face in each drawing, for (n, 13) states."""
    eyes = average_face().rest[EYE_CORNERS].mean(axis=1)
    turns = np.nan_to_num(states[:, HEAD])
    return np.array([pose_of_eyes(*_in_picture(eyes, angles, side)) for angles in turns])


def _in_picture(points: Floats, angles: Floats, side: int) -> Floats:
    turned = (points - _PIVOT) @ rotation_of(
        (angles * _TURN_GAINS).clip(-_MOST_TURN, _MOST_TURN)
    ) + _PIVOT
    return np.asarray((turned - [*_CORNER, 0]) * side / _SIDE - 0.5)


def _draw_eyes(picture: Pixels, flat: Floats, seen: Floats, gaze: Floats) -> None:
    face = average_face()
    for upper, lower, ends, iris in zip(UPPER_LIDS, LOWER_LIDS, EYE_CORNERS, IRISES, strict=True):
        centre = face.rest[iris, :2] + gaze.clip(-1.3, 1.3) * FULL_GAZE
        _fill(picture, flat, seen, (ends, upper, lower), centre, face.eyeball, shade=0.55)


def _draw_mouth(picture: Pixels, flat: Floats, seen: Floats) -> None:
    """The upper teeth belong to the skull, and the lower ones to the jaw."""
    face, opening = average_face(), (MOUTH_CORNERS, UPPER_LIP, LOWER_LIP)
    lip, chin = flat[13, 1], flat[152, 1] - face.rest[152, 1]
    upper = max(face.rest[13, 1] + 0.035, lip + 0.025)
    lower = max(upper - 0.01, min(face.rest[13, 1] + 0.02 + 0.9 * chin, flat[14, 1] + 0.01))
    _fill(picture, flat, seen, opening, np.array([0, lower]), face.lower_teeth, shade=0.7)
    _fill(picture, flat, seen, opening, np.array([0, upper]), face.upper_teeth, shade=0.8)


def _fill(
    picture: Pixels,
    flat: Floats,
    seen: Floats,
    opening: tuple[NDArray[np.intp], ...],
    centre: Floats,
    texture: Pixels,
    shade: float,
) -> None:
    """Show a texture through an opening: its two ends, and its rims. The upper one casts shade."""
    ends, upper, lower = opening
    points = np.r_[ends[0], upper, ends[1], ends[0], lower, ends[1]]
    n = len(points) // 2
    places = (flat[points, :2] - centre) * PART_SCALE + (np.array(texture.shape[1::-1]) - 1) / 2
    light = np.r_[np.full(n + 1, shade), np.ones(n - 2), shade]
    steps = np.arange(n - 1)[:, None]
    strip = np.vstack([steps + np.array([0, 1, n]), steps + np.array([1, n + 1, n])])
    corners = np.column_stack([seen[points, :2], places, light])
    draw_triangles(picture, corners, strip.astype(np.int32), texture)


@cache
def _outer_and_inner() -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Part the triangles of the hair and ears from those of the face."""
    triangles = average_face().triangles
    outer = (triangles >= N_POINTS + UPPER_LIDS.size).any(axis=1)
    return triangles[outer], triangles[~outer]


@cache
def _backdrop(side: int) -> Pixels:
    left, top = np.rint((_CORNER - SKIN_CORNER) * SKIN_SCALE).astype(int)
    length = round(_SIDE * SKIN_SCALE)
    body = average_face().body[top : top + length, left : left + length]
    return np.asarray(cv2.resize(body, (side, side), interpolation=cv2.INTER_CUBIC), np.uint8)
