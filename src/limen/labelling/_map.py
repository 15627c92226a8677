"""`label map`: from labels of released files back to the originals."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from limen.arrays import Floats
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
from limen.labelling._questions import last_questions
from limen.labelling._rounds import Round, earlier_rounds, store_rounds, with_round
from limen.labelling._sample_rows import left_out_labels
from limen.options import LABELLING, shares
from limen.protect import PEOPLE_FILE, PERSON, RETIRED, Project, Timing, with_shares
from limen.trials import UNNAMED, Asked, KeptRows, file_name, read_answers, read_questions

_log = logging.getLogger(__name__)

_TIMES = ["start_s", "end_s"]
_FRAMES = ["start_frame", "end_frame"]
_ABOUT_THE_FILE = ["released", "shared_by", "fit", "face_x", "face_y"]
_OUR_COLUMNS = ["face", PERSON, "batch", *_ABOUT_THE_FILE]
_WHOLE_NUMBERS = ("face", "shared_by", "face_x", "face_y")
# Another tool's clock may run a frame or two past a clip's end.
_LATE_S = 0.1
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
        How many released files have no row, and how many labelled ones held someone who withdrew.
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

    A shared file's label goes to each person in it. The project keeps every round of labels, and
    the table has all that answer the same question. A file's latest label counts.

    Parameters
    ----------
    labels : path
        A folder that `annotate` wrote; an export of Label Studio, CVAT, MTurk or a study, or a
        folder of them; or any table whose `image` names released files. Its `start_s` and `end_s`,
        if any, count from the clip's start. An export gives a row for each file and labeller.
    out : file
        The CSV file to write. Whoever withdrew has no row in it.
    target : column, optional
        A new name for the column `label`, or `score`.
    questions : file or sequence of Question, optional
        What was asked, for an export that does not say.
    people : table, optional
        A table of each original's `image` and `person`, for a column by which training keeps
        people apart. By default, the project's own.

    Returns
    -------
    MappedLabels

    Examples
    --------
    >>> import pandas as pd
    >>> key = pd.read_csv("demo/protect/key.csv").head(1)
    >>> pd.DataFrame({"image": key["released"], "label": "yes"}).to_csv("theirs.csv", index=False)
    >>> mapped = map_labels("demo/protect", "theirs.csv", target="smile", out="smiles.csv")
    >>> mapped.table.iloc[:, :3]
                 image person smile
    0  000_neutral.png    000   yes
    """
    project, source = Project.open(release), Path(labels)
    annotated = [source / name for name in _ANNOTATED if (source / name).is_file()]
    inputs = [source, *annotated, *filter(None, [people])]
    with (
        project.held(),
        staged_file(out, force=force, inputs=inputs, private=True) as stage,
    ):
        members, withdrawn = _members(project), project.withdrawn()
        table, kind, notes = _read(source, annotated, questions)
        table, left_out = _by_released_name(table, {*members["released"], *withdrawn}, release)
        n_withdrawn = len(withdrawn.intersection(table["released"]))
        table = table[table["released"].isin(members["released"])]
        table = _with_target(_with_clip_times(table, members, project, source), target, source)
        if {UNNAMED, "score"} & set(table):  # Its column does not say what it answers.
            kind += "".join(f": {each.text}" for each in last_questions(project) or ())
        rounds = with_round(earlier_rounds(project), Round(table, kind))
        gathered = [each.rows for each in rounds[:-1] if rounds[-1].continues(each)]
        if gathered:
            count = len({name for rows in gathered for name in rows["released"]})
            notes.append(f"Files whose labels are from earlier rounds: {count:,}.")
        if others := len(rounds) - 1 - len(gathered):
            notes.append(f"Earlier rounds of other questions or observers, not used: {others:,}.")
        table = pd.concat([table, *gathered], ignore_index=True)
        mapped = _on_originals(table, members, project, people)
        if len(in_house := _in_house(project, mapped, target)):
            notes.append(f"Faces that were left out, and labelled in-house: {len(in_house):,}.")
            mapped = pd.concat([mapped, in_house], ignore_index=True)
        write_table(stage, mapped)
        if len(rounds[-1].rows):
            store_rounds(project, rounds)
    present = {name for name in project.key["released"].unique() if (project.files / name).exists()}
    unlabelled = len(present - set(table["released"]))
    return MappedLabels(Path(out), mapped, unlabelled, n_withdrawn, tuple(notes), left_out)


