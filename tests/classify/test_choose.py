"""`limen choose`."""

import shlex

import numpy as np
import pandas as pd
import pytest

from limen import workflows
from limen.errors import InputError
from limen.io import write_image


def features(path, rows, prefix):
    np.savez(path, features=rows, image=[f"{prefix}{number}" for number in range(len(rows))])
    return path


@pytest.fixture
def model(tmp_path):
    """Its two classes part where the first feature is 0."""
    rows = np.random.default_rng(0).normal(size=(200, 2)) * [1, 0.01]
    rows = np.vstack([rows, rows * [1, -1], -rows, rows * [-1, 1]])
    labels = pd.DataFrame({"image": [f"t{n}" for n in range(800)], "label": rows[:, 0] > 0})
    labels.to_csv(table := tmp_path / "labels.csv", index=False)
    options = {"labels": table, "method": "logistic", "jobs": 1, "out": tmp_path / "m.limen"}
    return workflows.train(features(tmp_path / "train.npz", rows, "t"), **options).model


def test_one_doubtful_image_is_taken_from_each_kind(model, tmp_path):
    rng = np.random.default_rng(1)
    # Three kinds lie on the boundary. By doubt alone, the first would take every place.
    doubtful = np.repeat([[0.001, -5], [0.02, 0], [0.02, 5]], 4, axis=0)
    rows = np.vstack([rng.choice([-2, 2], (3000, 2)), doubtful + rng.normal(0, 1e-4, (12, 2))])
    order = rng.permutation(len(rows))
    pool = features(tmp_path / "pool.npz", rows[order], "p")
    result = workflows.choose(model, pool, budget=7, votes_each=2, out=tmp_path / "out")
    taken = order[result.table["image"].str[1:].astype(int)]
    assert sorted((taken - 3000) // 4) == [0, 1, 2]
    assert list(pd.read_csv(tmp_path / "out" / "chosen.csv")["image"]) == [*result.table["image"]]


def test_copies_of_one_picture_still_fill_the_budget(model, tmp_path):
    pool = features(tmp_path / "pool.npz", np.zeros((30, 2)), "p")
    table = workflows.choose(model, pool, budget=5, votes_each=1, out=tmp_path / "out").table
    assert table["image"].nunique() == 5


@pytest.mark.parametrize("options", [{"budget": 0}, {"budget": 10**6}, {"votes_each": 0}])
def test_a_budget_that_buys_nothing_or_too_much_is_refused(tmp_path, options):
    with pytest.raises(InputError, match="from 1 to 10,000 images"):
        workflows.choose("m", "images", out=tmp_path / "out", **{"budget": 10} | options)


def test_chosen_photos_are_new_and_become_a_study(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for number in range(40):
        pixels = rng.normal(100 + number, 20, (24, 24)).clip(0, 255).astype(np.uint8)
        write_image(tmp_path / "photos" / f"{number}.png", pixels)
    (tmp_path / "photos" / "bad.png").write_text("not a picture")
    known = [*range(10), *range(30, 40)]
    rows = [f"{number}.PNG,{'dark' if number < 20 else 'very light'}\n" for number in known]
    (tmp_path / "labels.csv").write_text("image,label\n" + "".join(rows))
    workflows.train("photos", labels="labels.csv", features="pixels", jobs=1, out="m.limen")
    command = "choose m.limen photos --budget 12 --votes-each 3 --judged labels.csv --jobs 1"
    result = run_cli(*command.split(), "--out", "chosen")
    assert result.exit_code == 3
    assert "41 files read, 4 used, 37 set aside (already judged: 20" in result.stderr
    names = [path.name for path in (tmp_path / "chosen" / "images").iterdir()]
    assert len(names) == 4
    assert not {int(name[:-4]) for name in names} & set(known)
    made = run_cli(*shlex.split(result.stdout.partition("Next: limen")[2]), "--jobs", 1)
    assert made.exit_code == 0, made.output
    assert "judgments = 3" in (tmp_path / "study" / "study.toml").read_text()
