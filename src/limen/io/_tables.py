"""Reading tables as spreadsheets save them, and writing tables that are safe to open in one."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain, islice, repeat, zip_longest
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from limen.errors import InputError
from limen.io._accounts import use_rows
from limen.io._delimited import NumberedRows, choose_separator, delimited_rows, read_saved_text
from limen.io._files import PathLike
from limen.io._layout import ROWS_EXAMINED, find_header, name_key
from limen.io._workbooks import WORKBOOK_ENGINES, workbook_rows

_log = logging.getLogger(__name__)

TABLE_SUFFIXES = frozenset({".csv", ".tsv", *WORKBOOK_ENGINES})
MAX_CELLS = 200_000_000

# A spreadsheet runs a cell that starts like this, unless it is a plain number.
_FORMULA = re.compile(r"'*(?![+-]?[\d.]+(?:[eE][+-]?\d+)?\Z)[=+\-@\t\r]")
_TOTALS = re.compile(r"(?i)(grand )?totals?:?|sum:?")


def read_table(
    path: PathLike,
    *,
    required: Sequence[str] = (),
    expected: Sequence[str] = (),
    separator: str | None = None,
) -> pd.DataFrame:
    """Return the cells of a CSV file or a workbook as stripped strings.

    The separator, a title above the header and empty rows make no difference. Nothing is
    converted, so `007` and `NA` survive: see `numeric_column` and `class_column`.

    Parameters
    ----------
    path : path-like
        Text in UTF-8, UTF-16 or Windows-1252, or an Excel or OpenDocument workbook.
    required : sequence of str
        Columns that it must have. They are spelt as here, and all others in lower case.
    expected : sequence of str
        Columns that it may have, which help to find its header.
    separator : str, optional
        One character, or "tab". By default a comma, semicolon, tab or bar is recognised.

    Returns
    -------
    DataFrame of str, shape (n_rows, n_columns)
        Indexed by the line that each row starts on. `attrs["set_aside"]` counts the rows that
        hold something and are not data, by cause.

    Examples
    --------
    >>> read_table("demo/faces/labels.csv", required=["image"]).loc[2, "person"]
    '000'
    """
    file, wanted = Path(path), (*required, *expected)
    separator = {"tab": "\t", "\\t": "\t"}.get(separator or "", separator)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n '):
        raise InputError(f"A separator is one character, such as ; or 'tab', not '{separator}'.")
    if file.suffix.lower() == ".numbers":
        raise InputError(f"{path}: Numbers' own format is not read. Export it as Excel or CSV.")
    if file.suffix.lower() in WORKBOOK_ENGINES:
        rows = workbook_rows(file, wanted)
    else:
        text = read_saved_text(path)
        if "*** Header Start ***" in text[:200]:
            raise InputError(
                f"{path}: this is E-Prime's raw log. Open its .edat file in E-DataAid, export "
                "that as tab-delimited text, and give the export."
            )
        separator = separator or choose_separator(text, wanted)
        rows = delimited_rows(path, text, separator)
        del text
    table, set_aside = _tabulated(path, rows, wanted)
    table.attrs = {"source": str(path), "separator": separator, "set_aside": set_aside}
    use_rows(path, len(table), set_aside)
    return table.rename(columns={find_column(table, name): name for name in required})


def _plain(cell: str) -> str:
    text = unicodedata.normalize("NFC", cell.strip())
    return text[1:] if text[:1] == "'" and _FORMULA.match(text, 1) else text


def _tabulated(
    path: PathLike, rows: NumberedRows, wanted: Sequence[str]
) -> tuple[pd.DataFrame, dict[str, int]]:
    """Return the rows below the header, and the numbers of other rows that are not empty."""
    rows = ((line, row) for line, row in rows if (row and row[0].strip()) or "".join(row).strip())
    head = list(islice(rows, ROWS_EXAMINED))
    above, _ = find_header([row for _, row in head], wanted)
    if len(head) < above + 2:
        raise InputError(f"{path}: the table has no rows.")
    header = [*map(_plain, head[above][1])]
    while not header[-1]:
        header.pop()
    lines, columns = _columns(path, chain(head[above + 1 :], rows), len(header))
    repeats = np.arange(len(lines))
    for name, cells in zip(header, columns, strict=True):
        repeats = repeats[cells[repeats] == name]
    has_totals = name_key(header[0]) == "image" and bool(_TOTALS.fullmatch(columns[0][-1]))
    unused = np.append(repeats, len(lines) - 1) if has_totals else repeats
    if len(unused) == len(lines):
        raise InputError(f"{path}: the table has no rows.")
    if len(unused):
        lines, columns = np.delete(lines, unused), [np.delete(each, unused) for each in columns]
    table = pd.DataFrame(_named(path, header, columns), index=lines, dtype=str)
    set_aside = {
        "above the header": above,
        "the header again": len(repeats),
        "totals": int(has_totals),
    }
    return table, {cause: count for cause, count in set_aside.items() if count}


def _columns(
    path: PathLike, rows: NumberedRows, width: int
) -> tuple[NDArray[np.int64], list[NDArray[np.object_]]]:
    """Return each row's line, and `width` columns of clean cells."""
    lines = []
    columns: list[list[str]] = [[] for _ in range(width)]
    distinct: list[dict[str, str]] = [{} for _ in range(width)]  # Equal cells share one string.
    # Small batches are freed before Python's collector of garbage looks at them.
    while batch := list(islice(rows, 250)):
        if len(columns[0]) * width > MAX_CELLS:
            raise InputError(f"{path}: more than the limit of {MAX_CELLS:,} cells.")
        starts, cells = zip(*batch, strict=True)
        if max(map(len, cells)) > width:
            for line, row in batch:
                if "".join(row[width:]).strip():
                    raise InputError(
                        f"{path}, line {line}: more cells than the header has names. "
                        "Name the column, or put quotes around a cell that holds the separator."
                    )
        lines.append(np.array(starts))
        parts = chain(zip_longest(*cells, fillvalue=""), repeat(("",) * len(batch)))
        for column, seen, part in zip(columns, distinct, parts, strict=False):
            column.extend(map(seen.setdefault, part, part))
    return np.concatenate(lines), [_cleaned(columns.pop(0), seen) for seen in distinct]


