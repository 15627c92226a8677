"""Choosing whose trials, and which, an analysis may use. Whatever is set aside is counted."""

from collections.abc import Collection, Mapping

import pandas as pd

from limen.errors import InputError
from limen.io import PathLike, use_rows
from limen.trials._table import OBSERVER_KINDS


def select_trials(
    table: pd.DataFrame, *, kind: str | None = None, keep_mistimed: bool = False
) -> tuple[pd.DataFrame, dict[str, int]]:
    """Return the main and catch trials of one kind of observer, and how many others there were.

    Without a `kind`, people are chosen if there are any. Kinds are never pooled.
    """
    present = [name for name in OBSERVER_KINDS if (table["observer_kind"] == name).any()]
    if kind is None and (present[0] == "human" or len(present) == 1):
        kind = present[0]
    if kind not in present:
        raise InputError(
            f"The trials' observers are {' and '.join(present)}. Choose one with --observer-kind."
        )
    causes = {
        f"{name} observers": table["observer_kind"] == name for name in present if name != kind
    }
    causes["practice"] = table["phase"] == "practice"
    if not keep_mistimed:
        causes["faulty timing"] = ~table["timing_ok"]
    kept, set_aside = pd.Series(True, index=table.index), {}
    for cause, rows in causes.items():
        if count := int((rows & kept).sum()):
            set_aside[cause] = count
        kept &= ~rows
    if not (table["phase"][kept] == "main").any():
        counts = "".join(f"; {cause}: {count:,}" for cause, count in set_aside.items())
        raise InputError(f"There are no main trials to analyse (trials: {len(table):,}{counts}).")
    return table[kept], set_aside


def count_timeouts_as_wrong(table: pd.DataFrame) -> pd.DataFrame:
    """Return the trials with each time-out that has a right answer scored as an error."""
    late = (table["response"] == "") & (table["truth"] != "")
    return table.assign(correct=table["correct"].mask(late, 0.0))


def account_for_trials(
    source: PathLike,
    table: pd.DataFrame,
    set_aside: Mapping[str, int],
    *,
    dropped: Collection[str],
    timeouts_count: bool,
) -> None:
    """Record what `select_trials` gave, less the `dropped` observers and perhaps the time-outs."""
    table, before = table[~table["observer"].isin(dropped)], len(table)
    silent = 0 if timeouts_count else int(table["response"][table["phase"] == "main"].eq("").sum())
    more = {"flagged observers": before - len(table), "time-outs": silent}
    use_rows(source, len(table) - silent, {**set_aside, **more})
