"""jsPsych's or OSWeb's JSON as a table: a list of records, or several as JATOS joins them."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from limen.errors import InputError
from limen.io import existing_file, read_saved_text

RECORD_SUFFIXES = frozenset({".json", ".jsonl", ".txt"})

_NEXT = re.compile(r"\S")


def holds_records(file: Path) -> bool:
    """Tell JSON from a table, whatever a `.txt` file's name may say."""
    if file.suffix.lower() != ".txt":
        return file.suffix.lower() in RECORD_SUFFIXES
    with existing_file(file).open("rb") as stream:
        return re.match(rb'[^\w"]*\{\s*"', stream.read(200)) is not None


def read_records(file: Path) -> pd.DataFrame:
    """Return the cells that jsPsych's CSV would have, indexed by line and record."""
    try:
        rows = {
            f"{line} (record {number})": {
                _text(name).lower(): _text(value) for name, value in record.items()
            }
            for number, (line, record) in enumerate(_records(file, read_saved_text(file)), 1)
        }
    except json.JSONDecodeError as error:
        raise InputError(f"{file}, line {error.lineno}: not valid JSON ({error.msg}).") from error
    except InputError:
        raise
    except (RecursionError, ValueError) as error:
        raise InputError(f"{file}: not JSON that holds trials ({error}).") from error
    table = pd.DataFrame(list(rows.values()), index=list(rows), dtype=object).fillna("").astype(str)
    if table.empty:
        raise InputError(f"{file}: the table has no rows.")
    table.attrs = {"source": str(file), "set_aside": {}}
    return table


def _records(file: Path, text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while found := _NEXT.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        value, end = decoder.raw_decode(text, start)
        if isinstance(value, dict):
            # jsPsych's own object has `trials`, and OSWeb's has `data`.
            lists = (value[key] for key in ("trials", "data") if isinstance(value.get(key), list))
            value = next(lists, [value])
        if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
            raise InputError(f"{file}, line {line}: a list of trials should start here.")
        yield from ((line, record) for record in value)


def _text(value: object) -> str:
    text = value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="replace").decode()  # JSON can spell half of a character.
