"""`limen audit` on files that several people share, made here as plain averages of real faces."""

import json

import numpy as np
import pandas as pd
import pytest

from limen import workflows
from limen.faces import sample_folder
from limen.io import read_frames, read_image, write_clip, write_image

TASK = {"hide": "person", "person": "person", "jobs": 1}


def averaged(london, folder, n_people, k, sent=lambda faces: faces.mean(axis=0)):
    """Write a release of the first people's photos, with like expressions together."""
    table = pd.read_csv(london / "photos.csv").sort_values(["person", "smile"]).head(2 * n_people)
    group = table.groupby("smile").cumcount() % (n_people // k)
    table["released"] = table["smile"].astype(str) + group.astype(str) + ".png"
    (folder / "files").mkdir()
    for name, own in table.groupby("released"):
        faces = np.array([read_image(london / "photos" / n, mode="colour") for n in own["image"]])
        write_image(folder / "files" / name, sent(faces).astype(np.uint8))
    table.to_csv(folder / "key.csv", index=False)
    key = folder / "key.csv"
    return {"images": london / "photos", "filtered": folder / "files", "key": key, "labels": key}


def test_eight_people_pass_by_counting_and_the_summary_gives_each_threat(
    london, tmp_path, browser, page_faults
):
    out = tmp_path / "audit"
    result = workflows.audit(**averaged(london, tmp_path, 8, 4), out=out, keep="smile", **TASK)
    found = result.audit.hide["person"]
    assert (found.verdict, found.cause, found.sharing.bound) == ("pass", "counting", 0.25)
    assert (found.sharing.likeness.n_files, found.clear > 0.8) == (4, True)
    assert {"skin", "shape", "edges"} <= {name.split(":")[0] for name in found.matchers}
    summary = workflows.write_summary(out, out=tmp_path / "summary.html")
    assert page_faults(summary) == page_faults(result.report) == []
    with browser.new_page() as page:
        page.goto(summary.as_uri())
        rows = [" ".join(row.split()) for row in page.locator(".threats > div").all_inner_texts()]
        page.emulate_media(media="print")
        sizes = page.eval_on_selector_all(
            "main :is(p, li, dd)", "all => all.map(e => parseFloat(getComputedStyle(e).fontSize))"
        )
        text = page.inner_text("main")
    assert rows[0].startswith("Guaranteed Can someone with one file")
    assert "more than 25 times in 100" in rows[0]
    assert rows[1].startswith("Only tested Does a file look like one")
    assert f"right {100 * found.sharing.linked.value:.0f} times" in rows[2]
    assert "The verdict does not cover this" in rows[2]
    assert rows[3].startswith("Not hidden Can someone learn that a person took part")
    assert min(sizes) >= 10 * 96 / 72
    assert not [term for term in ("AUC", "atcher", "line-up", "bootstrap", "--") if term in text]


@pytest.mark.parametrize(
    ("n_people", "k", "sent", "expected"),
    [
        (8, 4, lambda faces: faces[2], ("leak", "likeness")),
        (3, 3, lambda faces: faces.mean(axis=0), ("inconclusive", "too few people")),
    ],
)
def test_a_members_own_photo_leaks_and_three_people_do_not_pass(
    london, tmp_path, n_people, k, sent, expected
):
    release = averaged(london, tmp_path, n_people, k, sent)
    found = workflows.audit(**release, out=tmp_path / "audit", **TASK).audit.hide["person"]
    assert (found.verdict, found.cause) == expected


def test_a_file_of_one_person_does_not_hide_among_shared_ones(london, tmp_path):
    release = averaged(london, tmp_path, 8, 7)
    key = pd.read_csv(release["key"])
    key.loc[0, "released"] = "own.png"
    key.to_csv(release["key"], index=False)
    write_image(tmp_path / "files/own.png", read_image(london / "photos" / key["image"][0]))
    result = workflows.audit(**release, out=tmp_path / "audit", **TASK)
    assert result.audit.verdict == "inconclusive"
    assert "files of one person" in result.sentences[0]


def test_one_members_own_clip_leaks_and_plays_beside_the_originals(shared_data, tmp_path, browser):
    table = pd.read_csv(shared_data / "zju/labels.csv").groupby("person").head(1).head(4)
    table.assign(released="a.mp4", start_s=1, end_s=2).to_csv(tmp_path / "key.csv", index=False)
    (tmp_path / "files").mkdir()
    with write_clip(tmp_path / "files/a.mp4") as clip:
        for frame in read_frames(shared_data / "zju/clips" / table["image"].iloc[1], start_s=1):
            if frame.time < 2:
                clip.add(frame.pixels(colour=True), frame.time - 1, frame.duration)
    key = {"key": tmp_path / "key.csv", "labels": tmp_path / "key.csv", "out": tmp_path / "audit"}
    result = workflows.audit(shared_data / "zju/clips", tmp_path / "files", **key, **TASK)
    report = json.loads((tmp_path / "audit/report.json").read_text())
    assert (report["verdict"], report["hide"]["person"]["cause"]) == ("leak", "likeness")
    with browser.new_page() as page:
        page.goto(result.report.as_uri())
        page.locator("video").scroll_into_view_if_needed()
        page.wait_for_function("document.querySelector('video').currentTime > 0.2")
        assert page.eval_on_selector("video", "v => v.videoWidth / v.videoHeight") == 4
        assert "Private." in page.inner_text("main")


@pytest.mark.slow
def test_a_proof_takes_shared_files_and_a_withdrawal_reaches_it(networks, tmp_path):
    photos, out = sample_folder(), tmp_path / "out"
    workflows.protect(photos, out=out, jobs=1)
    proof = workflows.new_proof(out, photos, labels=out / "people.csv", out=tmp_path / "p", jobs=1)
    key, shown = (pd.read_csv(out / name) for name in ("key.csv", "records/shown.csv"))
    asked, gallery = (shown[shown["name"].str.contains(role)] for role in ("main", "gallery"))
    assert ([study.name for study in proof.studies], len(asked) >= 10) == (["line-up"], True)
    assert not set(gallery["image"]) & set(key["image"][key["released"].isin(asked["released"])])
    before = len(pd.read_csv(proof.studies[0] / "stimuli.csv"))
    workflows.withdraw(out, asked["person"].iloc[0])
    assert len(pd.read_csv(out / "records/shown.csv")) < len(shown) == before
