"""Staircases: the method against an independent one, and the policy through the real routes."""

import itertools
import json
import re

import numpy as np
import pandas as pd
import pytest
from study_staircase import DURATIONS, simulate

from limen.errors import InputError
from limen.measure import _staircase as method
from limen.study._design.study import load_study
from limen.study._folder import new_study_from_table
from limen.workflows._measure.annotate import annotate
from limen.workflows._measure.study import delete_participant, rehearse_study

from .taking_part import QUICK, begin, number_of, shown_in

NO_EXTRAS = {"trials__practice": 0, "trials__catch": 0}
TWO = [{"name": "a", "trials": 6}, {"name": "b", "trials": 6, "method": "up-down", "down": 2}]


def test_the_posterior_and_the_next_level_are_those_of_questplus():
    questplus = pytest.importorskip("questplus")
    ours, rng = method.Staircase(DURATIONS, guess=1 / 3), np.random.default_rng(0)
    x = ours.to_axis(DURATIONS)
    grid = {"mean": method.THRESHOLDS, "sd": method.SPREADS, "lapse_rate": method.LAPSES}
    theirs = questplus.QuestPlus(
        stim_domain={"intensity": x},
        param_domain=grid | {"lower_asymptote": [1 / 3]},
        prior={"lapse_rate": method.LAPSE_PRIOR},
        outcome_domain={"response": ["right", "wrong"]},
        func="norm_cdf",
        stim_scale="linear",
    )
    shown, correct = [], []
    for _ in range(25):
        position = ours.next_position(ours.posterior(shown, correct), correct)
        assert x[position] == theirs.next_stim["intensity"]
        shown.append(DURATIONS[position])
        correct.append(rng.random() < (0.95 if shown[-1] > 60 else 0.4))
        outcome = {"response": "right" if correct[-1] else "wrong"}
        theirs.update(stim={"intensity": x[position]}, outcome=outcome)
    expected = theirs.posterior.transpose(*grid, ...).to_numpy().ravel()
    np.testing.assert_allclose(ours.posterior(shown, correct), expected, atol=1e-12)
    assert len(set(shown)) > 3


def test_forty_trials_do_as_well_as_eighty_fixed_and_intervals_cover():
    error, coverage = simulate("quest+", 40, 1 / 3, (2, 4), 300)
    assert error <= simulate("fixed", 80, 1 / 3, (2, 4), 300)[0]
    assert 0.92 <= coverage <= 0.98


def test_up_down_follows_its_rule():
    model = method.Staircase([1, 2, 3, 4], guess=0.5, down=2)
    answers = [True, True, False, True, True, True, True, True, True, True, True] + [False] * 4
    walked = [model.next_position(model.prior, answers[:n]) for n in range(len(answers) + 1)]
    assert walked == [3, 2, 1, 2, 2, 1, 1, 0, 0, 0, 0, 0, 1, 2, 3, 3]


def take(person, sees, numbers=None, **fields):
    """Answer rightly where `sees(trial)`, and else wrongly. Return the replies."""
    replies = []
    for number in numbers or range(1, len(person.plan) + 1):
        trial = person.plan[number - 1]
        choice = (trial.answers.index(trial.truth) + (not sees(trial))) % len(trial.answers)
        body = {"choice": choice, "frames_shown": round(trial.duration_ms * 0.06), "refresh_hz": 60}
        body["shown_ms"] = body["frames_shown"] / 0.06
        reply = person.request("PUT", f"api/trials/{number}", json=body | fields)
        replies.append(reply.raise_for_status().json())
    return replies


def test_each_participants_threshold_is_exported(make_study, run_study, database_url):
    staircases = [each | {"trials": 18} for each in TWO]
    running = run_study(make_study(staircases=staircases, trials__practice=1), database_url)
    for name, limit in (("quick", 40), ("slow", 150)):
        take(running.join(recruiter_id=name), lambda trial, limit=limit: trial.duration_ms > limit)
    table = running.identified()
    assert table["phase"].value_counts().to_dict() == {"main": 72, "catch": 8, "practice": 2}
    assert set(table["threshold"][table["phase"] != "main"]) == {""}
    main = table[table["phase"] == "main"]
    assert list(main["staircase_level"]) == list(main["duration_ms"])
    assert max(len(list(run)) for _, run in itertools.groupby(main["staircase"][:36])) <= 2
    ends = ["threshold_low", "threshold", "threshold_high"]
    found = main.drop_duplicates(["recruiter_id", "staircase", *ends]).set_index("recruiter_id")
    assert len(found) == 4
    for name, limit in (("quick", 40), ("slow", 150)):
        for low, value, high in found.loc[name, ends].to_numpy(float):
            assert low < limit < high
            assert value == pytest.approx(limit, rel=0.35)
    page = running.client.get("researcher", headers={"Authorization": f"Bearer {running.token}"})
    assert f"{float(found['threshold'].iloc[0]):.3g} (" in page.text
    delete_participant(running.folder, "quick", database=database_url)
    assert len(running.export()) == 41


