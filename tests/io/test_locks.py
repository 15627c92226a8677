import subprocess
import sys

import pytest

from limen.errors import InputError
from limen.io import staged_file, staged_folder

HOLD = """
import sys
from limen.io import staged_folder
with staged_folder(sys.argv[1]) as stage:
    (stage / "half.txt").write_text("done")
    print(flush=True)
    input()
"""


@pytest.mark.parametrize("staged", [staged_folder, staged_file])
def test_a_second_run_is_refused_and_disturbs_nothing(tmp_path, staged):
    out, inside = tmp_path / "out", "a.txt" * (staged is staged_folder)
    with staged(out) as stage:
        (stage / inside).write_text("first")
        for _ in range(2):
            with pytest.raises(InputError, match="another run"), staged(out, force=True):
                pass
    assert (out / inside).read_text() == "first"
    assert not list(tmp_path.rglob(".*"))


def test_a_killed_run_gives_up_its_lock_and_leaves_nothing(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD, tmp_path], **pipes) as other:
        other.stdout.readline()
        with pytest.raises(InputError, match="another run"), staged_folder(tmp_path):
            pass
        other.kill()
    with staged_folder(tmp_path):
        pass
    assert [file.name for file in tmp_path.iterdir()] == []
