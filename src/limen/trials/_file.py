"""One file's trials, under the standard column names, and a count of its other rows."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from limen.errors import InputError
from limen.io import find_column, numeric_column, read_table, with_spellings
from limen.trials import _tools as tools
from limen.trials._format import TrialFormat
from limen.trials._gorilla import gorilla_format, is_gorilla, keep_answers
from limen.trials._names import image_names
from limen.trials._opensesame import is_opensesame, opensesame_format
from limen.trials._records import holds_records, read_records
from limen.trials._rows import KeptRows
from limen.trials._table import COLUMNS, join_alternatives

_log = logging.getLogger(__name__)

# What other tools call each column, as patterns in order of preference.
_OTHER_NAMES = {
    "observer": (
        "(participant|subject|rater|annotator|labell?er|coder)",
        "(participant|subject|rater|annotator|labell?er|coder)_?id",
        "prolific_pid",
        "(assignment:)?worker(_?id)?",
        "run_id",
    ),
    "image": (
        "stimulus",
        "task",
        "(image|stim)_?(file|name|path)?",
        r"input[.:].*(im(a?ge?)|photo|video).*",
        r"input[.:].+",
    ),
    "response": (
        r".+\.keys",
        "key_press|button_pressed",
        r".+\.(response|resp|clicked_name)",
        r"answer\..+|output:.+",
    ),
    "truth": ("corr_?ans", "correct_?(response|answer|key|ans|resp)", r"golden:.+"),
    "rt_ms": ("rt", r".+\.rt"),
    "correct": (r".+\.corr",),
}
_USUAL_NAMES = (
    "observer",
    "image",
    "response",
    "participant",
    "stimulus",
    "trial_type",
    "workerid",
    "subject",
    "subject_nr",
    "participant private id",
)
# The column in which one of PsychoPy's components, or E-Prime's objects, saves its response.
_COMPONENT = re.compile(r"(?!answer\.)(.+)\.(keys|response|resp|clicked_name)")
_COMPONENT_ROLES = {".rt": "rt_ms", ".time": "rt_ms", ".corr": "correct", ".cresp": "truth"}


def read_file(
    file: Path, layout: TrialFormat, *, name: str | None, conditions: Sequence[str]
) -> tuple[pd.DataFrame, Counter[str]]:
    """Return a file's trials, as text, and how many rows were set aside for each cause.

    A file among others has a `name`, which is its observer's if no column gives one.
    """
    rows = KeptRows(_table(file, layout))
    rows.keep_where(layout.where)
    rows.keep_unmarked([*layout.where, *conditions, *_named(layout)])
    if by_file := layout.observer == "file" and "file" not in rows.table:
        layout = replace(layout, observer=None)
    from_gorilla, from_opensesame = is_gorilla(rows.table), is_opensesame(rows.table)
    if from_gorilla:
        layout = gorilla_format(rows.table, layout)
    elif from_opensesame:
        layout = opensesame_format(rows.table, layout)
    from_a_tool = from_gorilla or from_opensesame or tools.is_export(rows.table)
    image = _shown(rows, layout, from_a_tool=from_a_tool)
    response = _needed(rows.table, "response", layout.response)
    if from_gorilla:
        keep_answers(rows, image, response)
    elif from_a_tool:
        rows.keep(tools.could_answer(rows.table, response), f"in a loop without {response}")
    raw = rows.table
    if from_gorilla or from_opensesame:
        raw = raw.drop(columns={"correct", "correct_response"} & {*raw} - {*_named(layout)})
    names = {"image": image, "response": response} | _other_roles(raw, layout, response)
    if by_file:
        names.pop("observer", None)
    elif "observer" not in names and not (name or from_a_tool):
        _needed(raw, "observer", None)
    found = {role: raw[column] for role, column in names.items()}
    if from_a_tool:
        found = tools.plain_cells(raw, found, layout.answers)
        found = {role: cells for role, cells in found.items() if role != "truth" or cells.any()}
    elif "alternatives" not in raw:
        found["response"] = tools.without_json(raw, found["response"])
    if from_a_tool or "observer" not in found:
        found["observer"] = _observers(raw, found.get("observer"), name or file.stem)
    if "rt_ms" in names:
        times = found["rt_ms"].rename(names["rt_ms"]).to_frame()
        times.attrs = raw.attrs
        unit = layout.rt_unit or ("ms" if response.endswith(".resp") else None)  # As in E-Prime.
        found["rt_ms"] = pd.Series(_milliseconds(times, names["rt_ms"], unit), raw.index)
        if from_a_tool:  # Some tools give a time-out the time that was allowed.
            found["rt_ms"] = found["rt_ms"].mask(found["response"] == "")
        found["rt_ms"] = found["rt_ms"].astype(object if name else float)
    raw = raw.drop(columns=list(names.values())).assign(**found)
    raw.attrs |= {"from_a_tool": from_a_tool, "names_observer": "observer" in names}
    return raw, rows.set_aside


def _named(layout: TrialFormat) -> list[str]:
    columns = layout.observer, layout.image, layout.response, layout.truth, layout.correct
    return [column for column in (*columns, *layout.pair) if column]


def _table(file: Path, layout: TrialFormat) -> pd.DataFrame:
    if holds_records(file):
        table = read_records(file)
    else:
        expected = [*_named(layout), *_USUAL_NAMES]
        table = read_table(file, expected=expected, separator=layout.separator)
    return with_spellings(table, (*COLUMNS, "duration_ms"))


def _shown(rows: KeptRows, layout: TrialFormat, *, from_a_tool: bool) -> str:
    """Return the column of what was shown, and keep only the rows on which something was."""
    image = layout.image
    pair = layout.pair or [side for side in ("left", "right") if side in rows.table]
    if len(pair) == 2 and (layout.pair or "image" not in rows.table):
        rows.table, image = _with_pairs(rows.table, pair, layout.response), "image"
    if not from_a_tool:
        return _needed(rows.table, "image", image)
    image = _find_role(rows.table, "image", image)
    if image is None:
        image = _only(rows.table, "image", tools.picture_columns(rows.table))
    image = _needed(rows.table, "image", image)
    pictures, causes = tools.pictures_shown(rows.table, image)
    rows.table = rows.table.assign(**{image: pictures})
    for cause in causes[causes != ""].unique():
        rows.keep(causes != cause, cause)
    return image


def _observers(raw: pd.DataFrame, named: pd.Series | None, own: str) -> pd.Series:
    """Fill in the file's `own` name. JATOS joins many runs of jsPsych in one file."""
    unnamed = pd.Series(own, raw.index, str)
    if "trial_index" in raw and "trial_type" in raw and (named is None or not named.any()):
        runs = 1 + (pd.to_numeric(raw["trial_index"], errors="coerce").diff() <= 0).cumsum()
        if runs.max() > 1:
            _log.warning(
                "%s names no participant, so each of its %d runs is read as one. If a column "
                "names them, give it as --observer.",
                *(raw.attrs["source"], runs.max()),
            )
            unnamed += ", run " + runs.astype(str)
    return unnamed if named is None else named.mask(named == "", unnamed)


