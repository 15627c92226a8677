"""The habits of experiment programs: which rows are trials, and how cells are wrapped."""

import ast
import html
import json
import logging
import re
import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd

from limen.errors import InputError
from limen.trials._names import is_media

_log = logging.getLogger(__name__)

_NO_VALUE = ("null", "None", "[]", "undefined")
_TAG = re.compile(r"<[a-zA-Z/!][^<>]*>")
_SOURCE = re.compile(
    r"""(?i)<(?:img|video|source)\b[^<>]*?\ssrc\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+?)/?(?=[\s>]))"""
)
# jsPsych saved keys by their codes until version 6.3.
_KEYS = {str(ord(key)): key.lower() for key in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"}
_KEYS |= {"13": "enter", "32": "space", "37": "leftarrow", "38": "uparrow"}
_KEYS |= {"39": "rightarrow", "40": "downarrow"}


def is_export(table: pd.DataFrame) -> bool:
    """Tell whether one of these tools wrote the table."""
    marks = ("trial_type", "psychopyversion", "hitid", "assignmentid")
    return any(name in marks or name.endswith((".keys", ".thisn", ".resp")) for name in table)


def pictures_shown(table: pd.DataFrame, column: str) -> tuple[pd.Series, pd.Series]:
    """Return each row's picture, and why the row is no trial, which is "" if it is one."""
    blank = pd.Series("", index=table.index)
    cells, kinds = table[column], table.get("trial_type", blank)
    names, count = _pictures(cells)
    is_page = cells.str.contains(_TAG)
    is_file = names.map(is_media).astype(bool)
    by_plugin = kinds.str.contains(r"\b(?:image|video)\b")
    words = cells.str.replace(_TAG, " ", regex=True).str.split().str.join(" ")
    # Trials share their prompt. Instructions have many words, and an example of their own.
    wordy = is_page & (count == 1) & (words.str.count(" ") >= 8)
    explains = wordy & (names[wordy].groupby(words[wordy]).transform("nunique") == 1).reindex(
        table.index, fill_value=False
    )
    shows = by_plugin | (count > 0) & is_page | is_file
    if column != "stimulus" and "stimulus" in table:
        # A fixation cross or a feedback page may carry the name of its trial's picture.
        shown, several = _pictures(table["stimulus"])
        on_screen = shown.map(is_media).astype(bool) | table["stimulus"].str.contains(_TAG) & (
            several > 0
        )
        on_screen |= by_plugin
        text_only = ~on_screen & kinds.str.startswith("html-") & on_screen.any()
    else:
        prose = kinds.str.startswith("html-") & (
            names.str.contains(" ") | ~names.str.contains(r"\w")
        )
        text_only = ~shows & (by_plugin.any() | prose & shows.any())
    causes = {
        "no picture": (count == 0) | text_only,
        "several pictures": count > 1,
        "instructions with a picture": explains & (explains.sum() < shows.sum() / 2),
    }
    return names, pd.Series(np.select([*causes.values()], [*causes], ""), index=table.index)


def picture_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns in which a picture's name varies, whatever they are called."""
    names = {name: cells.unique() for name, cells in table.items()}
    return [str(name) for name, cells in names.items() if sum(map(is_media, cells[:200])) > 1]


def _pictures(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return the first picture that each cell names, and how many it names."""

    def named(cell: str) -> list[str]:
        if _TAG.search(cell):
            found = [html.unescape("".join(source)).strip() for source in _SOURCE.findall(cell)]
        else:
            found = cell_values(cell)
        # A clip may be offered in several formats.
        return list(
            {name.rpartition(".")[0] or name: name for name in found[::-1] if name}.values()
        )

    found = {cell: named(cell) for cell in cells.unique()}
    first = cells.map({cell: "".join(names[-1:]) for cell, names in found.items()})
    return first, cells.map({cell: len(names) for cell, names in found.items()})


def cell_values(cell: str) -> list[str]:
    """Return what a cell holds, without the lists and objects that JSON or Python put around it."""
    if cell in _NO_VALUE or not cell:
        return []
    if cell[0] + cell[-1] in ("[]", "{}"):
        for parse in (json.loads, ast.literal_eval):
            try:
                with warnings.catch_warnings(action="ignore"):
                    return _leaves(parse(cell))
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
    return [cell]


def _leaves(value: object) -> list[str]:
    if isinstance(value, dict):
        if len(value) > 1 and all(isinstance(ticked, bool) for ticked in value.values()):
            return [str(name) for name, ticked in value.items() if ticked]  # MTurk's radio buttons.
        value = list(value.values())
    if isinstance(value, list):
        return [leaf for each in value for leaf in _leaves(each)]
    return [] if value is None else [str(value).encode(errors="replace").decode()]


def could_answer(table: pd.DataFrame, response: str) -> pd.Series:
    """Return the rows of those loops of PsychoPy's that record `response`.

    In any other loop, such as one for practice, an empty cell is no time-out.
    """
    loops = table[[name for name in table if name.endswith(".thisn")]] != ""
    answered = table[response] != ""
    if loops.empty or not answered.any():
        return pd.Series(True, index=table.index)

    unused = loops.loc[:, ~loops[answered].any()]
    return answered | (loops.any(axis=1) & ~unused.any(axis=1)) | ~loops[answered].any(axis=None)


def plain_cells(
    table: pd.DataFrame, found: Mapping[str, pd.Series], answers: Mapping[str, str]
) -> dict[str, pd.Series]:
    """Return the standard columns with one plain value in each cell."""
    plain = dict(found)
    column = str(found["response"].name)
    for role in found.keys() & {"response", "truth", "rt_ms"}:
        values = {cell: cell_values(cell) for cell in found[role].unique()}
        several = found[role].map({cell: len(each) > 1 for cell, each in values.items()})
        if role == "response" and several.any():
            _note_several(table, found[role][several])
        plain[role] = found[role].map({cell: "".join(each[:1]) for cell, each in values.items()})
    if "trial_type" in table and "rt_ms" in plain:
        if column in ("key_press", "button_pressed"):  # Early versions save -1 on a time-out.
            plain["response"] = plain["response"].replace("-1", "")
        # The space bar's name is a space, which reading has stripped.
        pressed = table["trial_type"].str.contains("keyboard") & plain["rt_ms"].str.match(r"\d")
        space = pressed & (found["response"] == "")
        plain["response"] = plain["response"].mask(space, "space")
    if column == "key_press":
        spoken = {name.casefold() for name in (*answers, *set(plain.get("truth", ())))}
        if spoken & set(_KEYS.values()) and not spoken & set(_KEYS):
            plain["response"] = plain["response"].replace(_KEYS)
    return plain


def without_json(table: pd.DataFrame, cells: pd.Series) -> pd.Series:
    """Return any other table's answers, with a lone value taken out of the JSON around it."""
    held = {cell: cell_values(cell) for cell in cells.unique() if cell[:1] in ("[", "{")}
    for cell, values in held.items():
        if len(values) > 1:
            raise InputError(
                f"{table.attrs['source']}, line {(cells == cell).idxmax()}: '{cells.name}' holds "
                "JSON with several values. Put the answer in a column of its own, and name it "
                "with --response. From Label Studio, give the whole export as it was saved."
            )
    plain = {cell: "".join(values) for cell, values in held.items()}
    return cells.map(plain).fillna(cells) if plain else cells


def _note_several(table: pd.DataFrame, cells: pd.Series) -> None:
    place = f"{table.attrs['source']}, line {cells.index[0]}"
    if "{" in cells.iloc[0]:
        raise InputError(
            f"{place}: '{cells.name}' holds the answers to several questions. "
            "Give one answer a row."
        )
    _log.warning(
        "%s: several responses on one trial (%d such). The first counts.", place, len(cells)
    )
