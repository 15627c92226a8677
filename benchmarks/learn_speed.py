"""Speed of the SVM, dense SIFT and the commands, as ratios to a peer in the same run.

python benchmarks/learn_speed.py [svm] [sift] [scale]
"""

import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from _common import DATA, LIMEN, best_time, report, report_ratio, run_measured
from learn_sift import fddb_patches, opencv_sift
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC, LinearSVC
from threadpoolctl import threadpool_limits

from limen.features import BioInspired, DenseSIFT
from limen.learn import HumanWeightedSVC

C = 1.0


def objective(model, rows, signs, loss):
    """The objective with a free bias. LinearSVC penalises its bias a little, so may end higher."""
    weights = model.coef_[0]
    shortfall = np.maximum(1 - signs * model.decision_function(rows), 0)
    losses = shortfall**2 / 2 if loss == "squared" else shortfall
    return weights @ weights / 2 + C * losses.sum()


def svm():
    patches, is_face = fddb_patches(24_000, size=30)
    features = BioInspired().transform(patches)
    rng = np.random.default_rng(0)
    # As in the paper's detector, a quarter of the rows are annotated. These costs are simulated.
    costs = np.where(rng.random(len(features)) < 0.25, rng.uniform(0.3, 1, len(features)), np.nan)
    for count in (2_400, 24_000):
        rows, signs, cost = features[:count], np.where(is_face[:count], 1, -1), costs[:count]
        repeats = 3 if count == 2_400 else 1
        if count == 2_400:
            ours = partial(HumanWeightedSVC(C=C).fit, rows, signs, cost=cost)
            peer = partial(SVC(kernel="linear", C=C).fit, rows, signs)
            report_ratio(
                "Equation 3 / SVC, 2,400 rows", best_time(ours), best_time(peer), at_most=1
            )
        # 0.1 is the tolerance of liblinear itself, and much looser than that of scikit-learn.
        peers = {
            "hinge": LinearSVC(loss="hinge", C=C, tol=0.1, max_iter=10_000, random_state=0),
            "squared": LinearSVC(C=C / 2, tol=0.1, dual=True, random_state=0),
        }
        for loss, peer in peers.items():
            ours = HumanWeightedSVC(loss=loss, C=C)
            times = [best_time(partial(each.fit, rows, signs), repeats) for each in (ours, peer)]
            report_ratio(f"{loss} / LinearSVC, {count:,} rows", *times, at_most=1)
            values = [objective(each, rows, signs, loss) for each in (ours, peer)]
            report("  its objective / LinearSVC's", values[0] / values[1], at_most=1.0001)
            if loss == "hinge":
                wider = partial(HumanWeightedSVC(loss="margin", C=C).fit, rows, signs, cost=cost)
                seconds = best_time(wider, repeats)
                report_ratio("  margin with costs / that LinearSVC", seconds, times[1], at_most=1)


def sift():
    patches, _ = fddb_patches(1_000, size=40)
    ours = best_time(partial(DenseSIFT().transform, patches), 5)
    peer = best_time(partial(opencv_sift, patches))
    report_ratio("OpenCV's SIFT.compute / dense SIFT, 1,000 patches", peer, ours, at_least=10)


def scale():
    source = DATA / "cifar10h"
    table = pd.read_csv(source / "labels.csv")
    measured = {}
    with tempfile.TemporaryDirectory() as scratch:
        for copies in (1, 10):
            folder = Path(scratch) / str(copies)
            parts = [table.head(1_000).assign(copy=f"{copy}/") for copy in range(copies)]
            labels = pd.concat(parts).rename(columns={"image": "source"})
            labels["image"] = labels["copy"] + labels["source"]
            for image, original in zip(labels["image"], labels["source"], strict=True):
                (folder / "images" / image).parent.mkdir(parents=True, exist_ok=True)
                # Shifted, so that the copies are different rows.
                pixels = cv2.imread(str(source / "images" / original))
                cv2.imwrite(str(folder / "images" / image), np.roll(pixels, int(image[0]), axis=1))
            labels.to_csv(folder / "labels.csv", index=False)
            data = (folder / "images", "--labels", folder / "labels.csv", "--features", "hog")
            commands = {
                "train": (*data, "--c", 0.5, "--out", folder / "model.limen"),
                "predict": (folder / "model.limen", folder / "images", "--out", folder / "p.csv"),
                "compare": (*data, "--train-size", 200, "--splits", 5, "--out", folder / "out"),
            }
            for name, arguments in commands.items():
                measured[name, copies] = run_measured(*LIMEN, name, *arguments, "--jobs", 1)
    for name in commands:
        small, large = measured[name, 1], measured[name, 10]
        report_ratio(f"{name}, 10,000 / 1,000 images", large[0], small[0], at_most=12)
    peaks = measured["predict", 10][1], measured["predict", 1][1]
    report_ratio("predict's memory, 10,000 / 1,000 images", *peaks, unit="MiB", at_most=1.2)


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        for part in sys.argv[1:] or ("svm", "sift", "scale"):
            {"svm": svm, "sift": sift, "scale": scale}[part]()
