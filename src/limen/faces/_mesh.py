"""MediaPipe's face mesh and iris networks: from a picture to points on the face."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from limen.arrays import Floats, Pixels
from limen.faces._poses import Poses, cut_face
from limen.weights import model_path

NETWORKS = ("face-mesh", "iris")
MESH_SIDE, EYE_SIDE = 192, 64
# The corners of the eye on the picture's left, and of the one on its right.
EYE_CORNERS = ((33, 133), (362, 263))
# The sides of the networks' views, in widths of a face and of an eye.
_FACE_VIEW, _EYE_VIEW = 1.5, 2.3

_loaded, _silencing = threading.local(), threading.Lock()


@dataclass(frozen=True)
class Mesh:
    """468 `points` (x, y, depth) in the picture's pixels, and the logit of there being a face.

    `view` is the RGB square that the network saw, and `square` its pose in the picture.
    """

    points: Floats
    presence: float
    view: Pixels
    square: Poses

    @property
    def next_square(self) -> Poses:
        """The view that suits these points: centred on them, with the eyes level."""
        roll = _angle(self.points[263] - self.points[33])
        upright = self.points[:, :2] @ _turning(roll)
        low, high = upright.min(axis=0), upright.max(axis=0)
        centre = _turning(roll) @ (low + high) / 2
        return np.array([*centre, _FACE_VIEW * (high - low).max(), roll])

    def in_view(self, points: Floats) -> Floats:
        """Return where (n, 2) points of the picture lie in `view`."""
        offsets = (points - self.square[:2]) @ _turning(self.square[3])
        return np.asarray((offsets / self.square[2] + 0.5) * MESH_SIDE)


def fit_mesh(image: Pixels, square: Poses, passes: int = 2) -> Mesh:
    """Fit the mesh in a square around a face. Each further pass looks where the last one says."""
    view = _view(image, square, MESH_SIDE)
    points, presence = sorted(_run("face-mesh", view), key=len, reverse=True)
    mesh = Mesh(_placed(points, square, MESH_SIDE), float(presence[0]), view, square)
    return mesh if passes == 1 else fit_mesh(image, mesh.next_square, passes - 1)


def fit_eyes(image: Pixels, mesh: Mesh) -> Floats:
    """Return (2, 17, 2) points in the picture, for the eye on its left and the one on its right.

    Points 0 to 8 run along the lower lid from the outer corner, 9 to 15 along the upper lid, and
    16 is the centre of the iris.
    """
    eyes = []
    for mirrored, corners in enumerate(EYE_CORNERS):
        left, right = mesh.points[list(corners)]
        side = _EYE_VIEW * np.linalg.norm(right - left)
        square = np.array([*(left + right)[:2] / 2, side, _angle(right - left)])
        view = _view(image, square, EYE_SIDE)
        iris, outline = sorted(_run("iris", view[:, ::-1] if mirrored else view), key=len)
        points = np.concatenate([outline[: 16 * 3], iris[:3]]).reshape(-1, 3)
        if mirrored:
            points[:, 0] = EYE_SIDE - points[:, 0]
        eyes.append(_placed(points, square, EYE_SIDE)[:, :2])
    return np.array(eyes)


def _view(image: Pixels, square: Poses, side: int) -> Pixels:
    view = cut_face(image, square, (side, side), stride=2)
    return view if view.ndim == 3 else np.asarray(cv2.cvtColor(view, cv2.COLOR_GRAY2RGB))


def _placed(points: Floats, square: Poses, side: int) -> Floats:
    placed = (points.reshape(-1, 3) / side - [0.5, 0.5, 0]) * square[2]
    placed[:, :2] = placed[:, :2] @ _turning(square[3]).T + square[:2]
    return placed


def _angle(step: Floats) -> float:
    return float(np.arctan2(step[1], step[0]))


def _turning(angle: float) -> Floats:
    cosine, sine = np.cos(angle), np.sin(angle)
    return np.array([[cosine, -sine], [sine, cosine]])


def _run(name: str, view: Pixels) -> list[Floats]:
    network, source, results = _network(name)
    network.set_tensor(source, view[None] * np.float32(1 / 255))
    network.invoke()
    return [network.get_tensor(index).ravel() for index in results]


def _network(name: str) -> Any:
    """Return this thread's interpreter, and the indices of its input and outputs."""
    if name not in vars(_loaded):
        from ai_edge_litert.interpreter import Interpreter

        network = Interpreter(model_content=model_path(name).read_bytes(), num_threads=1)
        with _no_error_output():  # LiteRT announces its back end, and has no setting for that.
            network.allocate_tensors()
        results = [output["index"] for output in network.get_output_details()]
        vars(_loaded)[name] = network, network.get_input_details()[0]["index"], results
    return vars(_loaded)[name]


@contextmanager
def _no_error_output() -> Iterator[None]:
    with _silencing, Path(os.devnull).open("w") as nowhere:
        before = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(before, 2)
            os.close(before)
