"""Putting like faces of different people together (microaggregation).

A face is a row of numbers. A group holds k to 2k - 1 faces, each of another person, and shows its
mean. It may hold a face only if no number of that face is farther from the mean than its tolerance.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from limen.arrays import Floats

Group = NDArray[np.intp]

_BLOCK = 1500  # Faces that are grouped among themselves. The cost of a block is quadratic.
_SWAPS = 8  # Rounds of swapping, for each member of a group.
_NEVER, _DUE_WITHIN = 1e9, 1.6


def group_faces(rows: Floats, people: Group, tolerances: Floats, k: int) -> list[Group]:
    """Return groups of indices into `rows`. A face that no group shows is in none."""
    groups: list[Group] = []
    pool = np.arange(len(rows))
    while True:
        made = [
            block[group]
            for block in _blocks(rows, pool)
            for group in _Block(rows[block], people[block], tolerances, k).groups()
        ]
        groups += made
        if not made:
            return groups
        pool = np.setdiff1d(pool, np.concatenate(made))


def misfits(members: Floats, tolerances: Floats) -> Floats:
    """Return each member's largest distance from the group's mean, in tolerances."""
    return np.asarray((np.abs(members - members.mean(axis=0)) / tolerances).max(axis=1))


def _blocks(rows: Floats, indices: Group) -> Iterator[Group]:
    """Halve the faces along the direction in which they differ most, until they are few."""
    if len(indices) <= _BLOCK:
        yield indices
        return
    centred = rows[indices] - rows[indices].mean(axis=0)
    widest = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    for half in np.array_split(indices[np.argsort(centred @ widest, kind="stable")], 2):
        yield from _blocks(rows, half)


def _most_groups(counts: Group, k: int) -> int:
    """Return how many groups of k different people can be made of so many faces of each."""
    without_largest = counts.sum() - np.r_[0, np.sort(counts)[::-1][: k - 1].cumsum()]
    return int((without_largest // (k - np.arange(len(without_largest)))).min())


class _Block:
    def __init__(self, rows: Floats, people: Group, tolerances: Floats, k: int) -> None:
        self.rows, self.tolerances, self.k = rows, tolerances, k
        self.people = np.unique(people, return_inverse=True)[1]
        self.rng = np.random.default_rng(0)

    def groups(self) -> list[Group]:
        """Group all, keep the groups that show their members, and try again with the rest."""
        kept: list[Group] = []
        pool = np.arange(len(self.rows))
        while len(started := self._farthest_first(pool)):
            worst = []
            for group in self._swapped(started):
                far = misfits(self.rows[group], self.tolerances)
                if far.max() <= 1:
                    kept.append(group)
                else:
                    worst.append(group[far.argmax()])
            pool = np.setdiff1d(pool, np.concatenate([*kept, worst]))
        self._take_in(kept)
        if self._borrow(kept):
            self._take_in(kept)
        return kept

    def _shows(self, group: Group) -> bool:
        return bool(misfits(self.rows[group], self.tolerances).max() <= 1)

    def _nearest_people(self, faces: Group, distances: Floats) -> Group:
        """Return the places in `faces` of the nearest face of each of the k nearest people."""
        order = np.argsort(distances, kind="stable")
        return order[np.sort(np.unique(self.people[faces[order]], return_index=True)[1])[: self.k]]

    def _farthest_first(self, pool: Group) -> Group:
        """Return (groups, k): again and again, the face farthest out and its nearest others."""
        groups = []
        while len(np.unique(self.people[pool])) >= self.k:
            rows = self.rows[pool]
            farthest = rows[np.square(rows - rows.mean(axis=0)).sum(axis=1).argmax()]
            # Someone with a face for every group that is still to come must not miss this one.
            counts = np.bincount(self.people[pool])
            is_due = counts[self.people[pool]] >= _most_groups(counts, self.k)
            is_due &= (np.abs(rows - farthest) < _DUE_WITHIN * self.tolerances).all(axis=1)
            distances = np.square(rows - farthest).sum(axis=1)
            nearest = self._nearest_people(pool, np.where(is_due, 0.25, 1) * distances)
            groups.append(pool[nearest])
            pool = np.delete(pool, nearest)
        return np.array(groups, dtype=np.intp)

    def _swapped(self, groups: Group) -> Group:
        """Take one face from each group and deal them out again in the best way, many times."""
        each = np.arange(len(groups))
        for _ in range(_SWAPS * self.k if len(groups) > 1 else 0):
            seats = self.rng.integers(self.k, size=len(groups))
            taken = groups[each, seats]
            others = (self.rows[groups].sum(axis=1) - self.rows[taken]) / (self.k - 1)
            present = np.zeros((len(groups), self.people.max() + 1), dtype=bool)
            present[each[:, None], self.people[groups]] = True
            present[each, self.people[taken]] = False
            costs = cdist(others, self.rows[taken], "sqeuclidean")
            costs[present[:, self.people[taken]]] = _NEVER
            groups[each, seats] = taken[linear_sum_assignment(costs)[1]]
        return groups

    def _take_in(self, groups: list[Group]) -> None:
        """Add each face that is left to the nearest group that has room and would show it."""
        if not groups:
            return
        left = np.setdiff1d(np.arange(len(self.rows)), np.concatenate(groups))
        means = np.array([self.rows[group].mean(axis=0) for group in groups])
        distances = cdist(self.rows[left], means, "sqeuclidean")
        for index in np.argsort(distances.min(axis=1), kind="stable"):
            face = left[index]
            near = (np.abs(means - self.rows[face]) < 1.5 * self.tolerances).all(axis=1)
            for place in np.flatnonzero(near)[np.argsort(distances[index, near], kind="stable")]:
                larger = np.append(groups[place], face)
                if (
                    len(larger) < 2 * self.k
                    and self.people[face] not in self.people[groups[place]]
                    and self._shows(larger)
                ):
                    groups[place] = larger
                    break

    def _borrow(self, groups: list[Group]) -> bool:
        """Make further groups of the faces that are left, and of those that others can spare."""
        before, homes = len(groups), np.full(len(self.rows), -1)
        for place, group in enumerate(groups):
            homes[group] = place
        for face in np.flatnonzero(homes < 0).tolist() if groups else ():
            if homes[face] < 0 and (new := self._around(face, groups, homes)) is not None:
                rests = {home: np.setdiff1d(groups[home], new) for home in set(homes[new]) - {-1}}
                if all(map(self._shows, [new, *rests.values()])):
                    groups[:] = [*(rests.get(place, old) for place, old in enumerate(groups)), new]
                    homes[new] = len(groups) - 1
        return len(groups) > before

    def _around(self, face: int, groups: list[Group], homes: Group) -> Group | None:
        """Return k people's faces near one, from no group or from groups that have more than k."""
        far = (np.abs(self.rows - self.rows[face]) / self.tolerances).max(axis=1)
        spare = np.array([*(len(group) - self.k for group in groups), self.k])
        chosen: dict[int, int] = {}
        near = np.flatnonzero((far < 1.6) & (spare[homes] > 0))
        for other in near[np.argsort(far[near] + 0.3 * (homes[near] >= 0), kind="stable")]:
            if spare[homes[other]] > 0 and self.people[other] not in chosen:
                chosen[self.people[other]] = other
                spare[homes[other]] -= 1
            if len(chosen) == self.k:
                return np.array(list(chosen.values()))
        return None
