"""Which rows of a training set must stay on one side of every split."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from limen.classify._places import Place
from limen.io import class_column, is_video, numeric_column, with_spellings

_log = logging.getLogger(__name__)

#: What `label map` says of the released file that a label was given to.
SHARING = ("released", "shared_by", "fit")

_LARGEST_GROUP = 0.2  # As a share of the rows.
_TOGETHER = ("person", "source")
_OFF = "--group image turns that off."
_FEWEST = 3  # Groups, for tuning.


def read_groups(table: pd.DataFrame, group: str | None, target: str) -> NDArray[np.str_]:
    """Return each row's group. A row with an empty cell stays with the rest of its file.

    With no `group`, rows are joined by any of `person`, `source` and the file.
    """
    files = np.array([Place.parse(name).file for name in table["image"]])
    table = with_spellings(table, _TOGETHER).assign(image=files)
    names = [group] if group else [n for n in _TOGETHER if n in table and n != target.lower()]
    has_videos = any(map(is_video, files))
    if group is None:
        if "person" in names and not has_videos and _people(table, files) < _FEWEST:
            _log.warning("There are too few people to keep apart. Figures hold only for them.")
            names.remove("person")
        for name in names:
            _log.warning(f"Images with the same '{name}' stay together. {_OFF}")
        if "person" not in names and has_videos:
            _log.warning("There is no column 'person', so each video is taken for one person.")
    cells = [class_column(table, name, identifiers=True) for name in names]
    columns = [np.where(column == "", files, column) for column in cells] or [files]
    if group is not None:
        return columns[0]
    return _joined(*columns, files)


class SharedLabels(NamedTuple):
    """The columns that keep shared labels from crossing a split, and what to tell the user."""

    columns: dict[str, NDArray[np.str_]]
    note: str


def shared_labels(table: pd.DataFrame, groups: NDArray[np.str_]) -> SharedLabels | None:
    """Find the rows of `label map`'s table whose label was given to one blend of them all.

    Their groups are joined if that leaves enough groups. But where each person is in many blends,
    it would join everyone, and the column `shared` has the splits keep both apart instead.
    """
    if "released" not in table:
        return None
    cells = table["released"].to_numpy(str)
    blends = np.where(cells == "", table["image"].to_numpy(str), cells)
    members = pd.Series(table["image"].to_numpy()).groupby(blends).transform("nunique").to_numpy()
    if "shared_by" in table:
        members = np.fmax(members, numeric_column(table, "shared_by"))
    if members.max() < 2:
        return None
    note = (
        f"Accuracy is against shared labels: each was given to a blend of about "
        f"{np.median(members[members > 1]):.0f} faces, and may not fit every one. "
        "No blend's members are on both sides of a split. For the true accuracy, test on labels of "
        "the originals."
    )
    joined = _joined(groups, blends)
    if np.unique(joined, return_counts=True)[1].max() <= _LARGEST_GROUP * len(joined):
        return SharedLabels({"group": joined}, note)
    return SharedLabels({"shared": blends}, note)


def _joined(*columns: NDArray[np.str_]) -> NDArray[np.str_]:
    """Return groups, named from the first column, in which rows with any value in common meet."""
    rows = np.arange(len(columns[0]))
    firsts = [pd.Series(rows).groupby(each).transform("first") for each in columns]
    links = np.ones(len(rows) * len(firsts)), (np.tile(rows, len(firsts)), np.concatenate(firsts))
    parts = connected_components(coo_array(links, shape=(len(rows),) * 2), directed=False)[1]
    return np.asarray(columns[0][np.unique(parts, return_index=True)[1]][parts])


def _people(table: pd.DataFrame, files: NDArray[np.str_]) -> int:
    cells = class_column(table, "person", identifiers=True)
    return len(np.unique(np.where(cells == "", files, cells)))
