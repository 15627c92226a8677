"""Answers outlive the server: kills, failed commits, backups and later releases of Limen."""

import io
import secrets
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import pandas as pd
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from study_kills import STAIRCASES, UNLIMITED, kill_repeatedly

from limen.errors import InputError
from limen.study._storage.database import open_database
from limen.study._storage.schema import metadata
from limen.workflows._measure.study import delete_participant, export_study

FIRST_RELEASE = Path(__file__).parents[1] / "fixtures" / "study-v1"


def without_ids(path):
    """Return the columns that an export of an earlier release shares with today's."""
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    return table.drop(columns=[*table.filter(like="recruiter"), "consent"], errors="ignore")


@pytest.mark.parametrize(
    "design",
    [{}, {"staircases": STAIRCASES}, {"paradigm": "label"}],
    ids=["fixed", "staircases", "labelling"],
)
def test_kills_under_load_lose_and_double_nothing(make_study, database_url, design):
    folder = make_study(**UNLIMITED, **design)
    acknowledged, corrections, lost, doubled = kill_repeatedly(folder, database_url, 6)
    assert bool(corrections) == ("paradigm" in design)
    assert acknowledged + corrections >= 30
    assert (lost, doubled) == (0, 0)


def test_an_answer_that_cannot_be_committed_is_not_acknowledged(make_study, run_study):
    running = run_study(make_study())
    person, engine = running.join(), running.store.database.engine

    def full_disk(_connection):
        raise sa.exc.OperationalError("COMMIT", None, OSError("disk is full"))

    sa.event.listen(engine, "commit", full_disk)
    assert person.answer(1, 0).status_code == 503
    sa.event.remove(engine, "commit", full_disk)
    assert person.request("GET", "api/session").json()["answered"] == []
    assert person.answer(1, 1).status_code == 200
    assert list(running.export()["response"]) == ["nonface"]


