"""Labelling the in-house sample: by its page, again with --force, and in the browser."""

import html
import re
import shlex
import signal
import subprocess
import sys

import httpx
import pytest

from limen.workflows import sample_for_labelling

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
def served(drawn_faces, tmp_path):
    (tmp_path / "q.toml").write_text(QUESTIONS)
    command = [sys.executable, "-m", "limen", "label", "sample", drawn_faces / "images", "--serve"]
    command += ["--questions", tmp_path / "q.toml", "--count", "2", "--out", tmp_path / "s"]
    with subprocess.Popen([*command, "--jobs", "1"], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield next(line.split()[1] for line in server.stdout if line.startswith("Open")), server
        finally:
            server.kill()


def test_the_sample_is_labelled_in_the_browser(served, browser, tmp_path, read):
    (address, server), page = served, browser.new_page()
    assert address.startswith("http://127.0.0.1:")
    page.goto(address)
    page.wait_for_function("document.querySelector('#shown img').naturalWidth > 0")
    assert page.locator("#injected").count() == 0
    for key in ("2", "2", "1", "Enter", *"=ann", "Enter", "1"):
        page.keyboard.press(key)
    page.wait_for_selector("text=2 of 2 · saved")
    page.reload()
    page.wait_for_selector("text=2 of 2")
    table = read(tmp_path / "s/labels.csv")[["smile", "signs", "person"]]
    assert table[:3].to_numpy().tolist() == [["no", "yawn|nod", "'=ann"], ["yes", "", ""], [""] * 3]

    with httpx.Client(trust_env=False) as client:
        assert client.get(address.rsplit("/", 2)[0] + "/images/1").status_code == 404
        assert client.get(address, headers={"Host": "example.org"}).status_code == 400
    (tmp_path / "s/labels.csv").rename(tmp_path / "moved.csv")
    page.keyboard.press("1")
    page.wait_for_selector("text=The answer on 2 was not saved")
    (tmp_path / "moved.csv").rename(tmp_path / "s/labels.csv")
    server.send_signal(signal.SIGINT)
    assert ("limen protect" in server.stdout.read(), server.wait()) == (True, 0)
