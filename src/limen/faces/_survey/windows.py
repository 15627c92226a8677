"""Cutting time into windows, and choosing a sample of them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np

from limen.faces._survey.tracks import SLACK

#: A start and an end, in seconds.
Span = tuple[float, float]
#: A piece shorter than one of so many parts of a window is no window.
WINDOW_PARTS = 5


def cut_windows(start_s: float, end_s: float, length_s: float) -> list[Span]:
    """Cut a span at the multiples of `length_s`. A very short piece joins its neighbour.

    >>> cut_windows(0.0, 4.3, 2.0)
    [(0.0, 2.0), (2.0, 4.3)]
    """
    shortest = length_s / WINDOW_PARTS
    multiples = range(math.ceil(start_s / length_s), math.ceil(end_s / length_s))
    cuts = [n * length_s for n in multiples]
    inner = [cut for cut in cuts if min(cut - start_s, end_s - cut) >= shortest]
    return list(pairwise([start_s, *inner, end_s]))


def overlaps(span: Span, others: Iterable[Span]) -> bool:
    """Tell whether a span shares any time with others."""
    return any(max(span[0], start) + SLACK < min(span[1], end) for start, end in others)


def merged(spans: Iterable[Span]) -> list[Span]:
    """Return spans in order, with those that touch or overlap made one."""
    whole: list[Span] = []
    for start, end in sorted(spans):
        if whole and start <= whole[-1][1] + SLACK:
            whole[-1] = whole[-1][0], max(end, whole[-1][1])
        else:
            whole.append((start, end))
    return whole


def sample_windows(
    lengths: Mapping[str, float], length_s: float, count: int, taken: Mapping[str, Sequence[Span]]
) -> dict[str, list[Span]]:
    """Choose `count` windows from recordings of these lengths, with all that overlap `taken`.

    Recordings share them by length. In each, the next window is in the middle of the widest gap,
    so a larger `count` chooses the same windows and more.
    """
    windows = {name: cut_windows(0, lengths[name], length_s) for name in sorted(lengths)}
    chosen = {
        name: [n for n, span in enumerate(spans) if overlaps(span, taken.get(name, ()))]
        for name, spans in windows.items()
    }
    for _ in range(min(count, sum(map(len, windows.values()))) - sum(map(len, chosen.values()))):
        # Sainte-Laguë's rule shares windows out by length, once every recording has one.
        name = min(
            (name for name in windows if len(chosen[name]) < len(windows[name])),
            key=lambda name: (bool(chosen[name]), (len(chosen[name]) + 0.5) / lengths[name]),
        )
        edges = np.sort([-1, *chosen[name], len(windows[name])])
        widest = np.diff(edges).argmax()
        chosen[name].append(int(edges[widest] + edges[widest + 1]) // 2)
    return {name: [windows[name][n] for n in sorted(chosen[name])] for name in windows}
