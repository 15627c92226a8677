"""A participant's score, beside everyone else's."""

from typing import Any

import sqlalchemy as sa

from limen.study._storage.schema import sessions, trials
from limen.study._storage.store import Session, Store
from limen.trials import CANNOT_TELL

_BINS = 20
_FEWEST_SCORED = 10


def conclude(store: Store, session: Session) -> dict[str, Any]:
    """Finish a session, and return its score and a histogram of the other participants'.

    The score is the share of right answers or, where there are none, of other people's judgments
    of the same items that agree. As on the researcher's page, time-outs and "cannot tell" count
    neither way; `unscored` says how many there were. Staircases hold everyone to one score, so
    they give none, and neither do fewer than ten answers that could be compared.
    """
    has_truth = any(item.truth for item in store.study.items if item.role == "main")
    with store.database.reading() as connection:
        query = _accuracy(session) if has_truth else _agreement(session)
        hits, total, n_answers = connection.execute(query).one()
        unscored = connection.scalar(_unscored(session))
    has_score = n_answers >= _FEWEST_SCORED and not store.study.staircases
    store.finish(session, hits / total if has_score else None)
    finished = sessions.c.design_id == session.design_id, sessions.c.score.is_not(None)
    with store.database.reading() as connection:
        others = dict(
            connection.execute(sa.select(sessions.c.id, sessions.c.score).where(*finished)).all()
        )
    score = others.pop(session.id, None)
    histogram = [0] * _BINS
    for other in others.values():
        histogram[min(int(other * _BINS), _BINS - 1)] += 1
    return {
        "measure": "accuracy" if has_truth else "agreement",
        "score": score,
        "unscored": unscored,
        "others": len(others),
        "others_mean": sum(others.values()) / len(others) if others else None,
        "others_below": sum(other < (score or 0) for other in others.values()),
        "histogram": histogram,
    }


def count_if(condition: sa.ColumnElement[bool]) -> sa.ColumnElement[int]:
    """Return an aggregate that counts the rows that meet a condition."""
    return sa.func.count(sa.case((condition, 1)))


def _accuracy(session: Session) -> sa.Select[Any, Any, Any]:
    scored = sa.func.count(trials.c.correct)
    return sa.select(count_if(trials.c.correct), scored, scored).where(
        trials.c.session_id == session.id, trials.c.phase == "main"
    )


def _unscored(session: Session) -> sa.Select[Any]:
    withheld = sa.func.coalesce(trials.c.response, CANNOT_TELL) == CANNOT_TELL
    return sa.select(count_if(withheld)).where(
        trials.c.session_id == session.id, trials.c.phase == "main"
    )


def _agreement(session: Session) -> sa.Select[Any, Any, Any]:
    theirs, compared = trials.alias(), sa.func.count(trials.c.trial.distinct())
    return (
        sa.select(count_if(theirs.c.response == trials.c.response), sa.func.count(), compared)
        .select_from(trials)
        .join(theirs, theirs.c.item == trials.c.item)
        .join(sessions, sessions.c.id == theirs.c.session_id)
        .where(
            trials.c.session_id == session.id,
            theirs.c.question.is_not_distinct_from(trials.c.question),
            sessions.c.id != session.id,
            sessions.c.design_id == session.design_id,
            *(side.c.phase == "main" for side in (trials, theirs)),
            *(side.c.response != CANNOT_TELL for side in (trials, theirs)),
        )
    )
