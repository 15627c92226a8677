"""Labelling tools' exports: who the labeller is, which file is meant, and what may be used."""

import base64
import json

import pandas as pd
import pytest

from limen.errors import InputError
from limen.trials import file_name, read_answers

CLIP = "0123456789abcdef0123.mp4"


def done(choice, who=1, made="2026-01-05T10:00:00.1Z", **more):
    result = [{"from_name": "smile", "type": "choices", "value": {"choices": [choice]}}]
    return {"id": 1, "completed_by": who, "created_at": made, "result": result, **more}


def export(file, *annotations, image="a.png"):
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps([{"data": {"image": image}, "annotations": annotations}]))


def votes(source):
    table = read_answers(source).table
    return sorted(zip(table["observer"], table["image"], table["response"], strict=True))


@pytest.mark.parametrize("times", [["1", "2", "3"], ["1", "1", "1"], [None] * 3])
def test_user_1_of_three_installs_is_three_labellers(tmp_path, caplog, times):
    for name, choice, made in zip("abc", ["yes", "no", "maybe"], times, strict=True):
        export(tmp_path / f"{name}.json", done(choice, made=made))
    assert votes(tmp_path) == [
        ("1 (a.json)", "a.png", "yes"),
        ("1 (b.json)", "a.png", "no"),
        ("1 (c.json)", "a.png", "maybe"),
    ]
    assert "a different person in each" in caplog.text


def test_a_project_exported_again_adds_no_labeller_and_its_later_answer_counts(tmp_path):
    export(tmp_path / "after.json", done("no", updated_at="2026-02-01"), done("yes", who=2))
    export(tmp_path / "before.json", done("yes"))
    (tmp_path / "before (1).json").write_bytes((tmp_path / "before.json").read_bytes())
    (tmp_path / "before.csv").write_text(
        "image,annotation_id,annotator,created_at,lead_time,smile\n"
        'a.png,1,1,2026-01-05T10:00:00.1Z,"2,5",yes\n'
    )
    assert votes(tmp_path) == [("1", "a.png", "no"), ("2", "a.png", "yes")]


def test_an_address_of_mail_is_one_person_in_every_export(tmp_path):
    export(tmp_path / "a.json", done("yes", {"id": 1, "email": "ann@lab.example"}))
    export(tmp_path / "b.json", done("no", {"id": 4, "email": "ann@lab.example"}), image="b.png")
    assert {who for who, *_ in votes(tmp_path)} == {"ann@lab.example"}


def test_a_target_storage_is_read(tmp_path):
    for number, (who, image) in enumerate([(1, "a.png"), (1, "b.png"), (2, "a.png")]):
        saved = done("yes", who, task={"data": {"image": f"s3://bucket/{image}"}})
        (tmp_path / str(number)).write_text(json.dumps(saved))
    (tmp_path / "README").write_text("From the bucket")
    assert [vote[:2] for vote in votes(tmp_path)] == [
        ("1", "a.png"),
        ("1", "b.png"),
        ("2", "a.png"),
    ]
    assert votes(tmp_path / "2") == [("2", "a.png", "yes")]


def test_what_a_reviewer_rejected_is_set_aside(tmp_path):
    reviews = [{"accepted": False, "created_at": "1"}, {"accepted": True, "created_at": "2"}]
    rejected = done("no", 2, last_action="rejected"), done("no", 3, reviews=reviews[:1])
    export(tmp_path / "a.json", done("yes", reviews=reviews), *rejected)
    assert votes(tmp_path) == [("1", "a.png", "yes")]
    assert read_answers(tmp_path).set_aside == {"Answers that a reviewer rejected": 2}


