"""`label map`: from labels of released files back to the originals."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from limen.errors import InputError
from limen.io import (
    PathLike,
    match_images,
    numeric_column,
    read_frames,
    read_table,
    read_text,
    staged_file,
    use_rows,
    with_decimal_points,
    with_spellings,
    write_table,
)
from limen.options import LABELLING, shares
from limen.protect import PEOPLE_FILE, PERSON, Project
from limen.trials import Asked, KeptRows, file_name, read_answers, read_questions

_log = logging.getLogger(__name__)

_TIMES = ["start_s", "end_s"]
_FRAMES = ["start_frame", "end_frame"]
_ANNOTATED = ("labels.csv", "scores.csv", "spans.csv")


@dataclass(frozen=True)
class MappedLabels:
    """The table that was written, and what is not in it.

    Parameters
    ----------
    path : Path
        Where the table is.
    table : DataFrame
        Its rows.
    unlabelled, withdrawn : int
        How many released files have no row, and how many withdrawn ones had.
    notes : tuple of str
        Counts of whatever in a tool's export gave no answer, such as skipped tasks.
    left_out : mapping of str to str
        The files of a tool's export that are not in the release, each with the cause.
    """

    path: Path
    table: pd.DataFrame
    unlabelled: int
    withdrawn: int
    notes: tuple[str, ...] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)


@shares(LABELLING)
def map_labels(
    release: PathLike,
    labels: PathLike,
    *,
    out: PathLike,
    target: str | None = None,
    questions: Asked | None = None,
    people: PathLike | None = None,
    force: bool = False,
) -> MappedLabels:
    """Write labels of released files again, with the originals' names and times.

    Parameters
    ----------
    labels : path
        A folder that `annotate` wrote; an export of Label Studio, CVAT, MTurk or a study, or a
        folder of them; or any table whose `image` names released files. Its `start_s` and `end_s`,
        if any, count from the clip's start. An export gives a row for each file and labeller.
    out : file
        The CSV file to write. Rows about withdrawn files are dropped.
    target : column, optional
        A new name for the column `label`, or `score`.
    questions : file or sequence of Question, optional
        What was asked, for an export that does not say.
    people : table, optional
        A table of each original's `image` and `person`, for a column by which training keeps
        people apart. By default, the release's own `people.csv`, if it has one.

    Returns
    -------
    MappedLabels

    Examples
    --------
    >>> import pandas as pd
    >>> key = pd.read_csv("demo/protect/key.csv").head(1)
    >>> pd.DataFrame({"image": key["released"], "label": "yes"}).to_csv("theirs.csv", index=False)
    >>> map_labels("demo/protect", "theirs.csv", target="smile", out="smiles.csv").table
                 image smile
    0  000_neutral.png   yes
    """
    opened, source = Project.open(release), Path(labels)
    annotated = [source / name for name in _ANNOTATED if (source / name).is_file()]
    answers = None
    if not annotated:
        answers = read_answers(source, read_questions(questions) if questions else ())
    if answers is not None:
        table, notes = answers.by_labeller(), answers.notes()
        _warn_unless_people(set(answers.table["observer_kind"]))
    else:
        table, notes = _read_tables(source, annotated), []

    key, withdrawn = opened.key.set_index("released"), opened.withdrawn()
    cells = table["image"].map(file_name).str.replace(r"^.*[/\\]", "", regex=True)
    names = pd.Series(match_images(cells, [*key.index, *withdrawn]), table.index, dtype=object)
    strays = table["image"][names.isna()]
    if len(strays) and (answers is None or names.isna().all()):
        line = "" if answers else f", line {strays.index[0]}"
        guess = "Are these another release's labels?" if names.isna().all() else "Was it renamed?"
        raise InputError(
            f"{table.attrs.get('source', source)}{line}: '{strays.iloc[0]}' is not in the key of "
            f"{release} ({len(strays):,} of {len(names):,} rows). {guess}"
        )
    left_out = dict.fromkeys(strays, "not in the key: renamed, or from another release")
    gone = names.isin(withdrawn)
    used = (~gone & names.notna()).to_numpy()
    table, found = table[used].drop(columns="image"), names[used]
    places = key.loc[found, [name for name in ("image", "face", *_TIMES) if name in key]]
    places = places.set_axis(table.index)
    if "start_s" in places and _FRAMES[0] in table:
        table = table.drop(columns=_FRAMES).assign(**_seconds(table, found, opened, source))
    if "start_s" in places and ("start_s" in table or "end_s" in table):
        places[_TIMES] = _times_in_original(table, places, found, source)
        table = table.drop(columns=_TIMES)
    if target is not None:
        column = next((name for name in ("label", "score") if name in table), None)
        if column is None or target.casefold() in {*places, *table} - {column}:
            raise InputError(f"{source}: --target renames 'label' or 'score' to an unused name.")
        table = table.rename(columns={column: target})
    table = table.rename(columns={name: f"label_{name}" for name in places})
    if people is None and (opened.folder / PEOPLE_FILE).is_file():
        people = opened.folder / PEOPLE_FILE
    if people is not None and PERSON not in table:
        table.insert(0, PERSON, _who(people, places["image"], opened))
    mapped = pd.concat([part.reset_index(drop=True) for part in (places, table)], axis=1)
    mapped = mapped.sort_values(list(places), kind="stable", ignore_index=True)
    inputs = [source, *annotated, opened.folder / "key.csv", *filter(None, [people])]
    with staged_file(out, force=force, inputs=inputs) as stage:
        write_table(stage, mapped)
    counts = len(set(key.index) - withdrawn - set(found)), names[gone].nunique()
    return MappedLabels(Path(out), mapped, *counts, tuple(notes), left_out)


def _who(people: PathLike, images: pd.Series, opened: Project) -> list[str]:
    table = read_table(people, required=["image", PERSON])
    table["image"] = match_images(table["image"], list(opened.key["image"].unique()))
    named = table[table[PERSON] != ""].groupby("image")[PERSON]
    if not len(named):
        return [""] * len(images)
    if (counts := named.nunique()).max() > 1:
        raise InputError(f"{people}: '{counts.idxmax()}' has more than one person.")
    return list(images.map(named.first()).fillna(""))


def _read_tables(source: Path, annotated: list[Path]) -> pd.DataFrame:
    """Return one table, or the labels or scores that `annotate` wrote together with its spans."""
    if source.is_dir() and not annotated:
        raise InputError(f"{source}: no labels.csv or scores.csv here. Run limen annotate first.")
    if (source / "report.json").is_file():
        try:
            _warn_unless_people({json.loads(read_text(source / "report.json"))["observer_kind"]})
        except (json.JSONDecodeError, KeyError, TypeError):
            raise InputError(
                f"{source}: not an output of limen annotate. Name the table."
            ) from None
    files = [*annotated[:1], *(file for file in annotated[1:] if file.name == "spans.csv")]
    tables = []
    for file in files or [source]:
        rows = KeptRows(with_spellings(read_table(file, required=["image"]), [*_TIMES, *_FRAMES]))
        if not annotated:
            rows.keep_unmarked()
            use_rows(file, len(rows.table), rows.set_aside)
        table = with_decimal_points(rows.table)
        if annotated and file.name == "spans.csv":
            marks = table.pivot(columns="question", values="label")
            table = table.drop(columns=["question", "label"]).join(marks)
        tables.append(table)
    return pd.concat(tables).fillna("")


def _warn_unless_people(kinds: set[str]) -> None:
    for kind in sorted(kinds - {"human"}):
        _log.warning("These labels come from %s observers, not from people.", kind)


def _seconds(
    table: pd.DataFrame, names: pd.Series, opened: Project, source: Path
) -> dict[str, np.ndarray]:
    """Turn frames into times by the released clips' own, since their rate may vary."""
    frames = np.column_stack([numeric_column(table, name) for name in _FRAMES])
    times, timed = np.full(frames.shape, np.nan), ~np.isnan(frames).all(axis=1)
    for name in names[timed].unique():
        spans = [(f.time, f.time + f.duration) for f in read_frames(opened.files / name)]
        edges, rows = np.array([*(s for s, _ in spans), spans[-1][1]]), timed & (names == name)
        if not np.isin(frames[rows], np.arange(len(edges))).all():
            raise InputError(f"{source}: a span lies outside the {len(spans)} frames of {name}.")
        times[rows] = edges[frames[rows].astype(int)]
    return dict(zip(_TIMES, times.T, strict=True))


def _times_in_original(
    table: pd.DataFrame, places: pd.DataFrame, names: pd.Series, source: Path
) -> np.ndarray:
    clip = places[_TIMES].to_numpy(dtype=float)
    times = np.column_stack([numeric_column(table, name) for name in _TIMES]) + clip[:, :1]
    times = np.where(np.isnan(times), clip, times)
    # Another tool's clock may run a frame or two past a clip's end.
    faulty = (times[:, 0] < clip[:, 0]) | (times[:, 1] < times[:, 0])
    faulty |= times[:, 1] > clip[:, 1] + 0.1
    if faulty.any():
        row = faulty.argmax()
        line = f", line {table.index[row]}" if "source" in table.attrs else ""
        raise InputError(
            f"{source}{line}: start_s and end_s must lie within the clip {names.iloc[row]}, "
            f"which lasts {np.ptp(clip[row]):g} s."
        )
    return np.asarray(np.minimum(times, clip[:, 1:]).round(6))
