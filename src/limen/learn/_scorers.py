"""Fitted classifiers as plain arrays, which score rows without the library that trained them.

Each scorer returns shape (n, 1) for two classes, positive for the second, and otherwise one column
a class. The kinds' names and fields are part of the model file's format.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neural_network import MLPClassifier

from limen.arrays import Floats
from limen.learn._svm import HumanWeightedSVC


@dataclass(frozen=True)
class LinearScorer:
    """x · weights + bias."""

    weights: Floats
    bias: Floats

    def score(self, rows: Any) -> Floats:
        return rows @ self.weights + self.bias


@dataclass(frozen=True)
class Kernel:
    """exp(−gamma · |x − support|²) · weights + bias."""

    support: Floats
    gamma: Floats
    weights: Floats
    bias: Floats

    def score(self, rows: Any) -> Floats:
        kernel = rbf_kernel(rows.astype(np.float64), self.support, gamma=float(self.gamma))
        return kernel @ self.weights + self.bias


@dataclass(frozen=True)
class NetworkScorer:
    """max(0, x · hidden_weights + hidden_bias) · weights + bias."""

    hidden_weights: Floats
    hidden_bias: Floats
    weights: Floats
    bias: Floats

    def score(self, rows: Any) -> Floats:
        hidden = np.maximum(rows @ self.hidden_weights + self.hidden_bias, 0)
        return hidden @ self.weights + self.bias


@dataclass(frozen=True)
class Trees:
    """The sum of the `values` at each tree's leaf.

    From each of `roots`, a row goes to `children[node, 0]` if its `feature[node]` is at most
    `threshold[node]`, and else to `children[node, 1]`. A leaf's children are −1.
    """

    roots: NDArray[np.int64]
    children: NDArray[np.int64]
    feature: NDArray[np.int64]
    threshold: Floats
    values: Floats

    def __post_init__(self) -> None:
        own = np.arange(len(self.children))[:, None]
        if not ((self.children > own).all(axis=1) | (self.children == -1).all(axis=1)).all():
            raise ValueError("a tree's node does not come before its children")

    def score(self, rows: Any) -> Floats:
        rows = rows.astype(np.float32)  # As scikit-learn's trees do.
        nodes = np.tile(self.roots, (rows.shape[0], 1))
        while True:
            row, tree = np.nonzero(self.children[nodes, 0] >= 0)
            if len(row) == 0:
                return self.values[nodes].sum(axis=1)
            node = nodes[row, tree]
            beyond = np.asarray(rows[row, self.feature[node]]).ravel() > self.threshold[node]
            nodes[row, tree] = self.children[node, beyond.astype(int)]


Scorer = LinearScorer | Kernel | NetworkScorer | Trees
SCORERS: dict[str, type[Scorer]] = {
    "linear": LinearScorer,
    "kernel": Kernel,
    "network": NetworkScorer,
    "trees": Trees,
}


def to_scorer(fitted: Any) -> Scorer:
    """Return the arrays of an estimator that a `Learner` fitted."""
    model = getattr(fitted, "estimator_", fitted)
    if isinstance(model, HumanWeightedSVC) and model.kernel == "rbf":
        support = model.support_vectors_
        support = support.toarray() if scipy.sparse.issparse(support) else support
        return Kernel(support, np.array(model.gamma_), model.dual_coef_.T, model.intercept_)
    if isinstance(model, HumanWeightedSVC | LogisticRegression):
        return LinearScorer(model.coef_.T, model.intercept_)
    if isinstance(model, MLPClassifier):
        return NetworkScorer(
            model.coefs_[0], model.intercepts_[0], model.coefs_[1], model.intercepts_[1]
        )
    if isinstance(model, GradientBoostingClassifier):
        columns = model.learning_rate * np.eye(model.estimators_.shape[1])
        return _join_trees(
            [
                (tree.tree_, tree.tree_.value[:, 0] * columns[column])
                for (_, column), tree in np.ndenumerate(model.estimators_)
            ]
        )
    count = len(model.classes_)
    columns = (np.array([[-1.0], [1.0]]) if count == 2 else np.eye(count)) / len(model.estimators_)
    return _join_trees([(tree.tree_, tree.tree_.value[:, 0] @ columns) for tree in model])


def _join_trees(trees: list[tuple[Any, Floats]]) -> Trees:
    sizes = [tree.node_count for tree, _ in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    children = np.vstack([np.c_[tree.children_left, tree.children_right] for tree, _ in trees])
    return Trees(
        roots,
        np.where(children < 0, -1, children + np.repeat(roots, sizes)[:, None]),
        np.concatenate([tree.feature for tree, _ in trees]),
        np.concatenate([tree.threshold for tree, _ in trees]),
        np.vstack([values for _, values in trees]),
    )
