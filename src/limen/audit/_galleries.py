"""Naming the people in a shared file, from clear faces that are not in it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from limen.arrays import Floats, Rows

_COMPONENTS = 64
_CHANGE = "nearest change from a person's mean"


class Description(NamedTuple):
    """The same numbers about each `clear` face and each `shown` file. An unread row is NaN.

    `of_looks` says that they tell how a face looks, and not only what it does.
    """

    clear: Floats
    shown: Floats
    of_looks: bool = True


@dataclass(frozen=True)
class Members:
    """For each face: its file, its person, its recording or photo, and its batch, as numbers.

    A person's faces are in the order of their originals' names, and then of time.
    """

    files: Rows
    people: Rows
    sources: Rows
    batches: Rows

    def take(self, rows: Rows) -> "Members":
        return Members(*(column[rows] for column in vars(self).values()))


@dataclass(frozen=True)
class Rankings:
    """How like each of the `people` each file is, as (files, people) for each matcher.

    `faces` are those that can be tested, and `places` their files' rows in each matrix.
    """

    people: Rows
    faces: Rows
    places: Rows
    similarities: dict[str, Floats]


def rank_people(members: Members, described: Description, seed: int) -> Rankings | None:
    """Compare each file with everyone's faces outside it. None if too few people have any.

    A person in the file is known by their other recordings. Everyone else loses one recording
    too, from the same place in their series. Otherwise only those who are not in a file of smiles
    would have a smile to compare, and every matcher would do worse than guessing.
    """
    rows = np.flatnonzero(~np.isnan(described.clear).any(axis=1))
    rows = rows[np.bincount(members.people[rows], minlength=1)[members.people[rows]] > 1]
    known, people = np.unique(members.people[rows], return_inverse=True)
    tested = np.asarray(~np.isnan(described.shown).any(axis=1))[members.files[rows]]
    files, places = np.unique(members.files[rows[tested]], return_inverse=True)
    if len(np.unique(people[tested])) < 2:
        return None
    clear, shown = _leading(described.clear[rows], described.shown[files])
    slots = _slots(people, members.sources[rows], clear)
    n_slots = pd.Series(slots).groupby(people).max().to_numpy() + 1
    spaces, rng = _spaces(clear, people), np.random.default_rng(seed)
    galleries = {name: clear @ axes for name, axes in spaces.items()}
    found = defaultdict(list)
    for place, probe in enumerate(shown):
        inside = np.flatnonzero(tested)[places == place]
        like = rng.choice(inside, len(known))
        dropped = ((slots[like] + rng.random(len(known))) / n_slots[people[like]] * n_slots) // 1
        dropped[people[inside]] = slots[inside]
        outside = slots != dropped[people]
        for space, axes in spaces.items():
            matched = _match(space, probe @ axes, galleries[space][outside], people[outside])
            for name, similarity in matched:
                found[name].append(similarity)
    similarities = {name: np.array(each) for name, each in found.items()}
    if len(rows) < 3 * len(known):  # One face is no change from a mean.
        del similarities[_CHANGE]
    return Rankings(known, rows[tested], places, similarities)


def _match(space: str, probe: Floats, faces: Floats, people: Rows) -> Iterator[tuple[str, Floats]]:
    """Yield the matchers of one space, each with a similarity for every person."""
    order = np.argsort(people, kind="stable")
    faces, people = faces[order], people[order]
    _, starts, counts = np.unique(people, return_index=True, return_counts=True)
    means = np.add.reduceat(faces, starts) / counts[:, None]

    def nearest(among: Floats) -> Floats:
        distances = np.square(among - probe).sum(axis=1)
        return np.asarray(among[np.lexsort((distances, people))[starts]])

    def compared(candidates: Floats) -> Floats:
        """Return the cosines, once the candidates' mean is removed."""
        centre = candidates.mean(axis=0)
        offsets, own = candidates - centre, probe - centre
        lengths = np.linalg.norm(offsets, axis=1) * np.linalg.norm(own)
        return np.asarray(offsets @ own / (lengths + 1e-12))

    if space != "lasting traits":
        yield f"nearest face, {space}", compared(nearest(faces))
    if space == "whitened":
        yield _CHANGE, compared(nearest(faces - means[people]))
    else:
        yield f"mean face, {space}", compared(means)


def _leading(clear: Floats, shown: Floats) -> tuple[Floats, Floats]:
    """Return both on the clear faces' leading components, each less its own mean."""
    clear, shown = clear - clear.mean(axis=0), shown - shown.mean(axis=0)
    axes = randomized_svd(clear, min(_COMPONENTS, *clear.shape), n_iter=2, random_state=0)[2].T
    return clear @ axes, shown @ axes


def _spaces(clear: Floats, people: Rows) -> dict[str, Floats]:
    """Return the axes of each space in which faces are compared."""
    variances, size = clear.var(axis=0), clear.shape[1]
    within = _less_own_mean(clear, people)
    freedom = len(clear) - people.max() - 1
    scatter = within.T @ within / freedom
    scatter += (scatter.diagonal().mean() * (0.05 + size / freedom) + 1e-12) * np.eye(size)
    return {
        "as it is": np.eye(size),
        "whitened": np.diag((variances + 0.1 * variances.mean() + 1e-12) ** -0.5),
        "lasting traits": np.linalg.inv(np.linalg.cholesky(scatter)).T,
    }


def _less_own_mean(faces: Floats, people: Rows) -> Floats:
    return np.asarray(faces - pd.DataFrame(faces).groupby(people).transform("mean"))


def _slots(people: Rows, sources: Rows, clear: Floats) -> Rows:
    """Number each person's recordings from 0. An only recording counts as two, its halves."""
    by_person = pd.Series(sources).groupby(people)
    count = by_person.transform("size").to_numpy()
    halves = by_person.cumcount().to_numpy() >= count / 2
    slots = np.where(by_person.transform("nunique") > 1, by_person.rank(method="dense") - 1, halves)
    if (pairs := count == 2).sum() >= 20:
        # If everyone's two photos differ in one and the same way, that orders them, whatever their
        # names. Where they differ by chance, such an order would itself link the two.
        changes = _less_own_mean(clear, people)[pairs]
        along = changes @ np.linalg.svd(changes, full_matrices=False)[2][0]
        if np.abs(along).mean() > 2 * np.abs(along).std():
            slots[pairs] = pd.Series(along).groupby(people[pairs]).rank(method="first") - 1
    return np.asarray(slots, dtype=int)
