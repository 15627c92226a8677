"""Branches that grow over a picture until they hide exactly as much as is asked."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from limen.arrays import Floats
from limen.stimuli._spectrum import GreyField

# Sizes are in pixels of a picture this wide, and scale with it.
_REFERENCE = 300
_SIDE = 640
_TREES = 900
_GENERATIONS = 9


@dataclass(frozen=True)
class Thicket:
    """For each pixel: when a branch first covers it, and that branch's shade, from −1 to 1."""

    arrival: GreyField
    shade: GreyField

    def view(self, shape: tuple[int, ...], rng: np.random.Generator) -> "Thicket":
        """Return a random part of the thicket, turned and mirrored at random."""
        height, width = (max(1, round(side * _REFERENCE / max(shape))) for side in shape)
        top, left = rng.integers(_SIDE - height), rng.integers(_SIDE - width)
        turns, step = rng.integers(4), rng.choice([-1, 1])
        arrival, shade = (
            cv2.resize(
                np.rot90(layer, int(turns))[::step][top : top + height, left : left + width],
                shape[::-1],
                interpolation=cv2.INTER_NEAREST_EXACT,
            ).astype(np.float32, copy=False)
            for layer in (self.arrival, self.shade)
        )
        return Thicket(arrival, shade)

    def cover(self, region: NDArray[np.bool_], visible: float) -> NDArray[np.bool_]:
        """Return where the branches are when `visible` of `region` shows, to the nearest pixel."""
        times = self.arrival[region]
        hidden = round((1 - visible) * len(times))
        if hidden == len(times):
            return self.arrival <= times.max()
        now = np.partition(times, hidden)[hidden]
        covered = self.arrival < now
        tied = np.flatnonzero(region & (self.arrival == now))
        covered.flat[tied[: hidden - np.count_nonzero(times < now)]] = True
        return covered


@lru_cache(maxsize=2)
def grow_thicket(seed: int) -> Thicket:
    """Grow trees one after another, each from trunk to twigs, until they cover the ground."""
    rng = np.random.default_rng(seed)
    start, step, radius = _segments(rng)
    owner = np.zeros((_SIDE, _SIDE), np.int32)
    ends = np.rint(np.hstack([start, start + step])).astype(int).tolist()
    widths = np.rint(2 * radius).astype(int).tolist()
    for number in reversed(range(len(ends))):
        line = ends[number]
        cv2.line(owner, line[:2], line[2:], (number + 1,), widths[number])
    bare, segment = owner == 0, owner - 1
    place = np.arange(_SIDE) + 1j * np.arange(_SIDE)[:, None]
    local = (place - (start @ [1, 1j])[segment]) / (step @ [1, 1j])[segment]
    across = np.clip(local.imag * (np.hypot(*step.T) / (radius + 0.5))[segment], -1, 1)
    # A branch is lit like a cylinder. The few gaps that remain close last, from their edges.
    tone = np.interp(np.arange(len(ends)), np.linspace(0, len(ends), _TREES), rng.random(_TREES))
    shade = 0.9 * np.sqrt(1 - across**2) + 0.25 * across + 0.7 * tone[segment] - 1
    depth = cv2.distanceTransform(bare.astype(np.uint8), cv2.DIST_L2, 3)
    arrival = np.where(bare, len(ends) + depth, segment + 0.5 + 0.2 * np.clip(local.real, -1, 2))
    return Thicket(arrival.astype(np.float32), np.where(bare, -1, shade).astype(np.float32))


def _segments(rng: np.random.Generator) -> tuple[Floats, ...]:
    """Return each straight piece's start, step and radius, in the order of growth."""
    tree = np.arange(_TREES)
    tip = rng.uniform(-80, _SIDE + 80, (_TREES, 2))
    heading, radius = rng.uniform(0, 2 * np.pi, _TREES), rng.uniform(3.0, 6.5, _TREES)
    pieces = []
    for _ in range(_GENERATIONS):
        heading = heading + rng.normal(0, 0.22, len(tree))
        step = np.column_stack([np.cos(heading), np.sin(heading)])
        step *= rng.uniform(12, 24, (len(tree), 1))
        pieces.append((tree, tip, step, radius))
        forks = np.flatnonzero((rng.random(len(tree)) < 0.3) & (radius > 1.5))
        parent = np.concatenate([np.arange(len(tree)), forks])
        swerve = rng.choice([-1, 1], len(forks)) * rng.uniform(0.5, 1.0, len(forks))
        heading = heading[parent] + np.concatenate([np.zeros(len(tree)), swerve])
        radius = np.maximum(radius[parent] * np.repeat([0.9, 0.65], [len(tree), len(forks)]), 0.8)
        tree, tip = tree[parent], (tip + step)[parent]
    trees, *columns = (np.concatenate(column) for column in zip(*pieces, strict=True))
    order = np.argsort(trees, kind="stable")
    return tuple(column[order] for column in columns)
