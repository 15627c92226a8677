"""Staircases: the level to show next, and the threshold that one observer's answers imply.

    P(right | x) = guess + (1 − guess − lapse) · Φ((x − threshold) / spread)

x is the level or its logarithm, scaled to run from 0 at the hardest level to 1 at the easiest.
QUEST+ (Watson 2017) keeps a posterior over a grid of the three parameters. An up-down rule
(Levitt 1971) chooses other levels, and its threshold comes from the same posterior.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr, ndtr

from limen.arrays import Codes, Floats
from limen.measure._curves import Estimate
from limen.measure._levels import is_geometric
from limen.measure._shrinkage import quantile

THRESHOLDS = np.linspace(-0.15, 1.15, 66)
SPREADS = np.geomspace(0.03, 0.35, 7)
LAPSES = np.array([0.005, 0.02, 0.05, 0.1])
LAPSE_PRIOR = np.array([0.35, 0.35, 0.22, 0.08])


class Staircase:
    """The model for `levels`, which run from the hardest to the easiest.

    A belief is an array whose last axis runs over the grid, so many observers can go at once.
    With `down` at 0 the levels are chosen by QUEST+, and else by a `down`-down, one-up rule.
    """

    def __init__(self, levels: Sequence[float], *, guess: float, down: int = 0) -> None:
        self.levels, self.guess, self.down = np.asarray(levels, dtype=float), guess, down
        self.log_scale = is_geometric(np.sort(self.levels))
        self._ends = np.log(self.levels[[0, -1]]) if self.log_scale else self.levels[[0, -1]]
        grid = np.meshgrid(THRESHOLDS, SPREADS, LAPSES, indexing="ij")
        self._grid = [axis.ravel() for axis in grid]
        prior = np.broadcast_to(LAPSE_PRIOR, grid[0].shape).ravel()
        self.prior = prior / prior.sum()
        self.p_right = self.accuracy(self.to_axis(self.levels)[:, None], *self._grid)
        self._noise = entr(self.p_right) + entr(1 - self.p_right)

    def to_axis(self, levels: ArrayLike) -> Floats:
        at = np.log(levels) if self.log_scale else np.asarray(levels)
        return np.asarray((at - self._ends[0]) / (self._ends[1] - self._ends[0]))

    def to_levels(self, x: ArrayLike) -> Floats:
        at = self._ends[0] + np.asarray(x) * (self._ends[1] - self._ends[0])
        return np.asarray(np.exp(at) if self.log_scale else at)

    def accuracy(self, x: Floats, threshold: Floats, spread: Floats, lapse: Floats) -> Floats:
        return np.asarray(self.guess + (1 - self.guess - lapse) * ndtr((x - threshold) / spread))

    def posterior(self, shown: Sequence[float], correct: Sequence[bool]) -> Floats:
        """Return the belief after these answers. What was `shown` need not be one of `levels`."""
        at, which = np.unique(np.asarray(shown, dtype=float), return_inverse=True)
        right = np.bincount(which, np.asarray(correct, dtype=float), len(at))
        p = self.accuracy(self.to_axis(at)[:, None], *self._grid)
        log_p = right @ np.log(p) + (np.bincount(which, minlength=len(at)) - right) @ np.log1p(-p)
        belief = self.prior * np.exp(log_p - log_p.max())
        return np.asarray(belief / belief.sum())

    def most_informative(self, belief: Floats) -> Codes:
        """Return the position of the level that leaves the least entropy, on average."""
        right = belief @ self.p_right.T
        return np.asarray((entr(right) + entr(1 - right) - belief @ self._noise.T).argmax(axis=-1))

    def next_position(self, belief: Floats, correct: Iterable[bool]) -> int:
        """Return the position in `levels` that follows one observer's answers so far."""
        if not self.down:
            return int(self.most_informative(belief))
        walk = UpDown(len(self.levels), self.down)
        for is_right in correct:
            walk.step(is_right)
        return walk.position

    def thresholds(self, belief: Floats) -> Floats:
        """Return posterior medians and the ends of central 95% intervals, shaped (3, n)."""
        marginal = belief.reshape(-1, len(THRESHOLDS), len(SPREADS) * len(LAPSES)).sum(axis=2)
        found = self.to_levels([quantile(marginal, THRESHOLDS, q) for q in (0.5, 0.025, 0.975)])
        return np.vstack([found[0], np.sort(found[1:], axis=0)])

    def threshold(self, belief: Floats) -> Estimate:
        return Estimate(*self.thresholds(belief)[:, 0].tolist())


class UpDown:
    """Starts at the easiest level. Until the first error, every right answer makes it harder."""

    def __init__(self, n_levels: int, down: int) -> None:
        self._easiest, self._down, self._needed, self._run = n_levels - 1, down, 1, 0
        self.position = self._easiest

    def step(self, is_right: bool) -> None:
        self._run += 1
        if not is_right:
            self.position = min(self.position + 1, self._easiest)
            self._needed, self._run = self._down, 0
        elif self._run == self._needed:
            self.position, self._run = max(self.position - 1, 0), 0


def draw_curves(rng: np.random.Generator, observers: int) -> list[Floats]:
    """Return simulated observers' thresholds, spreads and lapse rates, on a staircase's axis.

    Thresholds lie in the middle 60% of the levels' range, and a curve rises from 5% to 95% over a
    quarter to two thirds of it.
    """
    ranges = (0.2, 0.8), (0.076, 0.2), (0.0, 0.05)
    return [rng.uniform(low, high, observers) for low, high in ranges]


def simulate_precision(
    staircase: Staircase, counts: Sequence[int], rng: np.random.Generator, *, observers: int = 100
) -> dict[int, float]:
    """Return, after each count of trials, the median half-width of simulated observers' intervals.

    It is given as a share of the threshold.
    """
    truth = draw_curves(rng, observers)
    belief = np.tile(staircase.prior, (observers, 1))
    walks = [UpDown(len(staircase.levels), staircase.down) for _ in range(observers)]
    outcomes, found = np.stack([1 - staircase.p_right, staircase.p_right]), {}
    for trial in range(1, max(counts) + 1):
        walked = np.array([walk.position for walk in walks])
        positions = walked if staircase.down else staircase.most_informative(belief)
        x = staircase.to_axis(staircase.levels[positions])
        correct = rng.random(observers) < staircase.accuracy(x, *truth)
        for walk, is_right in zip(walks, correct, strict=True):
            walk.step(is_right)
        belief *= outcomes[correct.astype(int), positions]
        belief /= belief.sum(axis=1, keepdims=True)
        if trial in counts:
            value, low, high = staircase.thresholds(belief)
            found[trial] = float(np.median((high - low) / 2 / np.abs(value)))
    return found
