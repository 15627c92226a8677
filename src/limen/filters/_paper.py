"""Whitehill and Movellan's three filters: convolution, per-pixel mask and general linear map."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import scipy.linalg
import scipy.optimize
from numpy.lib.stride_tricks import sliding_window_view

from limen.arrays import Floats
from limen.errors import InputError
from limen.filters._base import LearnedTransformer, require_variation
from limen.filters._fisher import DenseFamily, Family, Objective, Scatter, SparseFamily, make_tasks
from limen.filters._labels import as_labels

Start = Literal["eigen", "random"]


class _DiscriminabilityFilter(LearnedTransformer):
    """Minimises the paper's objective by L-BFGS, on scatter matrices computed once."""

    saved_attributes = ("theta_",)
    ridge: float
    beta: float
    start: Start
    max_iter: int
    random_state: int | None

    def fit(self, X: Any, y: Any = None, *, hide: Any = None) -> Self:
        """Learn to keep the labels `y` and hide the labels `hide`: a column each, or a table."""
        rows = self._fit_rows(X)
        kept = as_labels(y, len(rows), role="keep")
        hidden = as_labels(hide, len(rows), role="hide")
        require_variation(rows)
        if self.ridge <= 0 or self.start not in ("eigen", "random"):
            raise InputError('ridge must be positive, and start must be "eigen" or "random".')
        tasks = make_tasks(rows, [*kept, *hidden])
        keep_tasks, hide_tasks = tasks[: len(kept)], tasks[len(kept) :]
        ridge = self.ridge * float(np.mean([task.total.diagonal().mean() for task in tasks]))
        # A hidden gap smaller than sampling noise alone would leave is not worth closing further.
        slack = sum(task.unit * len(task.between) / task.n_images for task in hide_tasks)
        theta: Floats = np.random.default_rng(self.random_state).random(self._parameter_shape())
        beta = self.beta / self._typical_squared_norm()
        objective = Objective(keep_tasks, hide_tasks, self._family(), ridge, beta, slack)
        if self.start == "eigen":
            theta = self._informed_start(objective, theta)
        history = []

        def record(intermediate_result: scipy.optimize.OptimizeResult) -> None:
            history.append(intermediate_result.fun)

        result = scipy.optimize.minimize(
            objective,
            theta.ravel(),
            jac=True,
            method="L-BFGS-B",
            callback=record,
            options={"maxiter": self.max_iter, "ftol": 1e-4},
        )
        self.theta_ = result.x.reshape(theta.shape)
        self.objective_history_ = np.array(history or [result.fun])
        self.n_iter_ = len(self.objective_history_)
        self.converged_ = bool(result.success)
        return self

    def _outputs(self, rows: Floats) -> Floats:
        return np.asarray(self._family().matrix(self.theta_.ravel()) @ rows.T).T

    def _typical_squared_norm(self) -> float:
        return 1.0

    def _parameter_shape(self) -> tuple[int, ...]:
        raise NotImplementedError

    def _family(self) -> Family:
        raise NotImplementedError

    def _informed_start(self, objective: Objective, random: Floats) -> Floats:
        raise NotImplementedError


def _gaps(tasks: Sequence[Scatter]) -> Floats:
    return np.vstack([task.between / task.n_images**0.5 for task in tasks])


class ConvolutionFilter(_DiscriminabilityFilter):
    """Convolves each channel with a learned kernel, where it fits inside the image.

    Parameters
    ----------
    size : int
        The kernel's side. The output is `size - 1` pixels smaller each way.
    ridge : float
        Added to the within-class scatter, as a share of a pixel's mean scatter.
    beta : float
        The weight of θᵀθ in the objective.
    start : {"eigen", "random"}
        "eigen" starts from the kernel that passes most of the kept gap and least of the hidden one.
        "random" draws θ from U[0, 1), as Whitehill and Movellan do, and often sticks.
    max_iter : int
        The most steps of L-BFGS.
    random_state : int or None
        Seeds the start.

    Attributes
    ----------
    theta_ : array of shape (size, size)
        The kernel.
    objective_history_, n_iter_, converged_
        The objective after each step, the number of steps, and whether the descent ended by itself.
    """

    def __init__(
        self,
        *,
        size: int = 5,
        ridge: float = 0.1,
        beta: float = 0.1,
        start: Start = "eigen",
        max_iter: int = 50,
        random_state: int | None = 0,
    ) -> None:
        self.size = size
        self.ridge = ridge
        self.beta = beta
        self.start = start
        self.max_iter = max_iter
        self.random_state = random_state

    def _parameter_shape(self) -> tuple[int, int]:
        return min(self.size, self.image_shape_[0]), min(self.size, self.image_shape_[1])

    def _family(self) -> SparseFamily:
        grid = np.arange(self.n_features_in_).reshape(*self.image_shape_[:2], -1)
        height, width = self._parameter_shape()
        pixels = sliding_window_view(grid, (height, width), axis=(0, 1)).reshape(-1, height * width)
        taps = np.broadcast_to(np.arange(height * width)[::-1], pixels.shape)
        return SparseFamily(pixels, taps, self.n_features_in_)

    def _informed_start(self, objective: Objective, random: Floats) -> Floats:
        pixels = self._family().pixels[:, ::-1]
        kept, hidden = (
            sum(gap[pixels].T @ gap[pixels] for gap in _gaps(tasks))
            for tasks in (objective.keep, objective.hide)
        )
        floor = 1e-3 * np.trace(kept + hidden) / random.size + 1e-12
        kernel = scipy.linalg.eigh(kept, hidden + floor * np.eye(random.size))[1][:, -1]
        return np.asarray(kernel / np.linalg.norm(kernel)).reshape(random.shape)

    def _apply(self, rows: Floats) -> Floats:
        height, width = np.subtract(self.image_shape_[:2], self._parameter_shape()) + 1
        return self._outputs(rows).reshape(len(rows), height, width, -1)


