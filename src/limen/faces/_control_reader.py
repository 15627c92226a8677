"""Reading the controls of a face in a photo, or in the frames of a video."""

import numpy as np

from limen.arrays import Floats, Pixels
from limen.faces._controls import is_readable, read_controls
from limen.faces._mesh import Mesh, fit_mesh
from limen.faces._poses import Poses

# The mesh's first view, in sides of a finder's pose or of a tight crop.
_AROUND_POSE, _AROUND_CROP = 1.6, 1.4


def mesh_at(image: Pixels, pose: Poses | None, passes: int = 2) -> Mesh:
    """Fit the mesh to the face at `pose`. With none, the picture is a tight crop of one face."""
    height, width = image.shape[:2]
    whole = np.array([width / 2, height / 2, _AROUND_CROP * min(height, width), 0])
    return fit_mesh(image, whole if pose is None else pose * [1, 1, _AROUND_POSE, 1], passes)


def controls_at(image: Pixels, pose: Poses | None = None) -> Floats:
    """Return the twelve controls of the face at `pose` in a grey or RGB picture, or of a crop."""
    return read_controls(image, mesh_at(image, pose))


class ClipReader:
    """Reads one face in successive frames, each time starting from where it was."""

    def __init__(self) -> None:
        self._square: Poses | None = None

    def read(self, frame: Pixels, pose: Poses | None) -> Floats:
        """Return the controls, as `controls_at` does. They are NaN if `pose` is."""
        last, self._square = self._square, None
        if pose is not None and np.isnan(pose[0]):
            return np.full(12, np.nan)
        if last is not None and pose is not None and np.hypot(*(last - pose)[:2]) > pose[2] / 3:
            last = None
        mesh = None if last is None else fit_mesh(frame, last, passes=1)
        if mesh is None or not is_readable(mesh):
            mesh = mesh_at(frame, pose)
        if is_readable(mesh):
            # Holding the view still through small moves keeps its jitter out of the controls.
            moved = np.abs(mesh.next_square - mesh.square) / [*[mesh.square[2]] * 3, 1]
            self._square = mesh.square if moved.max() < 0.03 else mesh.next_square
        return read_controls(frame, mesh)
