"""Labelling the in-house sample: by its page, again with --force, and in the browser."""

import html
import json
import queue
import re
import shlex
import signal
import stat
import subprocess
import sys
import tarfile
import threading
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import httpx
import pandas as pd
import pytest
import uvicorn

from limen.errors import InputError
from limen.labelling import Question, resumes_sample, withdraw_from_sample
from limen.labelling._sample_rows import left_out_labels
from limen.protect import Event, Project
from limen.workflows import map_labels, new_labelling_study, sample_for_labelling, serve_sample

QUESTIONS = """
[[questions]]
name = "smile"
text = "A <b id=injected>smile</b>?"
choices = ["yes", "no"]

[[questions]]
name = "signs"
text = "Which signs?"
kind = "several"
choices = ["yawn", "nod"]
"""


def test_doing_as_the_page_says_leads_to_a_release(drawn_faces, tmp_path, run_cli, read):
    options = "--keep", "smile", "--hide", "glasses", "--person", "person", "--jobs", 1
    said = run_cli("label", "sample", drawn_faces / "images", *options, "--out", tmp_path / "a s")
    page, table = (tmp_path / "a s/sample.html").read_text(), read(tmp_path / "a s/labels.csv")
    truth = read(drawn_faces / "labels.csv").set_index("image")
    for column in re.findall(r"<li><code>(\w+)</code>", page):
        table.loc[:99, column] = truth[column][table["image"][:100]].to_numpy()
    table.to_csv(tmp_path / "a s/labels.csv", index=False)
    check, protect = map(html.unescape, re.findall(r'<pre class="command">(.*)</pre>', page))
    assert check in said.output
    assert run_cli(*shlex.split(check)[1:], "--jobs", 1).exit_code == 0
    assert run_cli(*shlex.split(protect)[1:], "--jobs", 1, "--rank", 1).exit_code in (0, 3)
    assert len(read(tmp_path / "a s-protected/key.csv")) == 240


def test_force_keeps_the_labels(drawn_faces, tmp_path, read):
    asked = {"count": 5, "out": tmp_path / "s", "jobs": 1}
    first = sample_for_labelling(drawn_faces / "images", keep="smile", **asked)
    table = read(first.labels).assign(remark="")
    table.loc[:4, ["smile", "remark"]] = ["yes", "007"]
    table.to_csv(first.labels, index=False, sep=";")
    for labels in (None, first.labels):
        sample_for_labelling(
            drawn_faces / "images", keep="smile", labels=labels, force=True, **asked
        )
        again = read(first.labels).set_index("image")
        kept = again.loc[table["image"][:5], ["sample", "smile", "remark"]]
        assert (len(again), kept.to_numpy().tolist()) == (240, [["", "yes", "007"]] * 5)


