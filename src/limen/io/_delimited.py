"""The rows of a text table, each with the line that it starts on."""

import csv
import io
import logging
import re
from collections.abc import Collection, Iterator
from itertools import chain, islice
from typing import Any

from limen.errors import InputError
from limen.io._files import MAX_TEXT_BYTES, PathLike, existing_file
from limen.io._layout import ROWS_EXAMINED, find_header

_log = logging.getLogger(__name__)

NumberedRows = Iterator[tuple[int, list[str]]]

# In a tie the comma loses, since it is also the likeliest to be part of a cell.
_SEPARATORS = "\t;,|"
_ENCODINGS = ("utf-8", "windows-1252")

csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_BYTES))


def read_saved_text(path: PathLike) -> str:
    """Return text in any encoding that Excel or Notepad writes, with plain line ends."""
    from bs4 import UnicodeDammit

    file = existing_file(path, max_bytes=MAX_TEXT_BYTES)
    decoded = UnicodeDammit(file.read_bytes(), user_encodings=_ENCODINGS)
    text, encoding = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    if "\0" in text or not encoding.startswith((*_ENCODINGS, "utf-16")):
        raise InputError(f'{path}: not text. In a spreadsheet, save it as "CSV UTF-8".')
    if encoding == "windows-1252":
        _log.warning(
            "%s is not UTF-8, and is read as Windows-1252. "
            'If letters look wrong, save it as "CSV UTF-8".',
            path,
        )
    return text.replace("\r\n", "\n").replace("\r", "\n")


def choose_separator(text: str, wanted: Collection[str]) -> str:
    """Return the separator under which the first rows make the best table."""
    head = text[: 1 << 22]

    def merit(separator: str) -> tuple[int, ...]:
        rows = (row for row in _reader(head, separator) if any(row))
        return find_header(list(islice(rows, ROWS_EXAMINED)), wanted)[1]

    return max(_SEPARATORS, key=merit)


def _reader(text: str, separator: str, *, strict: bool = False) -> Any:
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8")
    # The last, empty line makes a quote that is still open reach past its own line.
    return csv.reader(
        chain(lines, ["\n"]), delimiter=separator, skipinitialspace=separator != "\t", strict=strict
    )


def delimited_rows(path: PathLike, text: str, separator: str) -> NumberedRows:
    """Yield each row with its line. A quote that swallows the lines after it is refused."""
    reader, start, lines = _reader(text, separator), 1, None
    for row in reader:
        if reader.line_num > start:
            lines = lines or text.split("\n")
            _check_quotes(
                f"{path}, line {start}", lines[start - 1 : reader.line_num], row, separator
            )
        yield start, row
        start = reader.line_num + 1


def _check_quotes(place: str, lines: list[str], row: list[str], separator: str) -> None:
    """Examine a row that runs over several lines."""
    try:
        list(_reader(re.sub(r'(?<=") +', "", "\n".join(lines)), separator, strict=True))
    except csv.Error as error:
        raise InputError(
            f"{place}: not a well-formed table, since a quote opens a cell and does not close it. "
            "Close the quote, or remove it."
        ) from error
    if len(row) > 1 and all(line.count(separator) == len(row) - 1 for line in lines):
        _log.warning(
            "%s: quotes make one row of %d lines that each look like a row.", place, len(lines)
        )
