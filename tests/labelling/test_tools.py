"""To Label Studio, CVAT and MTurk, and back. The labellers here are scripted."""

import json
import zipfile
from xml.etree import ElementTree

import httpx
import numpy as np
import pandas as pd
import pytest

from limen.errors import InputError
from limen.study._design.study import load_study
from limen.study._monitoring.rehearsal import serving_in_thread
from limen.study._server.serve import open_store
from limen.trials import Question, file_name, read_answers, read_questions
from limen.workflows import (
    annotate,
    export_for_labelling,
    map_labels,
    new_labelling_study,
    withdraw,
)

ANSWER = ["image", "observer", "label"]
SMILE = {"question": "Is this person smiling?", "choices": ["yes", "no"]}
SEVERAL = [
    Question("smile", "A <b>smile</b> & $teeth?", ["yes", "no"]),
    Question("signs", "Which signs?", ["yawn", "nod|tilt"], "several"),
    Question("tired", "How tired?", ["1", "2", "3", "4", "5"], "scale"),
]


@pytest.fixture
def key(release_copy, read):
    return read(release_copy / "key.csv").set_index("released")["image"]


def done(who, cancelled=False, **chosen):
    result = [
        {"from_name": name, "type": "choices", "value": {"choices": choices}}
        for name, choices in chosen.items()
    ]
    return {"completed_by": who, "was_cancelled": cancelled, "lead_time": 2.5, "result": result}


def save(path, content):
    path.write_text(json.dumps(content))
    return path


@pytest.mark.parametrize("tool", ["label-studio", "cvat"])
def test_a_project_holds_the_release_and_nothing_private(release_copy, tmp_path, key, tool):
    made = export_for_labelling(release_copy, to=tool, questions=SEVERAL, out=tmp_path / "p")
    files = {path.name: path.read_bytes() for path in made.folder.rglob("*") if path.is_file()}
    assert all(files[name] == (release_copy / "release" / name).read_bytes() for name in key.index)
    secret = (release_copy / "secret.txt").read_bytes()
    for private in (b"_neutral", b"_smiling", secret, bytes(tmp_path)):
        assert private not in b"".join(files.values())
    if tool == "cvat":
        assert "signs (several): none" in [
            each["name"] for each in json.loads(files["labels.json"])
        ]
    else:
        texts = [e.get("value") for e in ElementTree.fromstring(files["config.xml"]).iter("Header")]
        assert texts[0] == "A <b>smile</b> & $\u2060teeth?"


def test_an_export_has_the_gate_of_a_study(release_copy, tmp_path, run_cli):
    report = json.loads((release_copy / "report.json").read_text())
    save(release_copy / "report.json", report | {"verdict": "inconclusive"})
    out = tmp_path / "project"
    command = "label", "export", release_copy, "--to", "cvat", "--out", out
    command += "--question", "Smile?", "--choices", "yes,no"
    assert (run_cli(*command).exit_code, out.exists()) == (2, False)
    assert run_cli(*command, "--override", "Board approval 12").exit_code == 0
    for record in (
        out / "release.json",
        release_copy / "history.json",
        release_copy / "report.html",
    ):
        assert "Board approval 12" in record.read_text()
    (out / "inside.csv").write_text("private")
    assert "inside.csv" in run_cli(*command, "--override", "again", "--force").stderr


def test_withdraw_names_the_exports_that_it_cannot_reach(release_copy, drawn_faces, tmp_path):
    export_for_labelling(release_copy, to="cvat", out=tmp_path / "early", **SMILE)
    gone = withdraw(release_copy, "007", labels=drawn_faces / "labels.csv")
    assert any(str(tmp_path / "early") in line for line in gone.not_undone)
    export_for_labelling(release_copy, to="cvat", out=tmp_path / "early", force=True, **SMILE)
    left = {path.name for path in (tmp_path / "early/images").iterdir()}
    assert (len(left), left.isdisjoint(gone.files)) == (238, True)


def test_a_study_keeps_its_gold_answers_from_the_browser(release_copy, drawn_faces, tmp_path, read):
    gold = read(drawn_faces / "labels.csv").head(6).assign(tired="2", signs="none")
    gold.to_csv(tmp_path / "gold.csv", index=False)
    asked = {"questions": SEVERAL, "gold": tmp_path / "gold.csv", "jobs": 1}
    made = new_labelling_study(release_copy, out=tmp_path / "s", **asked)
    with (
        open_store(load_study(tmp_path / "s"), None) as store,
        serving_in_thread(store, "a-token-for-the-tests") as address,
        httpx.Client(base_url=address, trust_env=False) as client,
    ):
        client.headers["Authorization"] = f"Bearer {'b' * 48}"
        trials = client.put("api/session", json={}).raise_for_status().json()["trials"]
    stimuli = read(tmp_path / "s/stimuli.csv").query("role == 'catch'")
    assert (made.gold, sorted(stimuli["truth_smile"])) == (6, sorted(gold["smile"]))
    assert len(trials) == 3 * (33 + 5)
    assert len({str(trial | {"question": 0}) for trial in trials}) == 1


