"""How right `limen annotate` is: shrinkage, coverage, curves and labels.

    python benchmarks/annotate.py [shrinkage] [coverage] [curves] [labels]

`labels` needs crowd-kit, of which only the numerical part is loaded:
pip install --no-deps crowd-kit attrs tqdm
"""

import importlib
import importlib.util
import sys
import types
import warnings

import numpy as np
import pandas as pd
from _common import DATA, report
from scipy.special import expit, ndtr
from scipy.stats import spearmanr

from limen.measure import (
    aggregate_labels,
    bradley_terry,
    fit_curve,
    fit_item_response,
    shrink_counts,
)
from limen.measure._images import measure_images
from limen.trials import read_trials

SPLITS, JUDGMENTS = 50, 10


def shrinkage():
    """Estimate from 10 judgments; score against the rest, less their sampling noise."""
    rng = np.random.default_rng(0)
    trials = read_trials(DATA / "rapid-faces" / "trials.csv").table
    counts = pd.read_csv(DATA / "cifar10h" / "labels.csv")

    def rapid_faces():
        shuffled = trials.sample(frac=1, random_state=rng)
        first = shuffled.groupby("image").cumcount() < JUDGMENTS
        table, _ = measure_images(shuffled[first], conditions=["duration_ms"])
        rest = shuffled[~first].groupby("image")["correct"]
        return table["accuracy_raw"], table["accuracy"], rest.mean().values, rest.size().values

    def cifar10h():
        right = rng.hypergeometric(counts.correct, counts.judgments - counts.correct, JUDGMENTS)
        shrunk, rest = shrink_counts(right, 0 * right + JUDGMENTS), counts.judgments - JUDGMENTS
        return right / JUDGMENTS, shrunk, (counts.correct - right) / rest, rest

    for split, target in ((rapid_faces, 0.75), (cifar10h, 0.90)):
        squares = []
        for _ in range(SPLITS):
            *estimates, rest, n = split()
            noise = rest * (1 - rest) / (n - 1)
            squares.append([np.mean((estimate - rest) ** 2 - noise) for estimate in estimates])
        raw, shrunk = np.sqrt(np.mean(squares, axis=0))
        detail = f"RMSE {shrunk:.4f} against {raw:.4f}"
        report(f"{split.__name__}: shrunk / raw error", shrunk / raw, at_most=target, detail=detail)