class MaskFilter(_DiscriminabilityFilter):
    """Multiplies each pixel by a learned weight.

    Parameters
    ----------
    ridge : float
        Added to the within-class scatter, as a share of a pixel's mean scatter.
    beta : float
        The weight of the mean of θ² in the objective.
    start : {"eigen", "random"}
        "eigen" starts from the kept labels' share of each pixel's gaps; "random" from U[0, 1).
    max_iter : int
        The most steps of L-BFGS.
    random_state : int or None
        Seeds the start.

    Attributes
    ----------
    theta_ : array of shape (height, width) or (height, width, 3)
        The weights.
    objective_history_, n_iter_, converged_
        The objective after each step, the number of steps, and whether the descent ended by itself.
    """

    def __init__(
        self,
        *,
        ridge: float = 1.0,
        beta: float = 0.1,
        start: Start = "eigen",
        max_iter: int = 50,
        random_state: int | None = 0,
    ) -> None:
        self.ridge = ridge
        self.beta = beta
        self.start = start
        self.max_iter = max_iter
        self.random_state = random_state

    def _typical_squared_norm(self) -> float:
        return float(self.n_features_in_)

    def _parameter_shape(self) -> tuple[int, ...]:
        return tuple(self.image_shape_)

    def _family(self) -> SparseFamily:
        pixels = np.arange(self.n_features_in_)[:, None]
        return SparseFamily(pixels, pixels, self.n_features_in_)

    def _informed_start(self, objective: Objective, random: Floats) -> Floats:
        kept, hidden = (np.sum(_gaps(t) ** 2, axis=0) for t in (objective.keep, objective.hide))
        return np.asarray(kept / (kept + hidden + kept.mean() + 1e-300)).reshape(random.shape)

    def _apply(self, rows: Floats) -> Floats:
        return self._images(rows * self.theta_.ravel())


class LinearFilter(_DiscriminabilityFilter):
    """Projects onto learned directions. `transform` returns numbers of shape (n, rank).

    Parameters
    ----------
    rank : int
        How many directions to learn.
    ridge : float
        Added to the within-class scatter, as a share of a pixel's mean scatter.
    beta : float
        The weight of θᵀθ in the objective.
    start : {"eigen", "random"}
        "eigen" starts from the directions that separate the kept classes best while the hidden gaps
        count as noise; "random" from U[0, 1).
    max_iter : int
        The most steps of L-BFGS.
    random_state : int or None
        Seeds the start.

    Attributes
    ----------
    theta_ : array of shape (rank, n_pixels)
        The directions.
    objective_history_, n_iter_, converged_
        The objective after each step, the number of steps, and whether the descent ended by itself.
    """

    def __init__(
        self,
        *,
        rank: int = 1,
        ridge: float = 0.1,
        beta: float = 0.1,
        start: Start = "eigen",
        max_iter: int = 50,
        random_state: int | None = 0,
    ) -> None:
        self.rank = rank
        self.ridge = ridge
        self.beta = beta
        self.start = start
        self.max_iter = max_iter
        self.random_state = random_state

    def _parameter_shape(self) -> tuple[int, int]:
        return min(self.rank, self.n_features_in_), self.n_features_in_

    def _family(self) -> DenseFamily:
        return DenseFamily(self.n_features_in_)

    def _informed_start(self, objective: Objective, random: Floats) -> Floats:
        kept, hidden = _gaps(objective.keep), _gaps(objective.hide)
        task = objective.keep[0]
        noise = (task.total + objective.ridge * np.eye(len(task.total))) / task.n_images
        noise += hidden.T @ hidden * task.n_images / len(hidden) ** 2
        solved = scipy.linalg.solve(noise, kept.T, assume_a="pos")
        best = (solved @ np.linalg.eigh(kept @ solved)[1][:, ::-1]).T[: len(random)]
        theta = 0.1 * (random - 0.5) / random.shape[1] ** 0.5
        theta[: len(best)] = best / (np.linalg.norm(best, axis=1, keepdims=True) + 1e-300)
        return theta

    def _apply(self, rows: Floats) -> Floats:
        return self._outputs(rows)
