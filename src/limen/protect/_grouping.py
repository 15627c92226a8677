"""Taking each subfolder for a person, and doubting that where the pictures do not bear it out.

A wrong grouping flatters an audit: a matcher that names the right face under another name, or
cannot link two strangers who share a folder, is scored as having failed.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from limen.arrays import Floats
from limen.audit import Subjects, View
from limen.io import PathLike
from limen.protect._labelled import Labelled

PEOPLE_FILE = "people.csv"
PERSON = "person"

_NOT_A_PERSON = re.compile(
    r"(?:day|week|month|session|sitting|visit|batch|take|run|trial|part|fold|cam|camera|scene)s?"
    r"[\s_.-]*\d+|(?:19|20)\d\d[_.-]\d\d?[_.-]\d\d?.*|train|test|val|valid|validation",
    re.IGNORECASE,
)
_FEWEST = 8  # Folders, for their likeness to mean anything.
_FEWEST_TO_PASS, _OWN_FOLDER_OF_FEW_WINS = 4, 0.65  # With fewer, only the plainest case shows.
_AS_LIKE = "many faces are as like those of another subfolder as those of their own"
# Rightly grouped news photos give 0.86, 3.3 and 0.8; one person under several names gives about
# 0.5 and 6; strangers in one folder give 0.5.
_OWN_FOLDER_WINS, _TWIN_DISTANCE, _SAME_SHAPE = 0.78, 5.0, 0.65


@dataclass(frozen=True)
class Grouping:
    """`table` has each `image` and its `person`, which is empty for a file in no subfolder."""

    table: pd.DataFrame

    @classmethod
    def of(cls, names: Sequence[str]) -> "Grouping":
        people = [name.partition("/")[0] if "/" in name else "" for name in names]
        return cls(pd.DataFrame({"image": names, PERSON: people}))

    @property
    def _sizes(self) -> pd.Series:
        return self.table[PERSON][self.table[PERSON] != ""].value_counts().sort_index()

    def labelled(self, images: PathLike) -> Labelled:
        """Return the rows to audit. A loose file counts as a person of its own."""
        table = self.table
        people = table[PERSON].mask(table[PERSON] == "", "/" + table["image"])
        places = table[["image"]].assign(start_s=np.nan, end_s=np.nan)
        return Labelled(places, table[[]], people.to_frame(), people, str(images))

    def sentence(self) -> str:
        sizes = self._sizes
        if sizes.empty:
            return f"No file is in a subfolder, so nobody is named in {PEOPLE_FILE}."
        listed = [f"{name} ({count:,})" for name, count in sizes.head(5).items()]
        if len(sizes) > len(listed):
            listed.append("…")
        return (
            f"Each subfolder was taken for one person, {len(sizes):,} in all: {', '.join(listed)}"
            f". The grouping is in {PEOPLE_FILE}."
        )

    def doubt(self, subjects: Subjects, clear: View) -> str | None:
        """Say why the subfolders may not be one person each, given the clear faces."""
        if loose := int((self.table[PERSON] == "").sum()):
            return f"{loose:,} of the files are in no subfolder, and may show anyone"
        for name in filter(_NOT_A_PERSON.fullmatch, self._sizes.index):
            return f"'{name}' does not look like the name of a person"
        halves = _halves(subjects)
        if len(halves) < _FEWEST_TO_PASS:
            return None
        joined = _unit(np.hstack([_centred(rows) for rows in clear.own.values()]))
        first, second = _means(joined, halves)
        if len(halves) < _FEWEST:
            return _AS_LIKE if _own_folder_wins(first, second) < _OWN_FOLDER_OF_FEW_WINS else None
        shapes = np.inner(*_means(_centred(clear.own["mesh"]), halves))
        if np.mean(shapes.diagonal()[:, None] > shapes) < _SAME_SHAPE:
            return "the faces in one subfolder are hardly more alike than those of strangers"
        if _own_folder_wins(first, second) < _OWN_FOLDER_WINS or _has_twins(first + second):
            return _AS_LIKE
        return None


def _halves(subjects: Subjects) -> list[tuple[np.ndarray, np.ndarray]]:
    """Split each person's rows in two at random, with no file in both unless it is the only one."""
    rng, halves = np.random.default_rng(subjects.seed), []
    for rows in pd.Series(subjects.people).groupby(subjects.people).indices.values():
        files = rng.permutation(np.unique(subjects.sources[rows]))
        first = np.isin(subjects.sources[rows], files[::2])
        first = np.arange(len(rows)) < len(rows) // 2 if len(files) == 1 else first
        if len(rows) > 1:
            halves.append((rows[first], rows[~first]))
    return halves


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9))


def _centred(rows: Floats) -> Floats:
    return _unit(rows[:, :100] - rows[:, :100].mean(axis=0))


def _means(rows: Floats, halves: Sequence[tuple[np.ndarray, np.ndarray]]) -> list[Floats]:
    return [_unit(np.array([rows[pair[side]].sum(axis=0) for pair in halves])) for side in (0, 1)]


def _own_folder_wins(first: Floats, second: Floats) -> float:
    """Return how often a folder's other half is nearer to it than to its nearest neighbour.

    If the neighbour is the same person, that is a toss of a coin.
    """
    wins, own = [], np.arange(len(first))
    for known, asked in ((first, second), (second, first)):
        neighbour = (known @ known.T - 9 * np.eye(len(own))).argmax(axis=1)
        likeness = asked @ known.T
        wins.append(likeness[own, own] > likeness[own, neighbour] + 1e-5)
    return float(np.mean(wins))


def _has_twins(folders: Floats) -> bool:
    """Say whether most folders have a neighbour that is far too like them for chance."""
    likeness = folders @ folders.T
    others = likeness[~np.eye(len(folders), dtype=bool)].reshape(len(folders), -1)
    usual = np.median(others)
    spread = 1.48 * np.median(np.abs(others - usual))
    return bool(np.median(others.max(axis=1)) > usual + _TWIN_DISTANCE * spread)
