"""OpenSesame, Gorilla and E-Prime, and the marks and silences of any table of trials."""

import csv
import json

import numpy as np
import pandas as pd
import pytest

from limen.errors import InputError
from limen.trials import TrialFormat, read_trials


def save(file, rows, **options):
    file.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(rows, dtype=object).to_csv(file, index=False, **options)
    return file


def seen(trials, *columns):
    return trials.table[[*columns]].fillna(-1).to_numpy().tolist()


def opensesame(face, key, ms, practice="no", **more):
    """A row as the logger writes it: every variable, in alphabetical order."""
    row = {"face": face, "practice": practice, "subject_nr": 0, "opensesame_version": "4.0.24"}
    row |= {"correct": int(key == "z"), "correct_response": "z", "datetime": "Mon 10:00"}
    row |= {"response_welcome": "space", "response_time_welcome": 4250.2, "mask": "noise.png"}
    for item in ("", "_keyboard"):
        row |= {f"response{item}": key, f"response_time{item}": ms}
    return dict(sorted((row | more).items()))


SESSION = [
    opensesame("p.png", "z", 900, "yes"),
    opensesame("a.png", "z", 512.5),
    opensesame("b.png", "m", 640),
    opensesame("c.png", "None", 2001),
]


def test_opensesame_is_read_as_saved(tmp_path):
    trials = read_trials(save(tmp_path / "subject-0.csv", SESSION, quoting=csv.QUOTE_ALL))
    assert seen(trials, "observer", "image", "response", "rt_ms", "correct") == [
        ["0", "a.png", "z", 512.5, 1],
        ["0", "b.png", "m", 640, 0],
        ["0", "c.png", "", -1, -1],
    ]
    assert (trials.set_aside, trials.conditions) == ({"practice": 1}, ())


def test_opensesame_without_right_answers_has_no_truth(tmp_path):
    rows = [row | {"correct": "undefined", "correct_response": "undefined"} for row in SESSION]
    assert set(read_trials(save(tmp_path / "s.csv", rows)).table["truth"]) == {""}


def test_opensesames_last_response_is_not_taken_for_the_first(tmp_path):
    rated = {"response": 5, "response_sure": 5, "correct": "undefined", "correct_keyboard": 1}
    rows = [row | rated | {"response_time_sure": 300 + n} for n, row in enumerate(SESSION)]
    with pytest.raises(InputError, match="response_keyboard or response_sure could be"):
        read_trials(file := save(tmp_path / "s.csv", rows))
    trials = read_trials(file, TrialFormat(response="response_keyboard"))
    assert seen(trials, "response", "rt_ms")[0] == ["z", 512.5]


def test_runs_that_share_a_number_are_asked_about(tmp_path):
    later = [row | {"datetime": "Tue 9:00"} for row in SESSION]
    save(tmp_path / "lab" / "a" / "subject-0.csv", SESSION)
    save(tmp_path / "lab" / "b" / "subject-0.csv", later)
    for source, column in ((tmp_path / "lab", "file"), (tmp_path / "all.csv", "datetime")):
        save(tmp_path / "all.csv", SESSION + later)
        with pytest.raises(InputError, match=f"add --observer {column}"):
            read_trials(source)
        for observer, count in ((column, 2), ("subject_nr", 1)):
            table = read_trials(source, TrialFormat(observer=observer)).table
            assert table["observer"].nunique() == count


def test_osweb_goes_by_jatos_ids(tmp_path):
    rows = [row | {"response": None} if row["response"] == "None" else row for row in SESSION]
    runs = [{"data": [row | {"jatosStudyResultId": run} for row in rows]} for run in (41, 42)]
    (tmp_path / "results.txt").write_text("\n".join(map(json.dumps, runs)))
    trials = read_trials(tmp_path / "results.txt")
    assert seen(trials, "observer", "response")[2:4] == [["41", ""], ["42", "z"]]


