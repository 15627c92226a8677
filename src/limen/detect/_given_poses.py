"""Reading a table that says where the faces are: the user's own, or one from `limen detect`."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from limen.arrays import Floats
from limen.detect._writers import LANDMARK_COLUMNS
from limen.detect._yunet_poses import poses_of_rows
from limen.errors import InputError
from limen.faces import poses_of_boxes, poses_of_eyes
from limen.io import PathLike, is_video, numeric_column, read_labels

_BOX, _SHORT_BOX = ("x", "y", "width", "height"), ("x", "y", "w", "h")
_EYES = LANDMARK_COLUMNS[:4]
# The sets of columns that place a face, the best first.
_FORMS = (
    ((*_BOX, *LANDMARK_COLUMNS), poses_of_rows),
    (_EYES, poses_of_eyes),
    (_BOX, poses_of_boxes),
    (_SHORT_BOX, poses_of_boxes),
)


def read_poses(path: PathLike, names: Sequence[str]) -> dict[str, Floats]:
    """Return, for each file, a row of frame and pose for each of its faces."""
    table = read_labels(path, names, within=("frame", *_BOX, "w", "h", *LANDMARK_COLUMNS))
    for columns, convert in _FORMS:
        if {*columns} <= {*table}:
            poses = _poses(path, table, columns, convert)
            break
    else:
        raise InputError(
            f"{path}: a face needs the columns {', '.join(_BOX)}, or else {', '.join(_EYES)}."
        )
    has_video = table["image"].map(is_video).any()
    frames = numeric_column(table, "frame") if has_video else np.zeros(len(table))
    rows = np.column_stack([np.nan_to_num(frames), poses])
    return {str(name): rows[at] for name, at in table.groupby("image").indices.items()}


def _poses(
    path: PathLike,
    table: pd.DataFrame,
    columns: Sequence[str],
    convert: Callable[[Floats], Floats],
) -> Floats:
    numbers = np.column_stack([numeric_column(table, column) for column in columns])
    with np.errstate(invalid="ignore"):
        poses = convert(numbers)
    sound = (poses[:, 2] >= 4) & (np.abs(poses) < 1e5).all(axis=1)
    if columns[0] == "x":
        sound &= (numbers[:, 2:4] > 0).all(axis=1)
    if not sound.all():
        raise InputError(
            f"{path}, line {table.index[sound.argmin()]}: {', '.join(columns)} must all be given, "
            "in pixels, for a face at least 4 pixels wide."
        )
    return poses
