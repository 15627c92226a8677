"""Naming the person in a filtered image, from other photos of that person."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import stdtrit
from scipy.stats import hypergeom

from limen.arrays import Floats, Rows
from limen.audit import _classifiers as family
from limen.audit._attributes import POOLED
from limen.audit._pairing import Pairing
from limen.audit._results import Score
from limen.audit._verdict import LINE_UP, cautious, real_link
from limen.audit._views import Subjects, View
from limen.stats import percentile_interval, wilson_interval

Similarity = Callable[[Floats, Floats], Floats]
# A name, every image as a probe, every image as a gallery entry, and how to compare the two.
Attempt = tuple[str, Floats, Floats, Similarity]


def sides_of(subjects: Subjects) -> Rows:
    """Return the half of its person's images that each is in: 0, 1, or −1 for an only image."""
    return subjects.pairing.side


def outcomes(similarity: Floats, truth: Rows, line_up: int) -> Floats:
    """Return, for each probe: the line-up rate, rank-1, rank-5 and linkage AUC.

    The line-up rate is the chance that the right person wins among `line_up`, over every
    possible choice of the others. Ties are broken at random.
    """
    right = similarity[np.arange(len(truth)), truth][:, None]
    tied = np.abs(similarity - right) <= 1e-9 + 1e-6 * np.abs(right)
    first, count = np.sum((similarity > right) & ~tied, axis=1), tied.sum(axis=1)
    running = _running_outcomes(similarity.shape[1], line_up)
    return np.asarray((running[first + count] - running[first]) / count[:, None])


@lru_cache(maxsize=64)
def _running_outcomes(size: int, line_up: int) -> Floats:
    """Sum the outcomes over 0, 1, 2, … wrong people ranked ahead of the right one."""
    ahead = np.arange(size)
    wins = hypergeom.pmf(0, size - 1, ahead, line_up - 1)
    by_rank = np.column_stack([wins, ahead < 1, ahead < 5, 1 - ahead / (size - 1)])
    return np.vstack([np.zeros(4), np.cumsum(by_rank, axis=0)])


class Record:
    """One matcher's outcomes, for each person tested."""

    def __init__(self) -> None:
        self._people: list[Rows] = []
        self._outcomes: list[Floats] = []
        self.gallery_sizes: list[int] = []

    def add(self, people: Rows, similarity: Floats, line_up: int) -> None:
        truth = np.searchsorted(np.unique(people), people)
        self._people.append(people)
        self._outcomes.append(outcomes(similarity, truth, line_up))
        self.gallery_sizes.append(similarity.shape[1])

    def per_person(self) -> tuple[Rows, Floats]:
        """Return who was tested, and their mean outcomes, of shape (n_people, 4)."""
        people, index = np.unique(np.concatenate(self._people), return_inverse=True)
        sums = [np.bincount(index, column) for column in np.vstack(self._outcomes).T]
        return people, np.column_stack(sums) / np.bincount(index)[:, None]

    def score(self, subjects: Subjects) -> Score:
        people, found = self.per_person()
        return rate_score(found[:, 0], subjects.weights[:, people])


def rate_score(rates: Floats, weights: Floats) -> Score:
    """Return the mean of people's rates. `weights` are their columns of `resamples`."""
    with np.errstate(invalid="ignore"):
        draws = weights @ rates / weights.sum(axis=1)
    value, (low, high) = float(draws[0]), percentile_interval(draws[1:])
    if (variance := rates.var(ddof=1) / len(rates)) > 1e-12:
        # A few people who stand out make the bootstrap too narrow. So also take Wilson's
        # interval for as many independent answers as would vary this much (Korn and Graubard).
        answers = value * (1 - value) / variance * (1.96 / stdtrit(len(rates) - 1, 0.975)) ** 2
        bounds = wilson_interval(value * answers, answers)
        low, high = min(low, float(bounds[0])), max(high, float(bounds[1]))
    return Score(value, (low, high))


def _cosine(probes: Floats, gallery: Floats) -> Floats:
    return np.asarray(probes @ gallery.T / (np.linalg.norm(gallery, axis=1) + 1e-12))


def _nearness(probes: Floats, gallery: Floats) -> Floats:
    return np.asarray(-cdist(probes, gallery, "sqeuclidean"))


def _learned_metric(first: Floats, second: Floats, *, sparse: bool = False) -> Similarity:
    """Return a Gaussian likelihood ratio, same person against different, from pairs of photos.

    A `sparse` one uses only the most personal direction, and others that luck cannot explain.
    It finds one telling number among many that tell nothing.
    """
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    total = (first.T @ first + second.T @ second) / (2 * len(first))
    crowding = len(total) / len(first)
    total += (total.diagonal().mean() * crowding + 1e-9) * np.eye(len(total))
    whiten = np.linalg.inv(np.linalg.cholesky(total)).T
    cross = whiten.T @ first.T @ second @ whiten / len(first)
    correlation, axes = np.linalg.eigh((cross + cross.T) / 2)
    if sparse:
        correlation *= 1 + crowding / 2
        correlation[:-1] *= correlation[:-1] > (2 * crowding) ** 0.5
    correlation, axes = correlation.clip(-0.98, 0.98), whiten @ axes
    gain = correlation / (1 - correlation**2)

    def similarity(probes: Floats, gallery: Floats) -> Floats:
        known = gallery @ axes
        return np.asarray(probes @ axes * gain @ known.T - known**2 @ (gain * correlation) / 2)

    return similarity


