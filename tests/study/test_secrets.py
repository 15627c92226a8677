"""What a participant's browser must not learn or do, and what the server must not keep."""

import json
import secrets
import time
from collections import Counter

import pytest
from fastapi import HTTPException
from scipy.stats import chisquare

from limen.errors import InputError
from limen.study._design.study import load_study
from limen.study._server.guards import MAX_BODY_BYTES, RateLimit
from limen.study._server.serve import open_store
from limen.study._storage.store import Store
from limen.trials import PARADIGMS
from limen.workflows._measure.study import delete_participant, serve_study


@pytest.mark.parametrize("paradigm", PARADIGMS)
def test_nothing_sent_depends_on_a_name_or_a_right_answer(make_study, run_study, paradigm):
    running = run_study(make_study(paradigm, recruitment__completion_code="secret-code"))
    person = running.join()
    texts = [person.started, person.request("GET", "api/study"), person.request("GET", "")]
    headers, replies = set(), set()
    for number, trial in enumerate(person.plan, start=1):
        for position, stimulus in enumerate(trial.shown):
            image = person.request("GET", f"api/trials/{number}/stimuli/{position}")
            assert image.content == running.store.study.path_of(stimulus).read_bytes()
            assert b"secret" not in image.content
            headers.add(tuple(item for item in image.headers.items() if item[0] != "date"))
        reply = person.answer(number)
        if trial.phase == "practice":
            assert trial.answers[reply.json()["right_choice"]] == trial.truth
        else:
            replies.add(reply.text)
    assert len(headers) == len(replies) == 1
    assert not any("secret" in text.text or ".png" in text.text for text in texts)
    assert {key for trial in texts[0].json()["trials"] for key in trial} == {
        *("block", "duration_ms", "stimuli")
    }


@pytest.mark.parametrize("paradigm", ["present-absent", "forced-choice", "pairs", "line-up"])
def test_the_order_does_not_tell_the_answer(make_study, paradigm):
    settings = {"trials__per_block": 12, "trials__blocks": 1, "trials__present_share": 0.5}
    with open_store(load_study(make_study(paradigm, **settings)), None) as opened:
        store = Store(opened.database, opened.study, opened.design_id, seed=0)
        plans = [store.start(str(n), {}).plan for n in range(60)]
    mains = [[trial for trial in plan if trial.phase == "main"] for plan in plans]
    for part in (slice(0, 2), slice(-2, None), slice(None)):
        places = Counter(t.answers.index(t.truth) for plan in mains for t in plan[part])
        assert chisquare([places[n] for n in range(store.study.n_answers)]).pvalue > 0.001


def test_only_a_sessions_own_stimuli_can_be_fetched(make_study, run_study):
    running = run_study(make_study())
    person = running.join()
    assert person.request("GET", "api/trials/1/stimuli/0").status_code == 200
    assert running.client.get("api/trials/1/stimuli/0").status_code == 401
    for path in (
        *("study.toml", "stimuli.csv", "study.sqlite", "stimuli/0000001.png", "docs"),
        *("static/..%2F_store.py", "static/%2e%2e/study.toml", "openapi.json"),
        *("api/trials/0/stimuli/0", "api/trials/999/stimuli/0"),
        *("api/trials/1/stimuli/1", "api/trials/1/stimuli/-1"),
    ):
        assert person.request("GET", path).status_code == 404, path


def test_a_stimulus_row_cannot_point_outside_the_study(make_study, edit):
    folder = make_study()
    edit(folder, "0000001.png", "../study.toml", "stimuli.csv")
    with pytest.raises(InputError, match="line 2"):
        load_study(folder)


def test_sessions_are_private(make_study, run_study):
    running = run_study(make_study())
    first, second = running.join(recruiter_id="a"), running.join(recruiter_id="b")
    first.answer(1)
    assert second.request("GET", "api/session").json()["answered"] == []
    repeat = running.join(recruiter_id="a")
    assert repeat.started.status_code == 409
    for token in (repeat.token, first.started.json()["observer"], first.token[:-1]):
        second.token = token
        assert second.request("GET", "api/session").status_code == 401
        assert second.answer(2).status_code == 401
    assert first.request("GET", "api/session").json()["answered"] == [1]


