"""Sessions and their answers, as transactions.

An active session holds a claim on every item of its plan; any other holds one only where it gave
a judgment. Claims change only under the design's lock, which is always taken before a session's.
"""

import hashlib
import math
import random
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass
from enum import Enum, auto
from typing import Any

import sqlalchemy as sa

from limen.study._design.invitations import invited_as, read_invitations
from limen.study._design.plan import Trial, plan_session
from limen.study._design.policy import FixedPlan, Policy, TrialOutcome
from limen.study._design.recruiters import needs_id
from limen.study._design.staircases import Staircases
from limen.study._design.study import Study
from limen.study._storage.database import Database
from limen.study._storage.demand import is_wanting, most_needed, retarget
from limen.study._storage.schema import (
    consents,
    designs,
    items,
    plans,
    sessions,
    thresholds,
    trials,
)


class Refusal(Exception):
    """A participant cannot start. The message is written for them."""


@dataclass(frozen=True)
class Session:
    """A session as it was read. Its open trials may be filled later, and more may be added."""

    id: int
    design_id: int
    observer: str
    recruiter_id: str | None
    plan: Sequence[Trial]
    finished: bool = False


class Saved(Enum):
    """What became of an answer."""

    STORED = auto()
    ANSWERED_BEFORE = auto()
    NO_SESSION = auto()


_CHANGE_CLAIMS = (
    sa.update(items)
    .where(items.c.design_id == sa.bindparam("design"), items.c.number == sa.bindparam("item"))
    .values(claims=items.c.claims + sa.bindparam("change"), lot=sa.bindparam("new_lot"))
)
_LISTED = sessions.c.id.in_(sa.bindparam("ids", expanding=True))
_LOCK_SESSIONS = sa.select(sessions.c.id).where(_LISTED).order_by(sessions.c.id).with_for_update()
_TOUCH_SESSIONS = (
    sa.update(sessions)
    .where(_LISTED)
    .values(seen=sa.bindparam("now"))
    .returning(sessions.c.id, sessions.c.state)
)


