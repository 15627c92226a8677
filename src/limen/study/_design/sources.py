"""From a user's folder and labels to the table that a new study is made of."""

import logging
from pathlib import Path

import pandas as pd

from limen.errors import InputError
from limen.io import (
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    PathLike,
    class_column,
    find_column,
    leave_out,
    list_files,
    match_images,
    numeric_column,
    read_labels,
    use_only,
)
from limen.study._design.stimuli import ROLES

_log = logging.getLogger(__name__)


def gather_sources(
    paradigm: str,
    images: PathLike,
    labels: PathLike | None,
    *,
    target: str | None,
    clear: PathLike | None,
) -> tuple[pd.DataFrame, dict[str, Path], str]:
    """Return the table, each image's path, and the name of the column that became `truth`."""
    names = _list_media(images)
    if labels is not None:
        table, target = _labelled(paradigm, read_labels(labels, names), target)
        leave_out({*names} - {*table["image"]}, f"no row in {labels}")
        if unlisted := len(names) - len(table):
            _log.warning("%s has no row for %d of the images; they are not used.", labels, unlisted)
    elif target is not None:
        raise InputError("--target names a column, so it needs --labels.")
    else:
        table, target = pd.DataFrame({"image": names}, index=range(1, len(names) + 1)), "truth"
        if paradigm == "line-up" and clear is not None:
            _log.warning("Without --labels, each image is taken to show a different person.")
            table["truth"] = table["image"]
        elif paradigm in ("line-up", "forced-choice"):
            raise InputError(f"A {paradigm} study needs right answers: give --labels.")
    files = {name: Path(images) / name for name in table["image"]}
    if clear is not None:
        table = _with_clear(paradigm, table, files, Path(clear))
    return table, files, target


def _list_media(folder: PathLike) -> list[str]:
    names = list_files(folder, IMAGE_SUFFIXES | VIDEO_SUFFIXES)
    if not names:
        raise InputError(f"{folder}: no images or clips here (such as JPEG, PNG, MP4 or WebM).")
    return names


def _labelled(paradigm: str, table: pd.DataFrame, target: str | None) -> tuple[pd.DataFrame, str]:
    """Return the table with its right answers, if it has any, in `truth`."""
    if "role" in table and not table["role"].str.casefold().isin(set(ROLES) - {""}).any():
        table = table.rename(columns={"role": "stimulus_role"})
    if target is None:
        usual = ["person", "truth", "label"] if paradigm == "line-up" else ["truth", "label"]
        target = next((name for name in usual if name in table), None)
    if target is None:
        remedy = f"Name their column with --target; the columns are: {', '.join(table)}."
        if paradigm not in ("label", "pairs"):
            raise InputError(f"{table.attrs['source']}: no right answers found. {remedy}")
        _log.warning("No right answers are used. If there are some: %s", remedy)
        return table, "truth"
    column = find_column(table, target)
    truths = class_column(table, column, identifiers=paradigm == "line-up")
    if paradigm == "pairs" and table[column].str.fullmatch(r"[-+\d.,]*").all():
        numbers = numeric_column(table, column)
        truths = pd.Series(numbers).map("{:.10g}".format, na_action="ignore").fillna("").to_numpy()
    if column != "image":
        table = table.drop(columns=column)
    return table.rename(columns={"truth": "stimulus_truth"}).assign(truth=truths), column


def _with_clear(
    paradigm: str, table: pd.DataFrame, files: dict[str, Path], clear: Path
) -> pd.DataFrame:
    """Add each image's clear twin to `table` and `files`: as the gallery, or else as a control."""
    if paradigm == "forced-choice":
        raise InputError("--clear does not apply to forced-choice. Give easy rows the role catch.")
    twins = pd.Series(match_images(table["image"], _list_media(clear)), table.index, dtype=object)
    if twins.isna().all():
        raise InputError(
            f"{clear}: no file is named like an image, such as '{table['image'].iloc[0]}'."
        )
    use_only(clear, [*twins.dropna()], "not named like a stimulus")
    if paradigm == "line-up" and "source" not in table:
        table = table.assign(source=table["image"])
    added = table.assign(
        image="clear/" + twins, role="gallery" if paradigm == "line-up" else "catch"
    )
    added = added[twins.notna()].drop_duplicates("image")
    files |= {name: clear / name.removeprefix("clear/") for name in added["image"]}
    return pd.concat([table, added])