def gorilla(builder, events):
    """Events are: trial, screen, kind, response, picture, and perhaps more columns."""
    names = {
        1: ("Screen Name", "Zone Type", "Face", "ANSWER", "display"),
        2: ("Screen", "Response Type", "Spreadsheet: Face", "Spreadsheet: Answer", "Display"),
    }[builder]
    rows = [
        {"Event Index": index, "Participant Public ID": "BLINDED", "Participant Private ID": who}
        | {"Participant Status": status, "Task Name": "Faces", "Trial Number": trial}
        | {"Response": response, "Reaction Time": 500 + index, "Correct": 0}
        | dict(zip(names, (screen, kind, face, "yes", "trial"), strict=True))
        | dict(*more)
        for who, status in ((7001, "complete"), (7002, "rejected"))
        for index, (trial, screen, kind, response, face, *more) in enumerate(events)
    ]
    return [*rows, {"Event Index": "END OF FILE"}]


EVENTS = {
    1: [
        ("BEGIN TASK", "", "", "", ""),
        (1, "cross", "timelimit_screen", "", "a.png"),
        (1, "face", "content_video", "VIDEO STARTED", "a.png"),
        (1, "face", "response_keyboard", "yes", "a.png", {"Attempt": 1}),
        (1, "face", "timelimit_screen", "", "a.png"),
        (2, "face", "response_keyboard", "no", "b.png", {"Attempt": 1}),
        (2, "face", "response_keyboard", "yes", "b.png", {"Attempt": 2}),
        (3, "face", "timelimit_screen", "", "c.png", {"Timed Out": 1}),
    ],
    2: [
        ("BEGIN", "", "", "BEGIN", ""),
        (1, "cross", "timedOut", "", "a.png"),
        (1, "face", "tooEarly", "no", "a.png"),
        (1, "face", "response", "yes", "a.png"),
        (1, "feedback", "continue", "continue", "a.png"),
        (2, "face", "response", "no", "b.png"),
        (2, "face", "info", "video ended", "b.png"),
        (3, "face", "timedOut", "", "c.png"),
    ],
}


@pytest.mark.parametrize("builder", [1, 2])
@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_gorilla_gives_one_row_a_trial(tmp_path, builder, separator):
    rows = gorilla(builder, EVENTS[builder])
    trials = read_trials(save(tmp_path / "data_exp_1-v1_task-ab.csv", rows, sep=separator))
    assert seen(trials, "observer", "image", "response", "rt_ms", "correct") == [
        ["7001", "a.png", "yes", 503, 1],
        ["7001", "b.png", "no", 505, 0],
        ["7001", "c.png", "", -1, -1],
    ]
    assert (trials.set_aside["rejected"], sum(trials.set_aside.values())) == (8, len(rows) - 3)


def test_gorillas_two_questions_are_not_pooled(tmp_path):
    screens = (("face", "yes"), ("sure", "5"))
    events = [(n, name, "response", said, f"{n}.png") for n in (1, 2) for name, said in screens]
    with pytest.raises(InputError, match='--where "screen=face"'):
        read_trials(file := save(tmp_path / "g.csv", gorilla(2, events)))
    assert (
        seen(read_trials(file, TrialFormat(where={"screen": "face"})), "response") == [["yes"]] * 2
    )


def test_eprimes_log_is_named_and_its_export_is_read_in_milliseconds(tmp_path):
    log = "*** Header Start ***\r\nSubject: 1\r\n*** Header End ***\r\n\tLevel: 2\r\n"
    (tmp_path / "log.txt").write_text(log, "utf-16")
    with pytest.raises(InputError, match=r"E-Prime's raw log.*E-DataAid"):
        read_trials(tmp_path / "log.txt")
    (tmp_path / "export.txt").write_text(
        "faces.emrg2\nSubject\tRunning\tImage\tProbe.CRESP\tProbe.RESP\tProbe.RT\n"
        "1\tPracList\tp.bmp\tf\tf\t900\n1\tList1\ta.bmp\tf\tj\t512\n1\tList1\tb.bmp\tj\t\t0\n",
        "utf-16",
    )
    trials = read_trials(tmp_path / "export.txt")
    assert seen(trials, "response", "truth", "rt_ms") == [["j", "f", 512], ["", "j", -1]]


