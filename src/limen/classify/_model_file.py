"""The model file that `train` writes and `predict` reads: arrays and JSON."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array

from limen.arrays import Floats
from limen.classify._extraction import Extractor
from limen.classify._face_features import restore_features
from limen.classify._picture_kind import PictureKind
from limen.errors import InputError
from limen.filters import SavedFilter
from limen.io import PathLike, load_archive, save_archive
from limen.learn import SCORERS, Calibration, Scaling, Scorer, by_class
from limen.weights import check_hash

FORMAT_VERSION = 3


@dataclass(frozen=True)
class SavedModel:
    """A classifier from `limen train`, which predicts as a fitted scikit-learn classifier does.

    Get one from `load_model`.

    Attributes
    ----------
    filter : filter or None
        The saved filter that images pass through first.
    features : dict or None
        The features' settings, for `limen.features.from_config` unless their name is "controls".
        None if trained on a file of features.
    columns : list of str or None
        That file's column names, if it had any.
    scaling, scorer
        The arrays that centre and scale a row, and that score it.
    classes : list of str
        The classes, sorted. `classes_` is the same as an array.
    training : dict
        A record of the method, the data and the tuning.
    calibration : calibration or None
        What turns scores into probabilities.
    pictures
        How the training pictures were taken: its `finder` found the faces, and for a model of
        clips, its `window_s` is their length. Either may be None.
    """

    filter: SavedFilter | None
    features: dict[str, Any] | None
    columns: list[str] | None
    scaling: Scaling
    scorer: Scorer
    classes: list[str]
    training: dict[str, Any]
    calibration: Calibration | None = None
    pictures: PictureKind = field(default_factory=PictureKind)

    @property
    def classes_(self) -> NDArray[np.str_]:
        """The classes, in the order of the columns of `predict_proba`."""
        return np.array(self.classes)

    def predict(self, X: Any) -> NDArray[np.str_]:
        """Give each image or row its class.

        Parameters
        ----------
        X : images or rows
            Images from 0 to 255, as an array of shape (n, height, width) or (n, height, width, 3)
            or as a list; or features, of shape (n, n_features).

        Returns
        -------
        ndarray of str, shape (n,)
        """
        return self._labels(self._scores(self._rows(X)))

    def predict_proba(self, X: Any) -> Floats:
        """Give each class's calibrated probability: with votes, the share of people who choose it.

        Parameters
        ----------
        X : images or rows
            Images from 0 to 255, as an array of shape (n, height, width) or (n, height, width, 3)
            or as a list; or features, of shape (n, n_features).

        Returns
        -------
        ndarray of shape (n, n_classes)
        """
        return self._calibrated().apply(by_class(self._scores(self._rows(X))))

    def decision_function(self, X: Any) -> Floats:
        """Give the classifier's scores. With two classes, a positive score means the second.

        Parameters
        ----------
        X : images or rows
            Images from 0 to 255, as an array of shape (n, height, width) or (n, height, width, 3)
            or as a list; or features, of shape (n, n_features).

        Returns
        -------
        ndarray of shape (n,) for two classes, else (n, n_classes)
        """
        scores = self._scores(self._rows(X))
        return scores[:, 0] if len(self.classes) == 2 else scores

    def score(self, X: Any, y: ArrayLike) -> float:
        """Give the accuracy.

        Parameters
        ----------
        X : images or rows
            Images from 0 to 255, as an array of shape (n, height, width) or (n, height, width, 3)
            or as a list; or features, of shape (n, n_features).
        y : array-like of shape (n,)
            The right classes. They are compared as text.

        Returns
        -------
        float
        """
        predicted, right = self.predict(X), np.asarray(y).astype(str)
        if predicted.shape != right.shape:
            raise InputError(
                f"y must hold {len(predicted)} labels, but its shape is {right.shape}."
            )
        return float(np.mean(predicted == right))

    def _scores(self, rows: Any) -> Floats:
        """Return one column of scores for two classes, and else one for each class."""
        return np.asarray(self.scorer.score(self.scaling.apply(rows)), np.float64)

    def _labels(self, scores: Floats) -> NDArray[np.str_]:
        return self.classes_[by_class(scores).argmax(axis=1)]

    def _calibrated(self) -> Calibration:
        if self.calibration is None:
            raise InputError(
                "This model has no probabilities, because an earlier Limen trained it, or it had "
                "under three groups of images to calibrate on. Train it again."
            )
        return self.calibration

    def _rows(self, X: Any) -> Any:
        if isinstance(X, pd.DataFrame) and self.columns is not None:
            X = X.rename(columns=lambda name: str(name).lower())
            if lacking := [name for name in self.columns if name not in X]:
                raise InputError(f"The model needs a column '{lacking[0]}'.")
            X = X[self.columns]
        is_table = isinstance(X, pd.DataFrame) or scipy.sparse.issparse(X)
        if not is_table and len(X) and np.ndim(X[0]) > 1:
            if self.features is None:
                raise InputError(
                    "This model was trained on a file of features, and takes no images."
                )
            if self.pictures.window_s is not None:
                raise InputError("This is a model of clips. Give videos to limen predict.")
            features, finder = restore_features(self.features, self.filter), self.pictures.finder
            return Extractor.finding(features, finder is not None, finder).describe_arrays(X)
        rows = check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32])
        if rows.shape[1] != len(self.scaling.factor):
            raise InputError(
                f"These rows have {rows.shape[1]} features, and the model takes "
                f"{len(self.scaling.factor)}. To classify one image, give a list of one."
            )
        return rows


def save_model(path: PathLike, model: SavedModel) -> None:
    """Write a model file."""
    filter_meta, arrays = (None, {}) if model.filter is None else model.filter.to_data()
    arrays |= vars(model.scaling)
    arrays |= {f"scorer-{name}": array for name, array in vars(model.scorer).items()}
    meta = {
        "filter": filter_meta,
        "features": model.features,
        "columns": model.columns,
        "scorer": next(name for name, kind in SCORERS.items() if type(model.scorer) is kind),
        "classes": model.classes,
        "training": model.training,
        "calibration": None if model.calibration is None else vars(model.calibration),
        "intake": model.pictures.to_data(),
    }
    save_archive(path, kind="model", version=FORMAT_VERSION, meta=meta, arrays=arrays)


def load_model(path: PathLike) -> SavedModel:
    """Open a model that `limen train` saved.

    Parameters
    ----------
    path : path
        The model's file. It holds arrays and JSON, and no code.

    Returns
    -------
    SavedModel

    Examples
    --------
    >>> from limen import workflows
    >>> from limen.classify import load_model
    >>> from limen.io import list_images, read_image
    >>> folder, labels = "demo/patches/images", "demo/patches/labels.csv"
    >>> trained = workflows.train(folder, labels=labels, features="hog", out="m.limen", jobs=1)
    >>> model = load_model("m.limen")
    >>> images = [read_image(f"{folder}/{name}") for name in list_images(folder)[:3]]
    >>> model.predict(images).shape, model.predict_proba(images).shape
    ((3,), (3, 2))
    """
    meta, arrays = load_archive(path, kind="model", version=FORMAT_VERSION)
    try:
        fields = {
            name.removeprefix("scorer-"): array
            for name, array in arrays.items()
            if name.startswith("scorer-")
        }
        model = SavedModel(
            None if meta["filter"] is None else SavedFilter.from_data(meta["filter"], arrays),
            None if meta["features"] is None else dict(meta["features"]),
            meta["columns"],
            Scaling(arrays["centre"], arrays["factor"]),
            SCORERS[meta["scorer"]](**fields),
            list(meta["classes"]),
            meta["training"],
            Calibration(**meta["calibration"]) if meta.get("calibration") else None,
            PictureKind.from_data(meta.get("intake", {})),
        )
        scores = model._scores(np.zeros((1, len(model.scaling.factor))))
        width = 1 if len(model.classes) == 2 else len(model.classes)
        if scores.shape != (1, width) or not np.isfinite(scores).all():
            raise ValueError("its scores do not fit its classes")
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise InputError(f"{path}: a damaged model ({error!r}).") from error
    check_hash(model.pictures.finder, meta.get("intake", {}).get("finder_sha256"), path)
    return model
