"""The search for the richest picture that still hides what it must."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import isotonic_regression

from limen.arrays import Mask, Pixels
from limen.audit import Comparison, Subjects, View, quick_score, strongest, view_of_codes
from limen.parallel import progress
from limen.protect._filters import Filter
from limen.stats import assign_folds


def fold_masks(subjects: Subjects, n_folds: int) -> list[Mask]:
    """Split by person, spreading the attributes' classes, and the unlabelled images, evenly."""
    labels = [
        label for label in (*subjects.keep, *subjects.hide) if label.name != subjects.identity
    ]
    columns = [np.nan_to_num(label.binned(4).values, nan=-1) for label in labels]
    strata = np.unique(columns, axis=1, return_inverse=True)[1].ravel() if columns else None
    folds = assign_folds(subjects.people, n_folds, strata=strata, seed=subjects.seed)
    return [folds == fold for fold in range(n_folds)]


def trade_off_curve(
    images: Pixels, subjects: Subjects, method: Filter, *, n_folds: int
) -> dict[str, Comparison]:
    """Score each of the method's candidates, cross-fitted on these images and no others."""
    views: dict[str, list[View]] = {name: [] for name in method.candidates()}
    for unseen in fold_masks(subjects, n_folds):
        for name, numbers in method.numbers(images, subjects, unseen).items():
            views[name].append(view_of_codes(numbers, unseen))
    return {
        name: _with_training_images(subjects, views[name])
        for name in progress(views, "Searching the trade-off")
    }


def _with_training_images(subjects: Subjects, views: Sequence[View]) -> Comparison:
    """Score a candidate. Training images are released too, and can be easier to link."""
    found = compare(subjects, views, views)
    for label in subjects.hide:
        if label.name == subjects.identity:
            seen = quick_score(label, subjects, [views[0].on(~views[0].unseen)])
            found.hide[label.name] = strongest([found.hide[label.name], seen])
    return found


def compare(subjects: Subjects, kept: Sequence[View], hidden: Sequence[View]) -> Comparison:
    """Score every label with the cheaper matchers."""
    return Comparison(
        keep={label.name: quick_score(label, subjects, kept) for label in subjects.keep},
        hide={label.name: quick_score(label, subjects, hidden) for label in subjects.hide},
    )


def richest_passing(
    curve: Mapping[str, Comparison], lines: Mapping[str, float], *, margin: float = 2.0
) -> str:
    """Name the richest candidate that should pass for every hidden label.

    The audit draws new people and has more matchers, so an estimate must lie `margin` interval
    arms under the limit. If none does, the poorest is taken.
    """
    passing = np.ones(len(curve), dtype=bool)
    for name, line in lines.items():
        scores = [point.hide[name] for point in curve.values()]
        cautious = [s.value + margin * (s.interval[1] - s.value) for s in scores]
        # More numbers cannot truly leak less, so a dip in the curve is noise.
        passing &= isotonic_regression(cautious).x < line
    return list(curve)[max(np.flatnonzero(passing), default=0)]
