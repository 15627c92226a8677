"""How far a study's per-image measures would recur."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from limen.arrays import Codes, Floats
from limen.errors import InputError

TARGET_RELIABILITY = 0.8

_SPLITS = 30


@dataclass(frozen=True)
class Reliability:
    """How far a measure of each image would recur with other observers.

    Parameters
    ----------
    split_half : float
        The correlation between two halves of the observers.
    full : float
        The correlation to expect between the whole study and a rerun.
    judgments : float
        The judgments of an image, on average.
    needed, more : int or None
        The judgments an image for `full` to reach 0.8, and how many more that is in all. None if no
        number would do.
    """

    split_half: float
    full: float
    judgments: float
    needed: int | None
    more: int | None


def reliability(
    values: ArrayLike, images: ArrayLike, observers: ArrayLike, *, seed: int = 0
) -> Reliability:
    """Give the split-half reliability of each image's mean value.

    Parameters
    ----------
    values : array-like of shape (n_trials,)
        What each trial measured, such as whether it was right. NaN is passed over.
    images, observers : array-like of shape (n_trials,)
        What was shown, and to whom.
    seed : int
        For the random halves.

    Returns
    -------
    Reliability

    Examples
    --------
    >>> round(reliability([1, 1, 0, 0, 1, 1], list("aabbcc"), list("pqpqpq")).full, 2)
    1.0
    """
    measured = np.asarray(values, float)
    if measured.ndim != 1 or not measured.shape == np.shape(images) == np.shape(observers):
        raise InputError("Give one value, one image and one observer for each trial.")
    if not (known := np.isfinite(measured)).any():
        raise InputError("No trial has a value.")
    image, observer = (
        pd.factorize(np.asarray(names)[known], sort=True, use_na_sentinel=False)[0]
        for names in (images, observers)
    )
    return split_half(image, observer, measured[known], seed=seed)


def correlation(first: Floats, second: Floats) -> float:
    """Return Pearson's r, or NaN for fewer than three pairs or a constant."""
    if len(first) < 3 or np.ptp(first) < 1e-12 or np.ptp(second) < 1e-12:
        return math.nan
    return float(np.corrcoef(first, second)[0, 1])


def split_half(image: Codes, observer: Codes, values: Floats, *, seed: int = 0) -> Reliability:
    """Correlate images' mean values between random halves of the observers.

    A lone observer's trials are halved instead. The Spearman-Brown formula extends the mean
    correlation to the whole study, and to larger ones.
    """
    rng, n_images = np.random.default_rng(seed), image.max() + 1
    unit = observer if observer.max() else np.arange(len(image))
    found, coverage = [], []
    for _ in range(_SPLITS):
        slot = 2 * image + rng.permutation(unit.max() + 1)[unit] % 2
        counts = np.bincount(slot, minlength=2 * n_images).reshape(-1, 2)
        sums = np.bincount(slot, values, 2 * n_images).reshape(-1, 2)
        in_both = counts.all(axis=1)
        r = correlation(*(sums[in_both] / counts[in_both]).T)
        if math.isfinite(r):
            found.append(r)
            coverage.append(1 / (1 / counts[in_both]).mean())
    each = float(len(image) / n_images)
    if not found:
        return Reliability(math.nan, math.nan, each, None, None)
    half = float(np.mean(found))
    if half < 0.01:
        return Reliability(half, max(0.0, 2 * half / (1 + abs(half))), each, None, None)
    # Halves are unequal, so the noise in one judgment is read from their harmonic mean size.
    noise = float(np.mean(coverage)) * (1 - half) / half
    per_image = np.bincount(image)
    needed = max(1, math.ceil(noise * TARGET_RELIABILITY / (1 - TARGET_RELIABILITY)))
    full = 1 / (1 + noise * float((1 / per_image).mean()))
    more = int((needed - per_image).clip(0).sum()) if full < TARGET_RELIABILITY else 0
    return Reliability(half, full, each, needed, more)


def stimulus_codes(trials: pd.DataFrame, conditions: list[str]) -> Codes:
    """Number each combination of an image and the conditions that it was shown under."""
    return trials.groupby(["image", *conditions], dropna=False).ngroup().to_numpy()
