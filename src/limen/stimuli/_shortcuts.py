"""Whether something trivial, alone, tells the classes of a stimulus set apart."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import fft
from scipy.special import ndtri
from sklearn.metrics import roc_auc_score

from limen.arrays import Floats, Pixels
from limen.stats import assign_folds
from limen.stimuli._spectrum import frequencies

#: The highest AUC that counts as no shortcut.
AUC_LIMIT = 0.60
MIN_SOURCES = 5
MAX_CLASSES = 20

_BAND_EDGES = 0.5 * 2.0 ** np.array([-6, -5, -4, -3, -2.5, -2, -1.5, -1, -0.5])
_BANDS, _ORIENTATIONS = len(_BAND_EDGES) + 1, 4
# Means and contrasts that agree to a quarter of a grey level are the same.
_RESOLUTION = 0.25
_GRAVITY = ("none", "unsure", "shortcut")
_SINGLE = ("mean", "contrast", "file size")


@dataclass(frozen=True)
class Cue:
    """How well one cue tells the class `truth` from the rest. An AUC of 0.5 is chance.

    `verdict` is "shortcut" if the AUC is over 0.60 and chance cannot explain it, "none" if its
    whole interval is at most 0.60, and otherwise "unsure". `means` are the cue's averages in
    that class and in the rest; a spectrum has none.

    Parameters
    ----------
    name : str
        The cue: mean, contrast, file size or spectrum.
    truth : str
        The class that it gives away most.
    auc : float
        How well it tells that class from the rest.
    interval : (float, float)
        The AUC's 95% interval.
    verdict : {"shortcut", "unsure", "none"}
        As above.
    means : (float, float) or None
        As above.
    """

    name: str
    truth: str
    auc: float
    interval: tuple[float, float]
    verdict: str
    means: tuple[float, float] | None


@lru_cache(maxsize=4)
def _sectors(shape: tuple[int, ...]) -> NDArray[np.intp]:
    plane = frequencies(shape)
    turn = np.rint(np.angle(plane) / np.pi * _ORIENTATIONS).astype(int) % _ORIENTATIONS
    return (np.searchsorted(_BAND_EDGES, np.abs(plane)) * _ORIENTATIONS + turn).ravel()


def image_cues(image: Pixels, file_size: int) -> Floats:
    """Return mean, contrast, file size, and log shares of power by frequency and orientation.

    Parameters
    ----------
    image : ndarray of uint8, shape (height, width) or (height, width, 3)
        The picture.
    file_size : int
        Its file's length, in bytes.

    Returns
    -------
    ndarray of shape (n_cues,)
    """
    grey = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    mean, contrast = (float(figure[0, 0]) for figure in cv2.meanStdDev(grey))
    power = np.abs(fft.rfft2(grey - np.float32(mean))).ravel() ** 2
    sums = np.bincount(_sectors(grey.shape), power, _BANDS * _ORIENTATIONS)
    sums = sums.reshape(_BANDS, _ORIENTATIONS) / (sums.sum() + 1e-9)
    # Each band has one vote on orientation; the lowest would otherwise drown the rest.
    turns = (sums / (sums.sum(axis=1, keepdims=True) + 1e-12)).mean(axis=0)
    shares = np.log(np.concatenate([sums.sum(axis=1), turns]) + 1e-9)
    return np.concatenate([[mean, contrast, file_size], shares])


def find_shortcuts(
    cues: ArrayLike,
    truth: ArrayLike,
    *,
    source: ArrayLike | None = None,
    level: ArrayLike | None = None,
) -> list[Cue]:
    """Return, for mean, contrast, file size and spectrum, the class that each gives away most.

    `cues` has one row of `image_cues` an image. A single number tells by being high, low or
    extreme; the spectrum, through a linear discriminant tested on sources that it has not seen.
    If every `level` has every class, images are compared with their own level.
    The list is empty unless 2 to 20 classes each have five sources.

    Parameters
    ----------
    cues : array-like of shape (n_images, n_cues)
        From `image_cues`.
    truth : array-like of shape (n_images,)
        Each image's class.
    source : array-like of shape (n_images,), optional
        The photo that each was made from.
    level : array-like of shape (n_images,), optional
        Each image's level.

    Returns
    -------
    list of Cue
    """
    classes = np.asarray(truth, dtype=str)
    groups = np.arange(len(classes)) if source is None else pd.factorize(np.asarray(source))[0]
    sources = pd.Series(groups).groupby(classes).nunique().drop("", errors="ignore")
    names = list(sources.index[sources >= MIN_SOURCES])
    if not 2 <= len(names) <= MAX_CLASSES:
        return []
    kept = np.isin(classes, names)
    raw, classes, groups = np.asarray(cues, dtype=float)[kept], classes[kept], groups[kept]
    values = raw.copy()
    values[:, :2] = np.rint(values[:, :2] / _RESOLUTION)
    if level is not None:
        levels = pd.factorize(np.asarray(level)[kept], use_na_sentinel=False)[0]
        if pd.Series(classes).groupby(levels).nunique().min() == len(names):
            values -= pd.DataFrame(values).groupby(levels).transform("median").to_numpy()
    tested = names[:1] if len(names) == 2 else names
    # One false alarm in twenty sets, over all the comparisons that are made.
    z = -ndtri(0.05 / (10 * len(tested)))
    found = [
        [_judge(cue, name, raw, values, classes == name, groups, z) for name in tested]
        for cue in (*_SINGLE, "spectrum")
    ]
    return [max(each, key=lambda cue: (_GRAVITY.index(cue.verdict), cue.auc)) for each in found]


def _judge(
    cue: str,
    truth: str,
    raw: Floats,
    values: Floats,
    is_class: NDArray[np.bool_],
    groups: NDArray[np.intp],
    z: float,
) -> Cue:
    means = None
    if cue in _SINGLE:
        column = _SINGLE.index(cue)
        value = values[:, column]
        rising, extreme = (
            roc_auc_score(is_class, value),
            roc_auc_score(is_class, np.abs(value - np.median(value))),
        )
        area = max(rising, 1 - rising, extreme)
        means = float(raw[is_class, column].mean()), float(raw[~is_class, column].mean())
    else:
        area = max(0.5, _held_out_auc(values[:, len(_SINGLE) :], is_class, groups))
    # Variants of one source are not independent, so sources are counted, not images.
    m, n = (len(np.unique(groups[rows])) for rows in (is_class, ~is_class))
    by_chance = np.sqrt((m + n + 1) / (12 * m * n))
    # Hanley and McNeil's (1982) variance.
    shared = (m - 1) * (area / (2 - area) - area**2) + (n - 1) * (
        2 * area**2 / (1 + area) - area**2
    )
    half = 1.96 * float(np.sqrt(max(0.0, area * (1 - area) + shared) / (m * n)))
    if area > max(AUC_LIMIT, 0.5 + z * by_chance):
        verdict = "shortcut"
    else:  # A cue that is the same in every image cannot tell, however few they are.
        half *= bool(np.ptp(value if cue in _SINGLE else values[:, len(_SINGLE) :], axis=0).any())
        verdict = "none" if area + half <= AUC_LIMIT else "unsure"
    return Cue(cue, truth, area, (max(0.0, area - half), min(1.0, area + half)), verdict, means)


def _held_out_auc(rows: Floats, is_class: NDArray[np.bool_], groups: NDArray[np.intp]) -> float:
    folds, scores = assign_folds(groups, MIN_SOURCES, strata=is_class), np.zeros(len(rows))
    rows = (rows - rows.mean(axis=0)) / (rows.std(axis=0) + 1e-3)
    for fold in range(MIN_SOURCES):
        ours, others = (rows[(folds != fold) & side] for side in (is_class, ~is_class))
        if len(ours) and len(others):
            centres = ours.mean(axis=0), others.mean(axis=0)
            residuals = np.vstack([ours - centres[0], others - centres[1]])
            scatter = residuals.T @ residuals + np.eye(rows.shape[1])
            direction = np.linalg.solve(scatter, centres[0] - centres[1])
            scores[folds == fold] = (rows[folds == fold] - np.mean(centres, axis=0)) @ direction
    return float(roc_auc_score(is_class, scores.round(9)))
