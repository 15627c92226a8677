"""A labeller's session on the server: corrections, more work, invitations and withdrawn files."""

import random
import re
import stat
import subprocess
import sys

import pandas as pd
import pytest

from limen.errors import InputError
from limen.study import new_study_from_table, withdraw_from_study
from limen.study._design.plan import Trial
from limen.study._monitoring.progress import summarise
from limen.study._server.answers import SentAnswer, trial_row
from limen.study._storage.store import Session
from limen.workflows import annotate, export_study, invite_to_study, rehearse_study

from .taking_part import QUICK, TIMED

LABEL = QUICK | {"paradigm": "label", "labelled": False, "trials__per_block": 12}


def label_all(person, choice=0):
    for number in range(1, len(person.plan) + 1):
        person.request("PUT", f"api/trials/{number}", json={"choice": choice, "revision": 1})
    return person.request("POST", "api/finish").raise_for_status().json()


def test_the_highest_revision_stands_in_whatever_order_they_come(
    make_study, run_study, database_url
):
    running = run_study(make_study(**LABEL), database_url)
    person = running.join()
    sent = [(1, 0), (3, 1), (2, 2), (3, 1), (3, 0)]
    stored = [person.answer(1, choice, revision=n).json()["stored"] for n, choice in sent]
    assert stored == [True, True, False, True, False]
    assert list(running.export()["response"]) == ["no"]


def test_a_timed_answer_cannot_be_changed(make_study, run_study):
    person = run_study(make_study(**LABEL | TIMED)).join()
    person.answer(1, 0)
    assert person.answer(1, 1, revision=1).status_code == 422
    assert person.request("POST", "api/more").status_code == 404


def test_one_person_can_label_everything_once_and_settles_nothing(
    make_study, run_study, database_url
):
    running = run_study(make_study(**LABEL, collection__lead=2), database_url)
    person = running.join(recruiter_id="keen")
    while label_all(person)["more"]:
        for _ in range(2):  # A request that is repeated adds nothing more.
            person.request("POST", "api/more").raise_for_status()
        assert set(running.identified()["finished"]) == {"true"}
    assert running.export()["image"].is_unique
    progress = summarise(running.store)
    assert (progress.trials, progress.items_done, len(progress.participants)) == (36, 0, 1)


def test_a_correction_after_the_end_unsettles_a_file(make_study, run_study):
    until = {"collection__lead": 2, "collection__close_when_done": True, "trials__per_block": 36}
    running = run_study(make_study(**LABEL | until))
    first, second = running.join(), running.join()
    label_all(first)
    assert "come back in 20 minutes" in running.join().started.text
    label_all(second)
    assert "all the participants" in running.join().started.text
    second.answer(1, 1, revision=2)
    assert [trial.item for trial in running.join().plan] == [second.plan[0].item]


def test_a_recruiter_pays_for_one_session(make_study, run_study):
    paid = {"recruitment__recruiter": "prolific", "recruitment__completion_code": "C"}
    person = run_study(make_study(**LABEL, **paid)).join(recruiter_id="a")
    assert not label_all(person)["more"]
    assert person.request("POST", "api/more").status_code == 409


def test_only_the_invited_start_and_under_their_own_names(make_study, run_study, run_cli):
    running, name = run_study(make_study(**LABEL)), "می\u200cخواهم 👩\u200d🔬"
    said = run_cli("study", "invite", running.folder, "007", name).output
    keys = re.findall(r"#(\w+)", said)
    assert keys[0] in invite_to_study(running.folder, [" 007"])["007"]
    assert stat.S_IMODE((running.folder / "invitations.csv").stat().st_mode) == 0o600
    assert running.join(recruiter_id="007").started.status_code == 409
    for key in keys:
        running.join(token=f"{key}-1", recruiter_id="another").answer(1)
    assert running.join(token=f"{keys[0]}-again").started.status_code == 409
    assert list(running.identified()["recruiter_id"]) == ["007", name]
    assert rehearse_study(running.folder, observers=1).trials == 12


def test_withdrawn_files_go_from_a_running_study_and_the_answers_stay(
    make_study, run_study, run_cli, database_url
):
    running = run_study(make_study(**LABEL), database_url)
    person = running.join()
    person.answer(1)
    person.answer(2)
    gone = [person.plan[0].image, person.plan[2].image]
    assert withdraw_from_study(running.folder, [*gone, "elsewhere.png"]) == sorted(gone)
    assert run_cli("study", "withdraw", running.folder, gone[0]).exit_code == 0
    assert len(list((running.folder / "stimuli").iterdir())) == 34
    assert person.request("GET", "api/trials/3/stimuli/0").status_code == 404
    assert person.answer(4).json()["withdrawn"] == [1, 3]
    for number in range(5, 13):
        person.answer(number)
    person.request("POST", "api/finish").raise_for_status()
    assert len(running.export()) == 11

    restarted = run_study(running.folder, database_url)
    later = {trial.image for _ in range(6) for trial in restarted.join().plan}
    assert (len(later), later & {*gone}, summarise(restarted.store).n_items) == (34, set(), 34)


