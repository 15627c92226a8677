"""Posteriors for many units (images or observers) under a prior that they teach each other.

A unit's value lies on a grid. The prior of group g is

    (1 − π) · TwoPieceNormal(μ_g, s_left, s_right) + π · outliers

Its parameters maximise the marginal posterior, and the units' posteriors are averaged over the
parameters' Laplace approximation. Without that average, a small study that happens to show little
spread would give every unit the same value and a far too narrow interval.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from limen.arrays import Codes, Floats

_DRAWS = 64
_TINY = 1e-300


@dataclass(frozen=True)
class Population:
    """A grid of values, and what is believed of the units on it before any data."""

    nodes: Floats  # (n_nodes,), ascending; −inf marks nodes that only outliers reach
    outliers: Floats  # (n_nodes,), sums to 1
    centre: float
    centre_sd: float
    typical_spread: float


def posterior(
    log_likelihood: Floats, groups: Codes, population: Population, *, average: bool = True
) -> Floats:
    """Return each unit's posterior over the grid, shaped like `log_likelihood` (n_units, n_nodes).

    `groups` numbers the units' groups from 0. With `average` off, the prior's parameters are
    taken as known, which is quicker.
    """
    likelihood = np.exp(log_likelihood - log_likelihood.max(axis=1, keepdims=True))
    members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
    blocks = [likelihood[rows] for rows in members]
    start, precision = _hyperprior(len(members), population)

    def objective(parameters: Floats) -> tuple[float, Floats]:
        priors, jacobian = _priors(parameters, population)
        pull = precision @ (parameters - start)
        value, gradient = 0.5 * (parameters - start) @ pull, pull
        for group, block in enumerate(blocks):
            evidence = block @ priors[group] + _TINY
            value -= np.log(evidence).sum()
            gradient[[group, -3, -2, -1]] -= jacobian[:, group] @ ((1.0 / evidence) @ block)
        return float(value), gradient

    bounds = [(-12.0, 12.0)] * len(members) + [(-2.5, 2.0)] * 2 + [(-12.0, 1.0)]
    best = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    draws = best[None]
    if average:
        steps = 1e-3 * np.eye(len(best))
        hessian = np.array([objective(best + h)[1] - objective(best - h)[1] for h in steps]) / 2e-3
        curvature, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        curvature = np.maximum(curvature, np.linalg.eigvalsh(precision)[0])
        normal = np.random.default_rng(0).normal(size=(_DRAWS // 2, len(best)))
        normal /= np.sqrt((normal**2).mean(axis=0))
        shifts = (normal / np.sqrt(curvature)) @ axes.T
        draws = np.clip(best + np.vstack([shifts, -shifts]), *np.transpose(bounds))
    priors = np.array([_priors(draw, population)[0] for draw in draws])
    for group, (rows, block) in enumerate(zip(members, blocks, strict=True)):
        evidence = block @ priors[:, group].T + _TINY
        likelihood[rows] = block * ((1.0 / evidence) @ priors[:, group])
    return likelihood / likelihood.sum(axis=1, keepdims=True)


def quantile(weights: Floats, values: Floats, level: float) -> Floats:
    """Return each row's quantile, with a node's weight spread over the cell around its value.

    `weights` is (n_rows, n_nodes) with rows that sum to 1; `values` is (n_nodes,), ascending.
    """
    edges = np.concatenate([values[:1], (values[1:] + values[:-1]) / 2, values[-1:]])
    cumulative = weights.cumsum(axis=1)
    rows, cell = np.arange(len(weights)), (cumulative >= level).argmax(axis=1)
    excess = (cumulative[rows, cell] - level) / weights[rows, cell]
    return edges[cell + 1] - excess * (edges[cell + 1] - edges[cell])


def _hyperprior(n_groups: int, population: Population) -> tuple[Floats, Floats]:
    """Return the mean and precision of (μ_1 … μ_G, log s_left, log s_right, logit π)."""
    log_spread = np.log(population.typical_spread)
    mean = np.array([population.centre] * n_groups + [log_spread, log_spread, -4.5])
    covariance = np.zeros((n_groups + 3, n_groups + 3))
    covariance[:-3, :-3] = population.centre_sd**2 * (0.6 + 0.4 * np.eye(n_groups))
    covariance[-3:-1, -3:-1] = 0.3 + 0.08 * np.eye(2)
    covariance[-1, -1] = 1.5**2
    return mean, np.linalg.inv(covariance).astype(np.float64)


def _priors(parameters: Floats, population: Population) -> tuple[Floats, Floats]:
    """Return the priors (n_groups, n_nodes) and their derivatives (4, n_groups, n_nodes).

    The derivatives are by the group's own centre, the two log spreads and logit π.
    """
    ordinary = np.isfinite(population.nodes)
    gap = np.where(ordinary, population.nodes, 0.0) - parameters[:-3, None]
    is_left = gap < 0
    spread = np.exp(np.where(is_left, parameters[-3], parameters[-2]))
    squared = (gap / spread) ** 2
    log_bulk = np.where(ordinary, -squared / 2, -np.inf)
    bulk = np.exp(log_bulk - log_bulk.max(axis=1, keepdims=True)) + 1e-12 * ordinary
    bulk /= bulk.sum(axis=1, keepdims=True)
    share = expit(parameters[-1])
    scores = np.array([gap / spread**2, squared * is_left, squared * ~is_left])
    by_shape = (1 - share) * bulk * (scores - (scores * bulk).sum(axis=2, keepdims=True))
    by_share = share * (1 - share) * (population.outliers - bulk)
    return (1 - share) * bulk + share * population.outliers, np.vstack([by_shape, by_share[None]])
