"""The one public face, and how any other face is set against it.

It is the average of the 102 people of the Face Research Lab London Set (DeBruine and Jones 2017,
CC BY 4.0), and `tools/average_face.py` makes its file. Lengths are in eye spans: the distance
between the outer corners of the eyes. x runs to the picture's right, y down, and depth away.
"""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from limen.arrays import Floats, Pixels

# The skin's picture: its top left corner, and its pixels to an eye span.
SKIN_CORNER, SKIN_SCALE = np.array([-1.5, -1.6]), 120
# The same for the pictures of an eyeball and of teeth, which are centred.
PART_SCALE = 200

# Points that expressions leave alone: forehead, temples, the corners of the eyes, the nose.
STILL = np.array(
    [10, 109, 338, 67, 297, 21, 251, 162, 389, 127, 356, 234, 454, 93, 323, 33, 263, 133, 362,
     168, 6, 197, 195, 5, 4]
)  # fmt: skip


@dataclass(frozen=True)
class AverageFace:
    """`rest` is the 478 points at rest, and `mirror` the index of each one's opposite.

    The head's `triangles` join the corners in `layout`, where they lie on the picture `skin`.
    Those are the points with the mouth open, then corners for lashes and hair, each of which
    moves by its row of `follow`. `rig` has the points' movement for each of `rig_names`, and
    `smile` the log of the skin's change in a smile. `body` is the picture behind the head.
    """

    rest: Floats
    mirror: NDArray[np.int32]
    layout: Floats
    follow: Floats
    triangles: NDArray[np.int32]
    rig: Floats
    rig_names: NDArray[np.str_]
    skin: Pixels
    smile: Floats
    body: Pixels
    eyeball: Pixels
    upper_teeth: Pixels
    lower_teeth: Pixels


@cache
def average_face() -> AverageFace:
    with (files("limen.faces") / "average_face.npz").open("rb") as file, np.load(file) as saved:
        return AverageFace(**saved)


def fit_rigidly(points: Floats, reference: Floats) -> tuple[Floats, Floats, float]:
    """Move, turn and scale `points` so that the still ones lie nearest to the reference's.

    Returns the moved points, the rotation that takes the reference's rows to the face's, and the
    face's size in units of the reference's.
    """
    centre, target = points[STILL].mean(axis=0), reference[STILL].mean(axis=0)
    own, wanted = points[STILL] - centre, reference[STILL] - target
    left, strengths, right = np.linalg.svd(wanted.T @ own)
    rotation, size = left @ right, float(strengths.sum() / np.square(wanted).sum())
    return (points - centre) @ rotation.T / size + target, rotation, size


def angles_of(rotation: Floats) -> Floats:
    """Return yaw (to the picture's right), pitch (up) and roll (clockwise), in degrees."""
    right, down, back = rotation
    turns = np.arcsin(right[2]), np.arctan2(-down[2], back[2]), np.arctan2(right[1], right[0])
    return np.asarray(np.degrees(turns))


def rotation_of(angles: Floats) -> Floats:
    """Undo `angles_of`."""
    (a, b, c), (x, y, z) = np.cos(np.radians(angles)), np.sin(np.radians(angles))
    yaw = np.array([[a, 0, x], [0, 1, 0], [-x, 0, a]])
    pitch = np.array([[1, 0, 0], [0, b, -y], [0, y, b]])
    roll = np.array([[c, z, 0], [-z, c, 0], [0, 0, 1]])
    return np.asarray(pitch @ yaw @ roll)
