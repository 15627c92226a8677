"""Whitehill and Movellan's machine experiments: the toy, crossing lines and covariate shift."""

import numpy as np
from _common import DATA, report
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from limen.filters import BottleneckFilter, ConvolutionFilter, Leace, LinearFilter, MaskFilter
from limen.io import list_images, read_images, read_labels


def accuracy(features, labels):
    """Return the best test accuracy of three classifiers, retrained on half of the rows."""
    rows = features.reshape(len(features), -1)
    rows = (rows - rows.mean(axis=0)) / rows.std()
    half = len(rows) // 2
    return max(
        model.fit(rows[:half], labels[:half]).score(rows[half:], labels[half:])
        for model in (LinearDiscriminantAnalysis(), LogisticRegression(max_iter=1000), SVC())
    )


def toy():
    rng = np.random.default_rng(0)
    a, b = rng.integers(2, size=(2, 2000))
    points = (np.column_stack([a, b]) * 6 + rng.normal(size=(2000, 2))) @ [[0.8, 0.6], [-0.6, 0.8]]
    for name, keep, hide in (("A", a, b), ("B", b, a)):
        fitted = LinearFilter(rank=2).fit(points[:1000], keep[:1000], hide=hide[:1000])
        filtered = fitted.transform(points[1000:])
        # A 2 × 2 map is invertible unless it is exactly singular, so judge it at 8 bits.
        filtered = np.rint(filtered * 255 / np.ptp(filtered))
        kept, hidden = accuracy(filtered, keep[1000:]), accuracy(filtered, hide[1000:])
        print(f"toy, keep {name}: kept accuracy {kept:.3f}, hidden {hidden:.3f}")


def crossing_lines(rng, count):
    images = rng.random((count, 16, 16)) * 0.5
    columns, rows = rng.integers(16, size=(2, count))
    images[np.arange(count), :, columns] += 1
    images[np.arange(count), rows, :] += 1
    return images, columns >= 8, rows >= 8


def lines():
    for start in ("eigen", "random"):
        results = []
        for seed in range(20):
            rng = np.random.default_rng(seed)
            images, right, low = crossing_lines(rng, 1000)
            fitted = ConvolutionFilter(start=start, random_state=seed).fit(images, right, hide=low)
            images, right, low = crossing_lines(rng, 2000)
            filtered = fitted.transform(images)
            results.append((accuracy(filtered, right), accuracy(filtered, low)))
        target, distractor = np.transpose(results)
        report(
            f"crossing lines, {start} start: seeds of 20 with target >= 0.98, distractor <= 0.60",
            np.sum((target >= 0.98) & (distractor <= 0.60)),
            at_least=19 if start == "eigen" else None,
            detail=f"median target {np.median(target):.3f}, distractor {np.median(distractor):.3f}",
        )


def shifted_split(rng, smile, male):
    """Training: smile and male correlated +0.64. Test: −1."""
    cells = {
        (s, m): rng.permutation(np.flatnonzero((smile == s) & (male == m)))
        for s in (0, 1)
        for m in (0, 1)
    }
    train = np.concatenate([rows[: 820 if s == m else 180] for (s, m), rows in cells.items()])
    test = np.concatenate([rows[180:665] for (s, m), rows in cells.items() if s != m])
    return train, test


def covariate_shift():
    names = list_images(DATA / "mtfl/images")
    labels = read_labels(DATA / "mtfl/labels.csv", names)
    images = read_images(DATA / "mtfl/images", names, size=(16, 16)).pixels.astype(float)
    smile, male = (labels["smile"] == "yes").to_numpy(), (labels["gender"] == "male").to_numpy()
    filters = {
        "general linear": LinearFilter(),
        "mask": MaskFilter(),
        "convolution": ConvolutionFilter(),
        "LEACE": Leace(),
        "bottleneck": BottleneckFilter(),
    }
    scores = {name: [] for name in ("clear", "reweighted", *filters)}
    for seed in range(10):
        train, test = shifted_split(np.random.default_rng(seed), smile, male)
        weights = np.where(smile[train] == male[train], 500 / 820, 500 / 180)
        for name, results in scores.items():
            features = images
            if name in filters:
                fitted = filters[name].fit(images[train], smile[train], hide=male[train])
                features = fitted.transform(images)
            rows = features.reshape(len(images), -1)
            rows = rows - rows[train].mean(axis=0)
            svm = SVC().fit(rows[train], smile[train], weights if name == "reweighted" else None)
            results.append(roc_auc_score(smile[test], svm.decision_function(rows[test])))
    print(f"covariate shift: correlation {np.corrcoef(smile[train], male[train])[0, 1]:+.2f}")
    for name, results in scores.items():
        gains = np.subtract(results, scores["clear"])
        report(
            f"covariate shift, {name}: AUC gain",
            gains.mean(),
            at_least=0.10 if name == "general linear" else None,
            detail=f"AUC {np.mean(results):.3f}, SD of gain {gains.std(ddof=1):.3f}",
        )


if __name__ == "__main__":
    toy()
    lines()
    covariate_shift()
