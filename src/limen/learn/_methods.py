"""The learners that `train` and `compare` offer by name, and the tuning that they all get."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import NDArray
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from limen.arrays import Floats
from limen.errors import InputError
from limen.learn._calibration import Calibration, by_class
from limen.learn._confusion import Confusion
from limen.learn._scorers import to_scorer
from limen.learn._soft import SoftLabelClassifier
from limen.learn._svm import MAX_KERNEL_ROWS, HumanWeightedSVC
from limen.learn._votes import shares_and_weights
from limen.parallel import parallel_map
from limen.stats import assign_folds

SVM_METHODS = ("human", "squared", "margin", "hinge")
KERNELS = ("linear", "rbf")
# The setting that is tuned, and its values. In a tie the earlier value wins.
GRIDS: dict[str, tuple[str, tuple[float, ...]]] = {
    **dict.fromkeys(SVM_METHODS, ("C", (2.0, 0.5, 8.0, 0.125, 32.0))),
    "logistic": ("C", (16.0, 4.0, 64.0, 1.0, 256.0)),
    "boosting": ("max_depth", (2, 4)),
    "forest": ("min_samples_leaf", (2, 8)),
    "network": ("alpha", (0.01, 0.3)),
}
METHODS = tuple(GRIDS)
VOTE_METHODS = ("logistic", "margin", "boosting", "forest", "network")
TUNING_FOLDS = 3
# Scaled rows lie at a mean squared distance of 1 from their centre, so this is scikit-learn's rule.
RBF_GAMMA = 1.0


def check_method(method: str, kernel: str, *, votes: bool = False) -> None:
    """Refuse names that are not on offer."""
    if method not in METHODS:
        raise InputError(f"Unknown method '{method}'. Choose from: {', '.join(METHODS)}.")
    if kernel not in KERNELS:
        raise InputError(f"Unknown kernel '{kernel}'. Choose from: {', '.join(KERNELS)}.")
    if votes and method not in (*VOTE_METHODS, "hinge"):
        raise InputError(
            f"The method '{method}' takes costs, not votes. Choose from: {', '.join(VOTE_METHODS)}."
        )


def usual_methods(kernel: str, *, votes: bool) -> tuple[str, ...]:
    """Return the methods that did best in the benchmarks, among which the training folds choose."""
    if votes:
        return ("logistic",) if kernel == "linear" else ("margin",)
    return ("squared", "logistic", "margin") if kernel == "linear" else ("squared", "margin")


def check_size(kernel: str, rows: int) -> None:
    """Refuse more training rows than the kernel takes."""
    if kernel != "linear" and rows > MAX_KERNEL_ROWS:
        raise InputError(
            f"The {kernel} kernel takes at most {MAX_KERNEL_ROWS:,} training rows, not {rows:,}. "
            "The linear kernel has no such limit."
        )


@dataclass(frozen=True)
class Scaling:
    """(x − centre) · factor, which puts training rows at a root-mean-square distance of 1.

    One grid of settings then suits any features. Sparse rows are not centred.
    """

    centre: Floats
    factor: Floats

    @classmethod
    def fit(cls, rows: Any, *, standardise: bool) -> "Scaling":
        """Measure `rows`. With `standardise`, all columns get the same variance."""
        sparse = scipy.sparse.issparse(rows)
        moments = StandardScaler(with_mean=False)
        for start in range(0, rows.shape[0], 1024):
            moments.partial_fit(rows[start : start + 1024])
        if np.all(moments.var_ <= 1e-20 * moments.mean_**2):
            raise InputError("Every training image has the same features: nothing can be learned.")
        factor = 1 / moments.scale_ if standardise else np.ones(rows.shape[1])
        factor /= np.sqrt(moments.var_ @ factor**2)
        return cls(np.zeros(rows.shape[1]) if sparse else moments.mean_, factor)

    def apply(self, rows: Any) -> Any:
        """Return scaled rows, of the same type."""
        if scipy.sparse.issparse(rows):
            if not self.centre.any():
                scaled = rows.copy()
                scaled.data *= self.factor[scaled.indices]
                return scaled
            rows = rows.toarray()
        scaled = rows - self.centre.astype(rows.dtype)
        scaled *= self.factor.astype(rows.dtype)
        return scaled


def kernel_matrix(rows: Any, others: Any, kernel: str) -> Floats:
    """Return the kernel between scaled rows; `others` may be None for `rows` again."""
    values = pairwise_kernels(rows, others, kernel, filter_params=True, gamma=RBF_GAMMA)
    return values.astype(np.float64, copy=False)


@dataclass(frozen=True)
class Tuned:
    """A setting, with its cross-validated figures, and its calibration."""

    setting: float
    accuracy: float
    cross_entropy: float
    calibration: Calibration
    confusion: Confusion


@dataclass(frozen=True)
class Learner:
    """A method with its training data. For the "precomputed" kernel, `rows` is the kernel matrix.

    `per_row` holds the arguments of `fit` that have one value a row, such as `cost`, or `votes`
    as a checked data frame.
    """

    method: str
    kernel: str
    rows: Any
    labels: NDArray[Any]
    per_row: Mapping[str, Any]
    seed: int

    def fit(self, setting: float, subset: NDArray[np.intp] | None = None) -> Any:
        """Return the estimator, fitted to all rows or to a subset."""
        chosen = slice(None) if subset is None else subset
        rows = self.rows if subset is None else self._take(subset, subset)
        arguments = {
            name: values.iloc[chosen] if name == "votes" else values[chosen]
            for name, values in self.per_row.items()
        }
        estimator = self._estimator(setting)
        # On a small kernel matrix, scikit-learn's input checks take longer than the solver.
        fit = estimator._fit if self.kernel == "precomputed" else estimator.fit
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return fit(rows, self.labels[chosen], **arguments)

    def predict(self, fitted: Any, rows: Any) -> NDArray[Any]:
        """Return the labels that an estimator from `fit` gives."""
        return fitted._predict(rows) if self.kernel == "precomputed" else fitted.predict(rows)

    def validate(self, setting: float, folds: NDArray[np.intp]) -> float:
        """Return the cross-validated accuracy of one setting."""
        right = 0
        for train, test in self._sides(folds):
            predicted = self.predict(self.fit(setting, train), self._take(test, train))
            right += int(np.sum(predicted == self.labels[test]))
        return right / len(folds)

    def scores(self, fitted: Any, rows: Any, classes: NDArray[Any]) -> Floats:
        """Return a column of scores for each of `classes`: −inf if it was not trained on."""
        known = (
            fitted._scores(rows) if self.method in SVM_METHODS else to_scorer(fitted).score(rows)
        )
        scores = np.full((rows.shape[0], len(classes)), -np.inf)
        scores[:, np.searchsorted(classes, fitted.classes_)] = by_class(known)
        return scores

    def assess(self, setting: float, folds: NDArray[np.intp], classes: NDArray[Any]) -> Tuned:
        """Cross-validate one setting, against the votes if there are any and else the labels."""
        scores, scored = np.zeros((len(folds), len(classes))), np.zeros(len(folds), bool)
        for train, test in self._sides(folds):
            scores[test] = self.scores(self.fit(setting, train), self._take(test, train), classes)
            scored[test] = True
        if not scored.any():
            raise InputError("No fold has two classes to train on. Add images, or smaller groups.")
        votes = self.per_row.get("votes", pd.DataFrame(0.0, range(len(folds)), classes))
        # An SVM has no score for a class that is no image's label, so its votes are set aside.
        shares, weights = shares_and_weights(votes.reindex(columns=classes), self.labels)
        calibration, cross_entropy = Calibration.fit(
            scores[scored], shares[scored], weights[scored]
        )
        labels, said = self.labels[scored], classes[scores[scored].argmax(axis=1)]
        confusion = Confusion._of(labels, said, classes)
        return Tuned(setting, float(np.mean(said == labels)), cross_entropy, calibration, confusion)

    def tune(
        self,
        folds: NDArray[np.intp],
        classes: NDArray[Any],
        *,
        by_accuracy: bool = False,
        settings: tuple[float, ...] | None = None,
        jobs: int | None = None,
    ) -> Tuned:
        """Return the setting with the lowest cross-entropy, or the best accuracy.

        With `jobs` None the settings are tried in this process, which may itself be a worker.
        """
        assess = partial(self.assess, folds=folds, classes=classes)
        settings = settings or GRIDS[self.method][1]
        tried = (
            map(assess, settings)
            if jobs is None
            else parallel_map(assess, settings, jobs=jobs, description="Tuning")
        )
        return min(tried, key=lambda each: -each.accuracy if by_accuracy else each.cross_entropy)

    def _sides(self, folds: NDArray[np.intp]) -> Iterator[tuple[NDArray[np.intp], ...]]:
        """Yield each fold's training and test rows. A row with several folds must meet them all."""
        folds = folds.reshape(len(folds), -1)
        for fold in range(TUNING_FOLDS):
            train, test = (np.flatnonzero(x.all(axis=1)) for x in (folds != fold, folds == fold))
            if len(test) and len(np.unique(self.labels[train])) > 1:
                yield train, test

    def _take(self, rows: NDArray[np.intp], train: NDArray[np.intp]) -> Any:
        taken = self.rows[rows]
        return taken.take(train, axis=1) if self.kernel == "precomputed" else taken

    def _estimator(self, setting: float) -> Any:
        if self.method in SVM_METHODS:
            return HumanWeightedSVC(
                loss=self.method, C=setting, kernel=self.kernel, gamma=RBF_GAMMA, max_iter=1000
            )
        inner = {
            "logistic": LogisticRegression(max_iter=500),
            "boosting": GradientBoostingClassifier(max_features="sqrt", init="zero"),
            "forest": RandomForestClassifier(),
            "network": MLPClassifier((64,), learning_rate_init=0.01, max_iter=60),
        }[self.method]
        name = GRIDS[self.method][0]
        if name == "C" and hasattr(inner, "alpha"):  # Its name from scikit-learn 1.10.
            name, setting = "alpha", 1 / setting
        inner.set_params(random_state=self.seed, **{name: setting})
        return SoftLabelClassifier(inner)


def tuning_folds(
    labels: NDArray[Any], groups: NDArray[Any], seed: int, shared: NDArray[Any] | None = None
) -> NDArray[np.intp]:
    """Return the folds on which every method's setting is chosen.

    Rows with one value of `shared` got their label together. Each then has a second fold, which
    is that of most of them, and is used only where its two folds are on the same side.
    """
    folds = assign_folds(groups, TUNING_FOLDS, strata=labels, seed=seed)
    if shared is None:
        return folds
    codes = np.unique(shared, return_inverse=True)[1]
    members = np.random.default_rng(seed).random((codes.max() + 1, TUNING_FOLDS))
    np.add.at(members, (codes, folds), 1)
    return np.column_stack([folds, members.argmax(axis=1)[codes]])