def _needed(raw: pd.DataFrame, role: str, name: str | None) -> str:
    if found := _find_role(raw, role, name):
        return found
    raise InputError(
        f"{raw.attrs['source']}: no column named '{role}'. Name it with --{role}. "
        f"The columns are: {', '.join(raw.columns)}."
    )


def _other_roles(raw: pd.DataFrame, layout: TrialFormat, response: str) -> dict[str, str]:
    """Return the columns of the observer, truth, time and mark, where there are any."""
    given = {"observer": layout.observer, "truth": layout.truth}
    given |= {"rt_ms": layout.rt, "correct": layout.correct}
    found = {role: name and find_column(raw, name) for role, name in given.items()}
    if component := _COMPONENT.fullmatch(response):
        # The time and mark of any other component belong to another response.
        for ending, role in _COMPONENT_ROLES.items():
            if component[1] + ending in raw:
                found[role] = found[role] or component[1] + ending
        raw = raw[[column for column in raw if not column.endswith((".rt", ".corr"))]]
    found = {role: name or _find_role(raw, role, None) for role, name in found.items()}
    return {role: name for role, name in found.items() if name}


def _find_role(raw: pd.DataFrame, role: str, name: str | None) -> str | None:
    if name is not None:
        return find_column(raw, name)
    empty = None
    for pattern in (role, *_OTHER_NAMES[role]):
        fits = [c for c in raw if re.fullmatch(pattern, re.sub(r"[\s-]+", "_", c))]
        if not fits:
            continue
        if len(fits) == 1 and any(raw[fits[0]].array):
            return str(fits[0])
        if role == "observer" and len(raw[fits].drop_duplicates()) == raw[fits].nunique().min():
            return str(fits[0])  # They tell the same people apart.
        # Tools save a column for every response, that which ends the instructions too.
        filled = (raw[fits] != "").sum()
        empty = empty or str(fits[0])
        if found := _only(raw, role, list(filled.index[filled > filled.max() / 2])):
            return found
    return "label" if role == "response" and "label" in raw and "worker" in raw else empty


def _only(raw: pd.DataFrame, role: str, columns: Sequence[str]) -> str | None:
    if len(columns) > 1:
        option = role.removesuffix("_ms")
        raise InputError(
            f"{raw.attrs['source']}: {' or '.join(columns)} could be the {option}. "
            f"Choose with --{option}."
        )
    return next(iter(columns), None)


def _with_pairs(raw: pd.DataFrame, pair: Sequence[str], response: str | None) -> pd.DataFrame:
    """Turn two image columns into `alternatives`. An answer is an image or its column's name."""
    sides = [find_column(raw, name) for name in pair]
    first, second = (image_names(raw[side]) for side in sides)
    truth = "truth" if "truth" in raw else None
    for answer in filter(None, (_find_role(raw, "response", response), truth)):
        cells = image_names(raw[answer])
        named = cells.eq(first) | cells.eq(second)
        for side, images in zip(sides, (first, second), strict=True):
            cells = cells.mask(~named & (raw[answer].str.lower() == side), images)
        raw = raw.assign(**{answer: cells})
    shown = [join_alternatives(both) for both in zip(first, second, strict=True)]
    return raw.drop(columns=sides).assign(image=first, alternatives=shown, paradigm="pairs")


def _milliseconds(raw: pd.DataFrame, column: str, unit: str | None) -> np.ndarray:
    times = numeric_column(raw, column)
    known = times[np.isfinite(times)]
    if unit is None and column.endswith((".rt", ".time")):
        unit = "s"
    if unit is None and len(known) and 0 < np.median(known) < 20:
        raise InputError(
            f"{raw.attrs['source']}: the median of '{column}' is {np.median(known):g}, which looks "
            "like seconds. Say which with --rt-unit s or --rt-unit ms."
        )
    if (known <= 0).any():
        _log.warning("%d response times of zero or less are read as missing.", (known <= 0).sum())
    return np.where(times > 0, times, np.nan) * (1000.0 if unit == "s" else 1.0)
