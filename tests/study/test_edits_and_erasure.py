"""What a researcher can do to a running study, and what the server must then do."""

import io
import re
import sqlite3
import sys
import time
from contextlib import closing

import pandas as pd
import pytest
import sqlalchemy as sa

from limen.errors import InputError
from limen.study._design.study import load_study
from limen.study._monitoring.progress import summarise
from limen.study._storage import database
from limen.workflows._measure.study import delete_participant, new_study, serve_study

SHORT = {"trials__blocks": 1, "trials__per_block": 9, "trials__practice": 0, "trials__catch": 0}


def as_researcher(running, path):
    return running.client.get(path, headers={"Authorization": f"Bearer {running.token}"})


def test_a_condition_named_like_a_column_is_prefixed(make_study, run_study, edit):
    folder = make_study(**SHORT)
    edit(folder, "person,level", "block,stimulus_block", "stimuli.csv")
    running = run_study(folder)
    running.join().answer(1)
    (row,) = running.export().to_dict("records")
    assert (row["block"], len(row["stimulus_stimulus_block"])) == ("1", 3)
    edit(folder, "block,stimulus_block", "person,block", "stimuli.csv")
    edit(folder, "\nversion = 1", "\nversion = 2")
    running = run_study(folder)
    running.join().answer(1)
    table = pd.read_csv(io.StringIO(as_researcher(running, "researcher/trials.csv").text))
    assert table["stimulus_block"][0] in (0.1, 0.3)


@pytest.mark.parametrize("served_by", ["this release", "the first release"])
def test_force_spares_a_study_whose_answers_are_elsewhere(
    make_study, run_study, sources, tmp_path, served_by
):
    folder = make_study(**SHORT)
    if served_by == "this release":
        run_study(folder)
        run_study(folder, f"sqlite:///{tmp_path}/elsewhere.sqlite").join().answer(1)
    else:
        (folder / "researcher-token.txt").write_text("a" * 32)
    before = (folder / "study.toml").read_text()
    with pytest.raises(InputError, match="served with --database"):
        new_study("label", sources / "images", out=folder, force=True, jobs=1)
    assert (folder / "study.toml").read_text() == before


@pytest.mark.parametrize(
    ("paradigm", "old", "new", "message"),
    [
        ("present-absent", 'present = "face"', 'present = "nonface"', "would be swapped"),
        ("present-absent", '["face", "nonface"]', '["nonface", "face"]', "would be swapped"),
        ("present-absent", '["face", "nonface"]', '["Nonface", "other"]', "would be swapped"),
        (
            "label",
            "captions = []",
            'captions = ["Nonface", "Face"]',
            "'Nonface' would record 'face'",
        ),
    ],
)
def test_an_edit_that_inverts_the_answers_is_refused(make_study, edit, paradigm, old, new, message):
    folder = make_study(paradigm)
    edit(folder, old, new)
    with pytest.raises(InputError, match=message):
        load_study(folder)


def test_a_stimulus_replaced_while_serving_is_not_shown(make_study, run_study, caplog):
    running = run_study(make_study(**SHORT))
    person = running.join()
    first, second = (running.store.study.path_of(trial.shown[0]) for trial in person.plan[:2])
    original = first.read_bytes()
    first.write_bytes(second.read_bytes())
    assert person.request("GET", "api/trials/1/stimuli/0").status_code == 409
    assert "tell the researcher" in person.request("GET", "api/trials/1/stimuli/0").text
    assert f"{first.name} has changed" in caplog.text
    private = {"Authorization": f"Bearer {running.token}"}
    assert first.name in running.client.get("researcher", headers=private).text
    first.write_bytes(original)
    assert person.request("GET", "api/trials/1/stimuli/0").content == original
    assert first.name not in running.client.get("researcher", headers=private).text


def test_mistimed_trials_are_no_progress(make_study, run_study, database_url):
    once = {"collection__judgments": 1, "collection__close_when_done": True}
    running = run_study(make_study(**SHORT | once | {"trials__per_block": 36}), database_url)
    running.join().finish(frames_dropped=1)
    progress = summarise(running.store)
    assert (progress.share_done, progress.unusable["faulty_timing"]) == (0, 36)
    running.join().finish()
    assert summarise(running.store).share_done == 1
    assert running.join().started.status_code == 409


def test_what_nobody_can_tell_is_given_up_and_named(make_study, run_study, edit):
    once = {"collection__judgments": 1, "collection__close_when_done": True}
    running = run_study(make_study("label", labelled=False, **once))
    for _ in range(3):
        running.join().finish(lambda trial: 2 * (trial.item < 9))
    progress = summarise(running.store)
    assert (progress.share_done, progress.items_done) == (27 / 36, 27)
    assert [name[:9] for name in progress.given_up] == [f"secret_0{n}" for n in range(9)]
    assert "gave up on 9 images" in as_researcher(running, "researcher").text
    assert running.join().started.status_code == 409
    edit(running.folder, "judgments = 1", "judgments = 4")
    assert run_study(running.folder).join().started.status_code == 200


