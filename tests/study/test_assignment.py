"""Who is given which items, checked against a recount of the plans and answers."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import sqlalchemy as sa

from limen.study._design.study import load_study
from limen.study._server.answers import SentAnswer, trial_row
from limen.study._server.serve import open_store
from limen.study._storage.schema import items, sessions, trials
from limen.study._storage.store import Refusal, Store, delete_sessions

SHORT = {"trials__blocks": 1, "trials__per_block": 9, "trials__practice": 0, "trials__catch": 0}
PAST_ABANDONMENT = 21 * 60


@pytest.fixture
def store_of():
    """Return a function that opens a seeded store, whose clock reads `store.now`."""
    with ExitStack() as stack:

        def open_(folder, url=None):
            opened = stack.enter_context(open_store(load_study(folder), url))
            store = Store(opened.database, opened.study, opened.design_id, seed=0)
            store.now, store.clock = 0.0, lambda: store.now
            return store

        yield open_


def answer(store, session, numbers, choice=0):
    given = SentAnswer(choice=choice, frames_shown=3, refresh_hz=60.0)
    store.save([trial_row(session, number, given, 0.0) for number in numbers])


def items_of(*plans):
    return Counter(trial.item for plan in plans for trial in plan)


def test_simultaneous_starts_cover_the_images_evenly(make_study, store_of, database_url):
    store = store_of(make_study(**SHORT), database_url)
    with ThreadPoolExecutor(6) as pool:
        plans = list(pool.map(lambda n: store.start(str(n), {}).plan, range(12)))
    assert items_of(*plans) == dict.fromkeys(range(36), 3)
    assert all(len(items_of(plan)) == 9 for plan in plans)


def test_abandoned_items_are_taken_back(make_study, store_of, database_url):
    store = store_of(make_study("label", **SHORT), database_url)
    leaver, *others = (store.start(str(n), {}) for n in range(4))
    answer(store, leaver, [1, 2])
    store.now = PAST_ABANDONMENT
    for session in others:
        answer(store, session, [1])
    assert items_of(leaver.plan[2:]) <= items_of(store.start("new", {}).plan)
    answer(store, leaver, [3])
    assert list(store.answers(leaver)) == [1, 2, 3]


def test_claims_equal_a_recount_after_any_history(make_study, store_of, database_url):
    store, rng, live = store_of(make_study(**SHORT), database_url), random.Random(0), []
    for step in range(120):
        event = rng.choice(["start"] * 3 + ["answer"] * 3 + ["finish", "finish", "wait", "delete"])
        if event == "start" or not live:
            live.append(store.start(str(step), {}))
        elif event == "answer":
            answer(store, rng.choice(live), rng.sample(range(1, 10), 3), rng.choice([0, 1, None]))
        elif event == "finish":
            answer(store, session := rng.choice(live), range(1, 10))
            store.finish(session, 0.5)
        elif event == "wait":
            store.now += PAST_ABANDONMENT
        else:
            delete_sessions(store.database, live.pop(rng.randrange(len(live))).observer)
    with store.database.reading() as connection:
        states = dict(connection.execute(sa.select(sessions.c.id, sessions.c.state)).all())
        judged = {
            (r.session_id, r.trial) for r in connection.execute(trials.select()) if r.response
        }
        claims = dict(connection.execute(sa.select(items.c.number, items.c.claims)).all())
    assert set(states.values()) == {"active", "abandoned", "finished"}
    assert Counter(claims) == Counter(
        trial.item
        for session in live
        for number, trial in enumerate(session.plan, start=1)
        if states[session.id] == "active" or (session.id, number) in judged
    )


def test_a_full_study_closes_and_reopens_for_what_was_left(make_study, store_of):
    wanted = {"collection__judgments": 1, "collection__close_when_done": True}
    store = store_of(make_study(**SHORT, **wanted))
    first, *_ = (store.start(str(n), {}) for n in range(4))
    with pytest.raises(Refusal, match="come back in 20 minutes"):
        store.start("late", {})
    assert store.start("0", {}).observer == first.observer
    store.now = PAST_ABANDONMENT
    assert len(store.start("late", {}).plan) == 9


def test_each_image_meets_each_duration_equally(make_study, store_of):
    store = store_of(make_study(**SHORT, display__duration_ms=[33, 100]))
    plans = [store.start(str(n), {}).plan for n in range(16)]
    cells = Counter((trial.item, trial.duration_ms) for plan in plans for trial in plan)
    assert len(cells) == 72
    assert set(cells.values()) == {2}


def test_a_session_has_the_stated_shape(make_study, store_of):
    shape = {"trials__blocks": 2, "trials__practice": 3, "trials__catch": 2}
    plan = store_of(make_study(**SHORT | shape)).start("a", {}).plan
    assert [trial.block for trial in plan] == [0] * 3 + [1] * 10 + [2] * 10
    assert len(items_of(plan)) == len(plan)
    for block in (plan[3:13], plan[13:]):
        assert Counter(t.truth for t in block if t.phase == "main") == {"face": 3, "nonface": 6}
        assert [t.duration_ms for t in block if t.phase == "catch"] == [1000]


def test_distinct_shows_nobody_twice(make_study, store_of):
    store = store_of(make_study(**SHORT, trials__distinct="Person"))
    for n in range(8):
        assert len({trial.item // 2 for trial in store.start(str(n), {}).plan}) == 9


def test_distractors_share_the_targets_level(make_study, store_of):
    store = store_of(make_study("forced-choice", answers__alternatives=5))
    for trial in store.start("a", {}).plan:
        assert len(set(trial.shown)) == 5
        assert len({number % 2 for number in trial.shown}) == 1
        assert sum(number % 3 == 0 for number in trial.shown) == 1
