"""The paper's figure 4: face patches from FDDB, trained on one fold and tested on each other.

    python benchmarks/patches.py

Each of ten classifiers has 200 patches of its fold and 100 annotated ones from rapid-faces. Within
a fold and a feature, every arm has the same patches and the same C.
"""

from collections import defaultdict

import numpy as np
from _faces import FDDB, balanced, plain_patches, rapid_faces, shuffled, tune_c
from scipy.stats import t as student

from limen.detect._formats import read_fddb
from limen.features import BioInspired, DenseSIFT
from limen.learn import HumanWeightedSVC

SIZE = 30
# The paper does not give its costs' scale or direction, so several are tried, and all are shown.
COSTS = {
    "accuracy": ("accuracy", "easy", 1),
    "time": ("time", "easy", 1),
    "accuracy, hard costs more": ("accuracy", "hard", 1),
    "accuracy × 10": ("accuracy", "easy", 10),
}


def run(features, folds, annotated, costs):
    """Return, for each arm, a row a classifier: accuracy, support vectors, and share in common."""
    rng = np.random.default_rng(1)
    described = [(features.transform(patches), is_face) for patches, is_face in folds]
    extra_rows = features.transform(annotated.patches)
    results = defaultdict(list)
    for fold, (fold_rows, is_face) in enumerate(described):
        own, extra = balanced(is_face, 100, rng), balanced(annotated.is_face, 50, rng)
        rows = np.vstack([fold_rows[own], extra_rows[extra]])
        labels = np.append(is_face[own], annotated.is_face[extra])
        gram = (rows @ rows.T).astype(float)
        tests = [
            (other @ rows.T, truth) for other, truth in described[:fold] + described[fold + 1 :]
        ]
        arms = {"hinge": np.zeros(len(extra))}
        for name, cost in costs.items():
            arms[name] = cost[extra]
            arms[f"{name}, shuffled"] = shuffled(cost[extra], annotated.is_face[extra], rng)
        c, support = tune_c(gram, labels), {}
        for arm, cost in arms.items():
            svm = HumanWeightedSVC(kernel="precomputed", C=c)
            svm.fit(gram, labels, cost=np.append(np.zeros(len(own)), cost))
            accuracy = np.mean([svm.score(kernel, truth) for kernel, truth in tests])
            support[arm] = set(svm.support_)
            common = len(support[arm] & support["hinge"]) / len(support[arm])
            results[arm].append((100 * accuracy, len(support[arm]), 100 * common))
    return {arm: np.array(values) for arm, values in results.items()}


def gain(ours, theirs):
    """The nine tests of one classifier are not independent, so the interval is over the ten."""
    gains = ours[:, 0] - theirs[:, 0]
    reach = student.ppf(0.975, len(gains) - 1) * gains.std(ddof=1) / np.sqrt(len(gains))
    return f"{gains.mean():+z.2f} ± {reach:.2f}".replace("-", "−")


def main():
    rng, folds = np.random.default_rng(0), []
    for fold in range(1, 11):
        patches, is_face = plain_patches(read_fddb(FDDB, [fold]).regions, SIZE, rng)
        rows = balanced(is_face, min(500, is_face.sum()), rng)
        folds.append((patches[rows], is_face[rows]))
    print("Patches in each fold:", [len(is_face) for _, is_face in folds])
    costs = {}
    for name, (cost_from, costly, scale) in COSTS.items():
        annotated = rapid_faces(SIZE, cost_from=cost_from, costly=costly, tight=True)
        costs[name] = scale * annotated.cost
    print(
        "| Feature | Costs | Accuracy (%) | Over hinge | Over shuffled | Support vectors "
        "| Also the hinge's (%) |\n|---|---|---|---|---|---|---|"
    )
    for features in (DenseSIFT(size=SIZE), BioInspired(size=SIZE)):
        results = run(features, folds, annotated, costs)
        for arm in ("hinge", *costs):
            accuracy, support, common = results[arm].mean(axis=0)
            controls = ("hinge", f"{arm}, shuffled")
            gains = [gain(results[arm], results[name]) if arm in costs else "" for name in controls]
            cells = features.name, arm, f"{accuracy:.2f}", *gains, f"{support:.0f}", f"{common:.0f}"
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
