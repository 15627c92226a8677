"""Stopping when an image is settled, beside five judgments each, through a study's real store.

    python benchmarks/study_stopping.py [--repeats 3]

Simulated observers draw each vote from the image's real shares in FER+ or CIFAR-10H. Ten sessions
are under way at a time. A label is right if it is the most common one among all the real votes.
"""

import argparse
import tempfile
from collections import deque
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
from _common import DATA, report

from limen.measure import aggregate_labels
from limen.measure._stopping import expected_shares
from limen.study._design.settings import parse_settings
from limen.study._design.stimuli import Stimulus
from limen.study._design.study import assemble
from limen.study._server.answers import SentAnswer, trial_row
from limen.study._storage.database import open_database
from limen.study._storage.store import Refusal, Store
from limen.study._storage.versions import register_design

RULES = {"five": {"judgments": 5}, "settled": {"judgments": 7, "lead": 2}}
METHODS = ("majority", "dawid-skene", "glad")


def collect(shares, rule, guessing, seed, *, per_session=100):
    """Run a study until it closes, and return its votes. `guessing` is a share of the observers."""
    rng, classes = np.random.default_rng(seed), [f"c{n}" for n in range(shares.shape[1])]
    texts = dict.fromkeys(["id", "title", "consent", "instructions", "question"], "a")
    document = texts | {"paradigm": "label", "answers": {"choices": classes}}
    document |= {
        "trials": {"per_block": per_session},
        "collection": rule | {"close_when_done": True},
    }
    stimuli = [Stimulus(str(n), "0.png", "", "main", {}) for n in range(len(shares))]
    votes, live, tokens, below = [], deque(), count(), shares.cumsum(axis=1)
    with (
        tempfile.TemporaryDirectory() as name,
        open_database(Path(name), None, None, create=True) as db,
    ):
        study = assemble(Path(name), parse_settings(document, source=""), stimuli, source="")
        vars(study)["digests"] = []  # Nobody looks at the pictures, so there are none.
        store = Store(db, study, register_design(db, study, observer_kind="simulated"), seed=seed)
        while True:
            try:
                while len(live) < 10:
                    live.append(store.start(str(next(tokens)), {}))
            except Refusal:
                if not live:
                    return pd.DataFrame(votes, columns=["observer", "image", "response"])
            session = live.popleft()
            items = [trial.item for trial in session.plan]
            choices = (rng.random((len(items), 1)) > below[items, :-1]).sum(axis=1)
            if session.id * guessing % 1 < guessing - 1e-9:
                choices = rng.integers(len(classes), size=len(items))
            answers = enumerate((SentAnswer(choice=choice) for choice in choices.tolist()), start=1)
            store.save([trial_row(session, number, answer, 0.0) for number, answer in answers])
            store.finish(session, None)
            votes += [(session.id, *vote) for vote in zip(items, choices, strict=True)]


def counted(votes, shape):
    counts = np.zeros(shape)
    np.add.at(counts, (votes["image"], votes["response"]), 1)
    return counts


def accuracy(votes, shares, method):
    """Return the share of right labels. A tied majority earns what a draw among them would."""
    is_best = shares == shares.max(axis=1, keepdims=True)
    if method == "majority":
        counts = counted(votes, shares.shape)
        leading = counts == counts.max(axis=1, keepdims=True)
        return ((leading & is_best).sum(axis=1) / leading.sum(axis=1)).mean()
    labels = aggregate_labels(votes, method=method)
    return is_best[labels["image"].astype(int), labels["label"].astype(int)].mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--repeats", type=int, default=3)
    seeds = range(parser.parse_args().repeats)
    for name in ("ferplus", "cifar10h"):
        real = pd.read_csv(DATA / name / "votes.csv", index_col="image").to_numpy(float)
        shares = real / real.sum(axis=1, keepdims=True)
        for guessing in (0, 0.2):
            runs = {key: [collect(shares, RULES[key], guessing, s) for s in seeds] for key in RULES}
            label, used = f"{name}, {guessing:.0%} guessing", np.mean([*map(len, runs["settled"])])
            target = None if guessing else 0.6
            report(f"{label}: share of the judgments", used / len(runs["five"][0]), at_most=target)
            for method in METHODS:
                five, settled = (
                    np.array([accuracy(votes, shares, method) for votes in runs[key]])
                    for key in RULES
                )
                error = np.std(settled - five, ddof=1) / len(seeds) ** 0.5
                detail = (
                    f"{settled.mean():.4f} against {five.mean():.4f}, standard error {error:.4f}"
                )
                gain = settled.mean() - five.mean()
                report(f"{label}: gain in accuracy, {method}", gain, at_least=0, detail=detail)
            if not guessing:
                counts = counted(runs["settled"][0], shares.shape)
                chosen = np.arange(len(counts)), counts.argmax(axis=1)
                raw = counts / counts.sum(axis=1, keepdims=True)
                for kind, found in (("raw", raw), ("expected", expected_shares(counts))):
                    gap = found[chosen] - shares[chosen]
                    detail = f"root mean square error {np.sqrt(np.mean(gap**2)):.3f}"
                    report(f"{label}: bias of the label's {kind} share", gap.mean(), detail=detail)


if __name__ == "__main__":
    main()
