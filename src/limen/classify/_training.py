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
    TUNING_FOLDS,
    Confusion,
    Learner,
    Scaling,
    Tuned,
    check_method,
    to_scorer,
    tuning_folds,
    usual_methods,
)

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """How to train. With no `method`, one is chosen. `weights` is a svmlight file's weights."""

    method: str | None
    kernel: str
    c: float | None
    weights: PathLike | None
    standardise: bool
    has_votes: bool

    @property
    def methods(self) -> tuple[str, ...]:
        """The methods to try. A given C, or weights, suit only one."""
        usual = usual_methods(self.kernel, votes=self.has_votes)
        if self.method is not None:
            return (self.method,)
        return usual if self.c is None and self.weights is None else usual[:1]

    def __post_init__(self) -> None:
        method, c = self.methods[0], self.c
        check_method(method, self.kernel, votes=self.has_votes)
        if self.weights is not None and method != "squared":
            raise InputError(f"--weights is for --method squared, not {method}.")
        if self.kernel != "linear" and method not in SVM_METHODS:
            raise InputError(f"--kernel is for the SVM methods, not {method}.")
        if c is not None and GRIDS[method][0] != "C":
            raise InputError(f"--c is for the SVM methods and logistic, not {method}.")
        if c is not None and not 0 < c < np.inf:
            raise InputError(f"--c must be a number above 0, not {c}.")

    def train(
        self, data: TrainingSet, seed: int, jobs: int | None
    ) -> tuple[SavedModel, Confusion | None]:
        """Return the model, and its answers in cross-validation if there are enough groups."""
        scaling = Scaling.fit(data.rows, standardise=self.standardise)
        rows = scaling.apply(data.rows)
        learners = [self._learner(method, rows, data, seed) for method in self.methods]
        learner, tuned, setting = learners[0], None, self.c
        if setting is None or len(set(data.groups)) >= TUNING_FOLDS:
            tried = [(each, self._tuned(each, data, seed, jobs)) for each in learners]
            learner, tuned = min(tried, key=lambda pair: pair[1].cross_entropy)
            setting = tuned.setting
        fitted, is_svm = learner.fit(setting), learner.method in SVM_METHODS
        if is_svm and not fitted.converged_:
            if data.slack_weight is not None and not data.slack_weight.all():
                raise InputError(
                    f"{self.weights}: no solution was found. A weight of 0 is a hard margin, and "
                    "those rows may not be separable. Give them small positive weights."
                )
            _log.warning("The solver stopped before it converged. A lower --c may help.")
        record = {
            "method": learner.method,
            "images": len(data.names),
            "annotated": data.annotated,
            "cost": data.cost_source,
            "setting": {GRIDS[learner.method][0]: setting},
            "validation_accuracy": None if tuned is None else tuned.accuracy,
            "support_vectors": len(fitted.support_) if is_svm else None,
            "objective": fitted.objective_ if is_svm else None,
            "votes": data.votes_source,
        }
        model = SavedModel(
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
        return model, None if tuned is None else tuned.confusion

    def _learner(self, method: str, rows: Any, data: TrainingSet, seed: int) -> Learner:
        per_row: dict[str, Any] = {"cost": data.cost}
        if data.votes is not None and method != "hinge":
            per_row = {"votes": data.votes}
        if data.slack_weight is not None:
            per_row["slack_weight"] = data.slack_weight
        return Learner(method, self.kernel, rows, data.labels, per_row, seed)

    def _tuned(self, learner: Learner, data: TrainingSet, seed: int, jobs: int | None) -> Tuned:
        return learner.tune(
            tuning_folds(data.labels, data.groups, seed, data.shared),
            np.unique(data.labels) if learner.method in SVM_METHODS else data.classes,
            by_accuracy=not self.has_votes,
            settings=None if self.c is None else (self.c,),
            jobs=-1 if jobs is None else jobs,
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
