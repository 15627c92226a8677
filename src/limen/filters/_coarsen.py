"""Noise and quantisation, against someone who holds the very same photo."""

from typing import Any, Self

import numpy as np
from scipy.special import ndtr, ndtri

from limen.errors import InputError
from limen.filters._base import ImageTransformer
from limen.filters._labels import Floats


class Coarsen(ImageTransformer):
    """Adds Gaussian noise to each value, then rounds it to one of `levels` equally likely levels.

    `noise` is in standard deviations of that value over the training images. With an integer
    `random_state`, every call to `transform` draws the same noise; a Generator moves on.
    """

    saved_attributes = ("mean_", "scale_")

    def __init__(
        self,
        *,
        noise: float = 0.0,
        levels: int | None = None,
        random_state: int | np.random.Generator | None = None,
    ) -> None:
        self.noise = noise
        self.levels = levels
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Measure each value's mean and spread."""
        if not 0 <= self.noise < np.inf or (self.levels is not None and self.levels < 2):
            raise InputError("Noise cannot be negative, and at least two levels are needed.")
        rows = self._fit_rows(X)
        self.mean_, self.scale_ = rows.mean(axis=0, dtype=float), rows.std(axis=0, dtype=float)
        return self

    def _apply(self, rows: Floats) -> Floats:
        standard = (rows - self.mean_) / np.where(self.scale_ > 0, self.scale_, 1)
        if self.noise:
            rng = np.random.default_rng(self.random_state)
            standard += self.noise * rng.standard_normal(rows.shape)
            standard /= np.hypot(1, self.noise)
        if self.levels:
            level = np.minimum(np.floor(ndtr(standard) * self.levels), self.levels - 1)
            standard = ndtri((level + 0.5) / self.levels)
        return self._images(self.mean_ + self.scale_ * standard)