def plain(tmp_path, layout=None, **columns):
    table = {"observer": "ann", "image": ["a.png", "b.png", "c.png"], "response": "yes"} | columns
    return read_trials(save(tmp_path / "t.csv", table), layout)


@pytest.mark.parametrize(
    ("column", "cells", "cause"),
    [
        ("ASSIGNMENT:status", ["APPROVED", "SUBMITTED", "REJECTED"], "rejected"),
        ("Status", ["APPROVED", "AWAITING REVIEW", "RETURNED"], "returned"),
        ("practice", ["no", "", "Yes"], "practice"),
        ("isPractice", ["False", "False", "True"], "practice"),
        ("block", ["1", "2", "practice_1"], "practice"),
        ("exclude", ["0", "0", "1"], "excluded"),
    ],
)
def test_marked_rows_are_set_aside_unless_asked_for(tmp_path, column, cells, cause):
    trials = plain(tmp_path, **{column: cells})
    assert (seen(trials, "image"), trials.set_aside) == ([["a.png"], ["b.png"]], {cause: 1})
    asked = plain(tmp_path, TrialFormat(where={column: cells[2]}), **{column: cells})
    assert seen(asked, "image") == [["c.png"]]


@pytest.mark.parametrize("word", ["timeout", "TIMED OUT", "no response", "[]"])
def test_a_time_out_is_no_class(tmp_path, word):
    assert seen(plain(tmp_path, response=["yes", "no", word]), "response")[2] == [""]


@pytest.mark.parametrize("word", ["None", "-99", "missing"])
def test_a_word_that_could_be_an_answer_is_asked_about(tmp_path, word):
    said = ["yes", "no", word]
    with pytest.raises(InputError, match=f"line 4.*--no-answer={word}"):
        plain(tmp_path, response=said)
    assert plain(tmp_path, TrialFormat(no_answer=[word]), response=said).table["response"][2] == ""
    listed = TrialFormat(answers={name: name for name in said})
    assert list(plain(tmp_path, listed, response=said).table["response"]) == said


def test_json_in_an_answer_is_never_a_class(tmp_path):
    cells = ['{"choices": ["yes"]}', '["yes"]', "no"]
    assert list(plain(tmp_path, response=cells).table["response"]) == ["yes", "yes", "no"]
    with pytest.raises(InputError, match="line 2: 'response' holds JSON with several values"):
        plain(tmp_path, response='{"choice": "yes", "ms": 51}')


@pytest.mark.parametrize("other", ["Ann\u00a0Lee", "Ann  Lee", "Ann Lee\u200b", "ann lee"])
def test_one_observer_is_not_two(tmp_path, other):
    table = plain(tmp_path, observer=["Ann Lee", other, "Ann Lee"]).table
    assert set(table["observer"]) == {"Ann Lee"}


def test_the_person_in_the_picture_is_not_taken_for_the_observer(tmp_path):
    table = {"subject": [1, 2], "rater": "ann", "image": ["a.png", "b.png"], "response": "yes"}
    with pytest.raises(InputError, match="subject or rater could be the observer"):
        read_trials(save(tmp_path / "t.csv", table))


def test_a_signature_makes_no_new_image(tmp_path):
    images = [f"https://host/a.png?signature={n}" for n in range(3)]
    assert plain(tmp_path, image=images).table["image"].nunique() == 1


def test_a_copy_of_a_file_counts_once(tmp_path):
    plain(tmp_path)
    (tmp_path / "t (1).csv").write_bytes((tmp_path / "t.csv").read_bytes())
    assert len(read_trials(tmp_path).table) == 3


def test_jatos_runs_are_different_people(tmp_path):
    def run(seed):
        times = np.random.default_rng(seed).integers(300, 900, 2).tolist()
        shown = {"trial_type": "image-keyboard-response", "stimulus": "a.png", "response": "f"}
        return json.dumps([shown | {"trial_index": n, "rt": ms} for n, ms in enumerate(times)])

    for name, text in {"1": run(1), "2": run(2) + run(3)}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "data.txt").write_text(text)
    assert read_trials(tmp_path).table["observer"].nunique() == 3