class Store:
    """One design's sessions. A `seed` makes plans repeatable; without one nobody can guess them."""

    def __init__(
        self,
        database: Database,
        study: Study,
        design_id: int,
        *,
        seed: int | None = None,
        admits_anyone: bool = False,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.database, self.study, self.design_id, self.clock = database, study, design_id, clock
        self._admits_anyone = admits_anyone
        self._seeds = random.SystemRandom() if seed is None else random.Random(seed)
        insert = database.insert_newest(trials, "revision")
        self._insert_trials = insert.execution_options(preserve_rowcount=True)
        self.policy: Policy = Staircases(study) if study.staircases else FixedPlan(study)

    def find(self, token: str) -> Session | None:
        with self.database.reading() as connection:
            return _find(connection, sessions.c.token_hash == _hashed(token))

    def admit(self, token: str, recruiter_id: str | None) -> None:
        """Refuse now someone whom `start` would refuse, so that they need not consent first."""
        recruiter_id = self._identify(token, recruiter_id)
        with self.database.writing() as connection:
            _lock_design(connection, self.design_id)
            self._admit(connection, recruiter_id)

    def _identify(self, token: str, recruiter_id: str | None) -> str | None:
        """Where people are invited, their link says who they are."""
        if self._admits_anyone or not (invitations := read_invitations(self.study.folder)):
            return recruiter_id
        if (name := invited_as(invitations, token)) is None:
            raise Refusal("This study is by invitation. Open the whole link that you were sent.")
        return name

    def start(self, token: str, recruiter: Mapping[str, str | None]) -> Session:
        """Return the token's session, which is given the most needed items if it is new."""
        rng, now = self._new_rng(), self.clock()
        with self.database.writing() as connection:
            _lock_design(connection, self.design_id)
            if known := _find(connection, sessions.c.token_hash == _hashed(token)):
                return known
            recruiter_id = self._identify(token, recruiter.get("recruiter_id"))
            self._admit(connection, recruiter_id)
            claims = most_needed(connection, self.study, self.design_id)
            plan = self.policy.begin(claims, rng)
            if not any(trial.phase == "main" for trial in plan):
                raise Refusal("This study has nothing left to show. Thank you!")
            _change_claims(connection, self.design_id, [claim.item for claim in claims], +1, rng)
            observer = f"p{self._seeds.getrandbits(48):012x}"
            row = {"design_id": self.design_id, "token_hash": _hashed(token), "observer": observer}
            row |= {"state": "active", "started": now, "seen": now, **recruiter}
            row |= {"recruiter_id": recruiter_id, "consent": self._record_consent(connection)}
            number = connection.execute(
                sa.insert(sessions).returning(sessions.c.id), row
            ).scalar_one()
            connection.execute(sa.insert(plans), {"session_id": number, "trials": plan})
        return Session(number, self.design_id, observer, recruiter_id, plan)

    def _record_consent(self, connection: sa.Connection) -> str:
        text = self.study.settings.consent
        row = {"digest": f"c{_hashed(text)[:11]}", "text": text}
        connection.execute(self.database.insert_once(consents), row)
        return row["digest"]

    def extend(self, session: Session) -> None:
        """Give a labeller who has finished more items, none of which they have met."""
        rng = self._new_rng()
        with self.database.writing() as connection:
            if _lock(connection, session) != "finished":
                return  # This is the same request again.
            session = _find(connection, sessions.c.id == session.id) or session
            self._take_back_abandoned(connection, self.clock())
            met = {trial.item for trial in session.plan}
            claims = most_needed(connection, self.study, self.design_id, met)
            more = plan_session(self.study, claims, rng, met)
            if not any(trial.phase == "main" for trial in more):
                has_met_all = met | self.study.withdrawn_items() >= {*self.study.by_role["main"]}
                wait = None if has_met_all else self._when_to_come_back(connection)
                raise Refusal(wait or "There is nothing more for you to label. Thank you!")
            _set_state(connection, session, "active", seen=self.clock())
            _change_claims(connection, self.design_id, [claim.item for claim in claims], +1, rng)
            longer = sa.update(plans).where(plans.c.session_id == session.id)
            connection.execute(longer.values(trials=[*session.plan, *more]))

    def _when_to_come_back(self, connection: sa.Connection) -> str | None:
        """Say when work that others hold may be free, if anyone holds any."""
        active = sessions.c.design_id == self.design_id, sessions.c.state == "active"
        seen = connection.scalar(sa.select(sa.func.min(sessions.c.seen)).where(*active))
        if seen is None:
            return None
        left = self.study.settings.collection.abandon_minutes - (self.clock() - seen) / 60
        return (
            "Others are working on all that is left. What they do not finish is offered again, "
            f"so please come back in {max(2, math.ceil(left))} minutes."
        )

    def _new_rng(self) -> random.Random:
        return random.Random(self._seeds.getrandbits(128))

    def _admit(self, connection: sa.Connection, recruiter_id: str | None) -> None:
        settings = self.study.settings
        if recruiter_id is None and needs_id(settings.recruitment):
            raise Refusal("This link lacks your participant id. Use the link you were sent.")
        if recruiter_id is not None:
            same = sessions.c.design_id == self.design_id, _recruited_as(recruiter_id)
            if state := connection.scalar(sa.select(sessions.c.state).where(*same)):
                raise Refusal(
                    "This participant id has already finished the study."
                    if state == "finished"
                    else "This participant id has already started the study. "
                    "To go on, open the link in the browser in which you began."
                )
        self._take_back_abandoned(connection, self.clock())
        if settings.collection.close_when_done and not is_wanting(
            connection, self.study, self.design_id
        ):
            wait = self._when_to_come_back(connection)
            raise Refusal(wait or "This study has all the participants that it needs. Thank you!")

    def _take_back_abandoned(self, connection: sa.Connection, now: float) -> None:
        cutoff = now - 60 * self.study.settings.collection.abandon_minutes
        idle = sa.select(sessions.c.id).where(
            sessions.c.design_id == self.design_id,
            sessions.c.state == "active",
            sessions.c.started < cutoff,
            sessions.c.seen < cutoff,
        )
        for number in connection.scalars(idle.with_for_update(skip_locked=True)).all():
            if session := _find(connection, sessions.c.id == number):
                _set_state(connection, session, "abandoned")

    def answers(self, session: Session) -> dict[int, sa.Row[Any]]:
        """Return the session's stored answers, by the number of their trial."""
        names = "trial", "choice", "response", "rt_ms", "revision"
        query = sa.select(*(trials.c[name] for name in names)).order_by(trials.c.trial)
        with self.database.reading() as connection:
            rows = connection.execute(query.where(trials.c.session_id == session.id))
            return {row.trial: row for row in rows}

    def save(self, rows: Sequence[Mapping[str, Any]]) -> list[Saved]:
        """Commit rows of `trials` together, and say what became of each.

        A row replaces an earlier one only if its `revision` is higher, so neither a repeated
        delivery nor a late one can undo a correction.
        """
        fates, left = [Saved.NO_SESSION] * len(rows), dict(enumerate(rows))
        while left:
            listed = {"ids": list({row["session_id"] for row in left.values()})}
            with self.database.writing() as connection:
                if not self.database.is_sqlite:
                    connection.execute(_LOCK_SESSIONS, listed)
                states: dict[Any, str] = dict(
                    connection.execute(_TOUCH_SESSIONS, listed | {"now": self.clock()}).all()
                )
                returning = {number for number, state in states.items() if state == "abandoned"}
                live = states.keys() - returning
                if ready := {n: row for n, row in left.items() if row["session_id"] in live}:
                    inserted = connection.execute(self._insert_trials, [*ready.values()]).rowcount
                    for n, row in ready.items():
                        stands = inserted == len(ready) or _is_stored(connection, row)
                        fates[n] = Saved.STORED if stands else Saved.ANSWERED_BEFORE
                for number in live if self.policy.adapts else ():
                    self._advance(connection, number)
            for number in returning:
                self._revive(number)
            for row in ready.values():
                if states[row["session_id"]] == "finished" and row["revision"]:
                    self._recount(row["session_id"], row["item"])
            left = {n: row for n, row in left.items() if row["session_id"] in returning}
        return fates

    def _recount(self, number: int, item: int) -> None:
        """A correction after a session's end may unsettle an item."""
        with self.database.writing() as connection:
            session = _find(connection, sessions.c.id == number)
            if session and _lock(connection, session):
                retarget(connection, session.design_id, [item])

    def _advance(self, connection: sa.Connection, number: int) -> None:
        """Let the policy see a locked session's answers, and store what it decides."""
        session = _find(connection, sessions.c.id == number)
        if session is None or session.design_id != self.design_id:
            return
        shown_ms = 1000.0 * trials.c.frames_shown / trials.c.refresh_hz
        query = sa.select(trials.c.trial, trials.c.correct, trials.c.timing_ok, shown_ms)
        rows = connection.execute(query.where(trials.c.session_id == number))
        outcomes = {row.trial: TrialOutcome(*row[1:]) for row in rows}
        step = self.policy.advance(session.plan, outcomes, self._new_rng())
        if step.trials:
            filled = sa.update(plans).where(plans.c.session_id == number)
            connection.execute(filled.values(trials=step.applied_to(session.plan)))
        if found := [(number, name, *astuple(each)) for name, each in step.thresholds.items()]:
            connection.execute(sa.delete(thresholds).where(thresholds.c.session_id == number))
            connection.execute(sa.insert(thresholds).values(found))

    def _revive(self, number: int) -> None:
        with self.database.writing() as connection:
            session = _find(connection, sessions.c.id == number)
            if session and _lock(connection, session) == "abandoned":
                _set_state(connection, session, "active", seen=self.clock())

    def finish(self, session: Session, score: float | None) -> None:
        """End a session whose every trial is stored, and give back the items that timed out."""
        with self.database.writing() as connection:
            if _lock(connection, session) in ("active", "abandoned"):
                first = sa.func.coalesce(sessions.c.finished, self.clock())
                _set_state(connection, session, "finished", score=score, finished=first)


@dataclass(frozen=True)
class DeletedParticipant:
    """How much was erased.

    Parameters
    ----------
    sessions, trials : int
        The numbers deleted.
    finished : bool
        False if another reader kept SQLite's log, which still holds them, from being emptied.
    """

    sessions: int
    trials: int
    finished: bool


def delete_sessions(database: Database, name: str) -> DeletedParticipant:
    """Erase an observer or a recruiter's id, and every session that shares their recruiter's id."""
    n_sessions = n_trials = 0
    with database.writing() as connection:
        known_as = sa.select(sessions.c.recruiter_id).where(sessions.c.observer == name)
        named = (sessions.c.observer == name) | _recruited_as(connection.scalar(known_as) or name)
        while session := _find(connection, named):
            if _lock(connection, session) is None:
                continue
            _set_state(connection, session, "abandoned")
            held = _claimed(connection, session, judged=True)
            _change_claims(connection, session.design_id, held, -1, random.Random(session.id))
            own = trials.c.session_id == session.id
            n_trials += connection.execute(sa.delete(trials).where(own)).rowcount
            n_sessions += 1
            connection.execute(sa.delete(sessions).where(sessions.c.id == session.id))
            retarget(connection, session.design_id, held)
    return DeletedParticipant(n_sessions, n_trials, database.forget_deleted())


def _recruited_as(recruiter_id: str) -> sa.ColumnElement[bool]:
    return sa.func.lower(sessions.c.recruiter_id) == sa.func.lower(recruiter_id)


def _is_stored(connection: sa.Connection, row: Mapping[str, Any]) -> bool:
    """Tell a repeated delivery of an answer from another answer to the same trial."""
    names = "session_id", "trial", "response", "rt_ms", "shown_ms", "revision"
    same = sa.select(trials.c.trial).where(*(trials.c[name] == row[name] for name in names))
    return connection.execute(same).first() is not None


def _hashed(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _find(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> Session | None:
    columns = sessions.c.id, sessions.c.design_id, sessions.c.observer, sessions.c.recruiter_id
    query = sa.select(*columns, sessions.c.state, plans.c.trials).join(plans).where(condition)
    row = connection.execute(query).first()
    if row is None:
        return None
    plan, is_finished = [Trial(*trial) for trial in row.trials], row.state == "finished"
    return Session(row.id, row.design_id, row.observer, row.recruiter_id, plan, is_finished)


def _lock_design(connection: sa.Connection, design_id: int) -> None:
    connection.execute(sa.select(designs.c.id).where(designs.c.id == design_id).with_for_update())


def _lock(connection: sa.Connection, session: Session) -> str | None:
    """Lock a session and its design, and return its state, or None if it has been deleted."""
    _lock_design(connection, session.design_id)
    state = sa.select(sessions.c.state).where(sessions.c.id == session.id)
    return connection.scalar(state.with_for_update())


def _set_state(connection: sa.Connection, session: Session, state: str, **values: Any) -> None:
    """Change a locked session's state, and its items' claims and targets to match."""
    this = sessions.c.id == session.id
    change = (state == "active") - (
        connection.scalar(sa.select(sessions.c.state).where(this)) == "active"
    )
    if change:
        unjudged = _claimed(connection, session, judged=False)
        _change_claims(connection, session.design_id, unjudged, change, random.Random(session.id))
    connection.execute(sa.update(sessions).where(this).values(state=state, **values))
    if change:
        retarget(connection, session.design_id, _claimed(connection, session, judged=True))


def _claimed(connection: sa.Connection, session: Session, *, judged: bool) -> list[int]:
    """Return the session's claimed items that have a response, or that lack any."""
    responded = trials.c.session_id == session.id, trials.c.response.is_not(None)
    done = set(connection.scalars(sa.select(trials.c.trial).where(*responded)))
    claimed = {trial.item for trial in session.plan if trial.claimed}
    answered = {session.plan[number - 1].item for number in done}
    return sorted(claimed & answered if judged else claimed - answered)


def _change_claims(
    connection: sa.Connection, design_id: int, numbers: list[int], change: int, rng: random.Random
) -> None:
    """A new lot each time keeps the same items from travelling together."""
    rows = [
        {"design": design_id, "item": item, "change": change, "new_lot": rng.getrandbits(31)}
        for item in numbers
    ]
    if rows:
        connection.execute(_CHANGE_CLAIMS, rows)
