"""Turning a column of text cells into numbers or classes."""

import logging
import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from limen.arrays import Floats
from limen.errors import InputError
from limen.io._tables import find_column, source_of

_log = logging.getLogger(__name__)

_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null"})
#: What a spreadsheet shows where a formula has failed.
FORMULA_ERROR = re.compile(r"#(DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC|ERROR)!|#NAME\?|Err:\d+")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\ufeff"))
_COMMA_THOUSANDS = r"[+-]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?"
_POINT_THOUSANDS = r"[+-]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?"


def numeric_column(table: pd.DataFrame, name: str) -> Floats:
    """Return a column as finite floats, with NaN for empty cells.

    Decimal commas are understood. Any other text is refused, with its line.
    """
    cells = table[find_column(table, name)]
    if pd.api.types.is_numeric_dtype(cells):
        return np.asarray(cells, dtype=float)
    codes, distinct = pd.factorize(cells.fillna("").astype(str))
    text = pd.Series(distinct, dtype=str).str.replace("−", "-")
    text = text.str.replace(r"(?<=\d)[\s'’](?=\d{3}\b)", "", regex=True)

    def refuse(faulty: pd.Series, cause: str) -> None:
        if faulty.any():
            row = int(np.flatnonzero(faulty.to_numpy()[codes])[0])
            raise InputError(
                f"{source_of(table)}, line {cells.index[row]}: "
                f"'{cells.iloc[row]}' in column '{name}' {cause}"
            )

    has_comma, has_point = text.str.contains(","), text.str.contains(".", regex=False)
    if has_comma.any():
        decimal_comma = (has_comma & ~text.str.fullmatch(_COMMA_THOUSANDS)).any()
        decimal_point = (has_point & ~text.str.fullmatch(_POINT_THOUSANDS)).any()
        if decimal_comma and decimal_point:
            refuse(has_comma, "has a comma, and other cells have a decimal point. Use one mark.")
        if not decimal_comma and not decimal_point and table.attrs.get("separator") != ";":
            refuse(has_comma, "could have a decimal comma or a thousands mark. Use a point.")
        text = (
            text.str.replace(",", "")
            if decimal_point
            else text.str.replace(".", "", regex=False).str.replace(",", ".")
        )
    missing = text.str.lower().isin(_MISSING | {"none"})
    values = pd.to_numeric(text.mask(missing), errors="coerce").astype(float)
    refuse(~np.isfinite(values) & ~missing, "is not a number.")
    return np.asarray(values, dtype=float)[codes]


def with_decimal_points(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table of text in which numbers that had decimal commas have points."""
    changed = {}
    for name, cells in table.items():
        is_number = cells.str.fullmatch(r"[-+−]?[\d.]*\d(,\d+)?([eE][-+]?\d+)?")
        if cells.str.contains(",").any() and (is_number | cells.str.lower().isin(_MISSING)).all():
            numbers = numeric_column(table, str(name))
            changed[str(name)] = ["" if np.isnan(each) else f"{each:.15g}" for each in numbers]
    return table.assign(**changed)


def class_column(table: pd.DataFrame, name: str, *, identifiers: bool = False) -> NDArray[np.str_]:
    """Return a column as class names, with "" for missing cells.

    Spellings that differ only in letter case or spacing become the commonest one, and `1.0`
    becomes `1`.

    `NA` is missing, with a warning, as `#REF!` always is; with `identifiers` it is a name.
    """
    cells = table[find_column(table, name)].fillna("").astype(str)
    spelling: dict[str, str] = {}
    classes: dict[str, str] = {}
    for cell, count in sorted(cells.value_counts().items(), key=lambda item: (-item[1], item[0])):
        text = re.sub(r"^(-?\d+)[.,]0+$", r"\1", " ".join(cell.translate(_INVISIBLE).split()))
        if FORMULA_ERROR.fullmatch(text) or (text and not identifiers and text.lower() in _MISSING):
            _log.warning(
                "%s: '%s' in column '%s' is read as missing (%d rows).",
                *(source_of(table), text, name, count),
            )
            text = ""
        classes[cell] = spelling.setdefault(text.casefold(), text)
    return np.asarray(cells.map(classes), dtype=str)