def _in_house(project: Project, mapped: pd.DataFrame, target: str | None) -> pd.DataFrame:
    """Return the rows of left-out faces that were labelled for a question that `mapped` has."""
    rows = left_out_labels(project)
    labels = [name for name in rows if name not in ("image", *_TIMES, *_OUR_COLUMNS)]
    if labels == [UNNAMED] and target is not None:
        rows, labels = rows.rename(columns={UNNAMED: target}), [target]
    if unasked := [name for name in labels if name not in mapped]:
        _log.warning(
            "In-house labels of '%s' are not used: this table has no such column. "
            "--target names a lone question's.",
            "', '".join(unasked),
        )
    rows = rows.dropna(subset=[name for name in labels if name in mapped], how="all")
    rows = rows[[name for name in rows if name in mapped]]
    return rows.astype({name: "Int64" for name in _WHOLE_NUMBERS if name in rows})


def _members(project: Project) -> pd.DataFrame:
    """Return the key, with the rows of files that are gone, and how many people share each file."""
    parts = [with_shares(project.key), project.table(RETIRED, ["image", "released"])]
    members = pd.concat([parts[0], *(part for part in parts[1:] if len(part))], ignore_index=True)
    return members.astype({name: "Int64" for name in _WHOLE_NUMBERS if name in members})


def _read(
    source: Path, annotated: list[Path], questions: Asked | None
) -> tuple[pd.DataFrame, str, list[str]]:
    """Return the labels, the kind of observer that gave them, and counts of what gave none."""
    asked = read_questions(questions) if questions else ()
    if not annotated and (answers := read_answers(source, asked)) is not None:
        table, kinds = answers.by_labeller(), set(answers.table["observer_kind"])
        notes = list(answers.notes())
        table.attrs = {"is_export": True}
    else:
        table, kinds, notes = _read_tables(source, annotated), {_kind_in(source)}, []
    for kind in sorted(kinds - {"human"}):
        _log.warning("These labels come from %s observers, not from people.", kind)
    table.attrs.setdefault("source", str(source))
    return _with_decimal_points(table), " ".join(sorted(kinds)), notes


def _with_decimal_points(table: pd.DataFrame) -> pd.DataFrame:
    """Read a column of numbers that has decimal commas. All other answers stay as typed."""
    for name in table.columns.difference(["image", "observer", *_TIMES, *_FRAMES]):
        cells = table[name].astype(str)
        is_number = cells.str.fullmatch(r"([-+−]?\d+(,\d+)?([eE][-+]?\d+)?)?")
        if is_number.all() and cells.str.contains(",").any():
            table[name] = numeric_column(table, name)
    return table


