"""A face as the twelve controls with which stored models were trained. New ones use its states.

Left and right are the picture's. Angles are in degrees. The other controls are 0 on a typical
resting face, and about 1 at a full expression. NaN marks a part that could not be read.
"""

import cv2
import numpy as np

from limen.arrays import Floats, Pixels
from limen.faces._covered import covered
from limen.faces._mesh import Mesh, fit_eyes

CONTROLS = (
    *("left_lid", "right_lid", "gaze_x", "gaze_y", "brow_raise", "brow_knit"),
    *("lip_gap", "mouth_width", "mouth_corners", "yaw", "pitch", "roll"),
)
LIDS, GAZE, BROWS, MOUTH, HEAD = slice(0, 2), slice(2, 4), slice(4, 6), slice(6, 9), slice(9, 12)

# What is measured on a resting face, and its change at a full expression. Lengths are shares of
# the distance between the outer corners of the eyes.
_RESTING = np.array([0.090, 0.090, 0.003, 0.020, 0.233, 0.007, 0.020, 0.452, 0.166, 0, 4, 0])
_FULL = np.array([-0.060, -0.060, 0.20, 0.030, 0.12, 0.065, 0.30, 0.150, 0.105, 1, 1, 1])
_SURE, _PROFILE = 3.0, 62.0


def is_readable(mesh: Mesh) -> bool:
    """Say whether the mesh lies on a face, and not on one in profile."""
    return mesh.presence > _SURE and abs(_angles(_axes(mesh.points))[0]) < _PROFILE


def read_controls(image: Pixels, mesh: Mesh) -> Floats:
    """Return the controls of the face on which `mesh` was fitted, shape (12,)."""
    if not is_readable(mesh):
        return np.full(len(CONTROLS), np.nan)
    controls = measure(mesh, fit_eyes(image, mesh))
    eyes_hidden, mouth_hidden = covered(mesh)
    if eyes_hidden:
        controls[LIDS] = controls[GAZE] = controls[BROWS] = np.nan
    if mouth_hidden:
        controls[MOUTH] = np.nan
    return controls


def face_shape(mesh: Mesh) -> Floats:
    """Return the (468, 3) points facing ahead, with the eyes' outer corners one unit apart."""
    points = mesh.points - mesh.points[[33, 133, 362, 263]].mean(axis=0)
    return np.asarray(points @ _axes(points).T / _eye_span(mesh))


def measure(mesh: Mesh, eyes: Floats) -> Floats:
    """Return the controls that a mesh and its two eyes' points show."""
    axes, shape = _axes(mesh.points), face_shape(mesh)
    x, y, depth = shape.T
    across = axes[0, :2] / np.linalg.norm(axes[0, :2])
    eyes = eyes @ np.array([across, [-across[1], across[0]]]).T / _eye_span(mesh)
    lids = eyes[:, 3:6, 1].mean(axis=1) - eyes[:, 11:14, 1].mean(axis=1)
    iris = eyes[:, 16] - (eyes[:, 0] + eyes[:, 8]) / 2
    widths = np.abs(eyes[:, 8, 0] - eyes[:, 0, 0])
    gap = y[[14, 87, 317]].mean() - y[[13, 82, 312]].mean()
    # The mouth's width is set against three lengths, so that no one trait scales it.
    size = (1 + np.linalg.norm(shape[[454, 2]] - shape[[234, 10]], axis=1).sum()) / 3
    # A smile pulls the corners up and back.
    lift = y[[13, 14]].mean() - y[[61, 291]].mean()
    measured = [
        *lids,
        iris[:, 0].sum() / widths.sum(),
        -iris[:, 1].mean(),
        -y[[105, 334, 66, 296, 52, 282]].mean(),
        _furrows(mesh),
        gap,
        (x[291] - x[61]) / size,
        lift + depth[[61, 291]].mean() - depth[[13, 14, 0, 17]].mean(),
        *_angles(axes),
    ]
    controls = (measured - _RESTING) / _FULL
    # A dropped jaw lowers the middle of the mouth too. That is a smile only if the mouth is wide.
    gap, width, corners = controls[MOUTH]
    controls[MOUTH.stop - 1] -= np.clip(5 * gap - 0.5, 0, 1) * max(0, corners - max(0, 1.3 * width))
    return np.asarray(controls)


def _furrows(mesh: Mesh) -> float:
    """Return the contrast of upright creases between the brows. The mesh itself misses a frown."""
    above, below, left, right = mesh.in_view(mesh.points[[9, 8, 33, 263], :2])
    span = float(np.linalg.norm(right - left))
    size, centre = (max(5, int(0.2 * span)), max(1, int(0.16 * span))), (above + below) / 2
    patch = cv2.getRectSubPix(mesh.view, size, (centre[0], centre[1] - 0.03 * span))
    profile, across = np.log(patch.mean(axis=(0, 2)) + 5), np.linspace(-1, 1, size[0])
    return float(np.std(profile - np.polyval(np.polyfit(across, profile, 2), across)))


def _eye_span(mesh: Mesh) -> float:
    return float(np.linalg.norm(mesh.points[263] - mesh.points[33]))


def _axes(points: Floats) -> Floats:
    """Return the head's right, down and back as rows, from points that expressions leave alone."""
    right = points[[263, 362, 454, 323, 356]].sum(0) - points[[33, 133, 234, 93, 127]].sum(0)
    right /= np.linalg.norm(right)
    down = points[[2, 98, 327, 164]].sum(0) - points[[10, 151, 109, 338]].sum(0)
    down -= down @ right * right
    down /= np.linalg.norm(down)
    return np.array([right, down, np.cross(right, down)])


def _angles(axes: Floats) -> Floats:
    right, down, back = axes
    turns = np.arcsin(right[2]), np.arctan2(-down[2], back[2]), np.arctan2(right[1], right[0])
    return np.asarray(np.degrees(turns))
