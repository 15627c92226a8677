"""How a study is going: progress, coverage, timing and observers who need a look."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from limen.measure import Estimate
from limen.study._monitoring.flags import judge_observers
from limen.study._monitoring.pilot import PilotFinding, read_pilot
from limen.study._monitoring.scores import count_if
from limen.study._storage.demand import Standing, rule_of, standings
from limen.study._storage.schema import session_state, sessions, thresholds, trials
from limen.study._storage.store import Store
from limen.trials import CANNOT_TELL

_ENOUGH_TRIALS = 20
_UNUSABLE = {
    "faulty_timing": ~trials.c.timing_ok,
    "timed_out": trials.c.timing_ok & trials.c.response.is_(None),
    "cannot_tell": trials.c.timing_ok & (trials.c.response == CANNOT_TELL),
}


@dataclass(frozen=True)
class Participant:
    """One session. A flag asks for a look; it excludes nobody.

    `accuracy` is on the main trials or, if they have no right answers, on the gold ones. `troubles`
    are what the person's screen or speed cost the study, and no sign of carelessness.
    """

    observer: str
    recruiter_id: str | None
    state: str
    trials: int
    accuracy: float | None
    flags: list[str]
    troubles: list[str]
    thresholds: dict[str, Estimate]


@dataclass(frozen=True)
class Progress:
    """`coverage` maps a number of judgments to the number of items that have so many.

    Only usable judgments count: `unusable` has the other main trials, by cause. `given_up` names
    the images about which too many people could not tell.
    """

    participants: list[Participant]
    states: dict[str, int]
    trials: int
    median_minutes: float | None
    n_items: int
    items_done: int
    share_done: float
    coverage: dict[int, int]
    timed_trials: int
    well_timed: int
    with_dropped_frames: int
    with_focus_lost: int
    refresh_rates: dict[int, int]
    pilot: PilotFinding | None
    unusable: dict[str, int]
    given_up: list[str]


def summarise(store: Store) -> Progress:
    study, collection = store.study, store.study.settings.collection
    ours = sessions.c.design_id == store.design_id
    cutoff = store.clock() - 60 * collection.abandon_minutes
    with store.database.reading() as connection:
        rows = connection.execute(_by_session(cutoff).where(ours)).all()
        known = standings(connection, store.design_id)
        found = defaultdict[int, dict[str, Estimate]](dict)
        for number, name, *ends in connection.execute(
            thresholds.select().join(sessions).where(ours)
        ):
            found[number][name] = Estimate(*ends)
    unjudged = Standing(0, rule_of(collection).further([]))
    gone = study.withdrawn_items()
    items = [known.get(number, unjudged) for number in study.by_role["main"] if number not in gone]
    shares = [
        item.judgments / (collection.judgments if item.given_up else item.judgments + item.further)
        for item in items
    ]
    share_done = statistics.fmean(shares or [1.0])
    if study.staircases:
        measured = sum(row.now == "finished" and row.id in found for row in rows)
        share_done = min(1, measured / collection.participants)

    flags = judge_observers(store)["flags"]
    participants = [
        Participant(
            row.observer,
            row.recruiter_id,
            row.now,
            row.n_trials,
            _accuracy(row),
            [flag for flag in flags.get(row.observer, "").split("; ") if flag],
            list(_troubles(row)),
            found.get(row.id, {}),
        )
        for row in rows
    ]
    minutes = [(row.seen - row.started) / 60 for row in rows if row.state == "finished"]
    return Progress(
        participants=participants,
        states=dict(Counter(participant.state for participant in participants)),
        trials=sum(row.n_trials for row in rows),
        median_minutes=statistics.median(minutes) if minutes else None,
        n_items=len(items),
        items_done=sum(not (item.further or item.given_up) for item in items),
        share_done=share_done,
        coverage=dict(sorted(Counter(item.judgments for item in items).items())),
        timed_trials=sum(row.timed for row in rows),
        well_timed=sum(row.timed - row.mistimed for row in rows),
        with_dropped_frames=sum(row.dropped for row in rows),
        with_focus_lost=sum(row.unfocused for row in rows),
        refresh_rates=dict(Counter(round(row.hz) for row in rows if row.hz).most_common(6)),
        pilot=read_pilot(store.database, store.design_id) if study.pilot else None,
        unusable={cause: sum(getattr(row, cause) for row in rows) for cause in _UNUSABLE},
        given_up=[
            study.stimuli[study.items[number].subject].image
            for number, item in sorted(known.items())
            if item.given_up and number not in gone
        ],
    )


def _by_session(cutoff: float) -> Any:
    main, catch = trials.c.phase == "main", trials.c.phase == "catch"
    counts: dict[str, sa.ColumnElement[Any]] = {
        "n_trials": sa.func.count(trials.c.trial),
        "scored": count_if(main & trials.c.correct.is_not(None)),
        "right": count_if(main & trials.c.correct),
        "catches": count_if(catch & trials.c.correct.is_not(None)),
        "caught": count_if(catch & trials.c.correct),
        "responses": sa.func.count(trials.c.response),
        "timed": sa.func.count(trials.c.duration_ms),
        "mistimed": count_if(~trials.c.timing_ok),
        "dropped": count_if(trials.c.frames_dropped > 0),
        "unfocused": count_if(trials.c.focus_lost),
        **{cause: count_if(main & condition) for cause, condition in _UNUSABLE.items()},
        "now": session_state(cutoff),
        "hz": sa.func.avg(trials.c.refresh_hz),
    }
    return (
        sa.select(sessions, *(count.label(name) for name, count in counts.items()))
        .outerjoin(trials)
        .group_by(sessions.c.id)
        .order_by(sessions.c.id.desc())
    )


def _accuracy(row: Any) -> float | None:
    right, total = (row.right, row.scored) if row.scored else (row.caught, row.catches)
    return right / total if total else None


def _troubles(row: Any) -> Iterator[str]:
    if row.n_trials < _ENOUGH_TRIALS:
        return
    if row.responses < 0.8 * row.n_trials:
        yield f"{row.n_trials - row.responses} time-outs"
    if row.mistimed > row.n_trials / 5:
        yield f"{row.mistimed} mistimed trials"
