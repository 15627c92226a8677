"""Reading trials as Limen, an experiment program or a spreadsheet saved them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from limen.errors import InputError
from limen.io import (
    TABLE_SUFFIXES,
    PathLike,
    list_files,
    numeric_column,
    open_account,
    sha256_file,
    use_only,
)
from limen.trials._answers import score, standardise
from limen.trials._conditions import choose_conditions
from limen.trials._file import read_file
from limen.trials._format import TrialFormat
from limen.trials._records import RECORD_SUFFIXES, holds_records
from limen.trials._silences import without_silences

_FILE = "the file's name"


@dataclass(frozen=True)
class Trials:
    """Checked trials.

    Parameters
    ----------
    table : DataFrame, shape (n_trials, n_columns)
        The standard text columns ("" where unknown), `rt_ms`, `timing_ok`, the `conditions`, and:
        `correct` (1, 0, or NaN without a truth or an answer), `chance`, `picks_image`, and the
        `position` and `truth_position` among the alternatives.
    conditions : tuple of str
        The columns that the experimenter varied.
    set_aside : dict of str to int
        How many rows were not trials, such as instructions, by cause.
    left_out : dict of str to str
        The cause for each file of a folder that gave no trials, by name.
    """

    table: pd.DataFrame
    conditions: tuple[str, ...]
    set_aside: dict[str, int] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)


def read_trials(
    source: PathLike,
    layout: TrialFormat | None = None,
    *,
    conditions: Sequence[str] | None = None,
    also: Sequence[str] = (),
) -> Trials:
    """Read one table of trials, or a folder of them, such as one for each observer.

    Parameters
    ----------
    source : path-like
        A CSV file, a workbook or jsPsych's JSON, or a folder of these.
    layout : TrialFormat, optional
        Names the columns and rows of another tool's table, where they are not recognised.
    conditions : sequence of str, optional
        The condition columns, which are otherwise recognised.
    also : sequence of str
        Conditions to add to those.

    Returns
    -------
    Trials

    Examples
    --------
    >>> trials = read_trials("demo/patches/trials.csv")
    >>> sorted(set(trials.table["observer_kind"])), trials.set_aside
    (['simulated'], {})
    """
    layout, path = layout or TrialFormat(), Path(source)
    left_out: dict[str, str] = {}
    read = partial(read_file, layout=layout, conditions=[*(conditions or ()), *also])
    raw, set_aside = _read_folder(path, read, left_out) if path.is_dir() else read(path, name=None)
    if layout.observer is None and raw.attrs["from_a_tool"]:
        _refuse_shared_names(raw)
    raw["response"] = without_silences(raw, layout)
    left = len(raw) + set_aside.total()
    # A file's own account is open already, and has some of these. A folder gets one of rows too.
    open_account(path, "row", left)
    for cause, count in set_aside.items():
        use_only(path, left := left - count, cause)
    table = standardise(raw, layout.answers)
    found = choose_conditions(raw, table, conditions, also)
    adaptive = _of_adaptive_study(raw)
    del raw
    table = score(table.assign(**adaptive | found)).reset_index(drop=True)
    return Trials(table, tuple(found), dict(set_aside), left_out)


def _refuse_shared_names(raw: pd.DataFrame) -> None:
    """Ask if one name saw the same image in several runs, as when nobody changed the default."""
    run = _FILE if _FILE in raw else "datetime"
    if run not in raw or (run == "datetime" and "opensesame_version" not in raw):
        return
    same = [name for name in ("observer", "session", "task name", "image") if name in raw]
    seen = raw[[*same, run]].drop_duplicates()
    if len(again := seen[seen.duplicated(same, keep=False)].sort_values(same)):
        raise InputError(
            f"{raw.attrs['source']}: '{again['observer'].iloc[0]}' is the observer in both "
            f"{' and '.join(again[run][:2])}, with the same images. If these are different people, "
            f"add --observer {'file' if run == _FILE else run}. If not, give the column that "
            "names them as --observer."
        )


def _of_adaptive_study(raw: pd.DataFrame) -> dict[str, Any]:
    """Return what a study's export says of its stopping rule and its staircases."""
    levels = ["staircase_level", "threshold", "threshold_low", "threshold_high"]
    found = {"staircase": raw["staircase"]} if {"staircase", *levels} <= set(raw) else {}
    numbers = levels if found else []
    if "stop_lead" in raw:
        numbers.append("stop_lead")
    return found | {name: numeric_column(raw, name) for name in numbers}


def _read_folder(
    folder: Path, read: Callable[..., tuple[pd.DataFrame, Counter[str]]], left_out: dict[str, str]
) -> tuple[pd.DataFrame, Counter[str]]:
    names = list_files(folder, TABLE_SUFFIXES | RECORD_SUFFIXES)
    notes = [n for n in names if n.lower().endswith(".txt") and not holds_records(folder / n)]
    if len(notes) < len(names):
        names = sorted({*names} - {*notes})
        use_only(folder, names, "other kinds of file, .txt")
    # PsychoPy and jsPsych can save one session in two formats. CSV is preferred.
    sessions: dict[Path, str] = {}
    for name in sorted(names, key=lambda name: not name.lower().endswith(".csv")):
        sessions.setdefault(Path(name).with_suffix(""), name)
    names = sorted(sessions.values())
    use_only(folder, names, "a session's copy in another format")
    if not names:
        raise InputError(f"{folder}: no CSV files, workbooks or JSON files here.")
    parts, set_aside, originals = [], Counter[str](), dict[str, str]()
    for name in names:
        try:
            part, others = read(folder / name, name=Path(name).with_suffix("").as_posix())
        except (InputError, OSError) as error:
            left_out[name] = str(error)
            continue
        first = originals.setdefault(sha256_file(folder / name), name)
        # Two people's plain lists of answers can be equal. With their ids they cannot.
        if first != name and part.attrs["names_observer"]:
            use_only(folder, {*names} - {name}, "a copy of another file")
            continue
        if part.attrs["from_a_tool"]:
            part[_FILE] = name
        parts.append(part.set_axis([f"{line} of {name}" for line in part.index]))
        set_aside += others
    if not parts:
        raise InputError(left_out[names[0]])
    use_only(folder, {*names} - {*left_out}, "left out as listed")
    raw = pd.concat(parts).fillna("")
    raw.attrs = parts[0].attrs | {"source": str(folder)}
    return raw, set_aside
