"""Gold answers: the in-house labels of originals, put on the released files made from them."""

from collections.abc import Mapping, Sequence
from statistics import multimode
from typing import Any

import numpy as np
import pandas as pd

from limen.errors import InputError
from limen.io import (
    PathLike,
    find_column,
    numeric_column,
    read_labels,
    read_table,
)
from limen.labelling._shown import shows_only_kept
from limen.measure import Gold
from limen.protect import Project, read_report
from limen.trials import CANNOT_TELL, Question

_TIMES = ["start_s", "end_s"]
_LEAST_OVERLAP = 0.8


def read_gold(
    release: PathLike, labels: PathLike, questions: Sequence[Question], target: str | None
) -> Gold:
    """Return the answers in `labels`, by question and released file.

    A question's column has its name, or else for a lone question the name `target`. A row counts
    for a clip if the two cover nearly the same stretch, or if the row is about the whole recording.
    A file that stands for several faces has the commonest of their answers.
    """
    opened = Project.open(release)
    asked = [question for question in questions if question.kind != "spans"]
    if target is not None and len(asked) != 1:
        raise InputError("--target is for one question. With several, each has its own column.")
    originals = list(dict.fromkeys(opened.key["image"]))
    table = read_labels(labels, originals, within=["face", *_TIMES], skip_unmatched=True)
    columns = {q.name: column for q in asked if (column := _column(table, target or q.name))}
    if not columns:
        lone = " Say which holds the gold answers with --target." if len(asked) == 1 else ""
        names = " or ".join(f"'{target or question.name}'" for question in asked)
        raise InputError(f"{labels}: no column named {names}.{lone} It has: {', '.join(table)}.")
    everything = read_table(labels, required=["image"])
    total = (everything[list(columns.values())] != "").any(axis=1).sum()
    pairs = _released_for(table[(table[list(columns.values())] != "").any(axis=1)], opened.key)
    if pairs.empty:
        raise InputError(
            f"{labels}: no row with {' or '.join(columns.values())} filled in is about a released "
            "file. For video, give label sample and protect the same --window."
        )
    notes = [f"{labels} has no column for '{q.name}'." for q in asked if q.name not in columns]
    if unused := total - pairs["line"].nunique():
        notes.append(f"Gold rows that fit no one released file, by name or by time: {unused:,}.")
    faces: dict[str, dict[str, list[str]]] = {}
    for question in (question for question in asked if question.name in columns):
        cells = table[columns[question.name]].loc[pairs["line"]]
        spelt = _spelt(
            cells[~cells.str.casefold().isin(["", CANNOT_TELL])], question, labels, notes
        )
        faces[question.name] = {}
        for released, cell in zip(pairs["released"], cells, strict=True):
            if cell in spelt:
                faces[question.name].setdefault(released, []).append(spelt[cell])
    answers = {
        name: {file: best[0] for file, own in files.items() if len(best := multimode(own)) == 1}
        for name, files in faces.items()
    }
    if opened.has_report and (fitted := _fitted_on(read_report(opened.folder), columns)):
        notes.append(
            f"The filter was fitted to keep '{fitted}'. If these same labels fitted it, agreement "
            "on the other files will be lower."
        )
    return Gold(answers, notes, faces if opened.key["released"].duplicated().any() else {})


def _spelt(
    cells: pd.Series, question: Question, labels: PathLike, notes: list[str]
) -> dict[str, str]:
    """Spell each gold answer as the question does.

    Where the choices are known only from the answers, gold may hold one that nobody gave.
    """
    spelt, faults = {}, {}
    for line, cell in cells.drop_duplicates().items():
        try:
            spelt[cell] = question.spelt(cell)
        except InputError as error:
            faults[cell] = f"{labels}, line {line}: {error}"
    if faults and (not spelt or question.text or question.kind != "single"):
        raise InputError(next(iter(faults.values())))
    notes += [f"{fault} It counts as a disagreement." for fault in faults.values()]
    return spelt | {cell: cell for cell in faults}


def _column(table: pd.DataFrame, name: str) -> str | None:
    try:
        return find_column(table, name)
    except InputError:
        return None


def _released_for(table: pd.DataFrame, key: pd.DataFrame) -> pd.DataFrame:
    """Pair the table's lines with released files. In a photo of several, a row names its `face`."""
    rows = pd.DataFrame({"image": table["image"], "line": table.index})
    for name in _TIMES:
        rows[f"own_{name}"] = numeric_column(table, name) if name in table else np.nan
    files = key.reindex(columns=["image", "released", "face", *_TIMES])
    files["is_alone"] = ~files.duplicated(["image", "start_s"], keep=False)
    rows["own_face"] = pd.to_numeric(table["face"], errors="coerce") if "face" in table else np.nan
    pairs = rows.merge(files, on="image")
    is_another = (
        pairs["own_face"].notna() & pairs["face"].notna() & (pairs["own_face"] != pairs["face"])
    )
    pairs = pairs[(pairs["is_alone"] | pairs["own_face"].notna()) & ~is_another]
    starts, ends = pairs[["start_s", "own_start_s"]], pairs[["end_s", "own_end_s"]]
    shared = (ends.min(axis=1) - starts.max(axis=1)) / (ends.max(axis=1) - starts.min(axis=1))
    return pairs[~(shared < _LEAST_OVERLAP)]


def _fitted_on(report: Mapping[str, Any], columns: Mapping[str, str]) -> str | None:
    kept = {name.casefold() for name in report["keep"]}
    if not shows_only_kept(report):
        return None
    return next((column for column in columns.values() if column.casefold() in kept), None)
