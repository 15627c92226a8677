"""The controlled experiment: every method on the same splits, with the same tuning."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array
from threadpoolctl import threadpool_limits

from limen.arrays import Floats
from limen.errors import InputError
from limen.learn._costs import check_per_sample
from limen.learn._methods import (
    GRIDS,
    SVM_METHODS,
    Learner,
    Scaling,
    check_method,
    kernel_matrix,
    tuning_folds,
)
from limen.learn._svm import MAX_KERNEL_ROWS
from limen.learn._votes import Votes, check_votes, class_names
from limen.parallel import parallel_map

DEFAULT_METHODS = ("human", "squared", "margin")
DEFAULT_VOTE_METHODS = ("logistic",)
BASELINE, SHUFFLED, PLAIN = "hinge", "-shuffled", "-plain"
# With no costs, these methods are the baseline itself.
REDUCE_TO_BASELINE = ("human", "margin")
TRAIN_SHARE, MAX_DEFAULT_TRAIN = 0.8, 1000
# The share of shared labels that a split tests on, of which only some members can be used.
_LEAST_TESTED = 1 / 3


@dataclass(frozen=True, kw_only=True)
class Split:
    """One division of the rows into training and test sets.

    Attributes
    ----------
    train, test : ndarray of int
        The rows' numbers.
    cost, shuffled_cost : ndarray of shape (n_train,)
        The training rows' costs, and the same shuffled within each class. NaN where there is none.
    tuning_fold : ndarray of shape (n_train,)
        The fold, from 0, in which each training row helps to choose a setting.
    votes, shuffled_votes : DataFrame of shape (n_train, n_classes), or None
        The training rows' votes, and the same rows shuffled within each class.
    """

    train: NDArray[np.intp]
    test: NDArray[np.intp]
    cost: Floats
    shuffled_cost: Floats
    tuning_fold: NDArray[np.intp]
    votes: pd.DataFrame | None
    shuffled_votes: pd.DataFrame | None


def draw_splits(
    y: ArrayLike,
    cost: ArrayLike | None = None,
    *,
    votes: Votes | None = None,
    groups: ArrayLike | None = None,
    shared: ArrayLike | None = None,
    splits: int = 20,
    train_size: int | None = None,
    seed: int = 0,
) -> list[Split]:
    """Draw stratified random splits that keep each group whole.

    Each split shuffles its training costs or votes afresh, among the annotated rows of each class.
    So that control keeps their sizes and their balance between the classes.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The labels.
    cost : array-like of shape (n_samples,), optional
        Human costs; NaN for unannotated samples.
    votes : array-like or DataFrame of shape (n_samples, n_classes), optional
        Counts or shares, in place of `cost`. A data frame's columns name the classes; an array's
        are those of `y`, sorted. A row of zeros has no votes.
    groups : array-like of shape (n_samples,), optional
        Rows with one value, such as a person, never cross a split.
    shared : array-like of shape (n_samples,), optional
        Rows with one value got their label together, as the members of one blend do. Where groups
        tie them to both sides of a split, those on one side are not used in it.
    splits : int
        How many to draw, 2 or more.
    train_size : int, optional
        About how many rows train; all others test. By default 80%, but at most 1,000.
    seed : int
        The random seed.

    Returns
    -------
    list of Split

    Examples
    --------
    >>> import numpy as np
    >>> from limen.learn import draw_splits
    >>> splits = draw_splits(np.arange(50) % 2, np.linspace(0, 1, 50), splits=3)
    >>> [(len(split.train), len(split.test)) for split in splits]
    [(40, 10), (40, 10), (40, 10)]
    """
    if (cost is None) == (votes is None):
        raise InputError("Give either cost or votes.")
    labels = np.asarray(y)
    costs = check_per_sample(cost, len(labels), "cost", default=np.nan, allow_nan=True)
    counts = None if votes is None else check_votes(votes, labels)
    units = np.arange(len(labels)) if groups is None else np.asarray(groups)
    _, first, codes, sizes = np.unique(
        units, return_index=True, return_inverse=True, return_counts=True
    )
    if splits < 2:
        raise InputError(f"A comparison needs 2 splits or more, not {splits}.")
    if train_size is None:
        train_size = min(round(TRAIN_SHARE * len(labels)), MAX_DEFAULT_TRAIN)
    if not 0 < train_size < len(labels):
        raise InputError(
            f"The training size must be from 1 to {len(labels) - 1}, not {train_size}: "
            f"there are {len(labels)} labelled images, and some must be left to test on."
        )
    drawn = []
    for rng in np.random.default_rng(seed).spawn(splits):
        order = _interleave(labels[first], rng)
        taken = min(np.searchsorted(np.cumsum(sizes[order]), train_size) + 1, len(order) - 1)
        in_train = np.isin(codes, order[:taken])
        in_test = ~in_train
        if shared is not None:
            tested = _tested_together(np.asarray(shared), in_test, rng)
            in_train, in_test = in_train & ~tested, in_test & tested
        train = np.flatnonzero(in_train)
        classes = {label: labels[train] == label for label in np.unique(labels)}
        rare = [name for name, rows in classes.items() if len(np.unique(codes[train][rows])) < 2]
        # Among votes, a class that seldom wins is usual, and other images still teach it.
        if rare and (counts is None or len(classes) - len(rare) < 2):
            raise InputError(
                f"Class '{rare[0]}' has fewer than 2 images or groups to train on. "
                "Add images, raise the training size, or use smaller groups."
            )
        has_data = ~np.isnan(costs[train]) if counts is None else counts.to_numpy()[train].any(1)
        dealt = train.copy()
        for members in classes.values():
            dealt[members & has_data] = rng.permutation(train[members & has_data])
        folds = tuning_folds(labels[train], codes[train], int(rng.integers(2**31)))
        drawn.append(
            Split(
                train=train,
                test=np.flatnonzero(in_test),
                cost=costs[train],
                shuffled_cost=costs[dealt],
                tuning_fold=folds,
                votes=None if counts is None else counts.iloc[train].set_axis(train),
                shuffled_votes=None if counts is None else counts.iloc[dealt].set_axis(train),
            )
        )
    return drawn


def _tested_together(
    shared: NDArray[Any], in_test: NDArray[np.bool_], rng: np.random.Generator
) -> NDArray[np.bool_]:
    """Say which rows' shared labels go to the test side: those with the most members there."""
    codes = np.unique(shared, return_inverse=True)[1]
    share = np.bincount(codes, in_test) / np.bincount(codes)
    ranked = share + 1e-6 * rng.random(len(share))
    leading = ranked >= np.quantile(ranked, 1 - max(in_test.mean(), _LEAST_TESTED))
    return ((share == 1) | ((share > 0) & leading))[codes]


