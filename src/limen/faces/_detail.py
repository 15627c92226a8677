"""A face's detail: the network's actions, its shape, and the creases of its skin.

Shape and skin are each the mean of the face's two halves. That halves what is stored, and it takes
out side light and much of what marks one person.
"""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.spatial import Delaunay

from limen.arrays import Floats
from limen.faces._average import average_face
from limen.faces._landmarks import IRISES, N_ACTIONS, Mesh

# The patch of skin that is read, in eye spans: its top, and its cells to a span.
PATCH_TOP, PATCH_SCALE = -0.55, 28
PATCH_ROWS, PATCH_COLUMNS = 48, 18  # Of one half.
_N_HALF = 253  # The points in the middle and on one side.
ACTIONS = slice(0, N_ACTIONS)
SHAPE = slice(ACTIONS.stop, ACTIONS.stop + 2 * _N_HALF)
SKIN = slice(SHAPE.stop, SHAPE.stop + PATCH_ROWS * PATCH_COLUMNS)
N_DETAIL = SKIN.stop
_WIDE_BLUR = 3.5  # In cells. What it leaves is the light, and the colour of the skin.


def detail_of(
    mesh: Mesh, shape: Floats, actions: Floats, yaw: float, size: tuple[int, ...]
) -> NDArray[np.float16]:
    """Return the detail of a face, whose points set against the average face are `shape`."""
    parts = actions, half_shape(shape - average_face().rest), _creases(mesh, yaw, size).ravel()
    return np.concatenate(parts).astype(np.float16)


def half_shape(movement: Floats) -> Floats:
    """Return the `SHAPE` part of a detail, for a (..., 478, 3) movement of the points."""
    flat = movement[..., :2]
    both = (flat + flat[..., average_face().mirror, :] * [-1, 1]) / 2
    return np.asarray(both[..., _half(), :].reshape(*flat.shape[:-2], -1))


def whole_shape(half: Floats) -> Floats:
    """Return the (478, 2) movement that the `SHAPE` part of a detail stands for."""
    whole = np.zeros((len(average_face().rest), 2))
    whole[average_face().mirror[_half()]] = half.reshape(-1, 2) * [-1, 1]
    whole[_half()] = half.reshape(-1, 2)
    return whole


def patch_cells() -> Floats:
    """Return the (rows, 2 * columns, 2) places of the patch's cells on the average face's skin."""
    across = (np.arange(-PATCH_COLUMNS, PATCH_COLUMNS) + 0.5) / PATCH_SCALE
    return np.dstack(np.meshgrid(across, PATCH_TOP + (np.arange(PATCH_ROWS) + 0.5) / PATCH_SCALE))


def _creases(mesh: Mesh, yaw: float, size: tuple[int, ...]) -> Floats:
    """Return the skin's log grey less a wide blur, from the halves that the camera sees."""
    weights = _cell_weights()
    grid = (PATCH_ROWS, 2 * PATCH_COLUMNS)
    places = weights @ mesh.points[:, :2]
    inside = ((places > 0) & (places < size[1::-1])).all(axis=1) & (weights.sum(axis=1) > 0)
    seen = inside.reshape(grid).astype(np.float32)
    grey = cv2.GaussianBlur(cv2.cvtColor(mesh.view, cv2.COLOR_RGB2GRAY), (5, 5), 1.3)
    in_view = (mesh.in_view(places) - 0.5).astype(np.float32).reshape(*grid, 2)
    skin = np.log(cv2.remap(grey, in_view, None, cv2.INTER_LINEAR) + np.float32(12))  # type: ignore[call-overload]
    light, share = (cv2.GaussianBlur(part, (0, 0), _WIDE_BLUR) for part in (skin * seen, seen))
    creases = skin - light / (share + 1e-6)
    seen[:, PATCH_COLUMNS:] *= np.clip(0.5 - yaw / 50, 0.01, 0.99)
    seen[:, :PATCH_COLUMNS] *= np.clip(0.5 + yaw / 50, 0.01, 0.99)
    total, count = ((part + part[:, ::-1])[:, PATCH_COLUMNS:] for part in (creases * seen, seen))
    return np.asarray(total / (count + 1e-6))


@cache
def _half() -> NDArray[np.intp]:
    mirror = average_face().mirror
    return np.flatnonzero(mirror >= np.arange(len(mirror)))


@cache
def _cell_weights() -> csr_array:
    """Return each cell's place as weights on the points. A cell off the face has none."""
    face = average_face()
    cells = patch_cells().reshape(-1, 2)
    net = Delaunay(face.layout[: IRISES[0], :2])
    within = net.find_simplex(cells)
    on = np.flatnonzero(within >= 0)
    maps = net.transform[within[on]]
    shares = np.einsum("nij,nj->ni", maps[:, :2], cells[on] - maps[:, 2])
    shares = np.column_stack([shares, 1 - shares.sum(axis=1)])
    where = np.repeat(on, 3), net.simplices[within[on]].ravel()
    return csr_array((shares.ravel(), where), shape=(len(cells), len(face.rest)))