def test_a_study_says_what_the_release_shows(release_copy, tmp_path, run_cli):
    options = (
        "--question",
        "Eyes shut?",
        "--choices",
        "yes,no",
        "--out",
        tmp_path / "s",
        "--jobs",
        1,
    )
    made = run_cli("label", "study", release_copy, *options)
    assert "The release shows 'smile'. It was made to show nothing else" in made.stdout


def test_a_labelling_study_can_stop_when_settled(release_copy, tmp_path, run_cli):
    options = "--question", "A smile?", "--choices", "yes,no", "--stop-when-settled", "--jobs", 1
    run_cli("label", "study", release_copy, *options, "--out", tmp_path / "study")
    collection = load_study(tmp_path / "study").settings.collection
    assert (collection.lead, collection.judgments, collection.close_when_done) == (2, 7, True)


@pytest.mark.parametrize(
    "address",
    [
        "/data/upload/3/1a2b3c4d-{}",
        "/data/local-files/?d=files%2F{}",
        "https://bucket.example/a/{}?X-Amz-Signature=ab/c.png",
        "C:\\work\\{}",
    ],
)
def test_a_tools_names_are_matched(release_copy, tmp_path, key, read, address):
    name = key.index[0]
    (tmp_path / "plain.csv").write_text(f"image,label\n{address.format(name)},yes\n")
    task = {"data": {"image": address.format(name)}, "annotations": [done(1, choice=["yes"])]}
    for source in (tmp_path / "plain.csv", save(tmp_path / "export.json", [task])):
        table = read(map_labels(release_copy, source, out=tmp_path / "o.csv", force=True).path)
        assert table[["image", "label"]].to_numpy().tolist() == [[key[name], "yes"]]
    assert file_name("/data/upload/3/1a2b3c4d-my%20cat.jpg") == "my cat.jpg"


def test_skips_renames_and_other_releases_are_counted_and_never_labelled(
    release_copy, tmp_path, key, run_cli, read
):
    a, b, c = key.index[:3]
    tasks = [
        {"data": {"image": a}, "annotations": [done(1, q=["yes"]), done(2, True, q=["no"])]},
        {"data": {"image": b}, "annotations": [done(1), done(2, q=["no"])]},
        {"data": {"image": c}, "annotations": [], "predictions": [done(0, q=["yes"])]},
        {"data": {"image": "renamed.png"}, "annotations": [done(1, q=["yes"])]},
    ]
    out = tmp_path / "o.csv"
    result = run_cli("label", "map", release_copy, save(tmp_path / "e.json", tasks), "--out", out)
    assert result.exit_code == 3
    assert read(out)[ANSWER].to_numpy().tolist() == [[key[a], "1", "yes"], [key[b], "2", "no"]]
    for said in (
        "Tasks that a labeller skipped: 1.",
        "left 'q' blank: 1.",
        "Files that nobody answered: 1.",
        "renamed.png: not in the key",
        "no label yet: 238.",
    ):
        assert said in result.output
    with pytest.raises(InputError, match="another release's labels"):
        map_labels(release_copy, save(tmp_path / "f.json", tasks[3:]), out=tmp_path / "p.csv")
    (tmp_path / "cut.json").write_text(json.dumps(tasks)[:90])
    with pytest.raises(InputError, match=r"cut\.json: cut short"):
        map_labels(release_copy, tmp_path / "cut.json", out=tmp_path / "p.csv")


