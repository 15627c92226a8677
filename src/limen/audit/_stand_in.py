"""A reader of kept labels that has seen only clear pictures, as a new labeller has.

A classifier trained on the release finds a label however it is drawn, even with the classes'
pictures swapped. This one finds it only where it looks as it does in the originals. It goes by
the directions of edges, which carry over from a photo to a blurred or a drawn face.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from limen.arrays import Floats, Mask, Pixels, Rows
from limen.audit import _classifiers as family
from limen.audit._attributes import Tally, splits, targets_of
from limen.audit._results import UNTESTED, Score
from limen.audit._views import Subjects, View
from limen.filters import Label, local_contrast, shrink
from limen.io import conform

_SIDE = 48
_MOST_TRAINING = 1500


@dataclass(frozen=True)
class ReaderScore:
    """The reader's AUC, and its balanced accuracy at the threshold that suits clear pictures."""

    auc: Score = UNTESTED
    accuracy: float = float("nan")


def gradients(images: Pixels, cells: Sequence[int] = (4, 8)) -> Floats:
    """Return histograms of oriented gradients in each size of cell, and the light and shade."""
    grey = np.array([conform(image, (_SIDE, _SIDE)) for image in images])
    parts = []
    for cell in cells:
        hog = cv2.HOGDescriptor((_SIDE,) * 2, (2 * cell,) * 2, (cell,) * 2, (cell,) * 2, 9)
        parts.append(np.array([np.ravel(hog.compute(image)) for image in grey]))
    shade = local_contrast(shrink(grey[..., None].astype(np.float32), 24), 4.0)
    return np.hstack([*parts, shade.reshape(len(grey), -1) / 4])


def read_as_clear(
    label: Label, subjects: Subjects, clear: View, versions: Sequence[Sequence[View]]
) -> list[ReaderScore]:
    """Read each version of the pictures, given as a view a fold, on the first version's folds."""
    if clear.pixels is None:
        return [ReaderScore() for _ in versions]
    targets, _ = targets_of(label)
    tallies = [Tally() for _ in versions]
    counts = np.zeros((len(versions), 2, 2, targets.shape[1]))
    for views in zip(*versions, strict=True):
        for _, test in splits(label, subjects, views[0].unseen, repeats=1):
            train = _others(label.known, test, subjects)
            shown = np.vstack([gradients(np.asarray(view.pixels)[test]) for view in views])
            scores = family.wide_linear(gradients(clear.pixels[train]), targets[train], shown)
            weights, truth = subjects.weights[:, subjects.people[test]], targets[test] > 0
            for tally, count, own in zip(
                tallies, counts, np.split(scores, len(views)), strict=True
            ):
                tally.add(targets[test], own, weights)
                for side, members in enumerate((~truth, truth)):
                    count[:, side] += (members & ((own > 0) == side)).sum(0), members.sum(0)
    if not counts.any():
        return [ReaderScore() for _ in versions]
    return [
        ReaderScore(tally.score(), float(np.mean(right[asked > 0] / asked[asked > 0])))
        for tally, (right, asked) in zip(tallies, counts, strict=True)
    ]


def _others(known: Mask, test: Rows, subjects: Subjects) -> Rows:
    """Return labelled rows of people who are not being tested."""
    rows = np.flatnonzero(known & ~np.isin(subjects.people, subjects.people[test]))
    return np.random.default_rng(subjects.seed).permutation(rows)[:_MOST_TRAINING]