def _interleave(strata: NDArray[Any], rng: np.random.Generator) -> NDArray[np.intp]:
    """Return a random order in which every prefix has the strata in proportion."""
    position = np.empty(len(strata))
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        position[members] = (rng.permutation(len(members)) + rng.random()) / len(members)
    return np.argsort(position, kind="stable")


def run_arms(
    X: Any,
    y: ArrayLike,
    splits: Sequence[Split],
    *,
    methods: Sequence[str] | None = None,
    kernel: str = "linear",
    standardise: bool = False,
    seed: int = 0,
    jobs: int | None = 1,
) -> tuple[dict[str, list[NDArray[Any]]], pd.DataFrame]:
    """Tune, fit and test the hinge, and each method with true, shuffled and no human data.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The features.
    y : array-like of shape (n_samples,)
        The labels.
    splits : sequence of Split
        From `draw_splits`.
    methods : sequence of str, optional
        Names as for `limen compare`. By default "human", "squared" and "margin" for costs, and
        "logistic" for votes.
    kernel : {"linear", "rbf"}
        The SVMs' kernel.
    standardise : bool
        Give all features the same variance.
    seed : int
        For the learners that draw random numbers.
    jobs : int, optional
        Worker processes; None for every core. Affects only speed.

    Returns
    -------
    predictions : dict
        For `hinge`, and each `METHOD`, `METHOD-shuffled` and `METHOD-plain`, one array a split:
        labels of shape (n_test,) or, with votes, probabilities of shape (n_test, n_classes).
    fits : DataFrame
        One row a fit: `split`, `arm`, `setting`, `support_vectors`, `converged` and `seconds` (of
        processor time for the final fit, without the kernel matrix that the SVMs share).
    """
    largest = max(len(split.train) for split in splits)
    methods = check_methods(methods, kernel, largest, votes=splits[0].votes is not None)
    X = check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32])
    work = partial(_run_split, X, np.asarray(y), tuple(methods), kernel, standardise, seed)
    predictions: dict[str, list[NDArray[Any]]] = {}
    fits = []
    results = parallel_map(work, splits, jobs=jobs, description="Training and testing")
    for number, result in enumerate(results, start=1):
        for arm, (predicted, facts) in result.items():
            predictions.setdefault(arm, []).append(predicted)
            fits.append({"split": number, "arm": arm, **facts})
    return predictions, pd.DataFrame(fits)


