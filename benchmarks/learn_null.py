"""How often does the comparison say "helped" on simulated data: python benchmarks/learn_null.py"""

from collections import Counter

import numpy as np
from _common import report

from limen.learn import draw_splits, judge_predictions, run_arms


def verdict(seed, *, planted):
    """Compare the default arms. A planted cost is the row's true distance from the boundary."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(600, 20))
    labels = rows[:, 0] > 0
    cost = 10 * np.abs(rows[:, 0] if planted else rng.normal(size=600))
    splits = draw_splits(labels, cost, splits=10, train_size=60, seed=seed)
    predictions, _ = run_arms(rows, labels, splits)
    return judge_predictions(labels, splits, predictions)


if __name__ == "__main__":
    for name, runs, target in (("planted", 20, {}), ("meaningless", 200, {"at_most": 16})):
        verdicts = [verdict(seed, planted=name == "planted") for seed in range(runs)]
        said = Counter(each.conclusion for each in verdicts)
        report(f"{name} costs, 'helped' of {runs}", said["helped"], detail=dict(said), **target)
        apart = [
            any(np.prod(arm.over_shuffled.interval) > 0 for arm in each.arms.values())
            for each in verdicts
        ]
        report("  runs in which an interval against shuffled costs excludes 0", sum(apart))
