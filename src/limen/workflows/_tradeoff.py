"""The search for the richest picture that still hides what it must."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
from scipy.optimize import isotonic_regression

from limen.audit._audit import quick_score
from limen.audit._results import Comparison
from limen.audit._views import Mask, Subjects, View, view_of_codes
from limen.filters import BottleneckFilter
from limen.io._images import Pixels
from limen.parallel import progress
from limen.stats import assign_folds
from limen.workflows._filter_methods import Method

RANKS = (1, 2, 3, 4, 8, 12, 16, 24, 32)
# The audit draws new people and has more matchers, so the search keeps this many interval arms
# between its own estimate and the limit.
_MARGIN = 2.0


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
    images: Pixels, subjects: Subjects, method: Method, *, n_folds: int
) -> dict[int, Comparison]:
    """Score the bottleneck at each rank, cross-fitted on these images and no others."""
    views: dict[int, list[View]] = {rank: [] for rank in RANKS}
    for unseen in fold_masks(subjects, n_folds):
        core = replace(method, rank=1).fit_core(images[~unseen], subjects.subset(~unseen))
        for rank in RANKS:
            codes = cast(BottleneckFilter, core).with_rank(rank).transform(images)
            if (coarsen := method.coarsen()) is not None:
                coarsen.set_params(random_state=subjects.seed)
                codes = coarsen.fit(codes[~unseen]).transform(codes)
            views[rank].append(view_of_codes(codes, unseen))
    return {
        rank: compare(subjects, views[rank], views[rank])
        for rank in progress(RANKS, "Searching the trade-off")
    }


def compare(subjects: Subjects, kept: Sequence[View], hidden: Sequence[View]) -> Comparison:
    """Score every label with the cheaper matchers."""
    return Comparison(
        keep={label.name: quick_score(label, subjects, kept) for label in subjects.keep},
        hide={label.name: quick_score(label, subjects, hidden) for label in subjects.hide},
    )


def richest_passing(curve: Mapping[int, Comparison], lines: Mapping[str, float]) -> int:
    """Return the highest rank that should pass for every hidden label, or else the lowest rank."""
    passing = np.ones(len(curve), dtype=bool)
    for name, line in lines.items():
        scores = [point.hide[name] for point in curve.values()]
        cautious = [s.value + _MARGIN * (s.interval[1] - s.value) for s in scores]
        # More numbers cannot truly leak less, so a dip in the curve is noise.
        passing &= isotonic_regression(cautious).x < line
    return max(np.array(list(curve))[passing].tolist(), default=min(curve))
