"""MediaPipe's older face mesh and iris networks, which stored models read faces with."""

import numpy as np

from limen.arrays import Floats, Pixels
from limen.faces._landmarks import EYE_CORNERS, Mesh, angle_of, placed, view_of
from limen.faces._litert import run_network
from limen.faces._poses import Poses

NETWORKS = ("face-mesh", "iris")
MESH_SIDE, EYE_SIDE = 192, 64
_EYE_VIEW = 2.3  # The side of the iris network's view, in widths of an eye.


def fit_mesh(image: Pixels, square: Poses, passes: int = 2) -> Mesh:
    """Fit 468 points in a square around a face. Each further pass looks where the last one says."""
    view = view_of(image, square, MESH_SIDE)
    points, presence = sorted(_run("face-mesh", view), key=len, reverse=True)
    mesh = Mesh(placed(points, square, MESH_SIDE), float(presence[0]), view, square)
    return mesh if passes == 1 else fit_mesh(image, mesh.next_square, passes - 1)


def fit_eyes(image: Pixels, mesh: Mesh) -> Floats:
    """Return (2, 17, 2) points in the picture, for the eye on its left and the one on its right.

    Points 0 to 8 run along the lower lid from the outer corner, 9 to 15 along the upper lid, and
    16 is the centre of the iris.
    """
    eyes = []
    for mirrored, (left, right) in enumerate(mesh.points[EYE_CORNERS]):
        side = _EYE_VIEW * np.linalg.norm(right - left)
        square = np.array([*(left + right)[:2] / 2, side, angle_of(right - left)])
        view = view_of(image, square, EYE_SIDE)
        iris, outline = sorted(_run("iris", view[:, ::-1] if mirrored else view), key=len)
        points = np.concatenate([outline[: 16 * 3], iris[:3]]).reshape(-1, 3)
        if mirrored:
            points[:, 0] = EYE_SIDE - points[:, 0]
        eyes.append(placed(points, square, EYE_SIDE)[:, :2])
    return np.array(eyes)


def _run(name: str, view: Pixels) -> list[Floats]:
    return run_network(name, view * np.float32(1 / 255))