def test_several_workers_share_one_postgresql(make_study, postgres_url, run_cli):
    folder = make_study("label", trials__per_block=9, trials__practice=0)
    assert "need PostgreSQL" in run_cli("study", "serve", folder, "--jobs", 2).output
    command = [sys.executable, "-m", "limen", "study", "serve", folder, "--port", "0"]
    command += ["--jobs", "2", "--database", postgres_url, "--show-token"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        address, researcher = (server.stdout.readline().split()[-1] for _ in range(2))
        # Every request comes on a new connection, which either worker may take.
        client = httpx.Client(headers={"Connection": "close"}, trust_env=False, timeout=60)

        def take_part(_):
            own = {"Authorization": f"Bearer {secrets.token_hex(24)}"}
            client.put(f"{address}api/session", json={}, headers=own).raise_for_status()
            for number in (*range(1, 10), 9):
                client.put(f"{address}api/trials/{number}", json={"choice": 0}, headers=own)
            client.post(f"{address}api/finish", headers=own).raise_for_status()

        try:
            with client, ThreadPoolExecutor(8) as pool:
                list(pool.map(take_part, range(8)))
                download = client.get(researcher.replace("?", "/trials.csv?")).text
        finally:
            server.terminate()
    assert list(pd.read_csv(io.StringIO(download))["image"].value_counts()) == [2] * 36


def test_a_backup_taken_while_serving_restores(make_study, run_study, tmp_path):
    running = run_study(make_study())
    person = running.join()
    person.answer(1)
    skipped = shutil.ignore_patterns("study.sqlite*")
    copy = shutil.copytree(running.folder, tmp_path / "restored", ignore=skipped)
    with closing(sqlite3.connect(running.folder / "study.sqlite")) as live:
        live.execute("VACUUM INTO ?", [str(copy / "study.sqlite")])
    person.answer(2)
    own = {"Authorization": f"Bearer {person.token}"}
    assert run_study(copy).client.get("api/session", headers=own).json()["answered"] == [1]


def test_a_study_of_the_first_release_exports_and_resumes(run_study, tmp_path):
    """The fixture's answers were scripted. It is never to be made anew."""
    running = run_study(shutil.copytree(FIRST_RELEASE, tmp_path / "study"))
    expected = pd.read_csv(FIRST_RELEASE / "trials.csv", dtype=str, keep_default_na=False)
    pd.testing.assert_frame_equal(running.identified()[expected.columns], expected)

    running.client.headers["Authorization"] = f"Bearer {'b' * 32}"
    assert running.client.get("api/session").json()["answered"] == [1]
    for number in (2, 3):
        running.client.get(f"api/trials/{number}/stimuli/0").raise_for_status()
        running.client.put(f"api/trials/{number}", json={"choice": 0})
    assert running.client.post("api/finish").json()["others"] == 1


def test_a_half_done_session_on_postgresql_goes_on_after_the_upgrade(
    run_study, postgres_url, tmp_path
):
    """Release 5f91871 served this study to scripted observers. It is never to be made anew."""
    import psycopg

    with zipfile.ZipFile(FIRST_RELEASE.with_name("session-v1-postgresql.zip")) as fixture:
        fixture.extractall(tmp_path / "old")
    with psycopg.connect(postgres_url.replace("+psycopg", "")) as connection:
        connection.execute((tmp_path / "old" / "dump.sql").read_text())
    before = without_ids(tmp_path / "old" / "trials.csv").to_csv()
    running = run_study(tmp_path / "old" / "study", postgres_url)
    running.export()
    assert without_ids(tmp_path / "old" / "trials.csv").to_csv() == before

    running.client.headers["Authorization"] = f"Bearer {'b' * 48}"
    assert running.client.get("api/session").json()["answered"] == [1, 2, 3, 4]
    for number in range(5, 9):
        running.client.get(f"api/trials/{number}/stimuli/0").raise_for_status()
        running.client.put(f"api/trials/{number}", json={"choice": 0}).raise_for_status()
    assert running.client.post("api/finish").json()["others"] == 1
    assert len(running.join().plan) == 8
    running.export()
    after = without_ids(tmp_path / "old" / "trials.csv").to_csv()
    assert after.startswith(before.replace(",active", ",finished"))
    assert after.count("\n") == before.count("\n") + 4


@pytest.mark.parametrize("release", ["5f91871", "693f3d9"])
def test_a_half_done_labelling_study_goes_on_with_corrections(
    run_study, database_url, tmp_path, release
):
    """Each release served these studies to scripted observers. They are never to be made anew."""
    with tarfile.open(FIRST_RELEASE.with_name(f"half-done-{release}.tar.xz")) as fixture:
        fixture.extractall(tmp_path, filter="data")
    name = "postgres" if database_url else "sqlite"
    if database_url:
        import psycopg

        with psycopg.connect(database_url.replace("+psycopg", "")) as connection:
            connection.execute((tmp_path / "dump.sql").read_text())
    running, before = (
        run_study(tmp_path / name, database_url),
        without_ids(tmp_path / f"{name}.csv"),
    )
    running.export()
    assert without_ids(tmp_path / "trials.csv").equals(before)

    running.client.headers["Authorization"] = f"Bearer {'b' * 48}"
    session = running.client.get("api/session").json()
    assert 0 < len(session["answers"]) < len(session["trials"])
    other = 1 - session["answers"]["1"]["choice"]
    correction = running.client.put("api/trials/1", json={"choice": other, "revision": 1})
    assert correction.json()["stored"]
    for number, trial in enumerate(running.store.find("b" * 48).plan, start=1):
        if number not in session["answered"]:
            answer = {"choice": None, "ticked": [0]} if trial.several else {"choice": 0}
            running.client.put(f"api/trials/{number}", json=answer | {"revision": 1})
    running.client.post("api/finish").raise_for_status()
    running.client.post("api/more").raise_for_status()
    after = running.export().merge(before, on=["observer", "trial"], how="left")
    assert len(after) == 2 * len(session["trials"])
    assert (after["response_x"] != after["response_y"])[after["response_y"].notna()].sum() == 1
    assert len(running.store.find("b" * 48).plan) > len(session["trials"])


def test_a_staircase_of_format_2_exports_and_resumes(run_study, tmp_path):
    """The fixture's answers were scripted. It is never to be made anew."""
    shutil.unpack_archive(FIRST_RELEASE.with_name("session-v2.zip"), tmp_path / "old")
    before = without_ids(tmp_path / "old" / "trials.csv").to_csv()
    running = run_study(tmp_path / "old" / "study")
    running.export()
    after = without_ids(tmp_path / "old" / "trials.csv").to_csv()
    assert after.replace(",abandoned", ",active") == before
    running.client.headers["Authorization"] = f"Bearer {'b' * 48}"
    assert running.client.get("api/session").json()["answered"] == [1, 2]
    for number in range(3, 7):
        running.client.get(f"api/trials/{number}/stimuli/0").raise_for_status()
        running.client.put(f"api/trials/{number}", json={"choice": 0}).raise_for_status()
    running.client.post("api/finish").raise_for_status()
    assert list(running.export()["session_state"]) == ["finished"] * 12


def test_an_old_study_on_a_read_only_disk_still_exports(tmp_path, read_only_sqlite):
    folder = shutil.copytree(FIRST_RELEASE, tmp_path / "study")
    read_only_sqlite(folder)
    exported = export_study(folder, out=tmp_path / "t.csv").path
    assert without_ids(exported).equals(without_ids(FIRST_RELEASE / "trials.csv"))
    with pytest.raises(InputError, match="readonly"):
        delete_participant(folder, pd.read_csv(exported)["observer"][0])


def test_a_database_of_a_later_release_is_refused(tmp_path):
    folder = shutil.copytree(FIRST_RELEASE, tmp_path / "study")
    with closing(sqlite3.connect(folder / "study.sqlite", isolation_level=None)) as database:
        database.execute("UPDATE alembic_version SET version_num = 'v99'")
    with pytest.raises(InputError, match="newer Limen"):
        export_study(folder, out=tmp_path / "t.csv")


def test_the_migrations_build_the_declared_tables(tmp_path, database_url):
    with open_database(tmp_path, None, database_url, create=True) as db, db.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
