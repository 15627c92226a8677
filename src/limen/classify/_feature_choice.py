"""The features that were asked for, or else the best of the usual ones on the training folds."""

from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from limen.classify._extraction import Extractor, Request
from limen.classify._places import is_clip
from limen.classify._visibility import Read
from limen.errors import InputError
from limen.io import PathLike
from limen.learn import TUNING_FOLDS, Learner, Scaling, Tuned, tuning_folds

NETWORK, NETWORK_SIZE = "facebook/dinov2-small", 112

_PLAIN = "sift"
_SAMPLE = 300
_NO_NETWORK = (
    "On photos, a pretrained network is usually far more accurate. With Limen's 'networks' extra, "
    "one is tried too."
)


@dataclass(frozen=True)
class FeatureOptions:
    """How images become rows. With no `features`, they are chosen."""

    features: PathLike | None
    size: int | None = None
    filter: PathLike | None = None
    cache: PathLike | None = None
    find_faces: bool | None = False
    finder: str | None = None

    @classmethod
    def checking(cls, find_faces: bool | None = False, finder: str | None = None) -> Self:
        """Return the cheapest features, which leave out the same unusable pictures as any."""
        return cls("pixels", 1, find_faces=find_faces, finder=finder)

    def extractor(self) -> Extractor:
        """Return the steps to these features, or to those that need no network."""
        features = self.features or _PLAIN
        return Extractor.choose(
            features, self.size, self.filter, self.cache, self.find_faces, self.finder
        )


class ChosenFeatures(NamedTuple):
    name: str
    extractor: Extractor
    read: Read
    notes: list[str]


def describe_best(
    options: FeatureOptions, request: Request, table: pd.DataFrame, seed: int, jobs: int | None
) -> ChosenFeatures:
    """Describe the images. `table` has their `label` and `group`, by name.

    Features are chosen only for photos, since a network is too slow for every frame of a video, and
    only with no `size`, which means something else for each.
    """
    sample = table.sample(min(len(table), _SAMPLE), random_state=seed)
    is_settled = options.features or options.size or any(map(is_clip, request.names))
    if is_settled or sample["group"].nunique() < TUNING_FOLDS:
        extractor, name = options.extractor(), Path(options.features or _PLAIN).name
        return ChosenFeatures(name, extractor, extractor.describe(request, jobs), [])
    extractors = {name: replace(options, features=name).extractor() for name in (_PLAIN, "hog")}
    if has_network := find_spec("transformers") and find_spec("torch"):
        try:
            extractors[NETWORK] = replace(options, features=NETWORK, size=NETWORK_SIZE).extractor()
        except InputError as error:
            raise InputError(f"{error} Or do without, with --features {_PLAIN}.") from error
    few = replace(request, names=[name for name in request.names if name in sample.index])
    reads = {name: extractor.describe(few, jobs) for name, extractor in extractors.items()}
    tried = {name: _cross_validated(read, table, seed) for name, read in reads.items()}
    best = min(tried, key=lambda name: tried[name].cross_entropy)
    figures = ", ".join(f"{name} {tuned.accuracy:.0%}" for name, tuned in tried.items())
    notes = [
        f"The features are {best}, chosen by cross-validation on {len(sample):,} labels "
        f"({figures}). --features names others."
    ]
    read = reads[best] if len(sample) == len(table) else extractors[best].describe(request, jobs)
    return ChosenFeatures(
        best, extractors[best], read, notes if has_network else [*notes, _NO_NETWORK]
    )


def _cross_validated(read: Read, table: pd.DataFrame, seed: int) -> Tuned:
    labels, groups = (table[column][read.names].to_numpy(str) for column in ("label", "group"))
    rows = Scaling.fit(read.rows, standardise=False).apply(read.rows)
    learner = Learner("squared", "linear", rows, labels, {}, seed)
    return learner.tune(tuning_folds(labels, groups, seed), np.unique(labels))
