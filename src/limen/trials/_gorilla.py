"""Gorilla's task data, from either Task Builder: a row for each event, and several to a trial."""

from dataclasses import replace

import pandas as pd

from limen.errors import InputError
from limen.io import name_key
from limen.trials._format import TrialFormat
from limen.trials._rows import KeptRows

OBSERVER = "participant private id"


def is_gorilla(table: pd.DataFrame) -> bool:
    return name_key(OBSERVER) in map(name_key, table)


def _cells(table: pd.DataFrame, *names: str) -> pd.Series:
    """Return the first of these columns that is there. Task Builder 2's name comes first."""
    columns = {name_key(name): name for name in table}
    found = [columns[key] for key in map(name_key, names) if key in columns]
    return table[found[0]] if found else pd.Series("", table.index, str)


def gorilla_format(table: pd.DataFrame, layout: TrialFormat) -> TrialFormat:
    """Name the columns. `Correct` is 0 throughout a task that scores nothing."""
    answer = _cells(table, "spreadsheet: answer", "answer", "spreadsheet: correct answer").name
    marks = _cells(table, "correct")
    return replace(
        layout,
        observer=layout.observer or OBSERVER,
        rt=layout.rt or _cells(table, "reaction time").name,
        rt_unit=layout.rt_unit or "ms",
        truth=layout.truth or (None if layout.correct else answer),
        correct=layout.correct or (marks.name if marks.str.startswith("1").any() else None),
    )


def keep_answers(rows: KeptRows, image: str, response: str) -> None:
    """Keep one row for each time that a question was put: the first response, or the time-out."""
    table = rows.table
    kind = _cells(table, "response type", "zone type").str.lower()
    late = kind.isin(["timedout", "timelimit_screen"])
    late |= _cells(table, "timed out").str.lower().isin(["1", "1.0", "true"])
    # A slider reports where it starts and moves, too.
    answers = kind.str.fullmatch(r"response(_(?!slider_(?!end)).*)?") | (kind == "")
    screen = _cells(table, "screen", "screen name", "screen number")
    display = _cells(table, "display")
    place = display + "/" + screen
    asks = place.isin(place[answers & (table[response] != "")])
    rows.keep((answers | late) & asks, "other events than responses")
    given = answers & ~late & asks

    moment = pd.concat([_cells(table, OBSERVER), _cells(table, "trial number"), place], axis=1)
    moment = moment.assign(shown=table[image])
    turn = (moment != moment.shift()).any(axis=1).cumsum()
    _ask_which(rows, screen[given], display[given])
    _ask_which(rows, _cells(table, "object name", "zone name")[given], turn[given])
    rows.keep(given | ~turn.isin(turn[given]), "time limits after a response")
    rows.keep(~turn[rows.table.index].duplicated(), "later attempts")
    rows.table = rows.table.assign(**{response: rows.table[response].mask(late, "")})


def _ask_which(rows: KeptRows, questions: pd.Series, within: pd.Series) -> None:
    """Refuse to pool answers where it is usual for several screens, or objects, to give one."""
    if (questions.groupby(within).transform("nunique") > 1).mean() > 0.5:
        raise InputError(
            f"{rows.table.attrs['source']}: a trial has several questions "
            f"({', '.join(questions.unique()[:8])}). Choose one, as in "
            f'--where "{questions.name}={questions.iloc[0]}".'
        )