def test_the_code_is_given_only_at_the_end(make_study, run_study):
    running = run_study(make_study(recruitment__completion_code="C0", recruitment__require_id=True))
    for unfilled in ({}, {"recruiter_id": "{{%PROLIFIC_PID%}}"}):
        assert running.join(**unfilled).started.status_code == 409
    person = running.join(recruiter_id="5f3c")
    assert person.request("POST", "api/finish").status_code == 409
    assert person.finish()["completion_code"] == "C0"


def test_the_researchers_routes_need_the_token(make_study, run_study):
    running = run_study(make_study())
    person = running.join()
    for path in ("researcher", "researcher/progress.json", "researcher/trials.csv"):
        assert person.request("GET", path).status_code == 401
        assert running.client.get(path, params={"token": "wröng"}).status_code == 401
        bearer = {"Authorization": f"Bearer {running.token}"}
        assert running.client.get(path, headers=bearer).status_code == 200


def test_bad_requests_are_refused_and_store_nothing(make_study, run_study, database_url):
    running = run_study(make_study(), database_url)
    person = running.join()
    for fields in (
        *({"choice": 2}, {"choice": -1}, {"choice": "0"}, {"rt_ms": -1}, {"truth": "face"}),
        *({"frames_shown": 2**40}, {"rt_ms": float("nan")}, {"input": "=1+1"}),
    ):
        body = json.dumps({"choice": 0, **fields})
        assert person.request("PUT", "api/trials/1", content=body).status_code == 422, fields
    large = b" " * MAX_BODY_BYTES + b'{"choice": 0}'
    for body, status in ((b"\xff{", 422), (large, 413), (iter([large]), 413)):
        assert person.request("PUT", "api/trials/1", content=body).status_code == status
    assert person.request("GET", "api/session").json()["answered"] == []
    for name in ("a\0b", "x" * 201):
        assert running.join(recruiter_id=name).started.status_code == 422


def test_a_hasty_participant_is_slowed_and_no_other(make_study, run_study):
    limits = {"limits__requests_per_second": 0.01, "limits__new_sessions_per_minute": 2}
    running = run_study(make_study(**limits))
    hasty, other = running.join(), running.join()
    assert [hasty.answer(number).status_code for number in (1, 2)] == [200, 429]
    assert other.answer(1).status_code == 200
    assert int(running.join().started.headers["retry-after"]) > 0


def test_a_rate_limit_refills(monkeypatch):
    limit = RateLimit(2, seconds=60)
    limit.spend("a")
    limit.spend("a")
    with pytest.raises(HTTPException):
        limit.spend("a")
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    limit.spend("a")


def test_it_binds_to_loopback_and_keeps_its_token_private(make_study):
    folder, announced = make_study(), []

    def stop(links):
        announced.append(links)
        raise KeyboardInterrupt

    serve_study(folder, port=0, on_ready=stop)
    token = folder / "researcher-token.txt"
    assert announced[0].participant.startswith("http://127.0.0.1:")
    assert announced[0].researcher.endswith(token.read_text().strip())
    assert token.stat().st_mode & 0o077 == 0


def test_the_disk_holds_no_address_no_token_and_no_deleted_participant(make_study, run_study):
    running, name = run_study(make_study()), secrets.token_hex(12)
    running.client.headers["X-Forwarded-For"] = "192.0.2.77"
    person = running.join(recruiter_id=name)
    person.finish()

    def on_disk():
        return "".join(path.read_text("latin-1") for path in running.folder.glob("*.sqlite*"))

    assert name in on_disk()
    assert not any(text in on_disk() for text in ("192.0.2.77", "127.0.0.1", person.token))
    delete_participant(running.folder, name)
    assert name not in on_disk()
    assert person.answer(1).status_code == 401