def _by_released_name(
    table: pd.DataFrame, known: set[str], release: PathLike
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Put `released` in the place of `image`, and list what a tool's export has of other files."""
    cells = table["image"].map(file_name).str.replace(r"^.*[/\\]", "", regex=True)
    names = pd.Series(match_images(cells, list(known)), table.index, dtype=object)
    strays, is_export = table["image"][names.isna()], table.attrs.get("is_export")
    if len(strays) and (not is_export or names.isna().all()):
        line = "" if is_export else f", line {strays.index[0]}"
        guess = "Are these another release's labels?" if names.isna().all() else "Was it renamed?"
        raise InputError(
            f"{table.attrs['source']}{line}: '{strays.iloc[0]}' is not in the key of "
            f"{release} ({len(strays):,} of {len(names):,} rows). {guess}"
        )
    left_out = dict.fromkeys(strays, "not in the key: renamed, or from another release")
    table = table.drop(columns="image").rename(columns={n: f"label_{n}" for n in _OUR_COLUMNS})
    return table.assign(released=names)[names.notna()], left_out


def _with_target(table: pd.DataFrame, target: str | None, source: Path) -> pd.DataFrame:
    if target is None:
        return table
    column = next((name for name in ("label", "score") if name in table), None)
    if column is None or target.casefold() in {"image", *_TIMES, *_OUR_COLUMNS, *table} - {column}:
        raise InputError(f"{source}: --target renames 'label' or 'score' to an unused name.")
    return table.rename(columns={column: target})


def _on_originals(
    table: pd.DataFrame, members: pd.DataFrame, project: Project, people: PathLike | None
) -> pd.DataFrame:
    """Give each label to everyone in its file, at their own times."""
    place = [name for name in ("image", "face", *_TIMES) if name in members]
    spans = {name: f".{name}" if name in members else name for name in _TIMES}
    answers = [name for name in table.rename(columns=spans) if name != "released"]
    rows = members.merge(table.rename(columns=spans), on="released")
    if ".start_s" in rows:
        rows[_TIMES] = _times_in_original(rows, project)
    if people is None and PERSON not in members and (project.folder / PEOPLE_FILE).is_file():
        people = project.folder / PEOPLE_FILE
    if people is not None:
        rows[PERSON] = _who(people, rows["image"], members)
    answers = [name for name in answers if name[0] != "."]
    columns = [*place, PERSON, *answers, *_ABOUT_THE_FILE]
    rows = rows[[name for name in columns if name in rows]]
    return rows.sort_values(place, kind="stable", ignore_index=True)


def _who(people: PathLike, images: pd.Series, members: pd.DataFrame) -> list[str]:
    table = read_table(people, required=["image", PERSON])
    table["image"] = match_images(table["image"], list(members["image"].unique()))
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
    return tables[0] if len(tables) == 1 else pd.concat(tables).fillna("")


def _kind_in(source: Path) -> str:
    """Return the kind of observer in a folder that `annotate` wrote. A table is people's."""
    if not (source / "report.json").is_file():
        return "human"
    try:
        return str(json.loads(read_text(source / "report.json"))["observer_kind"])
    except (json.JSONDecodeError, KeyError, TypeError):
        raise InputError(f"{source}: not an output of limen annotate. Name the table.") from None


def _with_clip_times(
    table: pd.DataFrame, members: pd.DataFrame, project: Project, source: Path
) -> pd.DataFrame:
    """Give any spans in seconds from their clip's start, and refuse those that lie outside it."""
    if "start_s" not in members or not {*_TIMES, *_FRAMES} & set(table):
        return table
    files = members[members["released"].isin(table["released"])].drop_duplicates("released")
    timings = dict(zip(files["released"], project.timings(files), strict=True))
    if _FRAMES[0] in table:
        times = _seconds(table, timings, project, source)
    else:
        times = np.column_stack([numeric_column(table, name) for name in _TIMES])
    lengths = {
        name: timing.length_s if (timing := timings[name]) else end - start
        for name, start, end in files[["released", *_TIMES]].to_numpy()
    }
    length = table["released"].map(lengths).to_numpy(dtype=float)
    start, end = np.nan_to_num(times[:, 0]), np.where(np.isnan(times[:, 1]), length, times[:, 1])
    if (faulty := (start < 0) | (end < start) | (end > length + _LATE_S)).any():
        row = faulty.argmax()
        line = "" if table.attrs.get("is_export") else f", line {table.index[row]}"
        raise InputError(
            f"{source}{line}: start_s and end_s must lie within the clip "
            f"{table['released'].iloc[row]}, which lasts {length[row]:g} s."
        )
    return table.drop(columns=_FRAMES, errors="ignore").assign(
        start_s=times[:, 0], end_s=times[:, 1]
    )


def _seconds(
    table: pd.DataFrame, timings: Mapping[str, Timing | None], project: Project, source: Path
) -> Floats:
    """Turn frames into times by the released clips' own, since their rate may vary."""
    frames = np.column_stack([numeric_column(table, name) for name in _FRAMES])
    times, timed = np.full(frames.shape, np.nan), ~np.isnan(frames).all(axis=1)
    for name in table["released"][timed].unique():
        if timing := timings[name]:
            edges = np.linspace(0, timing.length_s, len(timing.times))
        else:
            spans = [(f.time, f.time + f.duration) for f in read_frames(project.path(name))]
            edges = np.array([*(start for start, _ in spans), spans[-1][1]])
        rows = timed & (table["released"] == name).to_numpy()
        if not np.isin(frames[rows], np.arange(len(edges))).all():
            raise InputError(
                f"{source}: a span lies outside the {len(edges) - 1} frames of {name}."
            )
        times[rows] = edges[frames[rows].astype(int)]
    return times


def _times_in_original(rows: pd.DataFrame, project: Project) -> Floats:
    """Take each row's span from its clip back to its original, by that member's own timing."""
    whole = rows[_TIMES].to_numpy(dtype=float)
    spans = np.column_stack([numeric_column(rows, f".{name}") for name in _TIMES])
    times = np.minimum(spans + whole[:, :1], whole[:, 1:])
    for row, timing in enumerate(project.timings(rows)):
        if timing is not None:
            times[row] = timing.in_original(spans[row])
    return np.asarray(np.where(np.isnan(spans), whole, times).round(6))
