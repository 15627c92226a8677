"""Intervals and splits that several packages share."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

from limen.arrays import Floats
from limen.errors import InputError

__all__: list[str] = []


def pair_counts(
    is_positive: NDArray[np.bool_], scores: ArrayLike, weights: NDArray[np.floating]
) -> Floats:
    """Return the numerator and denominator of the AUC for each row of weights, shape (2, n_rows).

    The scores are sorted only once, which makes a bootstrap cheap.
    """
    if not len(is_positive):
        return np.zeros((2, len(weights)))
    order = np.argsort(np.asarray(scores), kind="stable")
    _, starts = np.unique(np.asarray(scores)[order], return_index=True)
    ordered = np.ascontiguousarray(weights.T[order], dtype=float)
    positives = ordered * is_positive[order, None]
    negatives = ordered - positives
    if len(starts) < len(order):
        positives, negatives = (np.add.reduceat(part, starts) for part in (positives, negatives))
    right = np.sum(positives * (np.cumsum(negatives, axis=0) - negatives / 2), axis=0)
    return np.array([right, positives.sum(axis=0) * negatives.sum(axis=0)])


def wilson_interval(
    successes: ArrayLike, trials: ArrayLike, *, confidence: float = 0.95
) -> tuple[Floats, Floats]:
    """Return Wilson's score interval for each proportion. With no trials it is (0, 1)."""
    hits, count = np.asarray(successes, dtype=float), np.asarray(trials, dtype=float)
    z = ndtri(0.5 + confidence / 2)
    centre = (hits + z**2 / 2) / (count + z**2)
    spread = hits * (count - hits) / np.maximum(count, 1e-300)
    half = z * np.sqrt(spread + z**2 / 4) / (count + z**2)
    return np.where(hits == 0, 0.0, centre - half), np.where(hits == count, 1.0, centre + half)


def bootstrap_weights(n_units: int, *, resamples: int = 1000, seed: int = 0) -> Floats:
    """Return how often each unit is drawn in each resample, shape (resamples, n_units)."""
    rng = np.random.default_rng(seed)
    weights = np.empty((resamples, n_units))
    for row in weights:
        row[:] = np.bincount(rng.integers(n_units, size=n_units), minlength=n_units)
    return weights


def percentile_interval(draws: ArrayLike, *, confidence: float = 0.95) -> tuple[float, float]:
    """Return the central interval of resampled values, leaving out those that are undefined."""
    values = np.asarray(draws, dtype=float)
    values = values[np.isfinite(values)]
    if not len(values):
        return float("nan"), float("nan")
    low, high = np.quantile(values, [0.5 - confidence / 2, 0.5 + confidence / 2])
    return float(low), float(high)


def bootstrap_interval(
    statistic: Callable[[Floats], float],
    groups: ArrayLike,
    *,
    resamples: int = 1000,
    confidence: float = 0.95,
    seed: int = 0,
) -> tuple[float, float]:
    """Return a percentile interval, resampling whole groups (people, images, observers).

    `statistic` takes a weight for each row: how often its group was drawn. Resamples in which it
    is not finite are left out.
    """
    names, codes = np.unique(np.asarray(groups), return_inverse=True)
    weights = bootstrap_weights(len(names), resamples=resamples, seed=seed)
    return percentile_interval([statistic(row[codes]) for row in weights], confidence=confidence)


def assign_folds(
    groups: ArrayLike, n_folds: int, *, strata: ArrayLike | None = None, seed: int = 0
) -> NDArray[np.intp]:
    """Give each row a fold, so that no group is split and each stratum is spread evenly.

    A group has the stratum of its first row. The folds' numbers of groups differ by one at most.
    """
    names, first, codes = np.unique(np.asarray(groups), return_index=True, return_inverse=True)
    if len(names) < n_folds:
        raise InputError(f"{len(names)} images or groups are too few for {n_folds} folds.")
    order = np.random.default_rng(seed).permutation(len(names))
    if strata is not None:
        order = order[np.argsort(np.asarray(strata)[first][order], kind="stable")]
    folds = np.empty(len(names), dtype=np.intp)
    folds[order] = np.arange(len(names)) % n_folds
    return folds[codes]
