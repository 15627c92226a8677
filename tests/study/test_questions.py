"""Several questions about each stimulus: the study file, the answers, the export and the page."""

import re

import pandas as pd
import pytest

from limen.errors import InputError
from limen.study._design.study import load_study
from limen.study._folder import new_study_from_table
from limen.study._monitoring.progress import summarise
from limen.workflows._measure.study import rehearse_study

from .taking_part import QUICK, TIMED, begin, number_of, shown_in

QUESTIONS = [
    {"name": "eyes", "text": "Are the eyes open?", "choices": ["open", "closed"]},
    {"name": "wears", "text": "What is worn?", "kind": "several", "choices": ["hat", "a|b", "tie"]},
    {"name": "tired", "text": "How tired?", "kind": "scale", "choices": [1, 2, 3]},
]
TWO = QUICK | {"trials__per_block": 2, "labelled": False}


@pytest.fixture
def gold_study(sources, tmp_path):
    def make(**columns):
        names = ["secret_01.png", "secret_02.png", "secret_04.png"]
        table = pd.DataFrame({"image": names, "role": ["practice", "catch", "main"], **columns})
        files = {name: sources / "images" / name for name in names}
        settings = {"questions": QUESTIONS, "display.gap_ms": 0}
        out = tmp_path / "gold"
        return new_study_from_table("label", table, files, out=out, settings=settings, jobs=1)

    return make


def test_each_answer_is_a_row(make_study, run_study, database_url):
    running = run_study(make_study("label", **TWO, questions=QUESTIONS), database_url)
    person = running.join()
    answers = [(1, {}), (None, {"ticked": [2, 1]}), (2, {}), (2, {}), (None, {"ticked": []})]
    for number, (choice, more) in enumerate([*answers, (None, {})], start=1):
        person.answer(number, choice, **more).raise_for_status()
    table = running.export()
    assert list(table["question"]) == ["eyes", "wears", "tired"] * 2
    assert list(table["question_kind"]) == ["single", "several", "scale"] * 2
    assert list(table["response"]) == ["closed", '"a|b"|tie', "3", "cannot tell", "none", ""]
    assert list(table["alternatives"][:3]) == ["open|closed", 'hat|"a|b"|tie', "1|2|3"]
    assert list(table["image"].value_counts(sort=False)) == [3, 3]
    assert max(summarise(running.store).coverage) == 1


def test_an_answer_of_the_wrong_kind_is_refused(make_study, run_study):
    person = run_study(make_study("label", **TWO, questions=QUESTIONS)).join()
    wrong = [(1, None, [0]), (1, 3, None), (2, 0, None), (2, None, [3]), (2, 3, [0])]
    for number, choice, ticked in wrong:
        assert person.answer(number, choice, ticked=ticked).status_code == 422
    assert person.answer(2, 3).status_code == 200


def test_a_single_question_keeps_the_usual_columns(make_study, run_study):
    def columns(**settings):
        running = run_study(make_study("label", **TWO, **settings))
        running.join().answer(1, None)
        return list(running.export())

    assert columns(questions=QUESTIONS[:1]) == columns() == columns(questions=QUESTIONS[1:2])[:-2]


def test_gold_answers_are_by_question_and_stay_on_the_server(gold_study, run_study):
    study = gold_study(truth_eyes=["", "Closed", ""], truth_wears=["tie | hat", "None", ""])
    running = run_study(study.folder)
    person = running.join()
    replies = [
        person.answer(number, **{"choice": None, "ticked": []} if trial.several else {}).json()
        for number, trial in enumerate(person.plan, start=1)
    ]
    assert replies.pop(1) == {"stored": True, "right_ticked": [0, 2]}
    assert replies == [{"stored": True}] * 8
    table = running.export()
    assert list(table["truth"][table["phase"] == "catch"]) == ["closed", "none", ""]
    assert list(table["truth"][:3]) == ["", "hat|tie", ""]
    assert "truth_eyes" not in table
    assert rehearse_study(study.folder, observers=3).trials == 27


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"truth_wears": ["hat|cap", "", ""]}, "questions.wears.choices: 'hat|cap', the right"),
        ({"truth": ["open", "", ""]}, "by naming it like truth_eyes"),
    ],
)
def test_a_right_answer_that_fits_no_question_is_refused(gold_study, columns, message):
    with pytest.raises(InputError, match=re.escape(message)):
        gold_study(**columns)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('name = "wears"', 'name = "Eyes"', "questions: an entry is repeated"),
        ('"hat"', '"None"', "questions.wears.choices: leave out the choice 'none'"),
        ('kind = "scale"', 'kind = "slider"', "questions.kind: should be 'single'"),
        ('text = "How', 'txet = "How', "Did you mean questions.text?"),
        ("\nduration_ms = 0", "\nduration_ms = 50", "every duration must be 0"),
        ("cannot_tell = true", 'choices = ["a", "b"]', "answers: with [[questions]], leave out"),
    ],
)
def test_a_mistake_in_the_questions_is_named(make_study, edit, old, new, message):
    folder = make_study("label", **TWO, questions=QUESTIONS)
    edit(folder, old, new)
    with pytest.raises(InputError, match=re.escape(message)):
        load_study(folder)


def awaiting(page, counter, question):
    page.wait_for_selector(f"#stage[data-question='{question}'][data-phase=stimulus]")
    return shown_in(page, counter)[0]


def test_questions_follow_under_one_picture_and_survive_a_reload(make_study, run_study, open_page):
    running = run_study(make_study("label", **TIMED | TWO, questions=QUESTIONS))
    page = open_page(running)
    begin(page)
    presses = [(1, 0, ["2"]), (1, 1, ["1", "3", "2", "2", "Enter"]), (1, 2, ["Space"]), (2, 0, "1")]
    seen = []
    for counter, question, keys in presses:
        seen.append(awaiting(page, counter, question))
        for key in keys:
            page.keyboard.press(key)
    awaiting(page, 2, 1)
    fetched = page.evaluate("() => performance.getEntriesByType('resource').map(each => each.name)")
    assert sum("/stimuli/" in address for address in fetched) == 2
    page.reload()
    page.click("#instructions .primary")
    seen.append(awaiting(page, 2, 1))
    page.click("[data-choice='1']")
    page.click("#done")
    seen.append(awaiting(page, 2, 2))
    page.click("[data-choice='0']")
    page.wait_for_selector("#end")
    table = running.export()
    assert list(table["response"]) == ["closed", "hat|tie", "cannot tell", "open", '"a|b"', "1"]
    assert list(table["image"].map(number_of)) == seen