def _as_it_came(name: str) -> str:
    """Name a matcher's numbers under their own metric, as `report.json` has them."""
    return "embedding" if name == "recogniser" else f"{name} embedding"


def _matchers(view: View, clear: View | None, pairing: Pairing, train: Rows) -> Iterator[Attempt]:
    for name, own in view.own.items():
        gallery = view.replica.get(name, own)
        yield f"informed: cosine, {name}", own, gallery, _cosine
        yield f"informed: distance, {name}", own[:, :16], gallery[:, :16], _nearness
        if not len(train):
            continue
        metric = _learned_metric(*(pairing.means(own[:, :32], s) for s in pairing.sides(train)))
        yield f"informed: learned metric, {name}", own[:, :32], gallery[:, :32], metric
    for name, rows in view.embeddings.items():
        yield f"informed: cosine, {_as_it_came(name)}", rows, rows, _cosine
    if clear is None:
        return
    pairs = {name: (rows, clear.own[name]) for name, rows in view.as_clear.items()}
    pairs |= {_as_it_came(n): (r, clear.embeddings[n]) for n, r in view.embeddings.items()}
    own = view.own["pixels"]
    for name, (rows, original) in pairs.items():
        yield f"naive: {name}", rows, original, _cosine
        if len(train):
            undone = family.linear(own[train], original[train], own)
            yield f"reversal: {name}", undone, original, _cosine


def name_people(
    subjects: Subjects, views: Sequence[View], clear: View | None, line_up: int
) -> dict[str, Record]:
    """Run every matcher. Without `clear`, only the informed ones run."""
    pairing = subjects.pairing
    several = np.bincount(3 * pairing.people + pairing.side + 1).max() > 1
    records: dict[str, Record] = defaultdict(Record)

    def attempt(matcher: Attempt, test: Rows, among: Rows) -> None:
        """Match each side of the `test` people to the other, less its mean `among` more people."""
        name, probes, gallery, similarity = matcher
        sides, wider = pairing.sides(test), pairing.sides(among)
        for ours, theirs in ((0, 1), (1, 0)):
            asked, people = sides[ours], pairing.people[sides[ours]]
            entries = pairing.means(gallery, sides[theirs]) - gallery[wider[theirs]].mean(axis=0)
            centre = probes[wider[ours]].mean(axis=0)
            records[name].add(people, similarity(probes[asked] - centre, entries), line_up)
            if several:
                pooled = similarity(pairing.means(probes, asked) - centre, entries)
                records[f"{name}, {POOLED}"].add(np.unique(people), pooled, line_up)

    for view in views:
        for train, test in pairing.splits(view.unseen, subjects.seed):
            for matcher in _matchers(view, clear, pairing, train):
                attempt(matcher, test, test)
        for train, test in pairing.small_folds(view.unseen, line_up, subjects.seed):
            for name, own in view.own.items():
                if own.shape[1] > 1:
                    own, gallery = own[:, :32], view.replica.get(name, own)[:, :32]
                    pairs = (pairing.means(own, side) for side in pairing.sides(train))
                    metric = _learned_metric(*pairs, sparse=True)
                    matcher = f"informed: sparse metric, {name}", own, gallery, metric
                    attempt(matcher, test, np.concatenate([train, test]))
    return records


def match_same_photo(
    subjects: Subjects, views: Sequence[View], clear: View, line_up: int
) -> dict[str, Record]:
    """Match each filtered image to its own original, among one photo of each other person."""
    pairing = subjects.pairing
    records: dict[str, Record] = defaultdict(Record)
    for view in views:
        for train, test in pairing.splits(view.unseen, subjects.seed):
            matchers = [
                matcher
                for matcher in _matchers(view, clear, pairing, train)
                if not matcher[0].startswith("informed")
            ]
            if view.replica:
                matchers.append(("informed", view.own["pixels"], view.replica["pixels"], _nearness))
            for side in pairing.sides(test):
                people, first = np.unique(pairing.people[side], return_index=True)
                for name, probes, gallery, similarity in matchers:
                    rows = side[first]
                    records[name].add(people, similarity(probes[rows], gallery[rows]), line_up)
    return records


def identity_floor(subjects: Subjects, line_up: int) -> float:
    """Return the line-up rate that the kept labels alone allow, if they are personal traits.

    Only labelled images count: whether a label was filled in is nothing that a release shows.
    """
    whole, chance = subjects.pairing, 1 / line_up
    known = np.all([whole.side >= 0, *(label.known for label in subjects.keep)], axis=0)
    halves = [subjects.people[known & (whole.side == side)] for side in (0, 1)]
    people = np.random.default_rng(subjects.seed).permutation(np.intersect1d(*halves))
    if not subjects.keep or len(people) < LINE_UP:
        return chance
    columns = []
    for label in subjects.keep:
        values = label.values[:, None]
        spread = values == np.arange(len(label.classes)) if label.classes else values
        columns.append(spread / (spread[known].std(axis=0).max() + 1e-12))
    labels, record = np.hstack(columns), Record()
    first, second = whole.sides(np.flatnonzero(known & np.isin(subjects.people, people[:2000])))
    for asked, shown in ((first, second), (second, first)):
        probes, gallery = (labels - labels[rows].mean(axis=0) for rows in (asked, shown))
        similarity = _nearness(probes[asked], whole.means(gallery, shown))
        record.add(subjects.people[asked], similarity, line_up)
    complete = bool(known.sum() >= 0.9 * np.sum(whole.side >= 0))
    return real_link(cautious(record.score(subjects), len(people)), chance, complete=complete)
