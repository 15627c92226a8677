"""What the filters share: taking images, or rows of pixels, as input."""

import math
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from limen.arrays import Floats
from limen.errors import InputError

_MOST_VALUES = 3 * 4096**2


class ImageTransformer(TransformerMixin, BaseEstimator):
    """Takes (n, height, width) or (n, height, width, 3) images, or (n, n_pixels) rows.

    Rows are read as square images if their length allows it, and else as images one pixel high.
    The output is images for images and rows for rows.
    """

    # The fitted attributes, other than the input's shape, that `transform` needs.
    saved_attributes: ClassVar[tuple[str, ...]] = ()
    # The pretrained networks that it runs, whose hashes a saved file records.
    networks: ClassVar[tuple[str, ...]] = ()

    def _fit_rows(self, X: Any) -> Floats:
        shape = _image_shape(X)
        rows = self._rows(X, reset=True)
        side = math.isqrt(rows.shape[1])
        square = side * side == rows.shape[1]
        self.image_shape_ = shape or ((side, side) if square else (1, rows.shape[1]))
        return rows

    def _rows(self, X: Any, *, reset: bool) -> Floats:
        if _image_shape(X):
            X = np.reshape(X, (len(X), -1))
            X = X.astype(np.float32) if X.dtype == np.uint8 else X
        return np.asarray(validate_data(self, X, reset=reset, dtype=[np.float64, np.float32]))

    def _images(self, rows: Floats) -> Floats:
        """Return (n, height, width, channels)."""
        return rows.reshape(len(rows), *self.image_shape_[:2], -1)

    def transform(self, X: Any) -> Floats:
        """Filter images of the shape seen in `fit`."""
        check_is_fitted(self)
        shape = _image_shape(X)
        if shape and shape != tuple(self.image_shape_):
            raise InputError(f"The filter is for images of {self.image_shape_}, not {shape}.")
        filtered = self._apply(self._rows(X, reset=False))
        if not shape:
            return filtered.reshape(len(filtered), -1)
        return filtered[..., 0] if filtered.ndim == 4 and len(shape) == 2 else filtered

    def _output_shape(self) -> tuple[int, ...]:
        if math.prod(self.image_shape_) > _MOST_VALUES:  # Only a damaged file says so.
            raise ValueError(f"it takes images of {self.image_shape_}")
        return self.transform(np.zeros((1, *self.image_shape_))).shape[1:]

    def _apply(self, rows: Floats) -> Floats:
        """Return (n, height, width, channels) images, or (n, rank) codes."""
        raise NotImplementedError


class LearnedTransformer(ImageTransformer):
    """A filter that is fitted to labels, and asks for `hide` when metadata is routed."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"hide": True}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _image_shape(X: Any) -> tuple[int, ...]:
    shape = X.shape if hasattr(X, "shape") else np.asarray(X).shape
    return tuple(shape[1:]) if len(shape) > 2 else ()


def require_variation(rows: Floats) -> None:
    """Refuse training images that are all the same."""
    if (rows == rows[0]).all():
        raise InputError(
            f"Every training image is identical ({len(rows)} sample(s)): nothing can be learned."
        )
