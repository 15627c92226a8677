"""How often does the interval of error consistency hold the truth, for simulated observers?

    python benchmarks/consistency.py [RUNS]

An observer errs where a normal variable passes a threshold. Part of that variable is the image's
difficulty, which all share, so a pair's true κ follows from the bivariate normal distribution.
"""

import sys
from itertools import product

import numpy as np
from scipy.special import ndtri, owens_t

from limen.measure import error_consistency

DESIGNS = {"two observers": (1, 1), "a model and 10 people": (1, 10), "10 people": (10, 0)}
# People differ in how far they follow the images' difficulty: from 0.7 to 1.3 times the usual.
FOLLOWING = np.linspace(0.7, 1.3, 31)


def true_kappa(accuracy, correlation):
    disagree = 4 * owens_t(ndtri(accuracy), np.sqrt((1 - correlation) / (1 + correlation)))
    return 1 - disagree / (2 * accuracy * (1 - accuracy))


def coverage(design, accuracy, correlation, runs, trials=600):
    """Return the share of intervals that hold the truth."""
    rng, held = np.random.default_rng(0), []
    kinds = [np.sqrt(correlation) * (FOLLOWING if n != 1 else np.ones(1)) for n in design]
    truth = true_kappa(accuracy, np.outer(*kinds)).mean()
    for seed in range(runs):
        difficulty, sides = rng.normal(size=(trials, 1)), []
        for count, kind in zip(design, kinds, strict=True):
            loading = rng.choice(kind, count)
            noise = np.sqrt(1 - loading**2) * rng.normal(size=(trials, count))
            sides += [loading * difficulty + noise < ndtri(accuracy)] if count else []
        found = error_consistency(*sides, seed=seed)
        held += [] if found.too_few else [found.low <= truth <= found.high]
    return np.mean(held)


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 400
    for (name, design), correlation in product(DESIGNS.items(), (0, 0.5)):
        shares = {a: coverage(design, a, correlation, runs) for a in (0.6, 0.8, 0.97)}
        cells = ", ".join(f"{share:.1%} at {a:.0%}" for a, share in shares.items())
        print(f"{name}, correlation {correlation}: {cells}", flush=True)
