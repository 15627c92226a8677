"""Fitting a filter so that its audit can be made on people whom it never saw."""

from dataclasses import dataclass

import numpy as np

from limen.arrays import Mask, Pixels
from limen.audit import FEWEST_TO_PASS, Comparison, Subjects, View, floor_and_tolerance
from limen.filters import ImageTransformer, Label
from limen.parallel import progress
from limen.protect._filters import Filter
from limen.protect._search import fold_masks, richest_passing, trade_off_curve

# From this many labelled people on, half of them are enough both to fit on and to audit on.
_MANY = 600
# From this many on, a third can be spared to choose the setting, with line-ups of ten.
_ENOUGH_TO_SEARCH = 180
# With fewer, a third of them is too few to test on. Nothing can pass with so few.
_ENOUGH_TO_CROSS_FIT = 18


@dataclass(frozen=True)
class Fitted:
    """A filter and the images that it was not fitted on."""

    transformer: ImageTransformer
    unseen: Mask


@dataclass(frozen=True)
class Fit:
    """The filter to deliver, and the cross-fitted ones that stand in for it where it saw all.

    `candidate` is its place on the `curves`. `for_hidden` and
    `for_kept` are empty when the final filter's own unseen images suffice.
    """

    final: Fitted
    method: Filter
    for_hidden: list[Fitted]
    for_kept: list[Fitted]
    curves: list[dict[str, Comparison]]
    design: str
    candidate: str | None = None


def fit_filter(images: Pixels, subjects: Subjects, method: Filter, tolerance: float | None) -> Fit:
    """Fit `method`, at a setting that nobody who is tested had a part in choosing."""
    candidates = method.candidates()
    everyone = np.ones(len(images), dtype=bool)
    if not method.learns and not candidates:
        final = Fitted(method.fit(images[:1], subjects), everyone)
        return Fit(final, method, [], [], [], "The filter is fixed, so every image is unseen.")
    held_out, scarce = _held_out(subjects)
    n_people = min(_count(subjects, _usable(label, subjects)) for label in subjects.hide)
    n_kept = min((_count(subjects, label.known) for label in subjects.keep), default=n_people)
    tested = everyone if held_out is None else held_out
    if held_out is None and candidates and n_people >= _ENOUGH_TO_SEARCH and n_kept >= 60:
        tested = ~fold_masks(subjects, 3)[0]

    curves, chosen, choice = [], method.unsearched(subjects), ""
    if candidates and not tested.all():
        searched = subjects.subset(~tested)
        n_folds = 3 if held_out is None else 2
        curves = [trade_off_curve(images[~tested], searched, method, n_folds=n_folds)]
        lines = {  # Floors rest on the labels alone, so they give nothing of the test images away.
            label.name: sum(floor_and_tolerance(label, subjects, [View(everyone, {})], tolerance))
            for label in subjects.hide
        }
        # Pictures to which labellers can add nothing are not worth releasing, though they pass.
        worthwhile = {
            n: c for n, c in curves[0].items() if not candidates[n].only_redraws(subjects)
        }
        # Filters fitted on fewer images leak more, which is a margin in itself.
        chosen = candidates[richest_passing(worthwhile or curves[0], lines, margin=1.5)]
        choice = f"The setting was chosen on {_count(searched):,} people who are not tested. "
    elif candidates:
        if min(n_people, n_kept) >= FEWEST_TO_PASS:
            curves = [trade_off_curve(images, subjects, method, n_folds=3)]
        choice = "People are too few to spare any for a search, so the setting is the default. "
    name = next((name for name, candidate in candidates.items() if candidate == chosen), None)

    def fitted(unseen: Mask) -> Fitted:
        return Fitted(chosen.fit(images[~unseen], subjects.subset(~unseen)), unseen)

    def cross_fitted(rows: Mask) -> list[Fitted]:
        folds = np.zeros((3, len(rows)), dtype=bool)
        folds[:, rows] = fold_masks(subjects.subset(rows), 3)
        return [fitted(unseen) for unseen in progress(list(folds), "Cross-fitting")]

    if not method.learns:
        final = Fitted(chosen.fit(images, subjects), tested)
        return Fit(final, chosen, [], [], curves, f"{choice}Nothing is fitted to labels.", name)
    if held_out is not None:
        design = (
            f"The filter was fitted, and any search made, on {np.sum(~held_out):,} images. "
            f"The audit reads the delivered files of {np.sum(held_out):,} others, with no person "
            "in both."
        )
        if scarce:
            design += (
                " Kept labels are few, so all went into the fit; their figures are cross-fitted."
            )
        stand_ins = cross_fitted(everyone) if scarce else []
        return Fit(fitted(held_out), chosen, [], stand_ins, curves, design, name)
    final = fitted(~everyone)
    if _count(subjects) < _ENOUGH_TO_CROSS_FIT:
        design = (
            "People are too few to keep any apart, so the filter was tested on the very images "
            "that it was fitted on. That flatters it."
        )
        return Fit(Fitted(final.transformer, everyone), chosen, [], [], curves, design, name)
    design = (
        f"{choice}The audit is cross-fitted: three times, a filter with the delivered setting was "
        "fitted without a third of the test people, and judged on that third. The delivered filter "
        "was fitted on everyone, and its files were tested too. The worse figure is given."
    )
    stand_ins = cross_fitted(tested)
    return Fit(final, chosen, stand_ins, stand_ins, curves, design, name)


def _count(subjects: Subjects, rows: Mask | slice = slice(None)) -> int:
    return len(np.unique(subjects.people[rows]))


def _usable(label: Label, subjects: Subjects) -> Mask:
    """Mark the images on which a hidden label can be tested: for identity, those with a second."""
    repeated = np.bincount(subjects.people)[subjects.people] > 1
    return label.known & repeated if label.name == subjects.identity else label.known


def _held_out(subjects: Subjects) -> tuple[Mask | None, bool]:
    """Return the images to audit on, if there are enough, and whether kept labels are scarce."""
    scarce = [label.known for label in subjects.keep if _count(subjects, label.known) < _MANY]
    needed = np.isin(subjects.people, subjects.people[np.any(scarce, axis=0)] if scarce else [])
    for label in subjects.hide:
        if _count(subjects, _usable(label, subjects) & ~needed) < _MANY:
            return None, False
    return fold_masks(subjects, 2)[0] & ~needed, bool(scarce)
