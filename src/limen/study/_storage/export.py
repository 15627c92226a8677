"""The stored answers as a trial table, a few thousand rows at a time."""

import io
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import sqlalchemy as sa

from limen.errors import InputError
from limen.io import write_table
from limen.study._storage.database import Database
from limen.study._storage.demand import stored_collection
from limen.study._storage.schema import (
    consents,
    designs,
    session_state,
    sessions,
    thresholds,
    trials,
)
from limen.trials import COLUMNS, UNNAMED

_RECRUITER_COLUMNS = ("recruiter_id", "recruiter_study", "recruiter_session")
_USUAL_COLUMNS = (
    *(name for name in COLUMNS if not name.startswith("question")),
    *("duration_ms", "block", "repeated", "shown_px", "input", "session_state", "consent"),
)
_QUESTION_COLUMNS = ("question", "question_kind")
_THRESHOLD_COLUMNS = ("threshold", "threshold_low", "threshold_high")
_STAIRCASE_COLUMNS = ("staircase", "staircase_level", *_THRESHOLD_COLUMNS)
_ANGLE_COLUMNS = ("shown_deg", "distance_cm")
EXPORT_COLUMNS = (
    *_USUAL_COLUMNS,
    *_QUESTION_COLUMNS,
    *_STAIRCASE_COLUMNS,
    *_ANGLE_COLUMNS,
    "stop_lead",
)
_ROWS_AT_ONCE = 5000


@dataclass(frozen=True)
class Collected:
    """How much one version of the design has gathered."""

    design_id: int
    version: int
    trials: int


def version_name(version: int, *, pilot: bool) -> str:
    """Return a version as the column `design_version` spells it."""
    return f"{version}-pilot" if pilot else str(version)


def list_collected(database: Database, *, pilot: bool) -> list[Collected]:
    """Return the versions that have answers, oldest first."""
    query = (
        sa.select(designs.c.id, designs.c.version, sa.func.count())
        .select_from(designs.join(sessions).join(trials))
        .where(designs.c.pilot == pilot)
        .group_by(designs.c.id, designs.c.version)
        .order_by(designs.c.version)
    )
    with database.reading() as connection:
        return [Collected(*row) for row in connection.execute(query)]


def choose_collected(collected: list[Collected], version: int | None) -> Collected:
    """Return the stated version, or else the newest."""
    fitting = [entry for entry in collected if version in (None, entry.version)]
    if not fitting:
        known = ", ".join(str(entry.version) for entry in collected)
        raise InputError(
            f"Version {version} has no answers. These have: {known}."
            if collected
            else "There are no answers yet. A pilot's answers are apart from the rest: see --pilot."
        )
    return fitting[-1]


def trial_tables(database: Database, design_id: int) -> Iterator[pd.DataFrame]:
    """Yield a design's trials in the order of sessions, with each image's conditions last.

    No connection is held between tables, so a slow reader holds up nobody.
    """
    with database.reading() as connection:
        design = connection.execute(sa.select(designs).where(designs.c.id == design_id)).one()
    conditions = pd.DataFrame(list(design.conditions.values()), index=list(design.conditions))
    constants = {
        "paradigm": design.identity["paradigm"],
        "observer_kind": design.observer_kind,
        "design_version": version_name(design.version, pilot=design.pilot),
        "stop_lead": design.stop_lead,
    }
    kinds = {each["name"]: each["kind"] for each in design.identity.get("questions", [])}
    names = list(_USUAL_COLUMNS)
    if design.identity.get("answers.ordinal") and design.identity["paradigm"] == "label":
        kinds, constants["question"] = {UNNAMED: "scale"}, UNNAMED
    if len(kinds) > 1 or {*kinds.values()} - {"single"}:
        names += _QUESTION_COLUMNS
    if design.identity.get("staircases") and not design.pilot:
        names += _STAIRCASE_COLUMNS
    if design.identity.get("display.size_deg"):
        names += _ANGLE_COLUMNS
    if design.stop_lead:
        names.append("stop_lead")
    conditions = _renamed_apart(conditions, names)
    state = session_state(time.time() - 60 * stored_collection(design).abandon_minutes)
    stored = {**thresholds.c, **sessions.c, **trials.c, "session_state": state}
    source = trials.join(sessions)
    if "staircase" in names:
        same = [thresholds.c[name] == trials.c[name] for name in ("session_id", "staircase")]
        source = source.outerjoin(thresholds, sa.and_(*same))
    key = trials.c.session_id, trials.c.trial
    query = (
        sa.select(key[0], *(stored[name].label(name) for name in names if name in stored))
        .select_from(source)
        # The sum keeps SQLite from starting at the sessions, and then sorting every trial.
        .where(sessions.c.design_id + 0 == design_id)
        .order_by(*key)
        .limit(_ROWS_AT_ONCE)
    )
    last = 0, 0
    while True:
        with database.reading() as connection:
            result = connection.execute(query.where(sa.tuple_(*key) > last))
            table = pd.DataFrame(result.all(), columns=list(result.keys()), dtype=object)
        if len(table) or last == (0, 0):
            table = table.assign(**constants)
            if "question" in names:
                table["question_kind"] = table["question"].map(kinds)
            yield _as_written(table[names]).join(conditions, on="image")
        if len(table) < _ROWS_AT_ONCE:
            return
        last = table["session_id"].iloc[-1], table["trial"].iloc[-1]