def check_methods(
    methods: Sequence[str] | None, kernel: str, train_size: int | None, *, votes: bool
) -> Sequence[str]:
    """Return the methods to compare, refusing a design that gives nothing or is too large."""
    if methods is None:
        methods = DEFAULT_VOTE_METHODS if votes else DEFAULT_METHODS
    for method in methods:
        check_method(method, kernel, votes=votes)
    if not set(methods) - {BASELINE}:
        raise InputError(
            "The hinge is always run. Name a method that uses human data, such as margin."
        )
    if (train_size or 0) > MAX_KERNEL_ROWS:
        raise InputError(f"A comparison trains on at most {MAX_KERNEL_ROWS:,} images a split.")
    return methods


def _arms(methods: Sequence[str], split: Split) -> dict[str, tuple[str, dict[str, Any]]]:
    """Return the method and the arguments to `fit` of each model that is trained."""
    true: dict[str, Any] = {"cost": split.cost}
    shuffled: dict[str, Any] = {"cost": split.shuffled_cost}
    if split.votes is not None:
        true, shuffled = {"votes": split.votes}, {"votes": split.shuffled_votes}
    arms: dict[str, tuple[str, dict[str, Any]]] = {BASELINE: (BASELINE, {})}
    for method in methods:
        if method != BASELINE:
            arms[method] = method, true
            arms[method + SHUFFLED] = method, shuffled
            if method not in REDUCE_TO_BASELINE:
                arms[method + PLAIN] = method, {}
    return arms


def _run_split(
    X: Any,
    labels: NDArray[Any],
    methods: Sequence[str],
    kernel: str,
    standardise: bool,
    seed: int,
    split: Split,
) -> dict[str, tuple[NDArray[Any], dict[str, Any]]]:
    # One BLAS thread: sums then round the same way with any number of workers.
    with threadpool_limits(1):
        scaling = Scaling.fit(X[split.train], standardise=standardise)
        rows, test_rows = scaling.apply(X[split.train]), scaling.apply(X[split.test])
        gram, test_gram = kernel_matrix(rows, None, kernel), kernel_matrix(test_rows, rows, kernel)
        forms = dict.fromkeys((BASELINE, *methods), ("", rows, test_rows))
        forms |= dict.fromkeys(SVM_METHODS, ("precomputed", gram, test_gram))
        if split.votes is not None and kernel == "linear" and rows.shape[1] > rows.shape[0]:
            forms["logistic"] = "", *_within_span(gram, test_gram)
        results = {}
        for arm, (method, per_row) in _arms(methods, split).items():
            form, train, test = forms[method]
            learner = Learner(method, form, train, labels[split.train], per_row, seed)
            results[arm] = _run_arm(learner, test, split)
        return results


def _within_span(gram: Floats, test_gram: Floats) -> tuple[Floats, Floats]:
    """Return coordinates in the training rows' span: fewer columns, and the same linear fit."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > 1e-6 * values[-1]
    basis = vectors[:, kept] / np.sqrt(values[kept])
    return gram @ basis, test_gram @ basis


def _run_arm(learner: Learner, test: Any, split: Split) -> tuple[NDArray[Any], dict[str, Any]]:
    """Tune and fit on nothing but the learner's own targets, and predict."""
    if split.votes is None:
        validate = partial(learner.validate, folds=split.tuning_fold)
        setting = max(GRIDS[learner.method][1], key=validate)
    else:
        classes = class_names(split.votes)
        tuned = learner.tune(split.tuning_fold, classes)
        setting = tuned.setting
    started = time.thread_time()
    model, is_svm = learner.fit(setting), learner.method in SVM_METHODS
    facts = {
        "setting": setting,
        "support_vectors": len(model.support_) if is_svm else np.nan,
        "converged": model.converged_ if is_svm else True,
        "seconds": time.thread_time() - started,
    }
    if split.votes is None:
        return learner.predict(model, test), facts
    return tuned.calibration.apply(learner.scores(model, test, classes)), facts