def _cleaned(cells: list[str], distinct: Iterable[str]) -> NDArray[np.object_]:
    changed = {cell: plain for cell in distinct if (plain := _plain(cell)) != cell}
    return np.fromiter(map(changed.get, cells, cells) if changed else cells, object, len(cells))


def _named(
    path: PathLike, header: list[str], columns: list[NDArray[np.object_]]
) -> dict[str, NDArray[np.object_]]:
    """Return the columns that have a name. A name may come twice only above the same cells."""
    found: dict[str, tuple[str, NDArray[np.object_]]] = {}
    unnamed = []
    for place, (name, cells) in enumerate(zip(header, columns, strict=True), 1):
        if not name:
            if any(cells):
                unnamed.append(str(place))
            continue
        _, first = found.setdefault(name_key(name), (name.lower(), cells))
        if first is not cells and (first != cells).any():
            raise InputError(f"{path}: two columns are named '{name}'. Rename one.")
    if unnamed:
        _log.warning("%s: column %s has no name, and is not read.", path, ", ".join(unnamed))
    return dict(found.values())


def source_of(table: pd.DataFrame) -> str:
    """Return the file that a table came from, for messages."""
    return str(table.attrs.get("source", "The table"))


def with_spellings(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Return the table with columns such as `Observer kind` spelt as they are in `names`."""
    spellings = {name_key(name): name for name in names}
    return table.rename(columns=lambda column: spellings.get(name_key(column), column))


def has_column(table: pd.DataFrame, name: str) -> bool:
    """Say whether `find_column` would find it."""
    return any(name_key(str(column)) == name_key(name) for column in table.columns)


def find_column(table: pd.DataFrame, name: str) -> str:
    """Return the table's spelling of a column name, or list the columns that it has.

    Letter case makes no difference, nor do spaces or hyphens for underscores.
    """
    for column in table.columns:
        if name_key(str(column)) == name_key(name):
            return str(column)
    raise InputError(
        f"{source_of(table)}: no column named '{name}'. "
        f"The columns are: {', '.join(map(str, table.columns))}."
    )


def write_table(target: PathLike | TextIO, table: pd.DataFrame, *, header: bool = True) -> None:
    """Write UTF-8 CSV to a path or an open file.

    Text that a spreadsheet would run as a formula gains an apostrophe, which `read_table` removes.
    """
    safe = table.rename(columns=as_text)
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        risky = {cell: as_text(cell) for cell in safe[column].unique() if as_text(cell) is not cell}
        if risky:
            safe[column] = safe[column].astype(object).replace(risky)
    safe.to_csv(target, index=False, header=header, lineterminator="\n", errors="backslashreplace")


def as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
