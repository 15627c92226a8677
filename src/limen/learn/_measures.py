"""What a comparison measures: accuracy, and three kinds of likeness to people.

Each measure is written as the mean of one term an image, so that they all share one interval.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from limen.arrays import Codes, Floats
from limen.errors import InputError

CALIBRATION_BINS = 10
# A probability of 0 would make the cross-entropy infinite.
_LEAST = 1e-6


def _cross_entropy(predicted: Floats, shares: Floats, labels: Codes) -> Floats:
    return -np.sum(shares * np.log(np.maximum(predicted, _LEAST)), axis=1)


def _calibration_error(predicted: Floats, shares: Floats, labels: Codes) -> Floats:
    """The gap between a model's confidence and the share of people who gave its answer.

    Gaps are averaged within tenths of the confidence, and their sizes over those.
    """
    confidence = predicted.max(axis=1)
    gaps = confidence - shares[np.arange(len(shares)), predicted.argmax(axis=1)]
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return gaps * np.sign(np.bincount(bins, gaps))[bins]


def _difficulty_agreement(predicted: Floats, shares: Floats, labels: Codes) -> Floats:
    """Spearman's r between the model's and people's shares for the label, plus its influence."""
    ranks = rankdata([each[np.arange(len(labels)), labels] for each in (predicted, shares)], axis=1)
    if not ranks.std(axis=1).all():
        return np.zeros(len(labels))
    model, people = (ranks - ranks.mean(axis=1, keepdims=True)) / ranks.std(axis=1, keepdims=True)
    r = np.mean(model * people)
    return r + model * people - r * (model**2 + people**2) / 2


@dataclass(frozen=True)
class Measure:
    """`sign` is 1 if more is better, and else −1. Values are shown times `scale`, in `unit`."""

    title: str
    sign: int
    scale: float
    digits: int
    unit: str
    meaning: str
    terms: Callable[[Floats, Floats, Codes], Floats] | None = None


MEASURES = {
    "accuracy": Measure(
        "accuracy", 1, 100, 1, "points", "How often the model gives a test image's label."
    ),
    "cross-entropy": Measure(
        "cross-entropy to the votes", -1, 1, 3, "nats",
        "How surprised the model is by a person's vote. Lower is better.",
        _cross_entropy,
    ),
    "calibration": Measure(
        "calibration error", -1, 100, 1, "points",
        "How far the model's confidence is from the share of people who give its answer, among "
        "images of like confidence. Lower is better.",
        _calibration_error,
    ),
    "difficulty": Measure(
        "agreement on which images are hard", 1, 1, 3, "",
        "The rank correlation, over images, between the model's probability for the label and the "
        "share of people who chose it.",
        _difficulty_agreement,
    ),
}  # fmt: skip


def check_measure(measure: str, *, has_votes: bool) -> Measure:
    """Return the measure of that name, if it can be taken."""
    if measure not in MEASURES:
        raise InputError(f"Unknown measure '{measure}'. Choose from: {', '.join(MEASURES)}.")
    if measure != "accuracy" and not has_votes:
        raise InputError(f"The measure '{measure}' compares a model with people, and needs votes.")
    return MEASURES[measure]
