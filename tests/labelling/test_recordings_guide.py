"""The commands of docs/recordings.md on real video, with a program in the labellers' place."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sharing import mentions

from limen.detect import choose_finder
from limen.faces import STATES, Surveyor, survey

GUIDE = (Path(__file__).parents[2] / "docs" / "recordings.md").read_text("utf-8")
PEOPLE = [f"p{number:02}" for number in range(1, 21)]
TAKES = ["FNN.mp4"]


def blinks(folder, names):
    """Say whether both eyes shut in each video, from its pixels alone."""
    surveyor = Surveyor(Path(folder), choose_finder(), reads=True)
    lids = [STATES.index("left_lid"), STATES.index("right_lid")]
    found = {each.image: each.course.values[:, lids] for each in survey(surveyor, names, jobs=1)}
    return ["yes" if np.nanmax(found[name].min(axis=1)) > 0.45 else "no" for name in names]


def copy_recordings(zju, people, folder, takes):
    for person in people:
        (folder / person).mkdir(parents=True)
        for take in takes:
            shutil.copy(zju / person / take, folder / person)


def label(study, trials):
    names = list(pd.read_csv(Path(study) / "stimuli.csv")["image"].unique())
    answers = pd.DataFrame({"image": names, "response": blinks("out/release", names)})
    rows = [answers.assign(observer=observer, question="blink") for observer in "abc"]
    pd.concat(rows).assign(observer_kind="model").to_csv(trials, index=False)


@pytest.mark.usefixtures("networks")
def test_from_recordings_to_predictions(shared_data, tmp_path, monkeypatch, run_cli):
    monkeypatch.chdir(tmp_path)
    zju, batches = shared_data / "zju" / "clips", [PEOPLE[:12], PEOPLE[12:]]
    copy_recordings(zju, PEOPLE[:2], Path("new-recordings"), ["FTN.mp4"])
    Path("questions.toml").write_text(re.search(r"```toml\n(.*?)```", GUIDE, re.S)[1])

    for line in re.findall(r"^limen (.*)", GUIDE, re.M):
        words = shlex.split(line.replace(" --serve", ""))
        assert "--override" not in words
        if words[0] == "study":
            if words[1] == "export":
                label(words[2], words[-1])
            continue
        if words[0] == "protect":
            copy_recordings(zju, batches.pop(0), Path("recordings"), TAKES)
        result = run_cli(*words)
        assert result.exit_code == 0 or "Share only" in result.stdout, (line, result.output)
        if "--serve" in line:
            sample = pd.read_csv("sample/labels.csv", dtype=str)
            drawn = sample["sample"].dropna()
            files = sorted(path.name for path in Path("sample/images").iterdir())
            sample.loc[drawn.index, "blink"] = blinks("sample/images", files)
            sample.to_csv("sample/labels.csv", index=False)
        if words[0] == "train":
            count = len(pd.read_csv("labels.csv"))
            assert f"labels.csv: {count} rows read, {count} used" in result.stderr

    labels = pd.read_csv("labels.csv")
    assert set(labels["person"]) <= set(PEOPLE) - {"p03"}
    assert labels["person"].nunique() >= 17
    assert labels["shared_by"].min() >= 4
    assert mentions(Path("out"), "p03/") == mentions(Path("sample"), "p03/") == []
    predicted = pd.read_csv("predictions.csv")
    assert set(predicted["label"].dropna()) <= {"yes", "no"}
    assert predicted["p_yes"].between(0, 1).sum() >= 4
