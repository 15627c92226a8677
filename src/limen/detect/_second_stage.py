"""A trained second stage: a linear face score and a linear box correction on patch features."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from limen.detect._boxes import Detections, Floats, around, centres, concatenate, thin
from limen.detect._photo import Photo, turn
from limen.errors import InputError
from limen.io import load_archive, save_archive

if TYPE_CHECKING:
    from limen.features import ImageFeatures

KIND, FORMAT_VERSION = "second stage", 1
# A patch is this many times as wide as the root of its box's area: the head's outline helps.
CONTEXT = 1.4
# Proposals that overlap a better one by more than this are not scored.
THINNING = 0.6
# A box that scores under this margin is dropped. Its distance above it is its vote.
FLOOR = -1.0
_BATCH = 256


@dataclass(frozen=True, eq=False)
class SecondStage:
    """Rescores and refines any detector's boxes. `train_second_stage` makes one.

    `weights` has shape (n_features, 5) and `bias` (5,). Column 0 gives the SVM's margin, and the
    others the correction of `box_corrections`. `training` records how it was trained.
    """

    features: "ImageFeatures"
    weights: NDArray[np.float32]
    bias: NDArray[np.float32]
    training: Mapping[str, Any] = field(default_factory=dict)

    def rescore(
        self, image: NDArray[np.uint8], found: Detections, *, floor: float = -np.inf
    ) -> Detections:
        """Return the boxes, corrected, with the margins that they had before the correction.

        Boxes with a margin of `floor` or less are left out; the others keep their order.
        """
        photo = Photo(image)
        parts = []
        for start in range(0, len(found), _BATCH):
            batch = found[start : start + _BATCH]
            patches = photo.patches(batch, self.features.size, CONTEXT)
            outputs = (self.features.transform(patches) @ self.weights + self.bias).astype(float)
            moved = Detections(corrected(batch, outputs[:, 1:]), outputs[:, 0], batch.angles)
            parts.append(moved[moved.scores > floor])
        return concatenate(parts)

    def refine(self, image: NDArray[np.uint8], proposals: Detections) -> Detections:
        """Thin the proposals, move the promising ones onto their faces, and score them there."""
        moved = self.rescore(image, thin(proposals, THINNING), floor=FLOOR)
        return self.rescore(image, moved, floor=FLOOR)

    def save(self, path: str | Path) -> None:
        """Write arrays and JSON, with a format version."""
        from limen.features import to_config

        meta = {"features": to_config(self.features), "training": dict(self.training)}
        arrays = {"weights": self.weights, "bias": self.bias}
        save_archive(path, kind=KIND, version=FORMAT_VERSION, meta=meta, arrays=arrays)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a file that `save` or `limen train-detector` wrote."""
        from limen.features import from_config

        meta, arrays = load_archive(path, kind=KIND, version=FORMAT_VERSION)
        try:
            features = from_config(meta["features"])
            weights, bias = (arrays[name].astype(np.float32) for name in ("weights", "bias"))
            if weights.shape != (features.transform([]).shape[1], 5) or bias.shape != (5,):
                raise ValueError("the weights do not fit the features")
            if not (np.isfinite(weights).all() and np.isfinite(bias).all()):
                raise ValueError("the weights are not finite")
            return cls(features, weights, bias, dict(meta["training"]))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{path}: a damaged {KIND} ({error}).") from error


def box_corrections(found: Detections, targets: Floats) -> Floats:
    """Return what takes each box to its target, shape (n, 4).

    With s the root of the box's area: the centre's shift along the patch's axes, over s; then the
    logarithms of the target's width and height over s. So a box's own shape does not matter.
    """
    side = np.sqrt(found.boxes[:, 2:].prod(axis=1, keepdims=True))
    shift = turn(centres(targets) - centres(found.boxes), -found.angles)
    return np.hstack([shift / side, np.log(targets[:, 2:] / side)])


def corrected(found: Detections, corrections: Floats) -> Floats:
    """Return the boxes that `box_corrections` would give these corrections for."""
    side = np.sqrt(found.boxes[:, 2:].prod(axis=1, keepdims=True))
    bounded = corrections.clip(-1, 1)
    middles = centres(found.boxes) + turn(bounded[:, :2] * side, found.angles)
    return around(middles, side * np.exp(bounded[:, 2:]))