@pytest.mark.parametrize(
    "address",
    [
        "https://host/storage-data/uploaded/?filepath=upload/1/1a2b3c4d-{}",
        "/storage-data/uploaded/?filepath=upload%2F1%2F1a2b3c4d-{}",
        "https://host/data/upload/1/1a2b3c4d-{}",
        "https://host/view.php?size=2&file={}&token=9",
        "gs://bucket/{}?signature=x/y.png",
        "/tasks/7/resolve/?fileuri=",
    ],
)
def test_each_address_gives_its_own_file(tmp_path, address):
    def of(name):
        coded = base64.urlsafe_b64encode(f"s3://bucket/{name}".encode()).decode()
        return address + coded if address.endswith("=") else address.format(name)

    tasks = [{"data": {"image": of(n)}, "annotations": [done("yes")]} for n in ("a.png", "b.png")]
    (tmp_path / "a.json").write_text(json.dumps(tasks))
    assert [image for _, image, _ in votes(tmp_path)] == ["a.png", "b.png"]


def test_an_address_that_names_no_file_keeps_its_query():
    assert file_name("https://host/view?id=1") != file_name("https://host/view?id=2")


def test_two_uploads_of_one_name_are_not_merged(tmp_path):
    uploads = [f"/data/upload/1/{prefix}-frame.png" for prefix in ("1a2b3c4d", "5e6f7a8b")]
    tasks = [{"data": {"image": each}, "annotations": [done("yes")]} for each in uploads]
    (tmp_path / "a.json").write_text(json.dumps(tasks))
    with pytest.raises(InputError, match="Give different files different names"):
        votes(tmp_path)


def cvat_project(file, bodies, *, assignee="", source=f"<source>{CLIP}</source>"):
    who = f"<assignee><username>{assignee}</username></assignee>"
    tasks = "".join(
        f"<task><id>{number}</id><size>10</size><stop_frame>9</stop_frame>{source}{who}"
        f"<created>2026-01-05 10:0{number}</created></task>"
        for number in range(len(bodies))
    )
    meta = f"<meta><project><tasks>{tasks}</tasks></project><dumped>{file.name}</dumped></meta>"
    file.write_text(f"<annotations>{meta}{''.join(bodies)}</annotations>")


BLINKS = [
    '<track task_id="0" label="eyes (spans): shut"><box frame="2"/><box frame="5" outside="1"/></track>',  # noqa: E501
    '<image task_id="1" id="10" name="frame_000000"><tag label="eyes (spans): none"/></image>',
    '<image task_id="2" id="20" name="frame_000000"><tag label="eyes (spans): none"/></image>',
]


def test_three_unassigned_tasks_of_a_clip_are_three_labellers_however_often_exported(tmp_path):
    cvat_project(tmp_path / "a.xml", BLINKS)
    cvat_project(tmp_path / "b.xml", BLINKS)
    assert votes(tmp_path) == [
        ("a.xml, task 0", CLIP, "shut"),
        ("a.xml, task 1", CLIP, "none"),
        ("a.xml, task 2", CLIP, "none"),
    ]


def test_one_assignee_of_three_tasks_of_a_clip_is_asked_about(tmp_path):
    cvat_project(tmp_path / "a.xml", BLINKS, assignee="manager")
    with pytest.raises(InputError, match="Assign each task to its labeller"):
        votes(tmp_path)


def test_a_projects_renumbered_photos_are_the_same_photos(tmp_path):
    bodies = [
        f'<image task_id="{task}" id="{n}" name="{name}{suffix}.png"><tag label="yes"/></image>'
        for task, suffix in enumerate(["", "_1", "_2"])
        for n, name in enumerate(["cat", "dog_7"])
    ]
    cvat_project(tmp_path / "a.xml", ["".join(bodies[n : n + 2]) for n in (0, 2, 4)], source="")
    images = pd.Series([image for _, image, _ in votes(tmp_path)])
    assert images.value_counts().to_dict() == {"cat.png": 3, "dog_7.png": 3}


def test_json_in_a_batchs_answer_is_never_a_class(tmp_path):
    def batch(*cells):
        table = {"WorkerId": ["A", "B"], "Input.image": "a.png", "Answer.smile": cells}
        pd.DataFrame(table).to_csv(tmp_path / "b.csv", index=False)
        return votes(tmp_path)

    assert batch('{"choice": "yes"}', "{}") == [("A", "a.png", "yes")]
    with pytest.raises(InputError, match="JSON with several values"):
        batch('{"choice": "yes", "ms": 51}', "no")
