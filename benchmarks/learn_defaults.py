"""Is `train` with no option within a point of its best loss?

    python benchmarks/learn_defaults.py FOLDER

Each data set gives its votes, or the costs that follow from them, to the default and to each loss
that takes them. The features are those that `train` chooses for these photos. FOLDER keeps them.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from _common import DATA, report
from _votes import features, load

from limen import workflows
from limen.classify import load_model
from limen.measure import cost_from_counts
from limen.trials import majority

LOSSES = {
    "votes": ("logistic", "margin", "hinge"),
    "annotations": ("human", "squared", "margin", "hinge", "logistic"),
}
DRAWS, TRAINED = 3, 500


def data_sets(folder):
    """Yield each set's name, features, labels and votes."""
    rows, votes = load(folder, "ferplus", "test")
    yield "ferplus", rows, majority(votes, seed=0)[0], votes
    rows, votes = load(folder, "cifar10h", "test")
    labels = pd.read_csv(DATA / "cifar10h" / "labels.csv", index_col="image")["label"]
    yield "cifar10h", rows, labels[votes.index].to_numpy(str), votes
    labels = pd.read_csv(DATA / "rapid-faces" / "labels.csv", index_col="image")["label"]
    trials = pd.read_csv(DATA / "rapid-faces" / "trials.csv")
    votes = pd.crosstab(trials["image"], trials["response"]).loc[labels.index]
    rows = features(folder / "rapid-faces.npz", "rapid-faces", labels.index)
    yield "rapid-faces", rows, labels.to_numpy(str), votes


def accuracy(rows, labels, method, **human):
    """Return the mean accuracy on the other images, in points, over the draws."""
    found = []
    for rng in np.random.default_rng(0).spawn(DRAWS):
        train, test = np.split(rng.permutation(len(rows)), [min(TRAINED, len(rows) // 2)])
        given = {name: table.iloc[train] for name, table in human.items()}
        result = workflows.train(rows[train], labels=labels[train], method=method, jobs=1, **given)
        found.append(np.mean(load_model(result.model).predict(rows[test]) == labels[test]))
    return 100 * np.mean(found)


if __name__ == "__main__":
    for name, rows, labels, votes in data_sets(Path(sys.argv[1])):
        right = votes.to_numpy()[np.arange(len(votes)), votes.columns.get_indexer(labels)]
        costs = pd.Series(cost_from_counts(right, votes.sum(axis=1)))
        for kind, table in {"votes": votes.reset_index(drop=True), "annotations": costs}.items():
            each = {m: accuracy(rows, labels, m, **{kind: table}) for m in (None, *LOSSES[kind])}
            detail = ", ".join(f"{m or 'default'} {value:.1f}" for m, value in each.items())
            behind = max(each[m] for m in LOSSES[kind]) - each[None]
            report(f"{name}, {kind}: points behind the best", behind, at_most=1, detail=detail)
