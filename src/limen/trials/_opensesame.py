"""OpenSesame's and OSWeb's logs: a row a trial, with every variable as it last stood."""

from dataclasses import replace

import pandas as pd

from limen.errors import InputError
from limen.io import find_column
from limen.trials._format import TrialFormat

# OSWeb gives every participant the same subject_nr unless it is told otherwise.
_OBSERVERS = ("jatosworkerid", "jatosstudyresultid", "subject_nr")


def is_opensesame(table: pd.DataFrame) -> bool:
    return bool({"subject_nr", "opensesame_version", "count_logger", "live_row"} & {*table})


def opensesame_format(table: pd.DataFrame, layout: TrialFormat) -> TrialFormat:
    """Name the columns. Plain `response` is the last one given, to whichever item."""
    timed = "response_time_"
    items = [name.removeprefix(timed) for name in table if name.startswith(timed)]
    # An item that ends the instructions keeps its time from trial to trial.
    asked = [
        f"response_{item}"
        for item in items
        if f"response_{item}" in table and table[timed + item].nunique() > max(1, len(table) / 2)
    ]
    if layout.response is None and len(asked) > 1:
        raise InputError(
            f"{table.attrs['source']}: {' or '.join(asked)} could be the response. "
            "Choose with --response."
        )
    response = find_column(table, layout.response or next(iter(asked), "response"))
    item = response.removeprefix("response")

    def first(*names: str) -> str | None:
        return next((name for name in names if name in table), None)

    # `correct_response` belongs to one item only, so with several each goes by its own marks.
    truth = first("correct_response") if len(asked) < 2 else None
    return replace(
        layout,
        observer=layout.observer or first("observer", *_OBSERVERS),
        response=response,
        rt=layout.rt or first(f"response_time{item}"),
        rt_unit=layout.rt_unit or "ms",
        truth=layout.truth or first("truth") or truth,
        correct=layout.correct or first(f"correct{item}"),
    )
