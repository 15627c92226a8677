"""Did human costs help on real data? FOLDER keeps the reports, the network and the features.

python benchmarks/learn_compare.py FOLDER [defaults] [search]
"""

import sys
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
from _common import DATA, report
from scipy.special import logit
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from limen.classify._rows import Describer, describe_images
from limen.learn import draw_splits, judge_predictions, run_arms
from limen.measure import cost_from_counts
from limen.workflows import annotate, compare

METHODS = ("human", "squared", "margin", "logistic")
TUNING_TASK = ("deer", "horse")
# From shrunk accuracy to a cost. Accuracy is mostly near 1, so the last two spread it out.
COSTS = {
    "accuracy": lambda table: table["ease"],
    "error": lambda table: 1 - table["ease"],
    "log odds": lambda table: logit(table["ease"]).clip(0),
    "rank": lambda table: table.groupby("label")["ease"].rank(pct=True),
}


def points(difference):
    low, high = (100 * bound for bound in difference.interval)
    return f"{100 * difference.mean:+z.1f} ({low:+z.1f} to {high:+z.1f})"


def show(task, verdict):
    for name, arm in verdict.arms.items():
        gains = map(points, (arm.over_baseline, arm.over_shuffled))
        hinge = f"{verdict.values['hinge']:.1%}"
        print("", task, hinge, name, *gains, arm.conclusion, "", sep=" | ", flush=True)


def defaults(folder):
    """`limen compare` with its default features, arms and sizes."""
    trials, runs = DATA / "rapid-faces" / "trials.csv", [("cifar10h", "accuracy", {})]
    for name, options in (
        ("accuracy", {}),
        ("error", {"costly": "hard"}),
        ("time", {"cost_from": "time"}),
    ):
        annotate(trials, out=folder / name, force=True, **options)
        runs.append(("rapid-faces", name, {"annotations": folder / name / "annotations.csv"}))
    runs.insert(1, ("cifar10h", "error", {"costly": "hard"}))
    for data, name, options in runs:
        out = folder / f"{data}-{name}"
        result = compare(
            DATA / data / "images",
            labels=DATA / data / "labels.csv",
            features="sift",
            out=out,
            jobs=1,
            force=True,
            **options,
        )
        show(f"{data}, {name}", result.verdict)
        vectors = pd.read_csv(out / "fits.csv").groupby("arm")["support_vectors"].mean()
        print("Support vectors:", vectors.round().to_dict())


def load(folder, data, features):
    table = pd.read_csv(DATA / data / "labels.csv")
    if data == "rapid-faces":
        trials = pd.read_csv(DATA / data / "trials.csv")
        right = (trials["response"] == trials["truth"]).groupby(trials["image"])
        table = table.join(right.agg(correct="sum", judgments="size"), on="image")
    table["ease"] = cost_from_counts(table["correct"], table["judgments"])
    describer = Describer.choose(features, None, None, folder / "cache")
    return table, describe_images(
        describer, DATA / data / "images", list(table["image"]), jobs=1
    ).rows


def run(table, rows, classes, size, cost, methods, splits):
    chosen = table["label"].isin(classes).to_numpy()
    labels = table["label"][chosen].to_numpy(str)
    size = min(size, round(0.8 * len(labels)))
    drawn = draw_splits(labels, COSTS[cost](table[chosen]), splits=splits, train_size=size)
    predictions, _ = run_arms(rows[chosen], labels, drawn, methods=methods)
    return judge_predictions(labels, drawn, predictions)


def search(folder):
    """Choose a design on one task, and then try that design alone on the others."""
    network = folder / "dinov2.onnx"
    if not network.exists():
        from learn_networks import dinov2

        dinov2(network)
    gains = {}
    for features in ("sift", network):
        table, rows = load(folder, "cifar10h", features)
        chosen = table["label"].isin(TUNING_TASK).to_numpy()
        is_deer = (table["label"][chosen] == "deer").to_numpy()
        scores = cross_val_predict(
            LogisticRegression(C=10), rows[chosen], is_deer, method="decision_function"
        )
        for side, sign in ((is_deer, 1), (~is_deer, -1)):
            likeness = spearmanr(sign * scores[side], table["ease"][chosen][side]).statistic
            report(f"{Path(features).name}: rank correlation of margin and ease", likeness)
        for size, cost in product((40, 400), COSTS):
            methods = METHODS if rows.shape[1] < 1000 else METHODS[:3]
            verdict = run(table, rows, TUNING_TASK, size, cost, methods, splits=10)
            show(f"tuning: {Path(features).name}, {size}, {cost}", verdict)
            for method, arm in verdict.arms.items():
                gain = min(arm.over_baseline.mean, arm.over_shuffled.mean)
                gains[features, size, cost, method] = gain
    features, size, cost, method = best = max(gains, key=gains.get)
    report(f"The best of {len(gains)} designs on the tuning task, {best}", 100 * gains[best])
    table, rows = load(folder, "cifar10h", features)
    names = sorted(set(table["label"]))
    tasks = [
        (table, rows, each) for each in (*combinations(names, 2), names) if each != TUNING_TASK
    ]
    tasks.append((*load(folder, "rapid-faces", features), ("face", "nonface")))
    held_out = []
    for table, rows, classes in tasks:
        verdict = run(table, rows, classes, size, cost, [method], splits=20)
        show("–".join(classes), verdict)
        arm = verdict.arms[method]
        held_out.append((arm.over_baseline.mean, arm.over_shuffled.mean))
    for control, gain in zip(("hinge", "shuffled"), np.mean(held_out, axis=0), strict=True):
        report(f"Mean points over {control} on the other tasks", 100 * gain, at_least=1)


if __name__ == "__main__":
    work = Path(sys.argv[1])
    work.mkdir(parents=True, exist_ok=True)
    for part in sys.argv[2:] or ("defaults", "search"):
        {"defaults": defaults, "search": search}[part](work)