def test_erasing_an_observer_erases_their_other_versions(make_study, run_study, edit, database_url):
    folder = make_study(**SHORT)
    run_study(folder, database_url).join(recruiter_id="A1").answer(1)
    edit(folder, "\nversion = 1", "\nversion = 2")
    running = run_study(folder, database_url)
    running.join(recruiter_id="other").answer(1)
    running.join().answer(1)
    observer = running.join(recruiter_id="a1").started.json()["observer"]
    deleted = delete_participant(folder, observer, database=database_url)
    assert (deleted.sessions, deleted.trials) == (2, 1)
    with running.store.database.reading() as connection:
        left = connection.scalars(sa.text("SELECT recruiter_id FROM sessions"))
        assert set(left) == {"other", None}


def test_an_erasure_that_a_reader_holds_up_says_so(make_study, run_study, run_cli, monkeypatch):
    monkeypatch.setattr(database, "_WAIT_FOR_READERS_MS", 10)
    running = run_study(make_study(**SHORT))
    running.join(recruiter_id="to-be-forgotten").answer(1)

    def on_disk():
        return b"".join(path.read_bytes() for path in running.folder.glob("*.sqlite*"))

    with closing(sqlite3.connect(running.folder / "study.sqlite")) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM sessions").fetchall()
        result = run_cli("study", "delete", running.folder, "to-be-forgotten")
        assert (result.exit_code, "Erased" in result.output) == (3, False)
        assert "not finished" in result.output
    assert b"to-be-forgotten" in on_disk()
    assert "now finished" in run_cli("study", "delete", running.folder, "to-be-forgotten").output
    assert b"to-be-forgotten" not in on_disk()


def test_the_page_and_the_export_agree_on_who_left(make_study, run_study):
    running = run_study(make_study(**SHORT, collection__abandon_minutes=5))
    for name, minutes in (("gone", 6), ("here", 4)):
        running.store.clock = lambda minutes=minutes: time.time() - 60 * minutes
        running.join(recruiter_id=name).answer(1)
    running.store.clock = time.time
    on_page = {row.recruiter_id: row.state for row in summarise(running.store).participants}
    exported = running.identified().set_index("recruiter_id")["session_state"].to_dict()
    assert on_page == exported == {"gone": "abandoned", "here": "active"}


def test_participant_and_researcher_see_one_accuracy(make_study, run_study):
    running = run_study(make_study(**SHORT | {"trials__per_block": 24}))
    person = running.join()
    answered = {trial.item for trial in person.plan[:10]}
    result = person.finish(lambda t: t.answers.index(t.truth) if t.item in answered else None)
    assert (result["score"], result["unscored"]) == (1, 14)
    assert summarise(running.store).participants[0].accuracy == 1


def test_downloads_and_exports_name_their_version(make_study, run_study, run_cli, edit, tmp_path):
    folder = make_study(**SHORT)
    run_study(folder).join().finish()
    edit(folder, "\nversion = 1", "\nversion = 2")
    running = run_study(folder)
    output = run_cli("study", "export", folder, "--out", tmp_path / "t.csv").output
    assert "from version 1 of the design" in output
    assert "is at version 2" in output
    links = re.findall(r'href="(researcher/trials.*?)"', as_researcher(running, "researcher").text)
    downloads = [as_researcher(running, link) for link in links]
    assert [d.headers["content-disposition"][-6:-1] for d in downloads] == ["2.csv", "1.csv"]
    assert downloads[1].text == (tmp_path / "t.csv").read_text()
    assert as_researcher(running, "researcher/trials.csv?version=7").status_code == 404


def never_ready(links):
    raise AssertionError("It started.")


def test_a_read_only_file_is_refused_at_the_start(make_study, run_study, read_only_sqlite):
    folder = make_study(**SHORT)
    run_study(folder)
    read_only_sqlite(folder)
    with pytest.raises(InputError, match="readonly database"):
        serve_study(folder, port=0, on_ready=never_ready)


def test_a_role_that_cannot_store_answers_is_refused(make_study, run_study, postgres_url):
    folder, role = make_study(**SHORT), f"reader_{time.time_ns()}"
    with run_study(folder, postgres_url).store.database.writing() as connection:
        connection.exec_driver_sql(f"CREATE ROLE {role} LOGIN")
        connection.exec_driver_sql(f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}")
        connection.exec_driver_sql(f"REVOKE INSERT ON trials FROM {role}")
    url = postgres_url.replace("//limen@", f"//{role}@")
    with pytest.raises(InputError, match="permission denied for table trials"):
        serve_study(folder, port=0, database=url, on_ready=never_ready)


def test_a_wrong_token_is_told_so(make_study, run_study):
    client = run_study(make_study(**SHORT)).client
    assert "not this study" in client.get("researcher?token=wrong").text
    assert "not this study" not in client.get("researcher").text


def test_several_workers_are_refused_on_windows(make_study, monkeypatch):
    folder = make_study(**SHORT)
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(InputError, match="On Windows"):
        serve_study(folder, jobs=4, database="postgresql:///study", on_ready=never_ready)