def test_several_questions_give_a_column_each(release_copy, drawn_faces, tmp_path, key, read):
    export_for_labelling(release_copy, to="label-studio", questions=SEVERAL, out=tmp_path / "p")
    tasks = json.loads((tmp_path / "p/tasks.json").read_text())[:2]
    tasks[0]["annotations"] = [
        done(1, smile=["yes"], signs=["nod|tilt", "yawn"], tired=["1"]),
        done(2, smile=["yes"], signs=["yawn", "nod|tilt"], tired=["2"]),
        done(3, smile=["no"], signs=["yawn"], tired=["5"]),
    ]
    tasks[1]["annotations"] = [done(1, smile=["cannot tell"], signs=["none"], tired=["4"])]
    result = annotate(save(tmp_path / "e.json", tasks), out=tmp_path / "v", method="majority")
    people = drawn_faces / "labels.csv"
    table = read(map_labels(release_copy, result.out, people=people, out=tmp_path / "o.csv").path)
    assert list(table.pop("person")) == list(table["image"].str[:3])
    table = table.set_index("image")
    first, second = (table.loc[key[file_name(task["data"]["image"])]] for task in tasks)
    assert list(table)[:3] == ["smile", "signs", "tired"]
    assert list(first[:3]) == ["yes", 'yawn|"nod|tilt"', "2"]
    assert list(second[:3]) == ["", "none", "4"]
    assert (first["signs:yawn"], float(first["tired.mean"])) == ("yes", pytest.approx(8 / 3))
    assert result.summary["questions"]["smile"]["agreement"] == pytest.approx(1 / 3)
    again = annotate(result.out / "answers.csv", out=tmp_path / "w", method="majority")
    pd.testing.assert_frame_equal(again.tables["labels"], result.tables["labels"])


def test_cvat_keeps_each_labellers_tags_apart(release_copy, tmp_path, key, read):
    export_for_labelling(release_copy, to="cvat", out=tmp_path / "p", **SMILE)
    (tmp_path / "back").mkdir()
    names = sorted(key.index)
    for who, tags in {"anna": [["yes"], ["no"], ["yes", "no"]], "ben": [["no"], []]}.items():
        root = ElementTree.parse(tmp_path / "p/annotations.xml").getroot()
        assignee = ElementTree.SubElement(root.find("meta/task"), "assignee")
        ElementTree.SubElement(assignee, "username").text = who
        for image, labels in zip(root.iter("image"), tags, strict=False):
            image.extend(ElementTree.Element("tag", label=label) for label in labels)
        with zipfile.ZipFile(tmp_path / "back" / f"task_{len(who)}.zip", "w") as archive:
            archive.writestr("annotations.xml", ElementTree.tostring(root))
    mapped = map_labels(release_copy, tmp_path / "back", target="smile", out=tmp_path / "o.csv")
    assert set(map(tuple, read(mapped.path)[["image", "observer", "smile"]].to_numpy())) == {
        (key[names[0]], "anna", "yes"),
        (key[names[0]], "ben", "no"),
        (key[names[1]], "anna", "no"),
    }
    assert "Answers to 'label' that contradict themselves: 1." in mapped.notes


@pytest.mark.parametrize(
    ("columns", "yes", "no"),
    [
        (["Answer.smile"], ["yes"], ["no"]),
        (["Answer.category.label"], ["yes"], ["no"]),
        (["Answer.smile.no", "Answer.smile.yes"], ["false", "true"], ["true", "false"]),
        (["Answer.taskAnswers"], ['[{"s":{"yes":true,"no":false}}]'], ['[{"s":{"no":true}}]']),
    ],
)
def test_an_mturk_batch_comes_back(release_copy, tmp_path, key, read, columns, yes, no):
    note, url = "BatchId:1;OriginalHitTemplateId:2;", f"https://bucket.example/{key.index[0]}"
    header = ["HITId", "RequesterAnnotation", "WorkerId", "AssignmentStatus", "WorkTimeInSeconds"]
    rows = [
        ["H1", note, "A1", "Approved", 9, url, *yes],
        ["H1", note, "A2", "Submitted", 7, url, *no],
        ["H1", note, "A3", "Rejected", 1, url, *no],
    ]
    text = pd.DataFrame(rows, columns=[*header, "Input.image_url", *columns]).to_csv(index=False)
    # MTurk's header ends with two names that its rows have no cells for.
    (tmp_path / "batch.csv").write_text(text.replace("\n", ",Approve,Reject\n", 1))
    mapped = map_labels(release_copy, tmp_path / "batch.csv", out=tmp_path / "o.csv")
    expected = [[key.iloc[0], "A1", "yes"], [key.iloc[0], "A2", "no"]]
    assert read(mapped.path)[ANSWER].to_numpy().tolist() == expected
    assert mapped.notes == ("Assignments that were rejected: 1.",)
    assert annotate(tmp_path / "batch.csv", out=tmp_path / "v").summary["labels"]["tied"] == 1


