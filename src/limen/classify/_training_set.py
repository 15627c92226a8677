"""Joining features to labels, groups, and human costs or votes, for `train` and `compare`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from limen.arrays import Floats
from limen.classify._extraction import Extractor, Request
from limen.classify._feature_choice import FeatureOptions, describe_best
from limen.classify._places import is_clip, is_media
from limen.classify._rows import SVMLIGHT_SUFFIXES, read_feature_file
from limen.classify._targets import TargetOptions, read_targets, require_classes
from limen.errors import InputError
from limen.io import PathLike
from limen.learn import check_size


@dataclass(frozen=True, kw_only=True)
class TrainingSet:
    """One row an image. `cost` is NaN where unannotated; `cost_source` says what it is.

    `votes` has a column for each class, sorted, and a row of zeros where nobody voted.
    `extractor` made the rows, unless they came from a file. If they are of clips, `window_s` is
    those clips' usual length. `shared` says whose labels were given together, if `groups` cannot.
    """

    names: list[str]
    rows: Any
    features: str
    labels: NDArray[np.str_]
    groups: NDArray[np.str_]
    shared: NDArray[np.str_] | None
    cost: Floats
    cost_source: str | None
    slack_weight: Floats | None
    columns: list[str] | None
    left_out: dict[str, str]
    votes: pd.DataFrame | None
    votes_source: str | None
    notes: list[str]
    extractor: Extractor | None
    window_s: float | None

    @property
    def classes(self) -> NDArray[np.str_]:
        """The classes that have a label or a vote, sorted."""
        return np.unique(self.labels) if self.votes is None else self.votes.columns.to_numpy(str)

    @property
    def annotated(self) -> int:
        """How many images have a cost, or votes."""
        return int(np.sum(~np.isnan(self.cost) if self.votes is None else self.votes.any(axis=1)))


def read_training_set(
    images: PathLike,
    features: FeatureOptions,
    options: TargetOptions,
    *,
    weights: PathLike | None = None,
    needs_costs: bool = False,
    kernel: str = "linear",
    seed: int = 0,
    jobs: int | None,
) -> TrainingSet:
    """Read and check every table first, and only then the images."""
    if weights is not None and Path(images).suffix.lower() not in SVMLIGHT_SUFFIXES:
        raise InputError("--weights goes with a svmlight file. For other input, use --annotations.")
    extractor = features.extractor()
    file = None if is_media(images) else read_feature_file(images, weights=weights)
    if file is not None and (extractor.features.filter or extractor.finder):
        step = "a filter" if extractor.features.filter else "finding faces"
        raise InputError(f"{images}: {step} needs images, and this is a file of features.")
    targets = read_targets(images, file, options, faces=extractor.finder is not None, seed=seed)
    table, voted, left_out, notes = targets.table, targets.voted, targets.left_out, targets.notes
    if needs_costs and voted is None and targets.cost_source is None:
        raise InputError(
            "There are no human costs to compare. Give --votes, --annotations, or a labels table "
            f"with a '{options.costs.column}' column, or with 'correct' and 'judgments'."
        )
    check_size(kernel, len(table))
    slack_weight = window_s = None
    if file is None:
        of_clips = all(map(is_clip, table.index))
        request = Request(Path(targets.folder), list(table.index), of_clips, people=targets.people)
        chosen = describe_best(features, request, table, seed, jobs)
        extractor, described, name = chosen.extractor, chosen.read, chosen.name
        table, rows = table.loc[described.names], described.rows
        if of_clips:
            window_s = float(f"{np.median([each.seconds for each in described.visibility]):.2g}")
        left_out, notes = left_out | described.left_out, notes + chosen.notes
        require_classes(table["label"], options.source or images, options.target)
    else:
        order = pd.Index(targets.names).get_indexer(table.index)
        rows, name = file.rows[order], Path(images).name
        slack_weight = None if file.slack_weight is None else file.slack_weight[order]
    counts = None
    if voted is not None:
        counts = voted.counts.loc[table.index]
        counts = counts.loc[:, counts.any() | counts.columns.isin(table["label"])]
    return TrainingSet(
        names=list(table.index),
        rows=rows,
        features=name,
        labels=table["label"].to_numpy(str),
        groups=table["group"].to_numpy(str),
        shared=table["shared"].to_numpy(str) if "shared" in table else None,
        cost=table["cost"].to_numpy(float),
        cost_source=targets.cost_source,
        slack_weight=slack_weight,
        columns=None if file is None else file.columns,
        left_out=left_out,
        votes=counts,
        votes_source=None if voted is None else voted.source,
        notes=notes,
        extractor=extractor if file is None else None,
        window_s=window_s,
    )