def _renamed_apart(conditions: pd.DataFrame, taken: Sequence[str]) -> pd.DataFrame:
    """Prefix each condition that is named like one of the export's own columns."""
    for name in set(conditions) & set(taken):
        free = f"stimulus_{name}"
        while free in conditions:
            free = f"stimulus_{free}"
        conditions = conditions.rename(columns={name: free})
    return conditions


def _as_written(table: pd.DataFrame) -> pd.DataFrame:
    flags = {
        name: table[name].map({True: "true", False: "false"})
        for name in ("timing_ok", "focus_lost", "repeated")
    }
    numbers = {
        name: table[name].map("{:g}".format, na_action="ignore")
        for name in ("duration_ms", "staircase_level", *_THRESHOLD_COLUMNS)
        if name in table
    }
    return table.assign(**flags, **numbers)


def write_trials(database: Database, design_id: int, path: Path) -> tuple[int, int]:
    """Write `trials.csv`, and return its numbers of trials and of observers."""
    n_trials, observers = 0, set()
    with path.open("w", encoding="utf-8", newline="") as file:
        for table in trial_tables(database, design_id):
            write_table(file, table, header=n_trials == 0)
            n_trials += len(table)
            observers.update(table["observer"])
    return n_trials, len(observers)


def csv_pieces(database: Database, design_id: int) -> Iterator[str]:
    """Yield the text of `trials.csv`, for a download."""
    for number, table in enumerate(trial_tables(database, design_id)):
        piece = io.StringIO()
        write_table(piece, table, header=number == 0)
        yield piece.getvalue()


def payment_table(database: Database, design_id: int) -> pd.DataFrame:
    """Return a row for each person who came with an id: who they are, and how much they did."""
    query = (
        sa.select(
            *(sessions.c[name] for name in (*_RECRUITER_COLUMNS, "observer")),
            sa.case((sessions.c.finished.is_(None), "false"), else_="true").label("finished"),
            sa.func.count(trials.c.trial).label("trials"),
        )
        .outerjoin(trials)
        .where(sessions.c.design_id == design_id, sessions.c.recruiter_id.is_not(None))
        .group_by(sessions.c.id)
        .order_by(sessions.c.id)
    )
    return _table_of(database, query)


def consent_table(database: Database, design_id: int) -> pd.DataFrame:
    """Return each text that a design's participants agreed to, oldest first."""
    query = (
        sa.select(sessions.c.consent, sa.func.count().label("participants"), consents.c.text)
        .join(consents, consents.c.digest == sessions.c.consent)
        .where(sessions.c.design_id == design_id)
        .group_by(sessions.c.consent, consents.c.text)
        .order_by(sa.func.min(sessions.c.id))
    )
    return _table_of(database, query)


def _table_of(database: Database, query: sa.Executable) -> pd.DataFrame:
    with database.reading() as connection:
        result = connection.execute(query)
        return pd.DataFrame(result.all(), columns=list(result.keys()))
