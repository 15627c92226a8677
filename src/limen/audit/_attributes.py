"""Reading an attribute, kept or hidden, from images: the matchers and their AUC."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from limen.arrays import Floats, Mask, Rows
from limen.audit import _classifiers as family
from limen.audit._results import HiddenFinding, Score
from limen.audit._verdict import cautious, real_link
from limen.audit._views import Subjects, View
from limen.filters import Label
from limen.stats import assign_folds, pair_counts, percentile_interval

Matchers = Callable[[View, Floats, Rows, Rows], Iterator[tuple[str, Floats]]]

_FOLDS = 3
POOLED = "pooled over a person's images"


def targets_of(label: Label) -> tuple[Floats, list[str]]:
    """Return yes-or-no questions about a label, a column each, and their names.

    Classes are each set against the rest, and numbers against their three quartiles.
    """
    values = label.values[:, None]
    if label.classes:
        present = np.unique(label.values[label.known]).astype(int)
        asked = present[1:] if len(present) == 2 else present
        return (values == asked).astype(np.float32), [label.classes[i] for i in asked]
    below_top = label.values[label.values < np.nanmax(label.values)].max()
    cuts = np.unique(np.minimum(np.nanquantile(label.values, [0.25, 0.5, 0.75]), below_top))
    return (values > cuts).astype(np.float32), [f"above {cut:g}" for cut in cuts]


class Tally:
    """Rightly ordered pairs and all pairs, for each resample and question, summed over folds.

    Scores are compared only within a fold: pooling those of different models would bias the AUC.
    """

    def __init__(self) -> None:
        self._counts: Floats | float = 0.0

    def add(self, targets: Floats, scores: Floats, weights: Floats) -> None:
        counts = [pair_counts(t > 0, s, weights) for t, s in zip(targets.T, scores.T, strict=True)]
        self._counts = self._counts + np.stack(counts, axis=-1)

    @property
    def draws(self) -> Floats:
        """AUC, shape (1 + resamples, questions); 0.5 where a question had no pair."""
        right, pairs = np.asarray(self._counts)
        return np.divide(right, pairs, out=np.full_like(pairs, 0.5), where=pairs > 0)

    def score(self, *, either_way: bool = False) -> Score:
        """Average the questions. With `either_way`, an AUC under 0.5 counts as its mirror image.

        Near chance, each pair of images affects cross-validation twice, once in each role. That
        doubles the variance without the bootstrap seeing it, so the lower arm is √2 times longer.
        """
        draws = self.draws.mean(axis=1)
        draws = 1 - draws if either_way and draws[0] < 0.5 else draws
        value, (low, high) = float(draws[0]), percentile_interval(draws[1:])
        return Score(value, (max(0.0, value - 2**0.5 * max(0.0, value - low)), max(value, high)))


def quick_matchers(
    view: View, targets: Floats, train: Rows, test: Rows
) -> Iterator[tuple[str, Floats]]:
    """Yield the scores of the cheaper matchers that learn from the view itself."""
    for name, rows in view.own.items():
        known = targets[train]
        yield f"informed: linear, {name}", family.linear(rows[train], known, rows[test])
        yield f"informed: kernel, {name}", family.kernel(rows[train], known, rows[test])
        if name == "pixels":
            lead = rows[:, :32]
            yield "informed: quadratic", family.quadratic(lead[train], known, lead[test])


def all_matchers(clear: View) -> Matchers:
    """Return naive, informed and reversing matchers."""

    def run(view: View, targets: Floats, train: Rows, test: Rows) -> Iterator[tuple[str, Floats]]:
        yield from quick_matchers(view, targets, train, test)
        own, known = view.own["pixels"], targets[train]
        for count in (8, 32):
            if own.shape[1] > count:
                scores = family.kernel(own[train, :count], known, own[test, :count])
                yield f"informed: kernel, {count} components", scores
        yield "informed: forest", family.forest(own[train, :32], known, own[test, :32])
        yield "informed: network", family.network(own[train, :32], known, own[test, :32])
        if view.pixels is not None:
            flat = view.pixels.reshape(len(own), -1)
            yield (
                "informed: linear, every pixel",
                family.every_pixel(flat[train], known, flat[test]),
            )
        for name, original in clear.own.items():
            if name in view.as_clear:
                undone = family.linear(own[train], original[train], own[test])
                both = np.vstack([view.as_clear[name][test], undone])
                naive, reversal = np.split(family.kernel(original[train], known, both), 2)
                yield f"naive: {name}", naive
                yield f"reversal: {name}", reversal

    return run


def splits(
    label: Label, subjects: Subjects, unseen: Mask, *, repeats: int = 3
) -> Iterator[tuple[Rows, Rows]]:
    """Yield training and test rows among the labelled, unseen images, with no person in both."""
    rows = np.random.default_rng(subjects.seed).permutation(np.flatnonzero(unseen & label.known))
    if len(np.unique(subjects.people[rows])) < _FOLDS:
        return
    strata = label.binned(4).values[rows]
    # With few images, the luck of one partition would be much of the result.
    for repeat in range(repeats if len(rows) < 300 else 1):
        seed = subjects.seed + repeat
        folds = assign_folds(subjects.people[rows], _FOLDS, strata=strata, seed=seed)
        for fold in range(_FOLDS):
            yield rows[folds != fold], rows[folds == fold]


def read_attribute(
    label: Label,
    subjects: Subjects,
    views: Sequence[View],
    matchers: Matchers,
    *,
    learn_from_seen: bool = False,
) -> dict[str, Tally]:
    """Cross-validate each matcher on each view's unseen images.

    A hidden label is learned from unseen images only: on the filter's own training images it is
    erased too well. For a kept label, `learn_from_seen` adds those images to the training set.
    """
    targets, _ = targets_of(label)
    per_person = pd.Series(label.values).groupby(subjects.people).agg(["nunique", "count"])
    poolable = per_person["nunique"].max() == 1 and per_person["count"].max() > 1
    tallies: dict[str, Tally] = defaultdict(Tally)
    for view in views:
        for train, test in splits(label, subjects, view.unseen):
            if learn_from_seen:
                train = np.concatenate([train, np.flatnonzero(~view.unseen & label.known)])
            weights = subjects.weights[:, subjects.people[test]]
            for name, scores in matchers(view, targets, train, test):
                tallies[name].add(targets[test], scores, weights)
                if poolable and not learn_from_seen and name.startswith("informed"):
                    pooled = pd.DataFrame(scores).groupby(subjects.people[test]).transform("mean")
                    tallies[f"{name}, {POOLED}"].add(targets[test], pooled.to_numpy(), weights)
    return tallies


def own_score(label: Label, subjects: Subjects, views: Sequence[View]) -> float | None:
    """Return the AUC of a linear score that has only the labels that the filter had."""

    def linear(view: View, targets: Floats, _: Rows, test: Rows) -> Iterator[tuple[str, Floats]]:
        seen, rows = ~view.unseen & label.known, view.own["pixels"]
        yield "own", family.linear(rows[seen], targets[seen], rows[test])

    if not all((~view.unseen & label.known).any() for view in views):
        return None
    tallies = read_attribute(label, subjects, views, linear)
    return tallies["own"].score().value if tallies else None


class Link(NamedTuple):
    """The AUC at which the kept labels alone reveal a hidden one.

    `floor` is what has been shown, and `floors` the same for each question. `score` is the
    estimate, from the `n_images` that have both labels, which are `complete` if nearly all do.
    """

    floor: float
    floors: Floats
    score: Score
    n_images: int
    complete: bool


def link_with_kept(label: Label, subjects: Subjects) -> Link:
    targets, _ = targets_of(label)
    both = np.all([label.known, *(kept.known for kept in subjects.keep)], axis=0)
    n_people = len(np.unique(subjects.people[both]))
    if not subjects.keep or n_people < 10:
        return Link(0.5, np.full(targets.shape[1], 0.5), Score(0.5, (0.5, 0.5)), 0, True)
    first, tally = subjects.keep[0], Tally()
    if len(subjects.keep) == 1 and len(first.classes) <= 2:  # One ordering: nothing to learn.
        scores = np.tile(first.values[both, None], targets.shape[1])
        tally.add(targets[both], scores, subjects.weights[:, subjects.people[both]])
        draws = np.where(tally.draws[0] < 0.5, 1 - tally.draws, tally.draws)
    else:
        cells = np.hstack([targets_of(kept)[0] for kept in subjects.keep])
        view = View(both, {"pixels": cells})
        draws = read_attribute(label, subjects, [view], quick_matchers)[
            "informed: kernel, pixels"
        ].draws
    complete = bool(both.sum() >= 0.9 * label.known.sum())

    def scored(auc: Floats) -> Score:
        interval = percentile_interval(auc[1:], confidence=0.99)
        return cautious(Score(float(auc[0]), interval), n_people)

    links = [scored(draws.mean(axis=1)), *map(scored, draws.T)]
    floor, *floors = (real_link(score, 0.5, complete=complete) for score in links)
    return Link(floor, np.array(floors), links[0], int(both.sum()), complete)


def labels_to_settle(found: HiddenFinding, link: Link, n_images: int) -> int | None:
    """Return about how many of `n_images` need kept labels to show a link that would be a pass.

    None if no link that the labels at hand allow could account for what was found.
    """
    low, high = link.score.interval
    needed = found.interval[1] - found.tolerance
    if link.complete or found.verdict == "pass" or found.cause != "interval" or needed >= high:
        return None
    # With more labels, a matcher reads the whole link and a little more. The link's interval must
    # then fit in what is left of the tolerance, and it narrows with the labels' square root.
    margin = max(0.75 * found.tolerance - (found.interval[1] - found.filtered), 1e-3)
    count = link.n_images * max(1.5, ((high - low) / 2 / margin) ** 2)
    return min(n_images, int(round(count, 1 - int(np.log10(count)))))