def coverage():
    """Simulated observers, from the fitted model's family and from others."""
    designs = {
        "2 answers, 10 judgments": (300, 40, 10, 1 / 2, "guess"),
        "3 answers, 30 judgments": (200, 60, 30, 1 / 3, "guess"),
        "10 answers, 5 judgments": (400, 40, 5, 1 / 10, "guess"),
        "40 images, 12 judgments": (40, 12, 12, 1 / 2, "guess"),
        "a tenth only guess": (300, 50, 20, 1 / 2, "guessers"),
        "probit, uniform ease, lapses": (300, 40, 20, 1 / 2, "probit"),
        "no floor at chance": (300, 40, 20, 1 / 2, "rasch"),
    }
    rng = np.random.default_rng(1)
    for name, (n_images, n_observers, each, chance, kind) in designs.items():
        covered = []
        for _ in range(3000 // n_images):
            ability, ease = rng.normal(0, 0.6, n_observers), rng.normal(0.8, 1.2, (n_images, 1))
            if kind == "guessers":
                ability[: n_observers // 10] = -30
            p = chance + (1 - chance) * expit(ability + ease)
            if kind == "probit":
                p = chance + (0.98 - chance) * ndtr(ability / 2 + rng.uniform(-1.5, 2, ease.shape))
            if kind == "rasch":
                p = expit(ability + ease + 0.7)
            image = np.repeat(np.arange(n_images), each)
            observer = rng.random(p.shape).argsort(axis=1)[:, :each].ravel()
            right = rng.random(len(image)) < p[image, observer]
            fit = fit_item_response(image, observer, right, np.full(len(image), chance))
            covered.append((fit.low <= p.mean(axis=1)) & (p.mean(axis=1) <= fit.high))
        share = np.mean(covered)
        print(f"Coverage, {name}: {share:.3f}  target 0.92 to 0.98: ", end="")
        print("met" if 0.92 <= share <= 0.98 else "NOT MET", flush=True)
    covered = []
    for _ in range(200):
        levels, right, total, midpoint, _ = _simulated_curve(rng)
        found = fit_curve(levels, right, total, guess=0.5).midpoint
        covered.append(found.low <= midpoint <= found.high)
    report("Coverage of thresholds, 200 curves", np.mean(covered), at_least=0.92)


def _simulated_curve(rng):
    levels, total = np.linspace(0, 1, 8), np.full(8, rng.choice([20, 50, 200]))
    midpoint, width, lapse = rng.uniform(0.3, 0.7), rng.uniform(0.3, 0.8), rng.uniform(0, 0.05)
    p = 0.5 + (0.5 - lapse) * ndtr((levels - midpoint) * 3.29 / width)
    return levels, rng.binomial(total, p), total, midpoint, width


def curves():
    import psignifit

    rng, rows = np.random.default_rng(2), []
    for _ in range(20):
        levels, right, total, midpoint, _ = _simulated_curve(rng)
        ours = fit_curve(levels, right, total, guess=0.5)
        with warnings.catch_warnings(action="ignore"):
            peer = psignifit.psignifit(
                np.column_stack([levels, right, total]),
                experiment_type="2AFC",
                fixed_parameters={"eta": 0.0},
            )
        theirs, ends = peer.parameter_estimate["threshold"], peer.confidence_intervals["threshold"]
        low, high = ends["0.95"]
        found = ours.midpoint
        gaps = found.value - theirs, found.low - low, found.high - high
        rows.append([*np.abs(gaps) / (high - low), found.value - midpoint, theirs - midpoint])
    table = np.array(rows)
    for column, name in enumerate(("threshold", "lower end", "upper end")):
        worst = f"worst {table[:, column].max():.3f}"
        report(f"Gap to psignifit's {name} / its interval", table[:, column].mean(), detail=worst)
    ours, theirs = np.sqrt((table[:, 3:] ** 2).mean(axis=0))
    report("Threshold RMSE / psignifit's", ours / theirs, detail=f"{ours:.4f} against {theirs:.4f}")


def _crowd_kit(module):
    """Import one of crowd-kit's modules without the package's text and image dependencies."""
    root = importlib.util.find_spec("crowdkit")
    if root is None:
        raise SystemExit(__doc__)
    folder = root.submodule_search_locations[0]
    for package in ("aggregation", "aggregation.classification", "aggregation.pairwise"):
        name = f"crowdkit.{package}"
        shell = sys.modules.setdefault(name, types.ModuleType(name))
        shell.__path__ = [f"{folder}/{package.replace('.', '/')}"]
    return importlib.import_module(f"crowdkit.aggregation.{module}")


def _simulated_votes(rng, kind, k, n_observers, each):
    truth = rng.choice(k, 400, p=rng.dirichlet(np.full(k, 8)))
    image = np.repeat(np.arange(400), each)
    observer = rng.random((400, n_observers)).argsort(axis=1)[:, :each].ravel()
    if kind == "confusions":
        skill = rng.uniform(0, 3, (n_observers, 1, 1))
        weights = rng.gamma(2, 1, (n_observers, k, k)) + 1.5 * k * skill * np.eye(k)
        rows = (weights / weights.sum(axis=2, keepdims=True))[observer, truth[image]]
        vote = (rows.cumsum(axis=1) < rng.random((len(image), 1))).sum(axis=1)
    else:
        p = expit(rng.normal(1, 1, n_observers)[observer] * rng.lognormal(0, 0.7, 400)[image])
        vote = (truth[image] + (rng.random(len(image)) > p) * rng.integers(1, k, len(image))) % k
    votes = pd.DataFrame({"image": image, "observer": observer, "response": vote}).astype(str)
    return votes, pd.Series(truth).astype(str).rename(str)


def labels():
    peers = {
        "majority": _crowd_kit("classification.majority_vote").MajorityVote,
        "dawid-skene": _crowd_kit("classification.dawid_skene").DawidSkene,
        "glad": _crowd_kit("classification.glad").GLAD,
    }
    rng, real = np.random.default_rng(3), pd.read_csv(DATA / "rapid-faces" / "trials.csv")

    def rapid_faces():
        brief = real[real["duration_ms"] == 33].sample(frac=1, random_state=rng)
        return brief.groupby("image").head(3), real.groupby("image")["truth"].first()

    sets = {
        "rapid-faces at 33 ms, 3 votes": rapid_faces,
        "confusions, 2 classes": lambda: _simulated_votes(rng, "confusions", 2, 30, 5),
        "confusions, 4 classes": lambda: _simulated_votes(rng, "confusions", 4, 20, 5),
        "confusions, 10 votes an observer": lambda: _simulated_votes(rng, "confusions", 3, 200, 5),
        "skill and ease, 2 classes": lambda: _simulated_votes(rng, "glad", 2, 30, 5),
        "skill and ease, 4 classes": lambda: _simulated_votes(rng, "glad", 4, 30, 5),
    }
    leads = {method: [] for method in peers}
    for name, draw in sets.items():
        inputs = [draw() for _ in range(6)]
        for method, peer in peers.items():
            scores = []
            for votes, truth in inputs:
                ours = aggregate_labels(votes, method=method).set_index("image")["label"]
                renamed = votes[["image", "observer", "response"]].astype(object)
                with warnings.catch_warnings(action="ignore"):
                    theirs = peer().fit_predict(
                        renamed.set_axis(["task", "worker", "label"], axis=1)
                    )
                scores.append([(found[truth.index] == truth).mean() for found in (ours, theirs)])
            ours, theirs = np.mean(scores, axis=0)
            leads[method] += [100 * (first - second) for first, second in scores]
            error = np.diff(scores).std(ddof=1) / np.sqrt(len(scores))
            print(
                f"{name}, {method}: {ours:.4f}, crowd-kit {theirs:.4f} (± {error:.4f})", flush=True
            )
    for method, points in leads.items():
        error = f"± {np.std(points, ddof=1) / np.sqrt(len(points)):.2f}"
        report(f"Lead over crowd-kit in points, {method}", np.mean(points), detail=error)
    scores = []
    for _ in range(6):
        worth = pd.Series(rng.normal(0, 1.5, 60)).rename(str)
        left, right = worth.index.to_numpy()[rng.random((400, 60)).argsort(axis=1)[:, :2].T]
        left_wins = rng.random(400) < expit(worth[left].values - worth[right].values)
        winner, loser = np.where(left_wins, [left, right], [right, left])
        pairs = pd.DataFrame({"left": left, "right": right, "label": winner}, dtype=object)
        theirs = _crowd_kit("pairwise.bradley_terry").BradleyTerry(n_iter=100).fit_predict(pairs)
        ours = bradley_terry(winner, loser).set_index("image")["score"]
        scores.append([spearmanr(found[worth.index], worth)[0] for found in (ours, theirs)])
    print("Bradley-Terry, rank correlation: {:.4f}, crowd-kit {:.4f}".format(*np.mean(scores, 0)))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (shrinkage, coverage, curves, labels)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
