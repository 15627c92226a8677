"""The demo, and the manual's examples and links.

`python` blocks run as they are, and `console` blocks run in a folder that holds the demo's output.
`sh` blocks need files or servers of the reader's own, so they are only parsed.
"""

import re
import runpy
import shlex
from pathlib import Path

import pytest
import typer

from limen.cli._app import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text("utf-8"), re.M | re.S)


def commands(page, language):
    lines = "".join(blocks(page, language)).replace("\\\n", "").splitlines()
    words = (shlex.split(line.removeprefix("$ "), comments=True) for line in lines)
    return [each[1:] for each in words if each[:1] == ["limen"]]


def pages_with(language):
    chosen = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: str(page.relative_to(ROOT)))


def test_the_demos_page_links_its_reports_and_says_what_is_simulated(demo, browser):
    page = browser.new_page()
    page.goto((demo / "index.html").as_uri())
    assert "simulated" in page.inner_text("main")
    links = page.evaluate("[...document.links].map(link => link.href)")
    jobs = "avatars", "protect", "measure", "learn"
    assert links == [(demo / job / "report.html").as_uri() for job in jobs]
    for link in links:
        page.goto(link)
        assert "simulated" in page.inner_text("main") or link in links[:2]
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert f"limen label study {demo / 'avatars'} " in (demo / "avatars/report.html").read_text()
    assert (demo / "protect" / "release").is_dir()


@pages_with("console")
@pytest.mark.usefixtures("beside_demo")
def test_walk_throughs_run(page, run_cli):
    text = page.read_text("utf-8")
    for words in commands(page, "console"):
        result = run_cli(*words)
        expected = 3 if f"{words[-1]}  # exit status 3" in text else 0
        assert result.exit_code == expected, (words, result.output)


@pages_with("python")
@pytest.mark.usefixtures("beside_demo")
def test_python_examples_run(page):
    source = "\n".join(blocks(page, "python"))
    if "import torch" in source:
        pytest.importorskip("torch")
    exec(compile(source, str(page), "exec"), {})


@pages_with("sh")
def test_other_examples_use_real_commands_and_options(page):
    for words in commands(page, "sh"):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("limen", words)


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
        ):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8").lower(), re.M)
                slugs = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
                assert anchor in slugs, (page.name, target, anchor)


def test_the_command_reference_is_current():
    written = runpy.run_path(str(ROOT / "docs" / "write_commands.py"))["page"]()
    assert written == (ROOT / "docs" / "commands.md").read_text("utf-8"), (
        "run docs/write_commands.py"
    )