def test_a_hit_of_several_pictures_pairs_answers_by_number(tmp_path):
    (tmp_path / "batch.csv").write_text(
        "WorkerId,Input.image1,Input.image2,Answer.smile2,Answer.smile1,Answer.comment\n"
        "A1,a.png,b.png,no,yes,nice\nA1,c.png,d.png,yes,no,\n"
    )
    table = read_answers(tmp_path / "batch.csv").table
    assert list(table["image"] + table["response"]) == [
        "a.pngyes",
        "b.pngno",
        "c.pngno",
        "d.pngyes",
    ]


def test_gold_measures_the_labels_and_finds_the_guesser(
    release_copy, drawn_faces, tmp_path, key, read
):
    from sklearn.metrics import cohen_kappa_score

    truth = read(drawn_faces / "labels.csv").set_index("image")["smile"]
    truth.head(40).to_csv(tmp_path / "gold.csv")
    gold = {"gold": tmp_path / "gold.csv", "target": "smile"}
    made = export_for_labelling(
        release_copy, to="label-studio", out=tmp_path / "p", **SMILE, **gold
    )
    tasks = json.loads((tmp_path / "p/tasks.json").read_text())[: made.gold_within]
    originals = [key[file_name(task["data"]["image"])] for task in tasks]
    assert (len(tasks), set(truth.index[:40]) <= set(originals)) == (160, True)
    assert len({task["data"]["questions"] for task in tasks}) == 1
    assert {tuple(task["data"]) for task in tasks} == {("image", "questions")}

    def run(rates, out, **options):
        rng = np.random.default_rng(0)
        flips = {name: rng.random(len(rates)) > rates for name in truth.index}
        for task, name in zip(tasks, originals, strict=True):
            said = np.where((truth[name] == "yes") ^ flips[name], "yes", "no")
            task["annotations"] = [done(who, label=[each]) for who, each in enumerate(said)]
        source = save(tmp_path / "e.json", tasks)
        return annotate(source, out=tmp_path / out, release=release_copy, **gold, **options)

    result = run([0.97, 0.97, 0.95, 0.5], "good", drop_flagged=True)
    assert (result.summary["flagged"], result.summary["observers"]) == (["3"], 3)
    assert result.summary["gold"]["label"]["verdict"] == "good"
    assert "good enough to go on" in (result.out / "report.html").read_text()
    result = run([0.5], "poor")
    outside = result.tables["labels"].set_index("image")["label"].rename(key)[truth.index[:40]]
    found = result.summary["gold"]["label"]
    assert found["kappa"] == pytest.approx(cohen_kappa_score(truth.head(40), outside))
    assert found["verdict"] == "poor"
    truth.head(40).map({"yes": 1, "no": 0}).to_csv(tmp_path / "gold.csv")
    with pytest.raises(InputError, match=r"line 2: '0' is not among the choices"):
        run([0.9], "spelt")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('name = "Eyes"\ntext = "?"\nchoices = ["a", "b"]', "lower-case"),
        ('name = "image"\ntext = "?"\nchoices = ["a", "b"]', "meaning of its own"),
        ('name = "e"\ntext = "?"\nchoices = ["a", "A"]', "repeated"),
        ('name = "e"\ntext = "?"\nchoices = "a,b"', "choices"),
        ('name = "e"\ntext = "?"\nchoices = [1, 2]\ntype = "scale"', "type: no such key"),
        ("name = e", "not valid TOML"),
    ],
)
def test_a_faulty_questions_file_is_explained(tmp_path, text, cause):
    (tmp_path / "q.toml").write_text(f"[[questions]]\n{text}\n")
    with pytest.raises(InputError, match=rf"q\.toml: .*{cause}"):
        read_questions(tmp_path / "q.toml")


def test_a_question_may_have_a_no_break_space_and_a_kind_in_capitals(tmp_path):
    lines = ["[[questions]]", 'name = "a"', 'text = "Fatigué\u00a0?"', 'kind = "Scale"']
    (file := tmp_path / "q.toml").write_text("\n".join([*lines, "choices = [1, 2]"]), "utf-8")
    (question,) = read_questions(file)
    assert (question.text, question.kind) == ("Fatigué\u00a0?", "scale")


def test_a_spreadsheet_comes_back_with_points_and_without_rejected_rows(
    release_copy, tmp_path, key, read
):
    rows = zip(key.index, ["1,25;approved", "2;approved", "3,5;REJECTED"], strict=False)
    (tmp_path / "t.csv").write_text("\n".join(["image;score;status", *map(";".join, rows)]))
    mapped = map_labels(release_copy, tmp_path / "t.csv", out=tmp_path / "o.csv")
    assert sorted(read(mapped.path)["score"]) == ["1.25", "2"]
