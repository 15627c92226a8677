"""A network as an observer: by its own classes, by words, or by a trained read-out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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
    TextMatcher,
    matches_text,
    names_a_network,
)
from limen.learn import Scaling
from limen.observe._model_scores import Shown
from limen.observe._torch_module import TorchModule, is_module
from limen.stats import assign_folds

READ_OUT_FOLDS = 10
_PENALTIES = np.geomspace(0.01, 10, 7)


def as_network(
    model: object, size: int | None, jobs: int | None
) -> "SavedNetwork | TorchModule | None":
    """Return the model as a network, if it is one."""
    if is_module(model):
        return TorchModule(model, size)
    if isinstance(model, str | Path) and (_is_onnx(model) or names_a_network(model)):
        return SavedNetwork(str(model), size, jobs)
    return None


def _is_onnx(model: str | Path) -> bool:
    return Path(model).suffix.lower() == ".onnx"


@dataclass(frozen=True)
class SavedNetwork:
    """An ONNX file, or a pretrained network's name or folder. Arrays have a row an image."""

    model: str
    size: int | None
    jobs: int | None

    @property
    def reads_words(self) -> bool:
        """Whether it matches images to text."""
        return not _is_onnx(self.model) and matches_text(self.model)

    @property
    def cut(self) -> float | None:
        """Where a lone score begins to mean "present", if that is known."""
        return None if _is_onnx(self.model) else self._pretrained().cut

    def classes(self) -> list[tuple[str, ...]]:
        """Return every spelling of each of its classes, the number first."""
        if _is_onnx(self.model):
            return [(str(number),) for number in range(self._onnx().transform([]).shape[1])]
        return self._pretrained().classes

    def scores(self, shown: Shown) -> np.ndarray:
        """Return its probability for each class, or its lone score."""
        return self._outputs(self._onnx() if _is_onnx(self.model) else self._pretrained(), shown)

    def features(self, shown: Shown) -> np.ndarray:
        """Return what a read-out is trained on."""
        return self._outputs(Describer.choose(self.model, self.size, None, None).features, shown)

    def match(self, shown: Shown, texts: Sequence[str]) -> np.ndarray:
        """Return how well each text fits."""
        return self._outputs(TextMatcher(self.model, tuple(texts), size=self.size).fit([]), shown)

    def _onnx(self) -> OnnxClassifier:
        return OnnxClassifier(Path(self.model).resolve(), size=self.size or 224)

    def _pretrained(self) -> PretrainedClassifier:
        return PretrainedClassifier(self.model, size=self.size).fit([])

    def _outputs(self, features: ImageFeatures, shown: Shown) -> np.ndarray:
        described = describe_images(Describer(features), shown.folder, shown.names, jobs=self.jobs)
        if described.left_out:
            raise InputError(next(iter(described.left_out.values())))
        return described.rows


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
