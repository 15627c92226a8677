"""Signal detection: sensitivity, apart from the readiness to say "present"."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from limen.arrays import Floats
from limen.errors import InputError


class Sensitivity(NamedTuple):
    """An observer's d′ and criterion.

    Parameters
    ----------
    d_prime : float
        z(hits) − z(false alarms).
    criterion : float
        −(z(hits) + z(false alarms)) / 2, which is positive for a reluctance to say "present".
    """

    d_prime: float
    criterion: float


def z_score(said: ArrayLike, trials: ArrayLike) -> Floats:
    """Return z of a rate. Half a trial is added to each answer, which keeps it finite."""
    return ndtri(np.add(said, 0.5) / np.add(trials, 1))


def d_prime(said_present: ArrayLike, is_present: ArrayLike) -> Sensitivity:
    """Give d′ and the criterion in a present/absent task, with half a trial added to each count.

    Parameters
    ----------
    said_present, is_present : array-like of bool, shape (n_trials,)
        Each trial's response, and its truth.

    Returns
    -------
    Sensitivity

    Examples
    --------
    >>> round(d_prime([1, 1, 1, 0, 0, 0, 0, 1], [1, 1, 1, 1, 0, 0, 0, 0]).d_prime, 2)
    1.05
    """
    said, truth = np.asarray(said_present), np.asarray(is_present)
    if said.shape != truth.shape or not {*said.ravel(), *truth.ravel()} <= {0, 1}:
        raise InputError("Give True or False twice for each trial, such as response == 'face'.")
    if truth.all() or not truth.any():
        raise InputError("d′ needs trials with the target, and trials without it.")
    hits, false_alarms = (z_score(said[truth == x].sum(), np.sum(truth == x)) for x in (1, 0))
    return Sensitivity(float(hits - false_alarms), float(-(hits + false_alarms) / 2))
