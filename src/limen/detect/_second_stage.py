"""A trained second stage: a linear face score and a linear box correction on patch features."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from limen.arrays import Floats
from limen.detect._boxes import Detections, around, centres, pool
from limen.detect._finders import FINDERS
from limen.detect._photo import Photo, turn
from limen.errors import InputError
from limen.io import load_archive, save_archive
from limen.weights import check_hash, hash_of

if TYPE_CHECKING:
    from limen.features import ImageFeatures

KIND, FORMAT_VERSION = "second stage", 2
# A patch is this many times as wide as the root of its box's area: the head's outline helps.
CONTEXT = 1.4
# Proposals that overlap a better one by more than this are not scored.
THINNING = 0.6
# A box with a lower margin is dropped before its second look.
FLOOR = -2.0
# The first stage's score counts to this power in a box's vote, and as at least MIN_SCORE.
FIRST_STAGE_POWER, MIN_SCORE = 0.6, 1e-6
_BATCH = 256


@dataclass(frozen=True, eq=False)
class SecondStage:
    """Rescores and refines any detector's boxes. `limen.workflows.train_detector` makes one.

    Parameters
    ----------
    features : ImageFeatures
        What describes each patch.
    weights : float32 array of shape (n_features, 5)
        Column 0 gives the SVM's margin, and the others a correction to the box.
    bias : float32 array of shape (5,)
        The intercepts of those columns.
    training : mapping
        A record of how it was trained.
    finder : {"cascade", "yunet"}, optional
        The first stage that it was trained behind. None if that is unknown, or was your own.
    """

    features: "ImageFeatures"
    weights: NDArray[np.float32]
    bias: NDArray[np.float32]
    training: Mapping[str, Any] = field(default_factory=dict)
    finder: str | None = None

    @property
    def usual_finder(self) -> str:
        """The finder to run before it. Files that name none were made when cascades were usual."""
        return self.finder or "cascade"

    def rescore(self, image: NDArray[np.uint8], found: Detections) -> Detections:
        """Score boxes without moving them.

        Parameters
        ----------
        image : uint8 array of shape (height, width) or (height, width, 3)
            Grey or RGB.
        found : Detections
            Any boxes in it.

        Returns
        -------
        Detections
            The same boxes in the same order, with the SVM's margins as their scores.
        """
        margins = self._look(Photo(image), found).scores
        return Detections(found.boxes, margins, found.angles, found.landmarks)

    def refine(self, image: NDArray[np.uint8], proposals: Detections) -> Detections:
        """Move the promising proposals onto their faces, and score them there, for grouping.

            vote = s ** 0.6 · exp(margin)

        s is the summed score of the proposals that the box stands for.

        Parameters
        ----------
        image : uint8 array of shape (height, width) or (height, width, 3)
            Grey or RGB.
        proposals : Detections
            The first stage's boxes.

        Returns
        -------
        Detections
            The boxes that are worth keeping, with their votes as their scores.
        """
        photo, candidates = Photo(image), choose_candidates(proposals)
        moved = self._look(photo, candidates)
        kept = moved.scores > FLOOR
        final = self._look(photo, moved[kept])
        votes = candidates.scores[kept] ** FIRST_STAGE_POWER * np.exp(final.scores.clip(-30, 30))
        return Detections(final.boxes, votes, final.angles)

    def _look(self, photo: Photo, found: Detections) -> Detections:
        """Return the boxes, corrected, with the margins that they had before the correction."""
        outputs = np.empty((len(found), 5))
        for start in range(0, len(found), _BATCH):
            rows = slice(start, start + _BATCH)
            patches = photo.patches(found[rows], self.features.size, CONTEXT)
            outputs[rows] = self.features.transform(patches) @ self.weights + self.bias
        return Detections(corrected(found, outputs[:, 1:]), outputs[:, 0], found.angles)

    def save(self, path: str | Path) -> None:
        """Write arrays and JSON, with a format version.

        Parameters
        ----------
        path : path
            The file to write.
        """
        from limen.features import to_config

        meta: dict[str, Any] = {
            "features": to_config(self.features),
            "training": dict(self.training),
        }
        meta |= {"finder": self.finder, "finder_sha256": hash_of(self.finder)}
        arrays = {"weights": self.weights, "bias": self.bias}
        save_archive(path, kind=KIND, version=FORMAT_VERSION, meta=meta, arrays=arrays)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a file that `save` or `limen train-detector` wrote.

        Parameters
        ----------
        path : path
            The file, from this or any earlier release.

        Returns
        -------
        SecondStage
        """
        from limen.features import from_config

        meta, arrays = load_archive(path, kind=KIND, version=FORMAT_VERSION)
        try:
            features = from_config(meta["features"])
            weights, bias = (arrays[name].astype(np.float32) for name in ("weights", "bias"))
            if weights.shape != (features.transform([]).shape[1], 5) or bias.shape != (5,):
                raise ValueError("the weights do not fit the features")
            if not (np.isfinite(weights).all() and np.isfinite(bias).all()):
                raise ValueError("the weights are not finite")
            if (finder := meta.get("finder")) not in (None, *FINDERS):
                raise ValueError(f"no finder is named {finder!r}")
            stage = cls(features, weights, bias, dict(meta["training"]), finder)
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
            raise InputError(f"{path}: a damaged {KIND} ({error}).") from error
        check_hash(finder, meta.get("finder_sha256"), path)
        return stage


def choose_candidates(proposals: Detections) -> Detections:
    """Return the proposals worth scoring, each with the summed scores of its near twins."""
    scores = proposals.scores.clip(MIN_SCORE)
    return pool(Detections(proposals.boxes, scores, proposals.angles), THINNING)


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