@pytest.fixture
def graded(sources, tmp_path):
    """Return a function that makes a study of 12 faces at four levels of blur, and 24 foils."""

    def make(paradigm="present-absent", *, blur=(1, 2, 4, 8), **staircase):
        table = pd.read_csv(sources / "labels.csv").rename(columns={"label": "truth"})
        table["blur"] = ["" if n % 3 else blur[n // 3 % len(blur)] for n in range(36)]
        files = {name: sources / "images" / name for name in table["image"]}
        stated = {"name": "blur", "varies": "blur", "easier": "lower", "trials": 30} | staircase
        settings = {"staircases": [stated], "trials.practice": 2, "trials.match": []}
        out = tmp_path / "graded"
        return new_study_from_table(paradigm, table, files, out=out, settings=settings, jobs=1)

    return make


@pytest.mark.parametrize("paradigm", ["present-absent", "forced-choice"])
def test_a_staircase_runs_over_a_column(graded, run_study, paradigm):
    running = run_study(graded(paradigm).folder)
    take(running.join(), lambda trial: trial.level < 3)
    table = running.export()
    faces = table[table["blur"] != ""]
    main = faces[faces["phase"] == "main"]
    assert list(main["blur"]) == list(main["staircase_level"])
    assert set(faces["blur"][faces["phase"] != "main"]) <= {"1"}
    assert 1.5 < float(main["threshold"].iloc[0]) < 4
    assert main.groupby("blur")["image"].value_counts().groupby("blur").agg(np.ptp).max() <= 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"easier": ""}, 'staircases.blur.easier: say whether a "higher" or a "lower" blur'),
        ({"varies": "fog"}, "stimuli.csv has no condition 'fog'"),
        ({"levels": [1, 2, 3]}, "lacks a main stimulus of each class with blur 3"),
        ({"blur": (1, 2)}, "a staircase has 3 to 100, and blur has 2"),
        ({"blur": (1, 2, "much")}, "'much', the blur of secret_06.bmp, is not a number"),
        ({"where": {"level": "0.7"}}, "no main stimulus of its own has the right answer 'face'"),
        ({"varies": "duration_ms", "levels": [0, 5, 9]}, "a duration lies above 0"),
        ({"trails": 5}, "Did you mean staircases.trials?"),
    ],
)
def test_a_staircase_that_does_not_fit_is_refused(graded, options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        graded(**options)


def test_an_open_trial_shows_nothing_and_a_chosen_one_never_changes(make_study, run_study):
    folder = make_study(staircases=[{"name": "a", "trials": 4}], **NO_EXTRAS)
    running = run_study(folder)
    person = running.join()
    assert person.started.json()["trials"][1:] == [{"block": 1, "open": True}] * 3
    assert person.request("GET", "api/trials/2/stimuli/0").status_code == 409
    assert person.request("PUT", "api/trials/2", json={"choice": 0}).status_code == 409

    # This second server, like another worker, has the session in its cache.
    other, own = run_study(folder).client, {"Authorization": f"Bearer {person.token}"}
    other.get("api/session", headers=own).raise_for_status()
    (reply,), chosen = take(person, lambda _: True, [1]), person.plan[1]
    assert set(reply["next"]) == {"number", "block", "duration_ms", "stimuli"}
    assert take(person, lambda _: True, [1]) == [reply]
    assert take(person, lambda _: False, [1]) == [reply | {"stored": False}]
    assert person.plan[1] == chosen
    image = other.get("api/trials/2/stimuli/0", headers=own).content
    assert image == running.store.study.path_of(chosen.shown[0]).read_bytes()


def test_a_mistimed_trial_teaches_nothing_and_a_time_out_is_an_error(make_study, run_study):
    running = run_study(make_study(staircases=TWO[1:], **NO_EXTRAS))
    person = running.join()
    take(person, lambda _: True, [1], frames_dropped=1)
    assert list(running.export()["threshold"]) == [""]
    take(person, lambda _: True, [2])
    take(person, lambda _: True, [3], choice=None)
    assert [trial.level for trial in person.plan[:4]] == [450, 450, 333, 450]


def test_a_staircase_cannot_be_added_once_answers_have_come(make_study, run_study, edit):
    folder = make_study(trials__present_share=0.5)
    run_study(folder).join().answer(1)
    edit(folder, "[collection]", '[[staircases]]\nname = "a"\n[collection]')
    with pytest.raises(InputError, match=r"\(staircases\).*version = 2"):
        run_study(folder)
    assert "staircase" not in run_study(folder, pilot=True).join().started.text


def test_a_study_of_staircases_closes_with_its_participants(make_study, run_study):
    wanted = {"collection__participants": 1, "collection__close_when_done": True}
    running = run_study(make_study(staircases=TWO, **wanted))
    assert [running.join().started.status_code for _ in range(2)] == [200, 409]


def test_rehearsal_says_how_many_trials_a_precision_needs(run_cli, sources, tmp_path):
    options = "--labels", sources / "labels.csv", "--staircase", "duration_ms", "--jobs", 1
    run_cli("study", "new", "forced-choice", sources / "images", *options, "--out", tmp_path / "s")
    assert load_study(tmp_path / "s").settings.staircases[0].levels == DURATIONS
    options = "--observers", 2, "--precision", 0.2, "--out", tmp_path / "r"
    output = run_cli("study", "rehearse", tmp_path / "s", *options).output
    (needs,) = json.loads((tmp_path / "r" / "report.json").read_text())["staircases"]
    needed, precision = needs["trials_needed"], needs["precision"]
    assert f"For ±20% it needs {needed}." in output
    assert precision[str(needed)] <= 0.2 < precision[str(needed - 5)]
    # The observers who went through the routes bear the forecast out.
    rows = pd.read_csv(tmp_path / "r" / "trials.csv").dropna(subset="threshold")
    reached = (rows["threshold_high"] - rows["threshold_low"]) / 2 / rows["threshold"]
    assert reached.median() == pytest.approx(precision["40"], rel=0.5)
    with pytest.raises(InputError, match="--precision is a share"):
        rehearse_study(tmp_path / "s", precision=20)


def test_the_browser_shows_what_was_chosen_and_resumes(make_study, run_study, open_page):
    staircases = [each | {"trials": 3, "levels": [50, 100, 200]} for each in TWO]
    running = run_study(make_study(**QUICK, staircases=staircases))
    page, seen = open_page(running), []
    begin(page)
    for counter in range(1, 7):
        if counter == 3:
            shown_in(page, counter)
            page.reload()
            page.click("#instructions .primary")
        seen += shown_in(page, counter)
        page.keyboard.press("0" if seen[-1] % 3 else "1")
    page.wait_for_selector("#end")
    table = running.export()
    assert list(table["image"].map(number_of)) == seen
    assert list(table["response"]) == list(table["truth"])
    well_timed = table[table["timing_ok"] == "true"].astype(
        {"shown_ms": float, "duration_ms": float}
    )
    assert list(well_timed["shown_ms"]) == pytest.approx(list(well_timed["duration_ms"]), abs=12)
    assert not page.is_visible("#result")


def test_annotate_reports_each_threshold(make_study, tmp_path):
    folder = make_study(staircases=TWO, **NO_EXTRAS)
    rehearse_study(folder, observers=6, out=tmp_path / "r")
    result = annotate(tmp_path / "r" / "trials.csv", out=tmp_path / "a")
    keys = ["staircase", "observer", "threshold", "threshold_low", "threshold_high"]
    exported = pd.read_csv(tmp_path / "r" / "trials.csv")[keys].drop_duplicates()
    found = pd.read_csv(tmp_path / "a" / "thresholds.csv")
    assert len(found) == len(found.merge(exported)) == 12
    values = found["threshold"][found["staircase"] == "a"]
    first = result.summary["staircases"][0]
    assert (first["low"], first["median"], first["high"]) == pytest.approx(
        values.quantile([0, 0.5, 1])
    )
    assert (
        f"{values.min():.3g} to {values.max():.3g}" in (tmp_path / "a" / "report.html").read_text()
    )
    assert "threshold" not in result.summary["conditions"]


def test_a_threshold_beyond_the_levels_is_marked(make_study, run_study, tmp_path):
    running = run_study(make_study(staircases=[{"name": "a", "trials": 24}], **NO_EXTRAS))
    for limit in (0, 90, 1000):
        take(running.join(), lambda trial, limit=limit: trial.duration_ms > limit)
    page = running.client.get("researcher", headers={"Authorization": f"Bearer {running.token}"})
    assert re.findall(r"beyond the levels: (\w+)", page.text) == ["over", "under"]
    running.export()
    result = annotate(tmp_path / "trials.csv", out=tmp_path / "a")
    found = result.tables["thresholds"].sort_values("threshold")
    assert list(found["beyond_levels"]) == [True, False, True]
    assert (tmp_path / "a" / "report.html").read_text().count("beyond the levels shown") == 2
    assert any("'a' showed: 2." in note for note in result.summary["notes"])
