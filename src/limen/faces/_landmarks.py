"""MediaPipe's Face Landmarker: from a picture to 478 points on a face, and to named actions."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from limen.arrays import Floats, Pixels
from limen.faces._litert import run_network
from limen.faces._poses import Poses, cut_face

LANDMARKER = "face-landmarker"
N_POINTS, N_ACTIONS = 478, 52
_SIDE = 256
_STRIDE = 3  # Sampling a large face more finely would cost a third as much as the network.
_FACE_VIEW = 1.5  # The side of a network's view, in widths of a face.

# Points, from left to right. Of a pair, the first is on the picture's left.
UPPER_LIDS = np.array([[246, 161, 160, 159, 158, 157, 173], [398, 384, 385, 386, 387, 388, 466]])
LOWER_LIDS = np.array([[7, 163, 144, 145, 153, 154, 155], [382, 381, 380, 374, 373, 390, 249]])
EYE_CORNERS = np.array([[33, 133], [362, 263]])
IRISES = np.array([468, 473])
UPPER_LIP = np.array([191, 80, 81, 82, 13, 312, 311, 310, 415])
LOWER_LIP = np.array([95, 88, 178, 87, 14, 317, 402, 318, 324])
MOUTH_CORNERS = np.array([78, 308])

# What the network of actions takes.
_FOR_ACTIONS = np.array(
    """0 1 4 5 6 7 8 10 13 14 17 21 33 37 39 40 46 52 53 54 55 58 61 63 65 66 67 70 78 80 81 82 84
    87 88 91 93 95 103 105 107 109 127 132 133 136 144 145 146 148 149 150 152 153 154 155 157 158
    159 160 161 162 163 168 172 173 176 178 181 185 191 195 197 234 246 249 251 263 267 269 270 276
    282 283 284 285 288 291 293 295 296 297 300 308 310 311 312 314 317 318 321 323 324 332 334 336
    338 356 361 362 365 373 374 375 377 378 379 380 381 382 384 385 386 387 388 389 390 397 398 400
    402 405 409 415 454 466 468 469 470 471 472 473 474 475 476 477""".split(),  # noqa: SIM905
    dtype=int,
)


@dataclass(frozen=True)
class Mesh:
    """`points` (x, y, depth) in the picture's pixels, and the logit of there being a face.

    `view` is the RGB square that the network saw, and `square` its pose in the picture.
    """

    points: Floats
    presence: float
    view: Pixels
    square: Poses

    @cached_property
    def next_square(self) -> Poses:
        """The view that suits these points: centred on them, with the eyes level."""
        roll = angle_of(self.points[263] - self.points[33])
        upright = self.points[:, :2] @ _turning(roll)
        low, high = upright.min(axis=0), upright.max(axis=0)
        centre = _turning(roll) @ (low + high) / 2
        return np.array([*centre, _FACE_VIEW * (high - low).max(), roll])

    def in_view(self, points: Floats) -> Floats:
        """Return where (n, 2) points of the picture lie in `view`."""
        offsets = (points - self.square[:2]) @ _turning(self.square[3])
        return np.asarray((offsets / self.square[2] + 0.5) * len(self.view))


def fit_landmarks(image: Pixels, square: Poses, passes: int = 2) -> Mesh:
    """Fit the points in a square around a face. Each further pass looks where the last one says."""
    view = view_of(image, square, _SIDE, _STRIDE)
    scaled = view * np.float32(1 / 255)
    points, presence, _ = run_network(LANDMARKER, scaled, "face_landmarks_detector.tflite")
    mesh = Mesh(placed(points, square, _SIDE), float(presence[0]), view, square)
    return mesh if passes == 1 else fit_landmarks(image, mesh.next_square, passes - 1)


def actions_of(mesh: Mesh) -> Floats:
    """Return the 52 actions, from 0 to 1, in the order of MediaPipe's blendshapes."""
    upright = mesh.in_view(mesh.points[_FOR_ACTIONS, :2]).astype(np.float32)
    return run_network(LANDMARKER, upright, "face_blendshapes.tflite")[0]


def view_of(image: Pixels, square: Poses, side: int, stride: float = 2) -> Pixels:
    """Return the RGB square that a network is given."""
    view = cut_face(image, square, (side, side), stride=stride)
    return view if view.ndim == 3 else np.asarray(cv2.cvtColor(view, cv2.COLOR_GRAY2RGB))


def placed(points: Floats, square: Poses, side: int) -> Floats:
    """Return where a network's points lie in the picture from which its view was cut."""
    found = (points.reshape(-1, 3) / side - [0.5, 0.5, 0]) * square[2]
    found[:, :2] = found[:, :2] @ _turning(square[3]).T + square[:2]
    return found


def angle_of(step: Floats) -> float:
    return float(np.arctan2(step[1], step[0]))


def _turning(angle: float) -> Floats:
    cosine, sine = np.cos(angle), np.sin(angle)
    return np.array([[cosine, -sine], [sine, cosine]])
