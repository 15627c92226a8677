"""Tuning, fitting and calibrating one classifier, for `limen train`."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from limen.classify._face_features import PixelFeatures
from limen.classify._model_file import SavedModel
from limen.classify._picture_kind import PictureKind, looks_released, reach_of
from limen.classify._training_set import TrainingSet
from limen.errors import InputError
from limen.io import PathLike
from limen.learn import (
    GRIDS,
    SVM_METHODS,
    Learner,
    Scaling,
    check_method,
    to_scorer,
    tuning_folds,
)

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    """How to train. `weights` is the svmlight weights file, if there is one."""

    method: str
    kernel: str
    c: float | None
    weights: PathLike | None
    standardise: bool
    has_votes: bool

    def __post_init__(self) -> None:
        method, c = self.method, self.c
        check_method(method, self.kernel, votes=self.has_votes)
        if self.weights is not None and method != "squared":
            raise InputError(f"--weights is for --method squared, not {method}.")
        if self.kernel != "linear" and method not in SVM_METHODS:
            raise InputError(f"--kernel is for the SVM methods, not {method}.")
        if c is not None and GRIDS[method][0] != "C":
            raise InputError(f"--c is for the SVM methods and logistic, not {method}.")
        if c is not None and not 0 < c < np.inf:
            raise InputError(f"--c must be a number above 0, not {c}.")

    def train(self, data: TrainingSet, seed: int, jobs: int | None) -> SavedModel:
        """Return the model."""
        scaling = Scaling.fit(data.rows, standardise=self.standardise)
        per_row: dict[str, Any] = {"cost": data.cost}
        if data.votes is not None and self.method != "hinge":
            per_row = {"votes": data.votes}
        if data.slack_weight is not None:
            per_row["slack_weight"] = data.slack_weight
        learner = Learner(
            self.method, self.kernel, scaling.apply(data.rows), data.labels, per_row, seed
        )
        is_svm, tuned = self.method in SVM_METHODS, None
        if self.c is None or self.has_votes:
            classes = np.unique(data.labels) if is_svm else data.classes
            tuned = learner.tune(
                tuning_folds(data.labels, data.groups, seed),
                classes,
                by_accuracy=not self.has_votes,
                settings=None if self.c is None else (self.c,),
                jobs=-1 if jobs is None else jobs,
            )
        setting = self.c if tuned is None else tuned.setting
        assert setting is not None
        fitted = learner.fit(setting)
        if is_svm and not fitted.converged_:
            if data.slack_weight is not None and not data.slack_weight.all():
                raise InputError(
                    f"{self.weights}: no solution was found. A weight of 0 is a hard margin, and "
                    "those rows may not be separable. Give them small positive weights."
                )
            _log.warning("The solver stopped before it converged. A lower --c may help.")
        record = {
            "method": self.method,
            "images": len(data.names),
            "annotated": data.annotated,
            "cost": data.cost_source,
            "setting": {GRIDS[self.method][0]: setting},
            "validation_accuracy": None if tuned is None else tuned.accuracy,
            "support_vectors": len(fitted.support_) if is_svm else None,
            "objective": fitted.objective_ if is_svm else None,
            "votes": data.votes_source,
        }
        return SavedModel(
            None if data.extractor is None else data.extractor.features.filter,
            None if data.extractor is None else data.extractor.features.config,
            data.columns,
            scaling,
            to_scorer(fitted),
            fitted.classes_.tolist(),
            record,
            None if tuned is None else tuned.calibration,
            _picture_kind(data, scaling),
        )


def _picture_kind(data: TrainingSet, scaling: Scaling) -> PictureKind:
    if (steps := data.extractor) is None:
        return PictureKind()
    is_unfiltered = isinstance(steps.features, PixelFeatures) and not steps.features.filter
    is_of_a_release = is_unfiltered and looks_released(data.names)
    return PictureKind(
        None if steps.finder is None else steps.finder.name,
        data.window_s,
        reach_of(scaling, data.rows) if is_of_a_release else None,
    )
