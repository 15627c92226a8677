"""What is to be learned of each image: its label, its group, and its human cost or votes."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from limen.classify._costs import CostOptions, read_costs
from limen.classify._groups import SHARING, read_groups, shared_labels
from limen.classify._places import CENTRE, TIMES, Place, is_about_videos, list_media, read_places
from limen.classify._rows import FeatureFile
from limen.classify._votes import JoinedVotes, join_votes, person_is_a_class
from limen.errors import InputError
from limen.io import PathLike, class_column, has_column, leave_all_but, read_labels, read_table

_log = logging.getLogger(__name__)

MAX_CLASSES = 1000


@dataclass(frozen=True, kw_only=True)
class TargetOptions:
    """The tables of a training set, and the columns to read in them."""

    labels: PathLike | None
    costs: CostOptions
    target: str = "label"
    group: str | None = None
    votes: PathLike | None = None

    def __post_init__(self) -> None:
        if self.votes is not None and self.costs != CostOptions(None, "cost", "easy", None):
            raise InputError(
                "--votes takes the place of costs. Leave out --annotations and its options."
            )

    @property
    def source(self) -> PathLike | None:
        """The table that lists the images."""
        return self.labels or self.votes


@dataclass(frozen=True, kw_only=True)
class Targets:
    """`table` is indexed by image, with its `label`, `group`, `cost`, and perhaps `shared`.

    `names` lists all that is in `folder`, or in the file of features. `people` says whose each is.
    """

    table: pd.DataFrame
    folder: PathLike
    names: list[str]
    people: dict[str, str]
    cost_source: str | None
    voted: JoinedVotes | None
    left_out: dict[str, str]
    notes: list[str]


def read_targets(
    images: PathLike, file: FeatureFile | None, options: TargetOptions, *, faces: bool, seed: int
) -> Targets:
    """Read and check every table. With votes alone, the labels are their own, or the majority's."""
    source, target = options.source, options.target
    folder, names = _list_rows(images, file, source)
    read: Callable[..., pd.DataFrame] = partial(read_places, names=names, faces=faces)
    if file is not None:
        read = partial(read_labels, names=names)
    if source is not None:
        is_needed = options.labels is not None or target != "label"
        table = read(source, required=[target] if is_needed else [])
    else:
        table = pd.DataFrame({"image": names, target: file and file.labels})
    if file is not None and target.lower() in (file.columns or ()):
        raise InputError(f"{images}: the features include the target '{target}'. Remove it.")
    classes = class_column(table, target) if has_column(table, target) else None
    voted, cost, cost_source = None, np.full(len(table), np.nan), None
    if options.votes is None:
        cost, cost_source = read_costs(table, read, options.costs)
    else:
        voted_on = table if options.labels is None else read(options.votes)
        others = [target, options.group or "", *_not_votes(voted_on)]
        if not person_is_a_class(voted_on, classes, others):
            others.append("person")
        elif options.labels is None:
            table = table.drop(columns="person")
        voted = join_votes(voted_on, table["image"], classes, others, seed)
        classes = voted.labels
    assert classes is not None
    lacking = f"'{target}'" if has_column(table, target) else "votes"
    used = [name if file else Place.parse(name).file for name in table["image"]]
    if unused := len(names) - len(set(used)):
        _log.warning("%d images have no row in %s and are not used.", unused, source)
    leave_all_but(used, f"no row in {source}")
    groups, notes = read_groups(table, options.group, target), []
    joined = pd.DataFrame({"label": classes, "group": groups, "cost": cost})
    if sharing := shared_labels(table, groups):
        joined, notes = joined.assign(**sharing.columns), [sharing.note]
    joined = joined.set_axis(pd.Index(table["image"]))[classes != ""]
    require_classes(joined["label"], source or images, target)
    if voted is None:
        for image, label in joined["label"].drop_duplicates(keep=False).items():
            _log.warning("Only '%s' has the class '%s'. Is that misspelt?", image, label)
    return Targets(
        table=joined,
        folder=folder,
        names=names,
        people=_people(table),
        cost_source=cost_source,
        voted=voted,
        left_out=dict.fromkeys(table["image"][classes == ""], f"no {lacking} in {source}"),
        notes=notes + (voted.notes if voted else []),
    )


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
    if not has_column(table, "person"):
        return {}
    files = (Place.parse(name).file for name in table["image"])
    return dict(zip(files, class_column(table, "person", identifiers=True).tolist(), strict=True))


def _not_votes(table: pd.DataFrame) -> list[str]:
    """Return the columns that say where a face is, or what showed it. `face` may be a class."""
    others = [*TIMES, *CENTRE]
    if "face" in table and any(p.face or p.centre for p in map(Place.parse, table["image"])):
        others.append("face")
    if "released" in table:
        others += SHARING
    return others


def require_classes(labels: pd.Series, source: PathLike, target: str) -> None:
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
