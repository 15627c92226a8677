"""The commands of docs/recordings.md, on simulated people, with a script as the labeller."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from _actors import controls, film

from limen.faces import CONTROLS, controls_at, face_in_avatar

pytestmark = pytest.mark.slow

GUIDE = (Path(__file__).parents[2] / "docs" / "recordings.md").read_text("utf-8")
PEOPLE, RATE, SIDE = 44, 3, 160
STATES = {"awake": controls(), "asleep": controls(lid=1), "glad": controls(mouth=0.9)}


def answers(shown):
    """Give the keys for the three questions, from what the browser shows and nothing else."""
    picture = np.array(shown[0], np.uint8).reshape(SIDE, SIDE)
    (pose,) = face_in_avatar(np.zeros((1, len(CONTROLS))), SIDE)
    read = dict(zip(CONTROLS, controls_at(picture, pose), strict=True))
    shut, smiles = read["left_lid"] > 0.5, read["mouth_corners"] > 0.4
    return [["12"[int(shut)]], ["2"] * int(smiles) + ["Enter"], ["13"[int(shut)]]]


@pytest.mark.usefixtures("networks")
def test_from_recordings_to_predictions(tmp_path, monkeypatch, run_cli, take_in_browser):
    monkeypatch.chdir(tmp_path)
    for person in range(PEOPLE):
        for state, values in STATES.items():
            film(Path(f"recordings/p{person}/{state}.mp4"), person, [values] * 2 * RATE, RATE)
    for person in range(100, 106):
        frames = np.repeat(list(STATES.values()), 2 * RATE, axis=0)
        film(Path(f"new-recordings/{person}.mp4"), person, frames, RATE)
    Path("questions.toml").write_text(re.search(r"```toml\n(.*?)```", GUIDE, re.S)[1])

    for line in re.findall(r"^limen (.*)", GUIDE, re.M):
        assert "--override" not in line
        if line.startswith("study serve"):
            settings = Path("study/study.toml")
            settings.write_text(re.sub(r"(?m)^gap_ms = .*", "gap_ms = 0", settings.read_text()))
            for _ in range(2):
                take_in_browser(Path("study").resolve(), answers, side=SIDE)
            continue
        result = run_cli(*shlex.split(line.replace(" --serve", "")))
        assert result.exit_code == 0, (line, result.output)
        if "--serve" in line:
            sample = pd.read_csv("sample/labels.csv", dtype=str)
            eyes = np.where(sample["image"].str.contains("asleep"), "closed", "open")
            sample["eyes"] = pd.Series(eyes).where(sample["sample"].notna())
            sample.to_csv("sample/labels.csv", index=False)

    labels = pd.read_csv("labels.csv")
    assert len(labels) >= 60
    assert (labels["person"] == labels["image"].str.partition("/")[0]).all()
    asleep, glad = (labels["image"].str.contains(state) for state in ("asleep", "glad"))
    assert ((labels["eyes"] == "closed") == asleep).mean() >= 0.9
    assert ((labels["tired"] == 3) == asleep).mean() >= 0.9
    assert ((labels["signs"] == "smile") == glad).mean() >= 0.9
    predicted = pd.read_csv("predictions.csv")
    assert list(predicted["start_s"]) == [0, 2, 4] * 6
    assert ((predicted["label"] == "closed") == (predicted["start_s"] == 2)).mean() >= 0.9
