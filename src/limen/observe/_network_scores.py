"""A pretrained or ONNX network as an observer: by its own classes, or by a trained read-out."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeClassifierCV

from limen.classify import Describer, describe_images
from limen.errors import InputError
from limen.features import (
    ImageFeatures,
    OnnxClassifier,
    PretrainedClassifier,
    names_a_network,
)
from limen.learn import Scaling
from limen.stats import assign_folds

READ_OUT_FOLDS = 10
_PENALTIES = np.geomspace(0.01, 10, 7)


def is_network(model: object) -> bool:
    """Say whether a model is an ONNX file, or a pretrained network's name or folder."""
    return isinstance(model, str | Path) and (_is_onnx(model) or names_a_network(model))


def _is_onnx(model: str | Path) -> bool:
    return Path(model).suffix.lower() == ".onnx"


def own_classes(model: str | Path, size: int | None) -> tuple[ImageFeatures, list[tuple[str, ...]]]:
    """Return the network as a classifier, and every spelling of each class that it has."""
    if _is_onnx(model):
        network = OnnxClassifier(Path(model).resolve(), size=size or 224)
        return network, [(str(number),) for number in range(network.transform([]).shape[1])]
    classifier = PretrainedClassifier(model, size=size).fit([])
    return classifier, classifier.classes


def match_classes(classes: Sequence[tuple[str, ...]], meaning: Mapping[str, str]) -> dict[str, str]:
    """Return the answer for each class's number, given answers for any spelling, in lower case."""
    matched: dict[str, str] = {}
    for number, *names in classes:
        answers = {meaning[key] for key in map(str.casefold, (number, *names)) if key in meaning}
        if len(answers) > 1:
            raise InputError(
                f"--classes gives its class {number} ({names[0]}) two answers: "
                f"{' and '.join(sorted(answers))}."
            )
        if answers:
            matched[number] = answers.pop()
    return matched


def outputs(
    features: ImageFeatures, folder: Path, names: list[str], jobs: int | None
) -> np.ndarray:
    """Return a row for each image, all of which must be readable."""
    described = describe_images(Describer(features), folder, names, jobs=jobs)
    if described.left_out:
        raise InputError(next(iter(described.left_out.values())))
    return described.rows


def read_out(rows: np.ndarray, truth: pd.Series, groups: pd.Series, seed: int) -> pd.DataFrame:
    """Return each image's scores from a ridge classifier that was trained without its group."""
    labels, units = truth.to_numpy(str), groups.to_numpy(str)
    folds = assign_folds(units, min(READ_OUT_FOLDS, len(set(units))), strata=labels, seed=seed)
    scores = pd.DataFrame(-np.inf, index=truth.index, columns=np.unique(labels))
    for fold in np.unique(folds):
        train = folds != fold
        if lacking := set(labels) - set(labels[train]):
            raise InputError(
                f"a read-out needs more images of '{min(lacking)}', from two sources or more."
            )
        scaled = Scaling.fit(rows[train], standardise=False).apply(rows.astype(np.float64))
        fitted = RidgeClassifierCV(_PENALTIES).fit(scaled[train], labels[train])
        found = fitted.decision_function(scaled[~train])
        scores.loc[~train] = np.column_stack([-found, found]) if found.ndim == 1 else found
    return scores
