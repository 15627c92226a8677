"""Choosing the images whose votes should teach a model most (Zhdanov 2019)."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.random_projection import SparseRandomProjection

from limen.arrays import Floats
from limen.classify._model_file import SavedModel
from limen.classify._visibility import Read
from limen.learn import by_class

MAX_CHOSEN = 10_000
_SHORTLIST = 4  # Times the number to choose.
_WIDEST = 512


@dataclass
class Shortlist:
    """The images of which a model is least sure, among those that it has been shown."""

    model: SavedModel
    count: int
    seed: int
    left_out: dict[str, str] = field(default_factory=dict)

    def choose(self, parts: Iterable[Read]) -> pd.DataFrame:
        """Return `image`, `guess` and `margin` of `count` doubtful images that are unlike."""
        tables, points, wanted = [], [], _SHORTLIST * self.count
        for part in parts:
            self.left_out |= part.left_out
            if part.names:
                tables.append(self._doubts(part))
                points.append(self._points(part.rows))
            if sum(map(len, tables)) > 2 * wanted:
                table, rows = _most_doubtful(tables, points, wanted)
                tables, points = [table], [rows]
        if not tables:
            return pd.DataFrame()
        table, rows = _most_doubtful(tables, points, wanted)
        if len(table) <= self.count:
            return table
        groups = KMeans(self.count, n_init=1, max_iter=10, random_state=self.seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            groups.fit(rows, sample_weight=1.001 - table["margin"])
        distance = pd.Series(np.linalg.norm(rows - groups.cluster_centers_[groups.labels_], axis=1))
        nearest = distance.groupby(groups.labels_).idxmin()
        # Copies of one picture leave groups empty. Their places go to the most doubtful others.
        order = np.argsort(~table.index.isin(nearest), kind="stable")
        return table.iloc[np.sort(order[: self.count])].reset_index(drop=True)

    def _doubts(self, part: Read) -> pd.DataFrame:
        scores, calibration = self.model._scores(part.rows), self.model.calibration
        each = by_class(scores)
        shares = np.sort(calibration.apply(each) if calibration else softmax(each, axis=1))
        margin = shares[:, -1] - shares[:, -2]
        return pd.DataFrame(
            {"image": part.names, "guess": self.model._labels(scores), "margin": margin}
        )

    def _points(self, rows: Floats) -> Floats:
        scaled = self.model.scaling.apply(rows)
        if scaled.shape[1] > _WIDEST:  # The same seed gives every batch the same projection.
            projection = SparseRandomProjection(_WIDEST, random_state=self.seed)
            scaled = projection.fit_transform(scaled)
        return np.asarray(scaled.toarray() if scipy.sparse.issparse(scaled) else scaled, np.float32)


def _most_doubtful(
    tables: list[pd.DataFrame], points: list[Floats], count: int
) -> tuple[pd.DataFrame, Floats]:
    table = pd.concat(tables, ignore_index=True).sort_values(["margin", "image"]).head(count)
    return table.reset_index(drop=True), np.concatenate(points)[table.index]
