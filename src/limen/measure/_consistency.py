"""Error consistency (Geirhos et al. 2020): do two observers err on the same trials?

    κ = (observed − expected) / (1 − expected),    expected = p q + (1 − p)(1 − q)

`observed` is the share of their trials on which both are right or both wrong, and p and q are their
accuracies on those trials.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import ndtri, stdtrit

from limen.arrays import Codes, Floats
from limen.errors import InputError
from limen.measure._reliability import stimulus_codes

#: With errors, or right answers, on fewer images than this, nothing is said of shared errors.
MIN_ERRORS = 5

_COLUMNS = ["first", "second", "trials", "expected", "observed", "kappa"]
_MIN_SHARED = 10
_MAX_OBSERVERS, _MAX_PAIRS, _MAX_BLOCKS = 1000, 2000, 300
_DRAWS = 1000
# Trials added to each cell of a lone pair's table, so that an empty cell is not taken for certain.
_PRIOR = 0.35


@dataclass(frozen=True)
class Consistency:
    """The error consistency of two observers, or its mean over several pairs.

    Parameters
    ----------
    kappa : float
        0 if they err on unrelated trials, and 1 if on the same ones. NaN if `too_few`.
    low, high : float
        Its 95% interval, which allows for the choice of images and of observers.
    pairs : int
        How many pairs share ten trials or more, on which each is sometimes right and sometimes not.
    too_few : bool
        Whether there are too few errors, or too few right answers, to estimate it.
    table : DataFrame
        One row a pair: `first`, `second`, `trials`, `expected`, `observed` and `kappa`.
    """

    kappa: float
    low: float
    high: float
    pairs: int
    too_few: bool
    table: pd.DataFrame = field(repr=False, compare=False)

    @property
    def figures(self) -> dict[str, Any]:
        """All but the table, by name."""
        return {name: value for name, value in vars(self).items() if name != "table"}


def error_consistency(
    first: ArrayLike, second: ArrayLike | None = None, *, seed: int = 0
) -> Consistency:
    """Measure how far observers err on the same trials, beyond what their accuracies explain.

    Parameters
    ----------
    first : array-like of shape (n_trials,) or (n_trials, n_observers)
        1 or True for a right answer, 0 or False for a wrong one, and NaN for none.
    second : array-like of shape (n_trials,) or (n_trials, n_others), optional
        The same for other observers, row by row. Without it, those of `first` are paired.
    seed : int
        For the interval.

    Returns
    -------
    Consistency

    Examples
    --------
    >>> person = [1] * 30 + [0] * 10
    >>> model = [1] * 28 + [0] * 10 + [1] * 2
    >>> round(error_consistency(person, model).kappa, 2)
    0.73
    >>> error_consistency(person, [1] * 39 + [0]).too_few
    True
    """
    sides = [np.asarray(side, float) for side in (first, second) if side is not None]
    if len({side.shape[:1] for side in sides}) > 1 or any(s.ndim not in (1, 2) for s in sides):
        raise InputError("Give one row a trial and one column an observer, for the same trials.")
    if any(((side < 0) | (side > 1)).any() for side in sides):
        raise InputError("Give 1 for a right answer and 0 for a wrong one, not the responses.")
    if second is None and sides[0].size <= len(sides[0]):
        raise InputError("Error consistency needs two observers or more.")
    tables = [
        pd.DataFrame(side)
        .rename_axis("image")
        .reset_index()
        .melt("image", var_name="observer", value_name="correct")
        .dropna()
        for side in sides
    ]
    return consistency_of(*tables, conditions=(), seed=seed)


def consistency_of(
    first: pd.DataFrame, second: pd.DataFrame | None = None, *, conditions: Sequence[str], seed: int
) -> Consistency:
    """Return the mean κ among the observers of scored trials, or between those of two tables.

    A pair is compared on the stimuli that both saw, and a repeated stimulus counts by its mean.
    """
    rng = np.random.default_rng(seed)
    sides = [_busiest(side) for side in (first, second) if side is not None]
    columns = ["observer", "image", "correct", *conditions]
    trials = pd.concat([side[columns].assign(side=n) for n, side in enumerate(sides)])
    if trials.empty:
        return _too_few()
    by_observer = trials.groupby(["side", "observer"])
    observer, names = by_observer.ngroup().to_numpy(), by_observer.size().index
    stimulus = stimulus_codes(trials, list(conditions))
    means = trials["correct"].groupby([observer, stimulus]).mean()
    where = tuple(means.index.get_level_values(level).to_numpy() for level in (0, 1))
    right, wrong = (sparse.csr_array((v.to_numpy(float), where)) for v in (means, 1 - means))
    side = names.get_level_values("side").to_numpy()
    one, other = _pairs(right, wrong, side, rng)
    if not len(one):
        return _too_few()
    image = np.zeros(right.shape[1], np.intp)
    image[stimulus] = pd.factorize(trials["image"], sort=True)[0]
    block = rng.permutation(image.max() + 1)[image] % _MAX_BLOCKS
    in_block = sparse.csr_array((np.ones(len(block)), (np.arange(len(block)), block)))
    # Shape (4, n_pairs, n_blocks): both right, only the first, only the second, neither.
    cells = np.array(
        [((a[one] * b[other]) @ in_block).toarray() for a in (right, wrong) for b in (right, wrong)]
    )
    totals = cells.sum(axis=2)
    expected, observed, kappa = _overlaps(totals)
    called = names.get_level_values("observer")
    table = pd.DataFrame({"first": called[one], "second": called[other]}).assign(
        trials=totals.sum(axis=0).round().astype(int),
        expected=expected,
        observed=observed,
        kappa=kappa,
    )
    margins = (cells[a] + cells[b] for a, b in ((0, 1), (2, 3), (0, 2), (1, 3)))
    if min(np.count_nonzero(margin.sum(axis=0)) for margin in margins) < MIN_ERRORS:
        return _too_few()
    low, high = _interval(cells, one, other, side, rng)
    return Consistency(float(kappa.mean()), low, high, len(kappa), False, table)


def _too_few() -> Consistency:
    return Consistency(math.nan, math.nan, math.nan, 0, True, pd.DataFrame(columns=_COLUMNS))


def _busiest(trials: pd.DataFrame) -> pd.DataFrame:
    counts = trials.groupby("observer").size()
    return trials[trials["observer"].isin(counts.nlargest(_MAX_OBSERVERS).index)]


def _pairs(
    right: sparse.csr_array, wrong: sparse.csr_array, side: Codes, rng: np.random.Generator
) -> tuple[Codes, Codes]:
    """Return the pairs that have a κ, or a random sample of very many."""
    seen = right + wrong
    hits, errors = (right @ seen.T).toarray(), (wrong @ seen.T).toarray()
    varies = (hits > 0) & (errors > 0)
    usable = varies & varies.T & (hits + errors > _MIN_SHARED - 0.5)
    if side.any():
        usable &= side[:, None] != side
    one, other = np.nonzero(np.triu(usable, 1))
    chosen = np.sort(rng.permutation(len(one))[:_MAX_PAIRS])
    return one[chosen], other[chosen]


def _overlaps(cells: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the expected overlap, the observed one and κ, from the four cells of each table."""
    both, only_first, only_second, neither = cells / cells.sum(axis=0)
    p, q = both + only_first, both + only_second
    expected, observed = p * q + (1 - p) * (1 - q), both + neither
    return expected, observed, (observed - expected) / (1 - expected)


