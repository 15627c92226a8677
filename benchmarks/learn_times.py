"""Response times as costs, as in the paper's patch experiment, with the settings chosen fairly.

    python benchmarks/learn_times.py

Each classifier has 200 patches of one FDDB fold, and 100 of rapid-faces with costs from people's
times. Folds 1 to 5 choose the features, the loss, and the costs' direction and scale. Folds 6 to 10
give the figures.
"""

from itertools import product

import numpy as np
from _faces import FDDB, balanced, plain_patches, rapid_faces, shuffled, tune_c
from scipy.stats import t as student

from limen.detect._formats import read_fddb
from limen.features import BioInspired, DenseSIFT
from limen.learn import HumanWeightedSVC

SIZE, PHOTOS = 30, 100
SETTINGS = list(product(("human", "squared", "margin"), ("quick", "slow"), (0.3, 1, 3)))


def fold_patches(fold, rng):
    regions = dict(list(read_fddb(FDDB, [fold]).regions.items())[:PHOTOS])
    patches, is_face = plain_patches(regions, SIZE, rng)
    rows = balanced(is_face, is_face.sum(), rng)
    return patches[rows], is_face[rows]


def gains(features, folds, timed, settings):
    """Return each setting's points over no costs and over shuffled ones, a row a classifier."""
    rng, found = np.random.default_rng(1), {setting: [] for setting in settings}
    described = [(features.transform(patches), is_face) for patches, is_face in folds]
    timed_rows = features.transform(timed.patches)
    # Times differ little between images, so their costs are stretched to run from 0 to 1.
    quick = (timed.cost - timed.cost.min()) / np.ptp(timed.cost)
    for number, (fold_rows, is_face) in enumerate(described):
        own, extra = balanced(is_face, 100, rng), balanced(timed.is_face, 50, rng)
        rows = np.vstack([fold_rows[own], timed_rows[extra]])
        labels = np.append(is_face[own], timed.is_face[extra])
        others = described[:number] + described[number + 1 :]
        gram = (rows @ rows.T).astype(float)
        test = np.vstack([other for other, _ in others]) @ rows.T, np.hstack([y for _, y in others])
        c = tune_c(gram, labels)
        for loss, costly, scale in settings:
            cost = scale * (quick if costly == "quick" else 1 - quick)[extra]
            svm = HumanWeightedSVC(loss=loss, kernel="precomputed", C=c)
            timed_arm, *controls = (
                svm.fit(gram, labels, cost=np.append(np.zeros(len(own)), each)).score(*test)
                for each in (cost, 0 * cost, shuffled(cost, timed.is_face[extra], rng))
            )
            found[loss, costly, scale].append(100 * (timed_arm - np.array(controls)))
    return {setting: np.array(values) for setting, values in found.items()}


def main():
    rng = np.random.default_rng(0)
    folds = [fold_patches(fold, rng) for fold in range(1, 11)]
    timed = rapid_faces(SIZE, cost_from="time", tight=True)
    tried = {
        (features, setting): values.mean(axis=0).min()
        for features in (DenseSIFT(size=SIZE), BioInspired(size=SIZE))
        for setting, values in gains(features, folds[:5], timed, SETTINGS).items()
    }
    features, setting = max(tried, key=tried.get)
    print(f"Best of {len(tried)}: {features.name}, {setting}, {tried[features, setting]:+.2f}")
    values = gains(features, folds[5:], timed, [setting])[setting]
    for control, column in zip(("no costs", "shuffled costs"), values.T, strict=True):
        reach = student.ppf(0.975, len(column) - 1) * column.std(ddof=1) / np.sqrt(len(column))
        print(f"Points over {control}: {column.mean():+.2f} ± {reach:.2f}")


if __name__ == "__main__":
    main()
