"""People's votes as training targets: checking them, and weighing them by their number."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import linear_sum_assignment
from scipy.special import gammaln

from limen.arrays import Floats
from limen.errors import InputError

Votes: TypeAlias = pd.DataFrame | ArrayLike


def check_votes(votes: Votes, labels: NDArray[Any]) -> pd.DataFrame:
    """Return counts with one row a label and one column a class, sorted. NaN becomes 0.

    A data frame names its classes, which may be more than the labels'. An array's columns are the
    labels' classes in sorted order.
    """
    classes, counts = np.unique(labels), np.nan_to_num(np.asarray(votes, float), posinf=np.inf)
    named = votes.columns if isinstance(votes, pd.DataFrame) else pd.Index(classes)
    if counts.shape != (len(labels), len(named)):
        raise InputError(
            f"votes must have one row for each of the {len(labels)} samples and one column for "
            f"each of the {len(named)} classes, but its shape is {counts.shape}."
        )
    if not np.isfinite(counts).all() or (counts < 0).any():
        raise InputError("votes must be finite and not negative.")
    if lacking := set(classes.tolist()) - set(named):
        raise InputError(f"votes has no column for the class {min(lacking)!r}.")
    if not named.is_unique:
        raise InputError(f"votes has two columns for the class {named[named.duplicated()][0]!r}.")
    if not isinstance(votes, pd.DataFrame):
        _check_order(counts, labels)
    return pd.DataFrame(counts, columns=named).sort_index(axis=1)


def _check_order(counts: Floats, labels: NDArray[Any]) -> None:
    """Refuse columns with no names that clearly agree better with the labels in another order."""
    classes, codes = np.unique(labels, return_inverse=True)
    voted = counts.any(axis=1)
    shares, codes = counts[voted] / counts[voted].sum(axis=1, keepdims=True), codes[voted]
    by_label = np.zeros((len(classes), len(classes)))
    np.add.at(by_label, codes, shares)
    best, rows = linear_sum_assignment(by_label, maximize=True)[1], np.arange(len(codes))
    gains = shares[rows, best[codes]] - shares[rows, codes]
    # Among very many orders, one fits a little better by luck.
    luck = 3 + np.sqrt(2 * gammaln(len(classes) + 1))
    if len(gains) > 1 and gains.mean() > luck * gains.std(ddof=1) / np.sqrt(len(gains)) + 1e-9:
        raise InputError(
            f"An array's columns of votes are the classes in sorted order, {classes[:8].tolist()}, "
            "but these fit the labels in another order. Give a data frame that names its columns."
        )


def class_names(votes: pd.DataFrame) -> NDArray[Any]:
    """Return the classes of checked votes, as `numpy.unique` would."""
    return np.array(votes.columns.tolist())


def shares_and_weights(votes: pd.DataFrame, labels: NDArray[Any]) -> tuple[Floats, Floats]:
    """Return each sample's shares of the votes, and its weight. No votes count as one, for y."""
    counts = votes.to_numpy(copy=True)
    unvoted = np.flatnonzero(counts.sum(axis=1) == 0)
    counts[unvoted, votes.columns.get_indexer(pd.Index(labels[unvoted]))] = 1
    return counts / counts.sum(axis=1, keepdims=True), vote_weights(counts)


def vote_weights(votes: ArrayLike) -> Floats:
    """Return how much each image should count in training, given how many people voted on it.

        weight ∝ n / (1 + κ (n − 1))

    n is the image's number of votes, and κ is Fleiss's agreement between two votes on one image.
    Such votes repeat each other, so ten of them are worth more than one, but not ten times as much.

    Parameters
    ----------
    votes : array-like of shape (n_samples, n_classes)
        Counts. Rows of shares, which add up to 1, count as one vote each.

    Returns
    -------
    ndarray of shape (n_samples,)
        Weights, which are 0 for rows with no vote and have a mean of 1 over the others.

    Examples
    --------
    >>> from limen.learn import vote_weights
    >>> vote_weights([[9, 1], [2, 8], [1, 0]]).round(2)
    array([1.2, 1.2, 0.6])
    """
    counts = np.asarray(votes, float)
    voters = counts.sum(axis=1)
    several, agreement = counts[voters >= 2], 1.0
    if len(several):
        sizes = several.sum(axis=1)
        within = np.mean((sizes**2 - (several**2).sum(axis=1)) / (sizes * (sizes - 1)))
        between = 1 - np.sum((several / sizes[:, None]).mean(axis=0) ** 2)
        agreement = float(np.clip(1 - within / between, 0, 1)) if between > 0 else 1.0
    weights = np.divide(voters, 1 + agreement * (voters - 1), out=0 * voters, where=voters > 0)
    return weights / weights[voters > 0].mean() if voters.any() else weights
