"""The pages, as a project lead and an ethics board meet them: on a phone and on paper."""

import json
import re
import shlex
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

from limen import workflows
from limen.audit import render_report, render_summary
from limen.audit._report import next_steps
from limen.report._terms import _TERMS


def test_the_page_opens_with_the_decision_and_a_sheet_for_each_class(
    release_copy, browser, page_faults
):
    assert page_faults(release_copy / "report.html") == []
    with browser.new_page() as page:
        page.goto((release_copy / "report.html").as_uri())
        opening = page.locator("main p").first.inner_text()
        assert opening.startswith("You may share the files in release/")
        assert "Everything else is private" in opening
        assert page.locator("h3").all_inner_texts() == ["smile: no", "smile: yes", "The filter"]
        assert page.locator(".sheet figure").count() == 16
        text = page.inner_text("main")
        assert "Matcher" in page.locator(".terms dt").all_inner_texts()
    assert not re.search(r"(?i)\b(rung|floor|informed|own score)\b", text)


def test_a_plot_is_redrawn_for_a_phone(browser, tmp_path):
    from limen.report import new_figure, plot_html

    (tmp_path / "a.html").write_text(plot_html(new_figure(1, 2, size=(9, 3))[0], "<a plot>"))
    for screen, drawn in ((390, [384, 576]), (1000, [864, 288])):
        with browser.new_page(viewport={"width": screen, "height": 800}) as page:
            page.goto((tmp_path / "a.html").as_uri())
            assert page.eval_on_selector("img", "i => [i.naturalWidth, i.naturalHeight]") == drawn


@pytest.mark.parametrize("verdict", ["pass", "inconclusive", "leak"])
def test_a_board_can_read_and_file_the_summary(
    release_copy, run_cli, browser, page_faults, verdict
):
    report = json.loads((release_copy / "report.json").read_text())
    report["hide"]["person"]["verdict"] = verdict
    (release_copy / "report.json").write_text(json.dumps(report | {"verdict": verdict}))
    file = release_copy / "summary.html"
    run_cli("proof", "summary", release_copy, "--name", "Drivers <2>", "--out", file)
    assert page_faults(file) == []
    with browser.new_page() as page:
        page.goto(file.as_uri())
        text = page.inner_text("main")
    assert re.search(r"Data: Drivers <2>\. Date of the tests: 20\d\d-\d\d-\d\d", text)
    assert ("Do not share" in text) is (verdict != "pass")
    assert "--" not in text
    assert "matches that very photo" in text


def test_withheld_pictures_make_a_page_private_until_they_are_gone(drawn_faces, tmp_path):
    options = {"method": "blur", "sigma": 1, "size": 16, "originals": False, "jobs": 1}
    task = {"labels": drawn_faces / "labels.csv", "hide": "person", "person": "person"}
    page = workflows.protect(drawn_faces / "images", out=tmp_path, **task, **options).report
    assert "Share nothing: the files in withheld/" in page.read_text()
    assert "Private." in page.read_text()
    workflows.withdraw(tmp_path, images=["000_smiling.png"])
    assert "Share nothing" in page.read_text()
    assert "Private." not in page.read_text()


def test_reports_explain_terms_as_the_glossary_does():
    glossary = (Path(__file__).parents[2] / "docs" / "glossary.md").read_text("utf-8")
    assert [term for term, _, meaning in _TERMS if f"| {term} | {meaning} |" not in glossary] == []


def test_the_next_commands_run_as_printed(release_copy, tmp_path, run_cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    release_copy.rename("my study")
    report = json.loads(Path("my study/report.json").read_text())
    page = BeautifulSoup(
        render_report(report | {"next": next_steps("my study")}, ""), "html.parser"
    )
    commands = [shlex.split(each.text) for each in page.select("pre.next")]
    assert len(report["next"]) == len(commands) == 3
    for _, *words in commands:
        assert run_cli(*words).exit_code == 0
        assert Path(words[-1]).exists()


def test_the_summary_keeps_its_name_and_count_after_a_withdrawal(release_copy):
    summary = release_copy / "summary.html"
    workflows.write_summary(release_copy, out=summary, name="Night drivers")
    workflows.withdraw(release_copy, "007")
    text = summary.read_text()
    assert ("Night drivers" in text, "The tests cover 240 files" in text) == (True, True)
    assert "Files withdrawn: 2" in text


def test_a_matcher_that_is_told_whose_files_are_whose_is_a_threat_of_its_own(release_copy):
    report = json.loads((release_copy / "report.json").read_text())
    alone, pooled = ({"value": v, "interval": [v - 0.02, v + 0.02]} for v in (0.14, 0.88))
    report["hide"]["person"] |= {
        "matchers": {"pooled over a person's images": pooled, "informed: cosine, pixels": alone},
        "filtered": 0.88,
        "interval": pooled["interval"],
        "verdict": "leak",
    }
    page = BeautifulSoup(render_summary(report | {"verdict": "leak"}), "html.parser")
    one_file, linked = (row.text for row in page.select(".threats > div")[:2])
    assert re.match("Only testedCan someone with one file.* right 14 times", one_file)
    assert re.match("Not hiddenCan they tell who.* right 88 times", linked)
    assert "told which files show the same person" in page.select_one(".verdict").text
