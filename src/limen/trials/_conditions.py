"""Telling the columns that an experimenter varied from those that a tool merely recorded."""

import logging
import re
from collections.abc import Sequence

import pandas as pd

from limen.errors import InputError
from limen.io import FORMULA_ERROR, class_column, find_column, numeric_column, source_of
from limen.trials._table import COLUMNS

_log = logging.getLogger(__name__)

_USUAL = ("level", "duration_ms", "condition")
_RECORDED = re.compile(
    r"block|repeated|shown_px|input|source|seed|pair|role|confidence|score|label|correct|acc\w*"
    r"|staircase_level|threshold(_low|_high)?|stop_lead|shown_deg|distance_cm"
    r"|judgments|cost|tied|(share|missed_by)_.*"
    r"|guessed|margin|spectrum_error|key|x|y|(face|target|source)_\w+|(session|recruiter|trial|time)\w*|.*\..*"
)
_MAX_VALUES = 20
_MAX_RECOGNISED = 3
# A counter may start again in each block, but levels taken in turn start again more often.
_COUNTING = 0.88


def choose_conditions(
    raw: pd.DataFrame, table: pd.DataFrame, named: Sequence[str] | None, also: Sequence[str]
) -> dict[str, pd.Series]:
    """Return the condition columns of `raw`: numbers where every cell is one, else text.

    Unless they are `named`, conditions are `level`, `duration_ms`, `condition`, and then other
    columns with 2 to 20 values that vary within observers and do not follow from the answer.
    """
    chosen = [find_column(raw, name) for name in (*also, *(named or ()))]
    for name in chosen:
        if name in table and name != "design_version":
            raise InputError(f"'{name}' has a meaning of its own, and cannot be a condition.")
    if named is None:
        recognised = [name for name in _USUAL if name in raw and raw[name].nunique() > 1]
        if not raw.attrs.get("from_a_tool"):
            others = (name for name in raw if name not in (*COLUMNS, *_USUAL, *table))
            recognised += [name for name in others if _was_varied(raw[name], table)]
        chosen += recognised[:_MAX_RECOGNISED]
    if table["design_version"].nunique() > 1:
        chosen.append("design_version")
    return {name: condition_values(raw, name) for name in dict.fromkeys(chosen)}


def _was_varied(cells: pd.Series, table: pd.DataFrame) -> bool:
    if _RECORDED.fullmatch(str(cells.name)) or not 2 <= cells.nunique() <= _MAX_VALUES:
        return False
    if len(cells) < 5 * cells.nunique() or _counts_trials(cells, table["observer"]):
        return False

    def follows_from(*columns: str) -> bool:
        keys = [table[column].to_numpy() for column in columns]
        return bool(cells.groupby(keys).nunique().max() == 1)

    if table["observer"].nunique() > 1 and follows_from("observer"):
        return False
    return bool(table["picks_image"].any()) or not follows_from("response", "truth")


def _counts_trials(cells: pd.Series, observers: pd.Series) -> bool:
    """Say whether a column goes up by one from most of an observer's trials to their next."""
    numbers = pd.to_numeric(cells, errors="coerce")
    steps = numbers.groupby(observers.to_numpy()).diff().dropna()
    return bool((steps == 1).mean() > _COUNTING)


def condition_values(raw: pd.DataFrame, name: str) -> pd.Series:
    """Return a column of text as numbers if every cell is one, and else as names."""
    if name != "design_version":
        counts = raw[name].value_counts().drop("", errors="ignore")
        numeric = counts.index.str.fullmatch(r"(?i)[-+−\d.,e ]*|#?n/?a|nan|null")
        if numeric.all():
            return pd.Series(numeric_column(raw, name), index=raw.index)
        if counts[numeric].sum() > counts[~numeric].sum():
            _report_words(raw, name, counts[~numeric])
    return pd.Series(class_column(raw, name, identifiers=True), index=raw.index, dtype=str)


def _report_words(raw: pd.DataFrame, name: str, words: pd.Series) -> None:
    """Among numbers, a rare word is a slip and is refused. A common one may be a condition."""
    slips = [
        w for w, n in words.items() if FORMULA_ERROR.fullmatch(w) or n <= max(1, len(raw) / 200)
    ]
    first = raw[name][raw[name].isin(slips or words.index)]
    fault = (
        f"{source_of(raw)}, line {first.index[0]}: '{first.iloc[0]}' in column '{name}' "
        "is not a number, though most of the column is."
    )
    if slips:
        raise InputError(f"{fault} Correct it, or leave the cell empty.")
    _log.warning("%s Its values are read as names, so no curve is fitted.", fault)