def test_ids_go_only_to_the_file_for_payment(make_study, run_study, tmp_path):
    running = run_study(make_study(**LABEL))
    label_all(running.join(recruiter_id="paid-in-full"))
    running.join(recruiter_id="left").answer(1)
    private = {"Authorization": f"Bearer {running.token}"}
    done = export_study(running.folder, out=tmp_path / "t.csv")
    download = running.client.get("researcher/trials.csv", headers=private).text
    assert "paid-in-full" not in download + done.path.read_text()
    rows = pd.read_csv(done.payment)[["recruiter_id", "finished", "trials"]]
    assert rows.to_numpy().tolist() == [["paid-in-full", True, 12], ["left", False, 1]]
    assert "paid-in-full" in running.client.get("researcher/payment.csv", headers=private).text
    assert running.client.get("researcher/payment.csv").status_code == 401
    assert export_study(running.folder, out=tmp_path / "u.csv", anonymous=True).payment is None


def test_each_persons_consent_text_is_recorded(make_study, run_study, edit, tmp_path):
    folder = make_study(**LABEL, consent="The first wording.")
    run_study(folder).join().answer(1)
    edit(folder, "first wording", "second wording")
    run_study(folder).join().answer(1)
    done = export_study(folder, out=tmp_path / "t.csv")
    agreed = pd.read_csv(done.path).merge(pd.read_csv(done.consent), on="consent")
    assert list(agreed["text"]) == ["The first wording.", "The second wording."]


def test_a_study_is_never_given_a_second_database(make_study, run_study, tmp_path):
    elsewhere, here = make_study(**LABEL), make_study(**LABEL)
    run_study(elsewhere, f"sqlite:///{tmp_path / 'a.sqlite'}")
    with pytest.raises(InputError, match=r"give that again.*a\.sqlite"):
        run_study(elsewhere)
    run_study(here).join().answer(1)
    with pytest.raises(InputError, match="without --database"):
        run_study(here, f"sqlite:///{tmp_path / 'b.sqlite'}")
    assert not (elsewhere / "study.sqlite").exists()


@pytest.mark.slow
def test_the_token_stays_out_of_a_log(make_study):
    folder = make_study(**LABEL)
    command = [sys.executable, "-m", "limen", "study", "serve", folder, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        logged = server.stdout.readline() + server.stdout.readline()
        server.terminate()
    assert "researcher-token.txt" in logged
    assert (folder / "researcher-token.txt").read_text().strip() not in logged


@pytest.mark.parametrize(
    ("asked_ms", "frames", "hertz", "shown_ms", "is_ok"),
    [
        (50, 3, 60, 50.1, True),
        (10, 1, 60, 16.7, True),
        (100, 3, 30, 100, True),
        (50, 7, 144, 48.6, True),
        (50, 1, 13, 77, False),
        (50, 2, 30, 66.7, False),
        (10, 1, 20, 50, False),
        (50, 3, 60, 66, False),
        (50, 3, 60, None, False),
    ],
)
def test_timing_is_ok_only_if_the_milliseconds_are(asked_ms, frames, hertz, shown_ms, is_ok):
    session = Session(1, 1, "p", None, [Trial(0, "main", 1, asked_ms, "a", "", [0], ["x"], True)])
    answer = SentAnswer(choice=0, frames_shown=frames, refresh_hz=hertz, shown_ms=shown_ms)
    assert trial_row(session, 1, answer, 0)["timing_ok"] is is_ok


@pytest.mark.parametrize("kind", ["scale", "several"])
def test_the_page_and_annotate_flag_the_same_people(sources, run_study, tmp_path, kind):
    names = sorted(path.name for path in (sources / "images").iterdir())
    steps = {name: number % 5 for number, name in enumerate(names)}
    table = pd.DataFrame({"image": names, "role": ["catch"] * 15 + ["main"] * 21})
    table["truth"] = table["image"][:15].map(lambda name: "vwxyz"[steps[name]])
    settings = {"questions": [{"name": "q", "text": "?", "kind": kind, "choices": list("vwxyz")}]}
    files = {name: sources / "images" / name for name in names}
    running = run_study(
        new_study_from_table("label", table, files, out=tmp_path / "s", settings=settings).folder
    )
    rng = random.Random(0)
    people = {
        "exact": lambda step: step,
        "exact too": lambda step: step,
        "a step high": lambda step: min(4, step + 1) if kind == "scale" else step,
        "unsure": lambda step: rng.choice([step, step, 5]),
        "random": lambda step: rng.randrange(5),
        "constant": lambda step: 2,
    }
    for name, choose in people.items():
        person = running.join(recruiter_id=name)
        for number, trial in enumerate(person.plan, start=1):
            choice = choose(steps[trial.image])
            is_tick = kind == "several" and choice < 5
            person.answer(
                number, **{"choice": None, "ticked": [choice]} if is_tick else {"choice": choice}
            )
    rows = summarise(running.store).participants
    assert {row.recruiter_id for row in rows if row.flags} == {"random", "constant"}
    assert [row.troubles for row in rows] == [[]] * 6
    assert rows[-1].accuracy == 1
    running.export()
    result = annotate(tmp_path / "trials.csv", out=tmp_path / "votes")
    in_report = result.tables["observers"].set_index("observer")["flags"].to_dict()
    assert in_report == {row.observer: "; ".join(row.flags) for row in rows}
    assert len(result.tables["labels"]) == 36
