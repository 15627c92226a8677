"""The filtered files that a human proof can show, each with its original's labels."""

import secrets
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from limen.errors import InputError
from limen.filters import SavedFilter
from limen.io import numeric_column, read_table
from limen.protect._labelled import Labelled, Task
from limen.protect._method import PLACE, Batch
from limen.protect._methods import method_of
from limen.protect._presentation import Presentation
from limen.protect._project import Project
from limen.protect._settings import AuditSettings
from limen.protect._sources import Sources

_SPAN = ["image", "start_s", "end_s"]
# A clip takes the labels of a stretch that covers this much of it.
_COVERED = 0.8


@dataclass(frozen=True)
class ShownFiles:
    """`key` has the rows of the files in `folder`, and `blanked` their runs of blank frames."""

    folder: Path
    key: pd.DataFrame
    blanked: pd.DataFrame
    left_out: dict[str, str]


def released_files(opened: Project) -> ShownFiles:
    """Describe a release as it stands now."""
    runs = pd.DataFrame(columns=_SPAN)
    if (opened.folder / "blanked.csv").exists():
        runs = read_table(opened.folder / "blanked.csv", required=_SPAN)
        runs = runs.assign(**{name: numeric_column(runs, name) for name in _SPAN[1:]})
    present = [(opened.files / name).is_file() for name in opened.key["released"]]
    return ShownFiles(opened.files, opened.key[present], runs, {})


def filtered_stand_ins(
    opened: Project,
    saved: SavedFilter,
    sources: Sources,
    labelled: Labelled,
    background: str,
    scratch: Path,
    jobs: int | None,
) -> ShownFiles:
    """Filter other people's pictures as the release's were, in clips as long as its own."""
    if (saved.find_faces and "face" not in opened.key) != (background != "none"):
        raise InputError(f"Give the --background that {opened.folder} was made with.")
    presentation = Presentation(background)
    if "start_s" in opened.key:
        length = (opened.key["end_s"] - opened.key["start_s"]).median()
        presentation = replace(presentation, window_s=max(0.1, round(length, 1)))
    names = list(labelled.places["image"].unique())
    presentation.check(names, sources.find_faces)
    scratch.mkdir()
    method = method_of(saved)
    batch = Batch(
        sources=method.reading(sources),
        names=names,
        people=labelled.people(),
        labelled=labelled,
        grouping=None,
        task=Task(saved.keep, saved.hide),
        presentation=presentation,
        settings=AuditSettings(),
        matchers=[],
        saved=saved,
        done=pd.DataFrame(columns=PLACE),
        secret=secrets.token_bytes(32),
        work=scratch.resolve(),
        private=scratch.resolve(),
        jobs=jobs,
    )
    made = method.deliver(batch)
    if not made.key:
        raise InputError(f"Nothing could be filtered. {made.left_out[0]['cause']}")
    key = pd.DataFrame(list(made.key)).dropna(axis=1, how="all")
    left_out = {row["image"]: row["cause"] for row in made.left_out}
    return ShownFiles(scratch, key, pd.DataFrame(list(made.blanked), columns=_SPAN), left_out)


def label_files(delivery: ShownFiles, labelled: Labelled, seed: int) -> Labelled:
    """Return a row for each released face or stretch that has labels, in random order.

    `places` gains `released`. A photo of several faces is left out, since its labels could be
    anyone's, and so is a clip that is mostly blank, which would hide anything.
    """
    key = delivery.key.reindex(columns=[*_SPAN, "released"])
    key = key[~key.duplicated(_SPAN, keep=False)].reset_index(drop=True)
    blank = _overlaps(key, delivery.blanked[_SPAN]).groupby("released")["share"].sum()
    key = key[~key["released"].isin(blank.index[blank > 0.5])]
    joined = _overlaps(key, labelled.places.assign(row=np.arange(len(labelled.places))))
    joined = joined[~(joined["share"] < _COVERED)].sort_values("share", kind="stable")
    joined = joined.drop_duplicates(_SPAN, keep="last").sort_values(_SPAN)
    joined = joined.sample(frac=1, random_state=seed).reset_index(drop=True)
    return replace(labelled.take(joined["row"].to_numpy()), places=joined[[*_SPAN, "released"]])


def _overlaps(key: pd.DataFrame, spans: pd.DataFrame) -> pd.DataFrame:
    """Join files to stretches of their original, with the `share` of each clip that is covered."""
    both = key.merge(spans.astype({"image": key["image"].dtype}), on="image", suffixes=("", "_of"))
    start, end, first, last = (
        both[name].to_numpy(dtype=float) for name in ("start_s", "end_s", "start_s_of", "end_s_of")
    )
    shared = (np.fmin(end, last) - np.fmax(start, first)).clip(0)
    return both.assign(share=shared / (end - start))
