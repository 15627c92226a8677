"""Simulated people who look the same, and differ only in how they move."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from limen import workflows
from limen.filters import load_filter, save_filter
from limen.io import write_clip, write_image

pytestmark = pytest.mark.slow
PEOPLE, FRAMES, RATE = 32, 40, 20
TASK = {"hide": "who", "person": "who", "jobs": 1}


def perform(folder, *, shuffled=False, takes=2, looks=0):
    """Film each person's eyes and mouth, at their own two rates. Single frames are all alike."""
    rng, rows = np.random.default_rng(0), []
    rates = np.exp(rng.uniform(np.log(0.5), np.log(5), (PEOPLE, 2)))
    faces = 128 + looks * np.kron(rng.normal(size=(PEOPLE, 4, 4)), np.ones((4, 4)))
    (folder / "in").mkdir()
    for take in range(takes):
        for who, own in enumerate(rng.permutation(rates) if shuffled else rates):
            rows.append((f"{who}-{take}.mp4", f"p{who}"))
            phases = rng.uniform(0, 2 * np.pi, 2)
            with write_clip(folder / "in" / rows[-1][0]) as clip:
                for time in np.arange(FRAMES * 2 // takes) / RATE:
                    picture, (eyes, mouth) = faces[who].copy(), np.sin(6.28 * own * time + phases)
                    picture[2:6] += 40 * eyes
                    picture[10:14, 4:12] += 40 * mouth
                    clip.add(picture.clip(0, 255).astype(np.uint8), time, 1 / RATE)
    pd.DataFrame(rows, columns=["image", "who"]).to_csv(folder / "labels.csv", index=False)
    return folder / "in", folder / "labels.csv"


@pytest.mark.parametrize(("shuffled", "takes"), [(False, 2), (True, 2), (False, 1)])
def test_how_people_move_gives_them_away(tmp_path, shuffled, takes):
    clips, labels = perform(tmp_path, shuffled=shuffled, takes=takes)
    result = workflows.protect(
        clips, labels=labels, method="blur", sigma=0.5, out=tmp_path / "out", **TASK
    )
    found = result.audit.hide["who"]
    assert (found.verdict == "leak") is not shuffled
    best = {
        moving: max(
            s.value
            for name, s in found.matchers.items()
            if ("motion" in name) is moving and "pooled" not in name
        )
        for moving in (True, False)
    }
    assert best[False] < 0.25
    assert best[True] < 0.25 if shuffled else best[True] > 0.3 * takes


def test_one_clip_a_person_is_not_matched_with_itself(tmp_path):
    rng = np.random.default_rng(0)
    (tmp_path / "in").mkdir()
    for who in range(PEOPLE):
        with write_clip(tmp_path / "in" / f"{who}.mp4") as clip:
            for frame in range(24):
                clip.add(rng.integers(0, 256, (16, 16), np.uint8), frame / RATE, 1 / RATE)
    pd.DataFrame({"image": range(PEOPLE), "who": range(PEOPLE)}).to_csv(
        tmp_path / "l.csv", index=False
    )
    clips = tmp_path / "in"
    result = workflows.audit(clips, clips, labels=tmp_path / "l.csv", out=tmp_path / "out", **TASK)
    assert result.audit.hide["who"].filtered < 0.25


def test_clips_that_have_no_labels_do_not_pass_with_the_stills(tmp_path):
    rng = np.random.default_rng(0)
    for index, face in enumerate(np.repeat(rng.integers(0, 256, (40, 16, 16), np.uint8), 2, 0)):
        write_image(tmp_path / "in" / f"{index}.png", np.hstack([face, 0 * face]))
    table = pd.DataFrame({"image": range(80), "who": np.arange(80) // 2})
    table.to_csv(tmp_path / "l.csv", index=False)
    options = {"labels": tmp_path / "l.csv", "method": "crop", "box": (0.6, 0, 1, 1), **TASK}
    assert workflows.protect(tmp_path / "in", out=tmp_path / "a", **options).audit.verdict == "pass"
    with write_clip(tmp_path / "in" / "film.mp4") as clip:
        clip.add(np.zeros((16, 32), np.uint8), 0, 1)
    result = workflows.protect(tmp_path / "in", out=tmp_path / "b", **options)
    assert (result.images.name, result.audit.hide["who"].among) == ("withheld", "clips")


def test_apply_withholds_other_kinds_until_it_has_audited_them(protected, tmp_path):
    clips, labels = perform(tmp_path, shuffled=True, looks=25)
    pd.read_csv(labels).rename(columns={"who": "person"}).to_csv(labels, index=False)
    stills = load_filter(protected / "filter.limen")
    assert [(each.stills, each.window_s) for each in stills.audited] == [(True, None)]

    def apply(saved, name, source=clips / "0-0.mp4", **options):
        save_filter(tmp_path / "f.limen", saved)
        return workflows.apply(tmp_path / "f.limen", source, out=tmp_path / name, jobs=1, **options)

    assert "only an audit of them all" in apply(stills, "a").withheld_because
    # This filter was not made for such pictures, and lets their looks through.
    assert apply(stills, "b", clips, labels=labels).images.name == "withheld"
    assert load_filter(tmp_path / "b" / "filter.limen").verdict != "pass"
    stills.transformer.coef_ *= 0
    checked = apply(stills, "c", clips, labels=labels, window=1)
    assert (checked.images.name, checked.audit.verdict) == ("release", "pass")
    assert apply(load_filter(tmp_path / "c" / "filter.limen"), "d").images.name == "withheld"
    assert "older rules" in apply(replace(stills, audited=()), "f").withheld_because
