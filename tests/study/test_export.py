"""What comes out: the trial table, versions of the design, scores and the researcher's figures."""

import csv
import io

import pandas as pd
import pytest

from limen.errors import InputError
from limen.io import read_table
from limen.study._monitoring.progress import summarise
from limen.study._storage import export
from limen.workflows._measure.annotate import annotate
from limen.workflows._measure.study import export_study

SHORT = {"trials__blocks": 1, "trials__per_block": 9, "trials__practice": 0, "trials__catch": 0}


def right(trial):
    return trial.answers.index(trial.truth)


def test_annotate_reads_the_export(make_study, run_study, database_url, tmp_path, monkeypatch):
    monkeypatch.setattr(export, "_ROWS_AT_ONCE", 7)
    running = run_study(make_study(**SHORT), database_url)
    for _ in range(8):
        running.join().finish(lambda trial: right(trial) ^ (trial.item == 5))
    table = running.export()
    assert len(table) == len(table.drop_duplicates(["observer", "trial"])) == 72
    assert set(table["person"][table["image"] == "secret_15.bmp"]) == {"007"}
    download = running.client.get(f"researcher/trials.csv?token={running.token}")
    assert download.text == (tmp_path / "trials.csv").read_text()

    annotate(tmp_path / "trials.csv", out=tmp_path / "annotated")
    images = pd.read_csv(tmp_path / "annotated" / "annotations.csv", index_col="image")
    assert list(images["judgments"]) == [2] * 36
    assert list(images.index[images["correct"] < 2]) == ["secret_05.png"]


def test_a_retried_answer_is_stored_once_and_the_first_stands(make_study, run_study, database_url):
    running = run_study(make_study(**SHORT), database_url)
    person = running.join()
    assert [person.answer(1, choice).status_code for choice in (0, 0, 1)] == [200] * 3
    assert person.request("PUT", "api/session", json={}).json()["answered"] == [1]
    assert list(running.export()["response"]) == ["face"]


def test_trials_that_went_wrong_are_flagged(make_study, run_study):
    running = run_study(make_study(**SHORT))
    person = running.join()
    good = [{}, {"refresh_hz": 144, "frames_shown": 7}, {"refresh_hz": 59.9}]
    bad = [{"frames_shown": 4}, {"frames_dropped": 1}, {"focus_lost": True}, {"repeated": True}]
    for number, seen in enumerate([*good, *bad, {"refresh_hz": None}], start=1):
        person.answer(number, **seen)
    assert list(running.export()["timing_ok"]) == ["true"] * 3 + ["false"] * 5


def test_participants_text_stays_text(make_study, run_study, tmp_path):
    running, name = run_study(make_study(**SHORT)), '=HYPERLINK("x";"é,\')--'
    running.join(recruiter_id=name, recruiter_study="@SUM(1)").answer(1)
    running.export()
    payment = tmp_path / "trials-payment.csv"
    (row,) = csv.DictReader(io.StringIO(payment.read_text("utf-8")))
    assert (row["recruiter_id"], row["recruiter_study"]) == (f"'{name}", "'@SUM(1)")
    assert list(read_table(payment)["recruiter_id"]) == [name]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (("duration_ms = 50", "duration_ms = 100"), "display.duration_ms"),
        (("Did you see", "Was there"), "question"),
        ((",face,", ",nonface,", "stimuli.csv"), "stimuli.csv"),
        (None, "the stimuli's files"),
    ],
)
def test_a_changed_design_is_refused(make_study, run_study, edit, change, named):
    folder = make_study(**SHORT)
    run_study(folder).join().answer(1)
    if change:
        edit(folder, *change)
    else:
        first, second = sorted((folder / "stimuli").iterdir())[:2]
        first.write_bytes(second.read_bytes())
    with pytest.raises(InputError, match=rf"\({named}\).*version = 2"):
        run_study(folder)