def _interval(
    cells: Floats, one: Codes, other: Codes, side: Codes, rng: np.random.Generator
) -> tuple[float, float]:
    """Return the interval of the pairs' mean κ, from a Bayesian bootstrap over images.

    It is then widened for having these observers, and not others like them.
    """
    kappa = _overlaps(cells.sum(axis=2))[2]
    prior = rng.gamma(_PRIOR, size=(4, 1, _DRAWS)) * 2 / (1 + len(kappa))
    draws = _overlaps(cells @ rng.exponential(size=(cells.shape[2], _DRAWS)) + prior)[2]
    means = draws.mean(axis=0)
    low, high = np.quantile(means, [0.025, 0.975])
    if len(kappa) > 1:
        takes_part = (np.arange(len(side))[:, None, None] == np.array([one, other])).any(axis=1)
        groups = [takes_part[(side == each) & takes_part.any(axis=1)] for each in np.unique(side)]
        widening = _widening(kappa, draws, [rows for rows in groups if len(rows) > 2])
        low, high = kappa.mean() + widening * (np.array([low, high]) - np.median(means))
    return float(np.clip(low, -1, kappa.mean())), float(np.clip(high, kappa.mean(), 1))


def _widening(kappa: Floats, draws: Floats, groups: Sequence[NDArray[np.bool_]]) -> float:
    """Return the factor that allows for the choice of observers, by a jackknife over them.

    Each group has a row an observer, which marks their pairs. Observers' own means vary partly by
    the noise of trials, which `draws` holds already, so that part is taken out.
    """
    from_images = draws.mean(axis=0).var() + 1e-12
    squared = 1.0
    for rows in groups:
        shares = rows / rows.sum(axis=1, keepdims=True)
        own, part = shares @ draws, rows.mean(axis=1).clip(max=0.75)
        weight = np.sum((part / (1 - part)) ** 2) * (1 - 1 / len(rows)) ** 2
        noise = (own - own.mean(axis=1, keepdims=True)).var(axis=0, ddof=1).mean()
        between = (shares @ kappa).var(ddof=1)
        doubt = stdtrit(len(rows) - 1, 0.975) / ndtri(0.975)
        squared += weight * (doubt**2 * between - noise) / from_images
    return math.sqrt(max(squared, 1))
