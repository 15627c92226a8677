"""The trial table: what each column of `trials.csv` holds.

One row is one trial. `observer`, `image` and `response` are required.

| Column | Content |
|---|---|
| `observer` | Who answered |
| `image` | The stimulus that the trial measures; see below |
| `response` | One of `alternatives`, `CANNOT_TELL`, or empty on a time-out |
| `truth` | The right response, or empty where there is none |
| `rt_ms` | Milliseconds from stimulus onset to the response |
| `trial` | Position in the observer's session |
| `paradigm` | One of `PARADIGMS` |
| `phase` | One of `PHASES`; only `main` trials measure images |
| `alternatives` | The possible responses in the order shown, from `join_alternatives` |
| `observer_kind` | One of `OBSERVER_KINDS` |
| `design_version` | Changes whenever the study's design does |
| `timing_ok` | `false` if the browser saw the presentation go wrong, else `true` or empty |
| `shown_ms`, `frames_shown`, `frames_dropped`, `refresh_hz`, `focus_lost` | What the browser saw |

Any other column may be a condition, such as `duration_ms` (as asked for) or `level`.

| Paradigm | `image` | `alternatives` | `response` and `truth` |
|---|---|---|---|
| `present-absent`, `label` | The one shown | Class names | A class name |
| `forced-choice` | The target | The images shown | An image |
| `line-up` | The probe | The line-up's images | An image of the line-up |
| `pairs` | The right one if known, else the first | The two images | An image |
"""

import csv
import io
from collections.abc import Iterable

PARADIGMS = ("present-absent", "forced-choice", "pairs", "line-up", "label")
PHASES = ("practice", "catch", "main")
OBSERVER_KINDS = ("human", "model", "simulated")

#: The response of an observer who declines to choose. It is neither a vote nor an error.
CANNOT_TELL = "cannot tell"

#: Every column with a fixed meaning, in the order written. None of them is a condition.
COLUMNS = (
    "observer",
    "image",
    "response",
    "truth",
    "rt_ms",
    "trial",
    "paradigm",
    "phase",
    "alternatives",
    "observer_kind",
    "design_version",
    "timing_ok",
    "shown_ms",
    "frames_shown",
    "frames_dropped",
    "refresh_hz",
    "focus_lost",
)


def join_alternatives(alternatives: Iterable[str]) -> str:
    """Return the cell `a|b|c`. A name that holds `|` or `"` is quoted as in CSV."""
    cell = io.StringIO()
    csv.writer(cell, delimiter="|").writerow(alternatives)
    return cell.getvalue().removesuffix("\r\n")


def split_alternatives(cell: str) -> tuple[str, ...]:
    """Return the names in a cell that `join_alternatives` wrote; none if it is empty."""
    if '"' not in cell:
        return tuple(cell.split("|")) if cell else ()
    return tuple(next(csv.reader(io.StringIO(cell, newline=""), delimiter="|")))
