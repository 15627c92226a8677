"""Fisher's discriminability of filtered data, and Whitehill and Movellan's objective."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import scipy.linalg
import scipy.sparse
from numpy.typing import ArrayLike, NDArray

from limen.arrays import Floats
from limen.filters._labels import Label, as_labels


class Family(Protocol):
    """Filters x ↦ F x whose matrix F is linear in the parameters θ."""

    def matrix(self, theta: Floats) -> Any:
        """Return F, dense or sparse."""

    def pull_back(self, left: Floats, right: Floats) -> Floats:
        """Return the gradient in θ, given that the gradient in F is `left @ right`."""


@dataclass(frozen=True)
class DenseFamily:
    """Every entry of F is a parameter."""

    n_pixels: int

    def matrix(self, theta: Floats) -> Floats:
        return theta.reshape(-1, self.n_pixels)

    def pull_back(self, left: Floats, right: Floats) -> Floats:
        return (left @ right).ravel()


@dataclass(frozen=True)
class SparseFamily:
    """Output i is the sum over k of θ[taps[i, k]] · x[pixels[i, k]]."""

    pixels: NDArray[np.intp]
    taps: NDArray[np.intp]
    n_pixels: int

    def matrix(self, theta: Floats) -> scipy.sparse.csr_array:
        starts = np.arange(0, self.taps.size + 1, self.taps.shape[1])
        return scipy.sparse.csr_array(
            (theta[self.taps].ravel(), self.pixels.ravel(), starts),
            shape=(len(self.pixels), self.n_pixels),
        )

    def pull_back(self, left: Floats, right: Floats) -> Floats:
        entries = np.einsum("ic,ikc->ik", left, right.T[self.pixels])
        return np.asarray(np.bincount(self.taps.ravel(), entries.ravel()), dtype=float)


@dataclass(frozen=True)
class Scatter:
    """All that J* needs of one label: J* = unit · tr(G (T − GᵀG + ridge · I)⁻¹ Gᵀ).

    T is the total scatter of the labelled images and GᵀG the between-class scatter. For two
    classes, `unit` turns G into the gap between the means, as in the paper.
    """

    total: Floats
    between: Floats
    unit: float
    n_images: int


def make_tasks(samples: Floats, labels: Sequence[Label]) -> list[Scatter]:
    """Summarise the samples once. Labels known for the same images share one total scatter."""
    totals: dict[bytes, Floats] = {}
    tasks = []
    for label in labels:
        rows, n_images = label.known.tobytes(), int(label.known.sum())
        if rows not in totals:
            centred = samples[label.known].astype(float)
            centred -= centred.mean(axis=0)
            totals[rows] = centred.T @ centred
        shares = np.unique(label.values[label.known], return_counts=True)[1] / n_images
        unit = 2 / (1 - shares @ shares) if label.classes else 4.0
        between = np.asarray(label.between(samples.astype(float, copy=False)), np.float64)
        tasks.append(Scatter(totals[rows], between, float(unit) / n_images, n_images))
    return tasks


def discriminabilities(
    tasks: Sequence[Scatter], family: Family, theta: Floats, ridge: float
) -> tuple[Floats, Floats]:
    """Return each task's J* on the filtered data, and its gradient, shape (n_tasks, n_parameters).

    With P the best projections, W the within-class scatter and G the gaps, ∂J*/∂F is
    2 · unit · P (G − Pᵀ F W). P comes from the total scatter by Woodbury's identity, so tasks that
    share it need one factorisation between them.
    """
    matrix = family.matrix(theta)
    factors: dict[int, Any] = {}
    values, gradients = [], []
    for task in tasks:
        if id(task.total) not in factors:
            scatter = matrix @ np.ascontiguousarray((matrix @ task.total).T)
            scatter.flat[:: len(scatter) + 1] += ridge
            factors[id(task.total)] = scipy.linalg.cho_factor(
                scatter.T, lower=True, overwrite_a=True, check_finite=False
            )
        gaps = matrix @ task.between.T
        solved = scipy.linalg.cho_solve(factors[id(task.total)], gaps, check_finite=False)
        unexplained = np.eye(gaps.shape[1]) - gaps.T @ solved
        projections = np.linalg.solve(unexplained, solved.T).T
        back = (matrix.T @ projections).T
        within = back @ task.total - (back @ task.between.T) @ task.between
        values.append(task.unit * np.sum(projections * gaps))
        gradients.append(2 * task.unit * family.pull_back(projections, task.between - within))
    return np.array(values), np.array(gradients)


@dataclass(frozen=True)
class Objective:
    """R(θ) = −log(J*_keep / (J*_hide + slack)) + β θᵀθ.

    Several kept labels enter by their geometric mean, so that none can be given up, and several
    hidden labels by their sum, so that none can be left. Without `slack`, R falls without bound
    as the hidden gap closes, whatever becomes of the kept label.
    """

    keep: Sequence[Scatter]
    hide: Sequence[Scatter]
    family: Family
    ridge: float
    beta: float
    slack: float = 0.0

    def __call__(self, theta: Floats) -> tuple[float, Floats]:
        values, gradients = discriminabilities(
            [*self.keep, *self.hide], self.family, theta, self.ridge
        )
        n_kept = len(self.keep)
        kept, hidden = values[:n_kept] + 1e-300, values[n_kept:].sum() + self.slack
        value = np.log(hidden) - np.log(kept).mean() + self.beta * theta @ theta
        gradient = gradients[n_kept:].sum(axis=0) / hidden
        gradient -= (gradients[:n_kept] / kept[:, None]).mean(axis=0)
        return float(value), gradient + 2 * self.beta * theta


def fisher_discriminability(samples: ArrayLike, labels: ArrayLike, *, ridge: float) -> float:
    """Return how well the best linear projection separates the classes.

        J* = dᵀ (W + ridge · I)⁻¹ d

    d is the gap between two class means and W the within-class scatter. With more classes, or
    numbers, ddᵀ becomes the between-class covariance, scaled to agree with the two-class case.

    Parameters
    ----------
    samples : array of shape (n_images, n_pixels)
    labels : array of shape (n_images,)
        Classes or numbers. Missing ones are passed over.
    ridge : float
        In the units of W. A positive one lets J* fall when a filter dims a direction.

    Returns
    -------
    float
    """
    rows = np.asarray(samples, dtype=float)
    (task,) = make_tasks(rows, as_labels(labels, len(rows), role="keep"))
    n_pixels = rows.shape[1]
    values, _ = discriminabilities([task], DenseFamily(n_pixels), np.eye(n_pixels).ravel(), ridge)
    return float(values[0])


def discriminability_objective(
    matrix: ArrayLike,
    samples: ArrayLike,
    keep: ArrayLike,
    hide: ArrayLike,
    *,
    ridge: float,
    beta: float,
) -> tuple[float, Floats]:
    """Return Whitehill and Movellan's R = −log(J*_keep / J*_hide) + β‖F‖², and its gradient.

    Parameters
    ----------
    matrix : array of shape (n_outputs, n_pixels)
        The filter, F.
    samples : array of shape (n_images, n_pixels)
        The images before filtering.
    keep, hide : array of shape (n_images,), or a table with a column for each label
        The labels whose discriminability should be high, and low.
    ridge : float
        As in `fisher_discriminability`.
    beta : float
        The weight of the penalty, β.

    Returns
    -------
    value : float
    gradient : array of the shape of `matrix`
    """
    rows, theta = np.asarray(samples, dtype=float), np.asarray(matrix, dtype=float)
    kept = make_tasks(rows, as_labels(keep, len(rows), role="keep"))
    hidden = make_tasks(rows, as_labels(hide, len(rows), role="hide"))
    objective = Objective(kept, hidden, DenseFamily(rows.shape[1]), ridge, beta)
    value, gradient = objective(theta.ravel())
    return value, gradient.reshape(theta.shape)
