"""Joining features, labels, groups, and human costs or votes, for `train` and `compare`."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from limen.arrays import Floats
from limen.classify._extraction import Extractor, Request
from limen.classify._groups import read_groups
from limen.classify._places import (
    CENTRE,
    TIMES,
    Place,
    is_about_videos,
    is_clip,
    is_media,
    list_media,
    read_places,
)
from limen.classify._rows import SVMLIGHT_SUFFIXES, FeatureFile, read_feature_file
from limen.classify._votes import NOT_PEOPLE, join_votes
from limen.errors import InputError
from limen.io import (
    PathLike,
    class_column,
    find_column,
    leave_all_but,
    numeric_column,
    read_labels,
    read_table,
    source_of,
)
from limen.learn import check_size
from limen.measure import cost_from_counts
from limen.trials import correct_counts, refuse_rows

_log = logging.getLogger(__name__)

MAX_CLASSES = 1000

Reader = Callable[..., pd.DataFrame]


@dataclass(frozen=True)
class CostOptions:
    """Where the costs come from. `scale` multiplies them; None fits them into 0–1."""

    annotations: PathLike | None
    column: str
    costly: Any
    scale: float | None


@dataclass(frozen=True)
class TrainingSet:
    """One row an image. `cost` is NaN where unannotated; `cost_source` says what it is.

    `votes` has a column for each class, sorted, and a row of zeros where nobody voted.
    `extractor` made the rows, unless they came from a file. If they are of clips, `window_s` is
    those clips' usual length.
    """

    names: list[str]
    rows: Any
    labels: NDArray[np.str_]
    groups: NDArray[np.str_]
    cost: Floats
    cost_source: str | None
    slack_weight: Floats | None
    columns: list[str] | None
    left_out: dict[str, str]
    votes: pd.DataFrame | None = None
    votes_source: str | None = None
    notes: list[str] = field(default_factory=list)
    extractor: Extractor | None = None
    window_s: float | None = None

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
    extractor: Extractor,
    costs: CostOptions,
    *,
    labels: PathLike | None,
    target: str,
    group: str | None,
    weights: PathLike | None = None,
    needs_costs: bool = False,
    votes: PathLike | None = None,
    kernel: str = "linear",
    seed: int = 0,
    jobs: int | None,
) -> TrainingSet:
    """Read and check every table first, and only then the images.

    With `votes` and no `labels`, the labels are the votes' column `target`, or else the majority.
    """
    if votes is not None and costs != CostOptions(None, "cost", "easy", None):
        raise InputError(
            "--votes takes the place of costs. Leave out --annotations and its options."
        )
    if weights is not None and Path(images).suffix.lower() not in SVMLIGHT_SUFFIXES:
        raise InputError("--weights goes with a svmlight file. For other input, use --annotations.")
    file = None if is_media(images) else read_feature_file(images, weights=weights)
    if file is not None and (extractor.features.filter or extractor.finder):
        step = "a filter" if extractor.features.filter else "finding faces"
        raise InputError(f"{images}: {step} needs images, and this is a file of features.")
    source = labels or votes
    required = [target] if labels is not None or target != "label" else []
    folder, names = _list_rows(images, file, source)
    faces = extractor.finder is not None
    read: Reader = partial(read_places, names=names, faces=faces)
    if file is not None:
        read = partial(read_labels, names=names)
    if source is not None:
        table = read(source, required=required)
    else:
        table = pd.DataFrame({"image": names, target: file and file.labels})
    if file is not None and target.lower() in (file.columns or ()):
        raise InputError(f"{images}: the features include the target '{target}'. Remove it.")
    voted, classes = None, class_column(table, target) if _has(table, target) else None
    if votes is not None:
        voted_on = table if labels is None else read(votes)
        others = [target, group or "", *_not_votes(voted_on)]
        voted = join_votes(voted_on, table["image"], classes, others, seed)
        classes = voted.labels
        if labels is None and "person" in voted.counts and "share_person" not in table:
            _log.warning("'person' is read as a class. If it names people, add --group person.")
            table = table.drop(columns="person")
    assert classes is not None
    lacking = f"'{target}'" if _has(table, target) else "votes"
    left_out = dict.fromkeys(table["image"][classes == ""], f"no {lacking} in {source}")
    used = [name if file else Place.parse(name).file for name in table["image"]]
    if unused := len(names) - len(set(used)):
        _log.warning("%d images have no row in %s and are not used.", unused, source)
    cost, cost_source = np.full(len(table), np.nan), None
    if votes is None:
        cost, cost_source = _read_costs(table, read, costs)
    leave_all_but(used, f"no row in {source}")
    if needs_costs and votes is None and cost_source is None:
        raise InputError(
            "There are no human costs to compare. Give --votes, --annotations, or a labels table "
            f"with a '{costs.column}' column, or with 'correct' and 'judgments'."
        )
    joined = pd.DataFrame(
        {"label": classes, "group": read_groups(table, group, target), "cost": cost},
        index=pd.Index(table["image"]),
    )[classes != ""]
    _require_classes(joined["label"], source or images, target)
    check_size(kernel, len(joined))
    for image, label in joined["label"].drop_duplicates(keep=False).items():
        if votes is None:
            _log.warning("Only '%s' has the class '%s'. Is that misspelt?", image, label)

    data = TrainingSet(
        list(joined.index),
        None,
        joined["label"].to_numpy(str),
        joined["group"].to_numpy(str),
        joined["cost"].to_numpy(float),
        cost_source,
        None,
        None,
        left_out,
        None if voted is None else voted.counts,
        None if voted is None else voted.source,
        [] if voted is None else voted.notes,
    )
    if file is not None:
        return _with_file_rows(data, file, names)
    data = _with_image_rows(data, extractor, Path(folder), _people(table), jobs)
    _require_classes(pd.Series(data.labels), source or images, target)
    return data


def _with_file_rows(data: TrainingSet, file: FeatureFile, names: list[str]) -> TrainingSet:
    order = pd.Index(names).get_indexer(pd.Index(data.names))
    slack_weight = None if file.slack_weight is None else file.slack_weight[order]
    data = _only(data, data.names)
    return replace(data, rows=file.rows[order], slack_weight=slack_weight, columns=file.columns)


def _with_image_rows(
    data: TrainingSet, extractor: Extractor, folder: Path, people: dict[str, str], jobs: int | None
) -> TrainingSet:
    of_clips, window_s = all(map(is_clip, data.names)), None
    read = extractor.describe(Request(folder, data.names, of_clips, people=people), jobs)
    if of_clips:
        window_s = float(f"{np.median([each.seconds for each in read.visibility]):.2g}")
    data = replace(_only(data, read.names), left_out=data.left_out | read.left_out)
    return replace(data, rows=read.rows, extractor=extractor, window_s=window_s)


def _only(data: TrainingSet, names: list[str]) -> TrainingSet:
    """Keep these rows of the tables, and the classes that they have or that got a vote."""
    order = pd.Index(data.names).get_indexer(pd.Index(names))
    labels, groups, cost = data.labels[order], data.groups[order], data.cost[order]
    if (votes := data.votes) is not None:
        votes = votes.loc[names]
        votes = votes.loc[:, votes.any() | votes.columns.isin(labels)]
    return replace(data, names=names, labels=labels, groups=groups, cost=cost, votes=votes)


def _list_rows(
    images: PathLike, file: FeatureFile | None, labels: PathLike | None
) -> tuple[PathLike, list[str]]:
    """Return the folder, and the name of every photo, video or row."""
    if labels is None:
        if file is None or file.labels is None:
            raise InputError(
                "Give --labels or --votes. Only a svmlight file holds labels of its own."
            )
        return images, [str(row + 1) for row in range(len(file.labels))]
    if file is None:
        return list_media(images, videos=is_about_videos(labels))
    if file.names is not None:
        return images, file.names
    names = list(read_table(labels, required=["image"])["image"])
    if not len(names) == len(set(names)) == file.rows.shape[0]:
        raise InputError(
            f"{images} has {file.rows.shape[0]} rows and no names, so {labels} must list that "
            f"many images, once each and in the same order. It has {len(names)} rows."
        )
    return images, names


def _people(table: pd.DataFrame) -> dict[str, str]:
    """Return whom each file shows, if the table says so."""
    if not _has(table, "person"):
        return {}
    files = (Place.parse(name).file for name in table["image"])
    return dict(zip(files, class_column(table, "person", identifiers=True).tolist(), strict=True))


def _not_votes(table: pd.DataFrame) -> list[str]:
    """Return the columns that say where or who a face is. `face` and `person` may be classes."""
    others = [*TIMES, *CENTRE]
    if "face" in table and any(p.face or p.centre for p in map(Place.parse, table["image"])):
        others.append("face")
    if "person" in table and not table["person"].str.fullmatch(r"[\d.,]*").all():
        others.append("person")
    return others


def _require_classes(labels: pd.Series, source: PathLike, target: str) -> None:
    count = labels.nunique()
    if count < 2:
        raise InputError(f"{source}: '{target}' needs two classes or more, and has {count}.")
    if count > max(20, len(labels) / 2):
        raise InputError(
            f"{source}: '{target}' has {count} different values for {len(labels)} images, "
            "so it does not look like a column of classes."
        )
    if count > MAX_CLASSES:
        raise InputError(
            f"{source}: '{target}' has {count:,} classes, and at most {MAX_CLASSES:,} are taken."
        )


def _has(table: pd.DataFrame, column: str) -> bool:
    try:
        find_column(table, column)
    except InputError:
        return False
    return True


def _read_costs(
    labels: pd.DataFrame, read: Reader, options: CostOptions
) -> tuple[Floats, str | None]:
    """Return a cost for each row of `labels`, and a description of the costs if there are any."""
    separate = options.annotations is not None
    table = labels if options.annotations is None else read(options.annotations)
    is_default = options.column == "cost"
    if options.costly not in ("easy", "hard"):
        raise InputError(f"--costly must be easy or hard, not '{options.costly}'.")
    has_counts = _has(table, "correct") and _has(table, "judgments")
    if is_default and has_counts and (options.costly == "hard" or not _has(table, "cost")):
        values = _costs_from_counts(table, options.costly, may_be_empty=not separate)
        source = f"shrunk {'accuracy' if options.costly == 'easy' else 'error rate'}"
    elif is_default and not separate and not _has(table, "cost"):
        return np.full(len(labels), np.nan), None
    else:
        values = _checked_column(table, options.column, may_be_empty=not separate)
        source = f"column '{options.column}'"
        if options.costly == "hard":
            raise InputError(
                f"--costly hard needs the columns 'correct' and 'judgments'; {source} is used "
                "as it stands. Leave out --costly, or leave out --cost."
            )
    cost = pd.Series(values, index=table["image"]).reindex(labels["image"]).to_numpy()
    if np.isnan(cost).all():
        raise InputError(f"{source_of(table)}: none of the labelled images has a cost.")
    source += f" in {Path(source_of(table)).name}"
    if separate and (kinds := set(table.get("observer_kind", ())) & {"model", "simulated"}):
        source += f" ({' and '.join(sorted(kinds))} {NOT_PEOPLE})"
    scale, largest = options.scale, np.nanmax(cost)
    if scale is None and largest > 1:
        _log.warning("Costs are divided by the largest, %g. --cost-scale 1 keeps them.", largest)
        return cost / largest, f"{source}, divided by {largest:g}"
    if scale is None:
        return cost, source
    if not 0 < scale < np.inf:
        raise InputError(f"--cost-scale must be a number above 0, not {scale}.")
    return cost * scale, f"{source}, times {scale:g}"


def _costs_from_counts(table: pd.DataFrame, costly: Any, *, may_be_empty: bool) -> Floats:
    for name in ("correct", "judgments"):
        _checked_column(table, name, may_be_empty=may_be_empty)
    correct, judgments = correct_counts(table)
    judged = judgments > 0
    values = np.full(len(table), np.nan)
    if judged.any():
        values[judged] = cost_from_counts(correct[judged], judgments[judged], costly=costly)
    return values


def _checked_column(table: pd.DataFrame, name: str, *, may_be_empty: bool) -> Floats:
    values = numeric_column(table, name)
    refuse_rows(table, values < 0, f"has a negative '{name}'. It must be 0 or more.")
    if not may_be_empty:
        remedy = "Fill it in, or remove the row to leave the image unannotated."
        refuse_rows(table, np.isnan(values), f"has a missing '{name}'. {remedy}")
    return values
