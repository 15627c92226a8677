"""The search for the richest picture that still hides what it must."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
from scipy.optimize import isotonic_regression

from limen.audit._audit import quick_score
from limen.audit._results import Comparison, strongest
from limen.audit._views import Mask, Subjects, View, view_of_codes
from limen.filters import BottleneckFilter
from limen.io._images import Pixels
from limen.parallel import progress
from limen.stats import assign_folds
from limen.workflows._filter_methods import Method

_RANKS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
# Where even one number gives too much away, it can be rounded.
_LEVELS = (2, 4, 8)


def fold_masks(subjects: Subjects, n_folds: int) -> list[Mask]:
    """Split by person, spreading the attributes' classes, and the unlabelled images, evenly."""
    labels = [
        label for label in (*subjects.keep, *subjects.hide) if label.name != subjects.identity
    ]
    columns = [np.nan_to_num(label.binned(4).values, nan=-1) for label in labels]
    strata = np.unique(columns, axis=1, return_inverse=True)[1].ravel() if columns else None
    folds = assign_folds(subjects.people, n_folds, strata=strata, seed=subjects.seed)
    return [folds == fold for fold in range(n_folds)]


def rungs_of(method: Method) -> dict[str, Method]:
    """Name the settings to try, from the poorest picture to the richest."""
    rounded = {f"1, in {n} levels": replace(method, rank=1, levels=n) for n in _LEVELS}
    ranks = {str(rank): replace(method, rank=rank) for rank in _RANKS}
    return rounded | ranks if method.levels is None else ranks


def trade_off_curve(
    images: Pixels, subjects: Subjects, method: Method, *, n_folds: int
) -> dict[str, Comparison]:
    """Score the bottleneck at each rung, cross-fitted on these images and no others."""
    rungs = rungs_of(method)
    views: dict[str, list[View]] = {name: [] for name in rungs}
    for unseen in fold_masks(subjects, n_folds):
        core = replace(method, rank=1).fit_core(images[~unseen], subjects.subset(~unseen))
        features = cast(BottleneckFilter, core)._features(images)
        for name, rung in rungs.items():
            codes = features @ cast(BottleneckFilter, core).with_rank(rung.rank or 1).components_.T
            if (coarsen := rung.coarsen()) is not None:
                coarsen.set_params(random_state=subjects.seed)
                codes = np.asarray(coarsen.fit(codes[~unseen]).transform(codes), float)
            views[name].append(view_of_codes(codes, unseen))
    return {
        name: _with_training_images(subjects, views[name])
        for name in progress(rungs, "Searching the trade-off")
    }


def _with_training_images(subjects: Subjects, views: Sequence[View]) -> Comparison:
    """Score a rung. Training images are released too, and a fit can make those easier to link."""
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
    """Name the richest rung that should pass for every hidden label.

    The audit draws new people and has more matchers, so an estimate must lie `margin` interval
    arms under the limit. If none does, as with few people, the richest whose estimate is as good
    as the best is taken: rounding further would cost detail and hide nothing more.
    """
    passing = np.ones((2, len(curve)), dtype=bool)
    for name, line in lines.items():
        scores = [point.hide[name] for point in curve.values()]
        cautious = [s.value + margin * (s.interval[1] - s.value) for s in scores]
        # More numbers cannot truly leak less, so a dip in the curve is noise.
        passing[0] &= isotonic_regression(cautious).x < line
        values = isotonic_regression([score.value for score in scores]).x
        passing[1] &= values <= values[0] + (scores[0].interval[1] - scores[0].value) / 2
    rungs = list(curve)
    if passing[0].any():
        return rungs[np.flatnonzero(passing[0])[-1]]
    return rungs[min(np.flatnonzero(passing[1])[-1], rungs.index("1"))]
