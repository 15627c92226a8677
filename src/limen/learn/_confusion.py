"""What a classifier takes each class for, so that a good accuracy hides no class."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_CLASSES_TOLD = 10


@dataclass(frozen=True)
class Confusion:
    """A classifier's answers on images that it was not trained on.

    Attributes
    ----------
    counts : DataFrame of shape (n_classes, n_classes)
        How often the images of each row's class got each column's answer.
    """

    counts: pd.DataFrame

    @classmethod
    def _of(cls, labels: NDArray[Any], said: NDArray[Any], classes: NDArray[Any]) -> "Confusion":
        classes = np.union1d(classes, said)
        counts = np.zeros((len(classes), len(classes)), int)
        np.add.at(counts, (np.searchsorted(classes, labels), np.searchsorted(classes, said)), 1)
        return cls(pd.DataFrame(counts, pd.Index(classes, name="label"), classes))

    @property
    def shares(self) -> pd.DataFrame:
        """The counts as shares of their row, for each class that has an image."""
        tested = self.counts[self.counts.any(axis=1)]
        return tested.div(tested.sum(axis=1), axis=0)

    @cached_property
    def recall(self) -> pd.Series:
        """The share of each class's images that got their own label."""
        shares = self.shares
        own = shares.to_numpy()[np.arange(len(shares)), shares.columns.get_indexer(shares.index)]
        return pd.Series(own, shares.index, name="recall")

    @property
    def balanced_accuracy(self) -> float:
        """The mean of the classes' recalls, which a large class cannot carry."""
        return float(self.recall.mean())

    @property
    def sentences(self) -> list[str]:
        """The balanced accuracy, the recalls from the worst up, and the commonest confusion."""
        recall = self.recall.sort_values(kind="stable")
        told = [f"{name} {share:.0%}" for name, share in recall[:_CLASSES_TOLD].items()]
        if len(recall) > _CLASSES_TOLD:
            told.append(f"and {len(recall) - _CLASSES_TOLD:,} better")
        sentences = [f"Balanced accuracy {self.balanced_accuracy:.1%}. Recall: {', '.join(told)}."]
        worst = recall.index[0]
        mistakes = self.shares.loc[worst].drop(worst)
        if mistakes.any():
            sentences.append(
                f"{mistakes.max():.0%} of '{worst}' is taken for '{mistakes.idxmax()}'."
            )
        if (lost := recall[recall < 1 / len(recall)]).size:
            names = ", ".join(map(str, lost.index[:_CLASSES_TOLD]))
            sentences.append(f"Found less often than by guessing: {names}. Add examples of these.")
        return sentences
