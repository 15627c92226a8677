"""The item-response model that separates an image's ease from who saw it, and how.

    P(right) = chance + (1 − chance) · σ(ability + ease + condition)

A few images mislead: people do worse than chance on them, whatever their ability. For those,
P(right) = u · chance with u in (0, 1). A few observers only guess: their ability is far below
the others'. The share of each, and the spread of the rest, are learned from the study.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import expit

from limen.arrays import Codes, Floats
from limen.errors import InputError
from limen.measure._shrinkage import Population, posterior, quantile

_ROUNDS = 8
_MISLEADING = np.linspace(0.0, 1.0, 41)[1::2]
_ABILITIES = np.concatenate([[-14.0], np.linspace(-6.0, 4.0, 51)])
_OBSERVERS = Population(
    nodes=_ABILITIES,
    outliers=np.concatenate([[0.5], np.full(51, 0.5 / 51)]),
    centre=0.0,
    centre_sd=0.02,
    typical_spread=0.5,
)


@dataclass(frozen=True)
class ItemResponseFit:
    """What the item-response model says of each image and observer.

    Parameters
    ----------
    accuracy, low, high : ndarray of shape (n_images,)
        The accuracy expected of this study's observers, and its 95% interval.
    ability : ndarray of shape (n_observers,)
        In logits; 0 is typical.
    """

    accuracy: Floats
    low: Floats
    high: Floats
    ability: Floats


@dataclass(frozen=True)
class _Cell:
    """The trials that share an image group, a condition and a chance level."""

    group: int
    chance: float
    images: Codes
    observers: Codes
    right: sparse.csr_array  # counts, (len(images), len(observers))
    wrong: sparse.csr_array
    size: int


def shrink_counts(correct: ArrayLike, judgments: ArrayLike) -> Floats:
    """Return posterior mean accuracies from counts alone, under a prior learned from all of them.

    This is the item-response model for observers who cannot be told apart.

    Parameters
    ----------
    correct, judgments : array-like of shape (n_images,)
        Each image's number of right answers, and of answers.

    Returns
    -------
    ndarray of shape (n_images,)
    """
    right, total = np.asarray(correct, dtype=float), np.asarray(judgments, dtype=float)
    if right.ndim != 1 or right.shape != total.shape or not right.size:
        raise InputError("correct and judgments must each hold one count for every image.")
    impossible = ~(np.isfinite(total) & (right >= 0) & (right <= total))
    if impossible.any():
        row = impossible.argmax()
        raise InputError(f"{right[row]:g} correct out of {total[row]:g} judgments is impossible.")
    ease = _ease_grid(total)
    accuracy = expit(ease)
    population = Population(ease, np.full(len(ease), 1 / len(ease)), 1.5, 2.5, 1.0)
    evidence = np.outer(right, np.log(accuracy)) + np.outer(total - right, np.log1p(-accuracy))
    return posterior(evidence, np.zeros(len(right), dtype=np.intp), population) @ accuracy


def fit_item_response(
    image: Codes,
    observer: Codes,
    is_right: NDArray[np.bool_],
    chance: Floats,
    *,
    condition: Codes | None = None,
    image_group: Codes | None = None,
) -> ItemResponseFit:
    """Fit the model to trials, whose images and observers are numbered from 0 without gaps.

    `condition` (one a trial) numbers settings that an image was seen under, such as durations.
    Accuracy is reported for the mix of conditions in the image's group, so that an image is not
    hard merely for having been flashed more briefly. `image_group` (one an image) numbers sets
    of like images, such as classes: an image is shrunk toward its own group.

    Ability depends on an observer's answers only through the number that were right, so on the
    same trials more right answers always mean a higher ability.

    Parameters
    ----------
    image, observer : ndarray of int, shape (n_trials,)
        What was shown, and to whom.
    is_right : ndarray of bool, shape (n_trials,)
        Whether the answer was right.
    chance : ndarray of shape (n_trials,)
        The accuracy of guessing on each trial.
    condition : ndarray of int, shape (n_trials,), optional
        The setting of each trial.
    image_group : ndarray of int, shape (n_images,), optional
        The set that each image belongs to.

    Returns
    -------
    ItemResponseFit
    """
    n_images, n_observers = image.max() + 1, observer.max() + 1
    groups = np.zeros(n_images, dtype=np.intp) if image_group is None else image_group
    condition = np.zeros_like(image) if condition is None else condition
    cells = _split_into_cells(image, observer, is_right, chance, condition, groups)
    ease = _ease_grid(np.bincount(image).astype(float))
    # Outliers either mislead, most of them mildly, or have an ease far from the rest.
    strays = (_MISLEADING**2, np.exp(-(((ease - 1) / 3) ** 2) / 2))
    images = Population(
        nodes=np.concatenate([np.full(len(_MISLEADING), -np.inf), ease]),
        outliers=np.concatenate([weights / weights.sum() / 2 for weights in strays]),
        centre=1.0,
        centre_sd=2.5,
        typical_spread=1.0,
    )
    trials, right = np.bincount(observer), np.bincount(observer, is_right)
    one_group = np.zeros(n_observers, dtype=np.intp)
    ability = np.tile(np.exp(-2 * _ABILITIES**2), (n_observers, 1))
    ability /= ability.sum(axis=1, keepdims=True)
    offsets: Floats = np.zeros(len(cells))

    for round_ in range(_ROUNDS + 1):
        tables = [_p_right(ease, c.chance, shift) for c, shift in zip(cells, offsets, strict=True)]
        evidence = np.zeros((n_images, len(images.nodes)))
        for cell, table in zip(cells, tables, strict=True):
            p = ability[cell.observers] @ table
            evidence[cell.images] += cell.right @ np.log(p) + cell.wrong @ np.log1p(-p)
        belief = posterior(evidence, groups, images, average=round_ == _ROUNDS)
        if round_ == _ROUNDS:
            break
        expected = np.zeros_like(ability)
        for cell, table in zip(cells, tables, strict=True):
            expected[cell.observers] += (cell.right + cell.wrong).T @ (
                belief[cell.images] @ table.T
            )
        offsets = _update_offsets(cells, offsets, ease, belief, ability)
        p = expected / trials[:, None]
        evidence = right[:, None] * np.log(p) + (trials - right)[:, None] * np.log1p(-p)
        ability = posterior(evidence, one_group, _OBSERVERS, average=False)

    crowd = trials @ ability / trials.sum()
    summary = np.empty((3, n_images))
    for group in range(groups.max() + 1):
        own = [index for index, cell in enumerate(cells) if cell.group == group]
        accuracy = np.average(
            [crowd @ tables[index] for index in own], axis=0, weights=[cells[i].size for i in own]
        )
        weights = belief[groups == group]
        mean = weights @ accuracy
        summary[:, groups == group] = (
            mean,
            np.minimum(quantile(weights, accuracy, 0.025), mean),
            np.maximum(quantile(weights, accuracy, 0.975), mean),
        )
    return ItemResponseFit(summary[0], summary[1], summary[2], ability @ _ABILITIES)


def _ease_grid(judgments: Floats) -> Floats:
    """Return a grid that is finer than the posterior of a well-measured image."""
    step = np.clip(2.0 / np.sqrt(np.quantile(judgments, 0.9) + 1.0), 0.03, 0.2)
    return np.arange(-7.0, 9.0, step)


def _p_right(ease: Floats, chance: float, offset: float) -> Floats:
    """Return P(right) for each ability (rows) and each misleading or ordinary image (columns)."""
    ordinary = chance + (1 - chance) * expit(_ABILITIES[:, None] + ease + offset)
    misleading = np.tile(chance * _MISLEADING, (len(_ABILITIES), 1))
    return np.clip(np.hstack([misleading, ordinary]), 1e-9, 1 - 1e-9)


def _split_into_cells(
    image: Codes,
    observer: Codes,
    is_right: NDArray[np.bool_],
    chance: Floats,
    condition: Codes,
    groups: Codes,
) -> list[_Cell]:
    chances, chance_code = np.unique(chance, return_inverse=True)
    key = (groups[image] * (condition.max() + 1) + condition) * len(chances) + chance_code
    order = np.argsort(key, kind="stable")
    cells = []
    for rows in np.split(order, np.flatnonzero(np.diff(key[order])) + 1):
        images, row = np.unique(image[rows], return_inverse=True)
        observers, column = np.unique(observer[rows], return_inverse=True)
        right, wrong = (
            sparse.csr_array((outcome.astype(float), (row, column)))
            for outcome in (is_right[rows], ~is_right[rows])
        )
        right.eliminate_zeros()
        wrong.eliminate_zeros()
        group, level = int(groups[images[0]]), float(chance[rows[0]])
        cells.append(_Cell(group, level, images, observers, right, wrong, len(rows)))
    return cells


def _update_offsets(
    cells: list[_Cell], offsets: Floats, ease: Floats, belief: Floats, ability: Floats
) -> Floats:
    """Move each cell's offset toward where it predicts as many right answers as there were."""
    updated = offsets.copy()
    for index, cell in enumerate(cells):
        seen = belief[cell.images].T @ ((cell.right + cell.wrong) @ ability[cell.observers])
        here, above = (
            (seen.T * _p_right(ease, cell.chance, offsets[index] + h)).sum() for h in (0.0, 0.01)
        )
        # A weak pull toward zero keeps the offset of a faultless cell finite.
        surplus = cell.right.sum() - here - offsets[index] / 8
        updated[index] += np.clip(surplus / ((above - here) / 0.01 + 1 / 8), -1.0, 1.0)
    group, size = np.array([(cell.group, cell.size) for cell in cells]).T
    return updated - (np.bincount(group, updated * size) / np.bincount(group, size))[group]