@pytest.fixture
def serving():
    """Return a function that runs `label sample --serve`, and gives its link and its process."""

    @contextmanager
    def serve(*arguments):
        command = [sys.executable, "-m", "limen", "label", "sample", *arguments, "--serve"]
        with subprocess.Popen(
            [*command, "--jobs", "1"], stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                yield (
                    next(line.split()[1] for line in server.stdout if line.startswith("Open")),
                    server,
                )
            finally:
                server.kill()

    return serve


def unpacked(release, folder):
    """Return a sample that an earlier release drew, and of which two rows are filled in."""
    with tarfile.open(
        Path(__file__).parents[1] / f"fixtures/half-done-{release}.tar.xz"
    ) as fixture:
        fixture.extractall(folder, filter="data")
    return folder / "sample"


@contextmanager
def served_here(sample):
    """Serve in this process, and yield a client that has the link's session."""
    links, servers, run = queue.Queue(), [], uvicorn.Server.run
    with patch.object(
        uvicorn.Server, "run", lambda self, *a: (servers.append(self), run(self, *a))
    ):
        thread = threading.Thread(
            target=serve_sample,
            args=[sample],
            kwargs={"port": 0, "on_ready": links.put},
            daemon=True,
        )
        thread.start()
        address, key = links.get(timeout=60).split("#")
        with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
            client.headers["Authorization"] = f"Bearer {key}-1"
            client.get("api/study").raise_for_status()
            try:
                yield client
            finally:
                servers[0].should_exit = True
                thread.join()


def at_file(page, place):
    page.wait_for_selector(f"#labelling[data-ready=true] #place:text('{place} of')")


@pytest.mark.slow
def test_the_sample_behaves_as_a_study_does(serving, drawn_faces, browser, tmp_path, read):
    (tmp_path / "q.toml").write_text(QUESTIONS)
    options = drawn_faces / "images", "--questions", tmp_path / "q.toml", "--count", "3"
    page, name = browser.new_page(), "=می\u200cخواهم 👩\u200d🔬"

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    with serving(*options, "--out", tmp_path / "s") as (link, _):
        assert link.startswith("http://127.0.0.1:")
        page.goto(link)
        page.click("#instructions .primary")
        at_file(page, 1)
        assert page.locator("#injected").count() == 0
        # The last 1 corrects a tick, and is no part of a name.
        press("2", "2", "1", "1", "Enter")
        page.keyboard.insert_text(name)
        page.dblclick("#next")
        at_file(page, 2)
        page.wait_for_selector("#saved:text('Saved')")
    press("c", "n", "Enter", "Enter")  # The server has been killed.
    with serving(*options, "--out", tmp_path / "s") as (again, server):
        assert again == link
        page.wait_for_selector("#saved:text('Saved')")
        page = browser.new_page()
        page.goto(link)
        page.click("#instructions .primary")
        at_file(page, 3)
        server.send_signal(signal.SIGINT)
        assert ("limen protect" in server.stdout.read(), server.wait()) == (True, 0)
    table = read(tmp_path / "s/labels.csv")[["smile", "signs", "person"]]
    assert table[:3].to_numpy().tolist() == [["no", "nod", f"'{name}"], ["", "none", ""], [""] * 3]
    assert not (tmp_path / "s/.serving").exists()


@pytest.mark.parametrize(("release", "answered"), [("5f91871", [1, 2]), ("693f3d9", [1, 2, 3, 4])])
def test_a_half_done_sample_of_an_earlier_release_goes_on(tmp_path, read, release, answered):
    sample = unpacked(release, tmp_path)
    before = read(sample / "labels.csv")
    with served_here(sample) as client:
        session = client.get("api/session").json()
        assert (session["answered"], session["answers"]["1"]["choice"]) == (answered, 1)
        third = 1 + len(session["trials"]) // 2
        shown = client.get(f"api/trials/{third}/stimuli/0").content
        client.put(f"api/trials/{third}", json={"choice": 0, "revision": 1}).raise_for_status()
    assert shown == (sample / "images/0003.png").read_bytes()
    before.loc[2, "smile"] = "yes"
    assert read(sample / "labels.csv").equals(before)


def test_nothing_is_shown_without_the_link_or_called_saved_without_the_table(tmp_path, read):
    sample, answer = unpacked("693f3d9", tmp_path), {"choice": 0, "revision": 1}
    with served_here(sample) as client:
        stranger = {"Authorization": f"Bearer {'a' * 40}"}
        assert client.put("api/session", json={}, headers=stranger).status_code == 409
        assert client.get("api/trials/1/stimuli/0", headers=stranger).status_code == 401
        (sample / "labels.csv").rename(tmp_path / "moved.csv")
        assert client.put("api/trials/7", json=answer).status_code == 503
        (tmp_path / "moved.csv").rename(sample / "labels.csv")
        assert client.put("api/trials/7", json=answer).json()["stored"]
    assert read(sample / "labels.csv")["smile"][2] == "yes"
    assert stat.S_IMODE(sample.stat().st_mode) == 0o700


def test_a_sample_with_other_questions_is_refused(tmp_path, run_cli):
    sample = unpacked("693f3d9", tmp_path)
    asked = {"keep": (), "questions": tmp_path / "questions.toml", "left_out": False}
    (tmp_path / "questions.toml").write_text(
        QUESTIONS.replace("A <b id=injected>smile</b>?", "A smile?")
    )
    assert resumes_sample(tmp_path / "originals", sample, **asked)
    (tmp_path / "questions.toml").write_text(QUESTIONS.replace("nod", "blink"))
    for other in (("--keep", "tired"), ("--questions", tmp_path / "questions.toml")):
        said = run_cli(
            "label", "sample", tmp_path / "originals", *other, "--serve", "--out", sample
        )
        assert (said.exit_code, "other questions" in said.output) == (2, True)


def test_a_withdrawn_person_leaves_a_sample_that_goes_on(tmp_path, read):
    sample = unpacked("693f3d9", tmp_path)
    kept = (sample / "images/0002.png").read_bytes()
    assert withdraw_from_sample(sample, person="ann", images=["04.png"], dry_run=True) == 2
    with served_here(sample) as client:
        assert withdraw_from_sample(sample, person="ann", images=["04.png"]) == 2
        assert client.get("api/trials/1/stimuli/0").status_code != 200
    left = b"".join(path.read_bytes() for path in sample.rglob("*") if path.is_file())
    assert not re.search(rb"Ann\b|\b0[46]\.png", left)
    assert sorted(path.name for path in (sample / "images").iterdir()) == ["0002.png", "0004.png"]
    assert read(sample / "labels.csv").iloc[0, :3].tolist() == ["1", "11.png", "yes"]
    with served_here(sample) as client:
        assert client.get("api/trials/1/stimuli/0").content == kept


def test_a_project_gives_its_people_and_questions(release_copy, tmp_path, read):
    questions = [Question("tired", "How tired?", ["1", "2", "3"], "scale")]
    with pytest.raises(InputError, match="needs --keep or --questions"):
        sample_for_labelling(release_copy, out=tmp_path / "s")
    new_labelling_study(release_copy, questions=questions, out=tmp_path / "study", jobs=1)
    drawn = sample_for_labelling(release_copy, count=12, out=tmp_path / "s", jobs=1)
    table, key = read(drawn.labels), read(release_copy / "key.csv")
    assert (drawn.columns, table["person"][:12].nunique()) == (("tired",), 12)
    assert len(table.merge(key, on=["image", "person"])) == len(key)


def test_labels_of_left_out_faces_join_the_map(release_copy, tmp_path, read):
    key = read(release_copy / "key.csv")
    key[3:].to_csv(release_copy / "key.csv", index=False)
    rows = key[:3].assign(cause="no blend shows it", face=1).drop(columns="released")
    rows.loc[2, "person"] = ""  # A bystander.
    rows.to_csv(release_copy / "left_out.csv", index=False)
    drawn = sample_for_labelling(release_copy, keep="tired", left_out=True, out=tmp_path / "s")
    table = read(drawn.labels)
    assert sorted(table["image"]) == list(key["image"][:2])
    table.loc[0, "tired"] = "yes"
    table.to_csv(drawn.labels, index=False, sep=";")
    pd.DataFrame({"image": key["released"][3:5], "label": "no"}).to_csv(
        tmp_path / "v.csv", index=False
    )
    mapped = map_labels(release_copy, tmp_path / "v.csv", target="tired", out=tmp_path / "m.csv")
    assert read(mapped.path)[["image", "person", "tired"]].to_numpy().tolist() == [
        *([image, person, "no"] for image, person in key[["image", "person"]][3:5].to_numpy()),
        [table["image"][0], table["person"][0], "yes"],
    ]


def test_left_out_stretches_keep_their_own_labels_under_any_spelling(release_copy, tmp_path, read):
    sample = unpacked("693f3d9", tmp_path)
    record = json.loads((sample / "sample.json").read_text()) | {"source": "left out"}
    (sample / "sample.json").write_text(json.dumps(record | {"fields": record["fields"][:1]}))
    rows = "image,cause,start_s,end_s,face,person\na.mp4,waits,0,2.5,1,p\na.mp4,waits,2.5,5,1,p\n"
    (release_copy / "left_out.csv").write_text(rows)
    Project.open(release_copy).record(Event("sample", folder=str(sample)))
    (sample / "labels.csv").write_text("Image;Start s;Smile\na.mp4;0;\na.mp4;2,5;yes\n")
    found = left_out_labels(Project.open(release_copy))
    assert found[["start_s", "smile"]].to_numpy().tolist() == [[2.5, "yes"]]
    (sample / "labels.csv").write_text("image,smile\na.mp4,yes\n")
    with pytest.raises(InputError, match="start_s"):
        left_out_labels(Project.open(release_copy))


def test_a_withdrawal_from_a_sample_that_was_cut_short_can_be_run_again(tmp_path):
    sample = unpacked("693f3d9", tmp_path)
    with (
        patch("limen.labelling._sample_folder.save_record", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        withdraw_from_sample(sample, person="Ann")
    withdraw_from_sample(sample, person="Ann")
    assert json.loads((sample / "sample.json").read_text())["files"] == [
        "0002.png",
        "0003.png",
        "0004.png",
    ]