def test_versions_and_pilots_are_kept_apart(make_study, run_study, edit, database_url, caplog):
    folder = make_study(**SHORT)
    run_study(folder, database_url)
    edit(folder, "duration_ms = 50", "duration_ms = 33")  # Nobody has answered yet.
    early = run_study(folder, database_url).join()
    early.answer(1)
    edit(folder, "judgments = 50", "judgments = 80")  # No part of the design.
    run_study(folder, database_url, pilot=True).join().answer(1)
    edit(folder, "duration_ms = 33", "duration_ms = 100")
    edit(folder, "\nversion = 1", "\nversion = 2")
    running = run_study(folder, database_url)
    late = running.join()
    late.finish()
    late.token = early.token
    assert late.answer(2).status_code == 200
    assert late.request("GET", "api/trials/3/stimuli/0").status_code == 410

    def summary(**options):
        table = running.export(**options)
        return list(table["design_version"] + "/" + table["duration_ms"])

    assert summary() == ["2/100"] * 9
    assert "Version 1 of the design has 2 more trials" in caplog.text
    assert summary(design_version=1) == ["1/33"] * 2
    assert list(running.export(pilot=True)["design_version"]) == ["1-pilot"]


def test_a_database_serves_one_study(make_study, run_study, tmp_path):
    url = f"sqlite:///{tmp_path}/shared.sqlite"
    run_study(make_study(), url)
    with pytest.raises(InputError, match="a database of its own"):
        run_study(make_study(), url)


def test_export_says_what_is_wrong(make_study, run_cli, tmp_path):
    folder = make_study()

    def message(*options):
        result = run_cli("study", "export", folder, "--out", tmp_path / "t.csv", *options)
        assert result.exit_code == 2
        return result.output

    assert "no answers yet" in message()
    assert "--database takes" in message("--database", "answers.db")
    unreachable = message("--database", f"postgresql://me:hunter2@/x?host={tmp_path}")
    assert "cannot be used" in unreachable
    assert "hunter2" not in unreachable
    (folder / "study.sqlite").write_text("not a database " * 20)
    assert "cannot be used" in message()


def test_export_never_overwrites_the_study(make_study, run_study):
    running = run_study(make_study())
    running.join().answer(1)
    with pytest.raises(InputError):
        export_study(running.folder, out=running.folder / "study.sqlite", force=True)
    assert len(running.export()) == 1


def test_deleting_one_participant_leaves_the_others(make_study, run_study, run_cli, database_url):
    running = run_study(make_study(**SHORT), database_url)
    for name in ("007", "7"):
        running.join(recruiter_id=name).finish()
    command = "study", "delete", running.folder, "007", "--database", database_url or ""
    assert "their 9 trials" in run_cli(*command).output
    assert list(running.identified()["recruiter_id"]) == ["7"] * 9
    assert run_cli(*command).exit_code == 2


def test_the_score_stands_beside_the_others(make_study, run_study, database_url):
    running = run_study(make_study(**SHORT | {"trials__per_block": 12}), database_url)
    running.join().finish()
    running.join().finish(lambda trial: 0)
    result = running.join().finish(lambda trial: 1)
    assert (result["score"], result["others_mean"]) == pytest.approx((2 / 3, (1 + 1 / 3) / 2))
    assert (result["others"], result["others_below"], sum(result["histogram"])) == (2, 1, 2)


def test_without_right_answers_the_score_is_agreement(make_study, run_study, database_url):
    running = run_study(make_study("label", labelled=False), database_url)
    assert running.join().finish(lambda trial: 0)["score"] is None
    result = running.join().finish(lambda trial: int(trial.item < 9))
    assert (result["measure"], result["score"]) == ("agreement", 27 / 36)


def test_the_researcher_sees_coverage_timing_and_flags(make_study, run_study, database_url):
    sizes = {"trials__per_block": 30, "trials__catch": 4, "collection__judgments": 4}
    running = run_study(make_study(**SHORT | sizes), database_url)
    running.join(recruiter_id="careful").finish()
    running.join(recruiter_id="rushed").finish(rt_ms=90)
    running.join(recruiter_id="stalled").finish(frames_dropped=2)
    running.join(recruiter_id="contrary").finish(lambda trial: 1 - right(trial))
    running.join(recruiter_id="waiting")
    progress, table = summarise(running.store), running.export()
    assert {row.recruiter_id: row.flags for row in progress.participants} == {
        "careful": [],
        "rushed": ["very fast"],
        "stalled": [],
        "contrary": ["no better than guessing", "misses catch trials"],
        "waiting": [],
    }
    assert [row.troubles for row in progress.participants if row.troubles] == [
        ["34 mistimed trials"]
    ]
    main = table[table["phase"] == "main"]
    judgments = (main["timing_ok"] == "true").groupby(main["image"]).sum()
    assert progress.coverage == judgments.value_counts().to_dict()
    assert progress.well_timed == (table["timing_ok"] == "true").sum()
    assert (progress.states, progress.share_done) == ({"finished": 4, "active": 1}, 90 / 144)
