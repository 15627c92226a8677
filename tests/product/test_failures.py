"""A disk that fills, a folder that cannot be written, and Ctrl-C, in real processes."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from limen.parallel import parallel_map

FIXTURES = Path(__file__).parents[1] / "fixtures"
LIMEN = sys.executable, "-m", "limen"
# Root may write anywhere, unless it gives that right up.
AS_A_USER = ("setpriv", "--bounding-set=-dac_override") if os.geteuid() == 0 else ()
COMMANDS = {
    "protect": "protect {faces}/images --labels {faces}/labels.csv --hide glasses --method blur",
    "apply": "apply {fixtures}/filter-v1-blur.limen {faces}/images",
    "stimuli": "stimuli noise {patches}/images",
    "study": "study new present-absent {patches}/images --labels {patches}/labels.csv",
    "train": "train {patches}/images --labels {patches}/labels.csv --features pixels --c 1",
    "predict": "predict {model} {patches}/images",
    "detect": "detect {faces}/images --finder cascade",
}


@pytest.fixture
def command(request, drawn_faces, patches, model):
    places = {"faces": drawn_faces, "patches": patches, "model": model, "fixtures": FIXTURES}
    return [*LIMEN, *(word.format(**places) for word in COMMANDS[request.param].split())]


def said(stderr):
    """The lines other than progress."""
    return [line for line in stderr.splitlines() if not line.endswith("...")]


def visible(folder):
    files = (file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    return [file for file in files if not any(part.startswith(".") for part in file.parts)]


def run_with_little_room(*command):
    return subprocess.run(
        [*command, "--jobs", "1"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("command", ["train"], indirect=True)
def test_a_cache_that_fills_is_named(command, tmp_path):
    done = run_with_little_room(*command, "--cache", tmp_path / "cache", "--out", tmp_path / "out")
    assert said(done.stderr) == [f"Error: {tmp_path / 'cache'}: File too large."]
    assert visible(tmp_path) == []


@pytest.mark.parametrize("command", COMMANDS, indirect=True)
def test_a_write_that_fails_partway_ends_in_one_line_and_leaves_no_result(command, tmp_path):
    done = run_with_little_room(*command, "--out", tmp_path / "out")
    (line,) = said(done.stderr)
    assert (done.returncode, visible(tmp_path)) == (2, [])
    assert line == f"Error: {tmp_path / 'out'}: File too large."


@pytest.mark.parametrize("command", ["apply", "train"], indirect=True)
def test_a_read_only_folder_is_named(command, tmp_path):
    tmp_path.chmod(0o555)
    done = subprocess.run(
        [*AS_A_USER, *command, "--out", tmp_path / "out"], capture_output=True, text=True
    )
    assert (done.returncode, visible(tmp_path)) == (2, [])
    assert said(done.stderr) == [f"Error: {tmp_path / 'out'}: Permission denied."]


@pytest.mark.parametrize("command", ["protect", "stimuli", "detect"], indirect=True)
def test_ctrl_c_ends_in_one_line_and_keeps_the_earlier_result(command, tmp_path):
    earlier = tmp_path / "out" if "detect" in command else tmp_path / "out" / "report.html"
    earlier.parent.mkdir(exist_ok=True)
    earlier.write_text("earlier")
    with subprocess.Popen(
        [*command, "--jobs", "2", "--force", "--out", tmp_path / "out"],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stderr.readline().endswith("...\n")
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.3)
        os.killpg(process.pid, signal.SIGINT)  # A terminal signals the workers too.
        lines = said(process.stderr.read())
    assert lines == ["Interrupted. No finished result was changed."]
    assert process.returncode in (130, -signal.SIGINT)  # A shell shows both as 130.
    assert (visible(tmp_path), earlier.read_text()) == ([earlier.relative_to(tmp_path)], "earlier")


@pytest.mark.parametrize("threads", [True, False])
def test_abandoned_work_adds_no_warning_to_the_error(threads, recwarn):
    results = parallel_map(abs, range(-50, 0), jobs=2, threads=threads)
    assert next(results) == 50
    results.close()
    assert not recwarn.list
