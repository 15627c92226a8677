"""The rows of the sheet that holds a workbook's table."""

import logging
import warnings
import zipfile
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from limen.errors import InputError
from limen.io._delimited import NumberedRows
from limen.io._files import MAX_TEXT_BYTES, existing_file
from limen.io._layout import ROWS_EXAMINED, find_header

_log = logging.getLogger(__name__)

# Calamine reads them all, but gives an empty cell for an error such as #DIV/0!.
WORKBOOK_ENGINES = {".xlsx": "openpyxl", ".xlsm": "openpyxl"} | dict.fromkeys(
    (".xls", ".xlsb", ".ods"), "calamine"
)


def workbook_rows(path: Path, wanted: Collection[str]) -> NumberedRows:
    """Yield the numbered rows of the first sheet that has the most `wanted` column names."""
    file = existing_file(path, max_bytes=MAX_TEXT_BYTES)
    try:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_TEXT_BYTES:
                    raise ValueError(f"it unpacks to more than {MAX_TEXT_BYTES >> 30} GiB")
        with warnings.catch_warnings(action="ignore"):  # Of styles and other such features.
            engine = WORKBOOK_ENGINES[file.suffix.lower()]
            book = pd.read_excel(file, None, engine=engine, header=None, dtype=str, na_filter=False)
    except Exception as error:
        raise InputError(f"{path}: the workbook cannot be read ({error}).") from error
    sheets = {
        name: sheet.fillna("#ERROR!").to_numpy().tolist()
        for name, sheet in book.items()
        if not sheet.empty
    }
    if not sheets:
        return
    chosen = max(sheets, key=lambda name: find_header(sheets[name][:ROWS_EXAMINED], wanted)[1][0])
    if len(sheets) > 1:
        others = ", ".join(f"'{name}'" for name in sheets if name != chosen)
        _log.warning("%s: the sheet '%s' is read, and not %s.", path, chosen, others)
    yield from enumerate(sheets[chosen], 1)
