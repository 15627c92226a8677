"""Whole paths, with a script in the labeller's place that sees only what Chromium shows."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from limen.faces._drawn import write_faces
from limen.io import read_frames, read_image, write_clip
from limen.study._design.study import load_study

pytestmark = pytest.mark.slow
N_DRIVERS, RATE = 18, 10


@pytest.fixture
def limen(run_cli):
    def run(*arguments, status=0):
        done = run_cli(*arguments)
        assert done.exit_code == status, done.output
        return done.output

    return run


def hurry(study):
    file = study / "study.toml"
    file.write_text(re.sub(r"(?m)^gap_ms = .*", "gap_ms = 0", file.read_text()))


def annotated(limen, study):
    limen("study", "export", study, "--out", study.parent / "trials.csv")
    limen("annotate", study.parent / "trials.csv", "--out", study.parent / "votes")
    return study.parent / "votes"


def test_from_photos_to_labels_on_the_original_names(
    shared_data, tmp_path, limen, take_in_browser, read
):
    truth = read(shared_data / "london/photos.csv").head(128).set_index("image")
    photos, out, study = tmp_path / "photos", tmp_path / "out", tmp_path / "study"
    photos.mkdir()
    for name in truth.index:
        (photos / name).write_bytes((shared_data / "london/photos" / name).read_bytes())
    truth[["person"]].to_csv(tmp_path / "who.csv")
    task = "--keep", "smile", "--person", "person", "--jobs", 1
    limen(
        "label",
        "sample",
        photos,
        "--labels",
        tmp_path / "who.csv",
        *task,
        "--count",
        96,
        "--out",
        tmp_path / "sample",
    )
    table = read(tmp_path / "sample/labels.csv")
    sampled = table["image"][table["sample"] != ""]
    table["smile"] = sampled.map(truth["smile"])
    table.to_csv(tmp_path / "labels.csv", index=False)
    settings = "--hide", "person", "--finder=cascade", "--rank", 1, "--tolerance", 0.4, "--out", out
    limen("protect", photos, "--labels", tmp_path / "labels.csv", *task, *settings)
    limen("label", "study", out, "--question", "A smile?", "--choices", "yes,no", "--out", study)

    # The scripted labeller knows a smile by the mean filtered face of each kind in the sample.
    released = read(out / "key.csv").set_index("image")["released"]
    faces = np.array([read_image(out / "release" / released[name]).ravel() for name in sampled])
    means = np.array(
        [faces[truth["smile"][sampled] == kind].mean(axis=0) for kind in ("yes", "no")]
    )
    hurry(study)
    for _ in range(2):
        take_in_browser(
            study, lambda shown: "12"[((means - shown[0]) ** 2).sum(axis=1).argmin()], side=64
        )

    limen(
        "label",
        "map",
        out,
        annotated(limen, study),
        "--target",
        "smile",
        "--out",
        tmp_path / "smiles.csv",
    )
    labels = read(tmp_path / "smiles.csv").set_index("image")["smile"]
    assert list(labels.index) == sorted(released.index)
    for name, file in released.items():
        to_yes, to_no = ((means - read_image(out / "release" / file).ravel()) ** 2).sum(axis=1)
        # The browser rescales the picture, which can tip one that lies halfway.
        halfway = abs(to_yes - to_no) < 0.1 * np.sum((means[0] - means[1]) ** 2)
        assert halfway or labels[name] == ("yes" if to_yes < to_no else "no")
    new = labels.drop(sampled)
    assert len(new) >= 23
    assert (new == truth["smile"][new.index]).mean() >= 0.75


@pytest.fixture(scope="module")
def drives(tmp_path_factory):
    """A recording of each drawn driver, whose head sinks out of view for one of its two seconds."""
    folder = tmp_path_factory.mktemp("drives")
    write_faces(folder, N_DRIVERS, np.random.default_rng(1))
    (folder / "videos").mkdir()
    rows = []
    for number, file in enumerate(sorted((folder / "images").glob("*neutral*"))):
        face, name = read_image(file), f"driver{number:02d}"
        sunk = np.vstack([np.zeros_like(face[:16]), face[:-16]])
        with write_clip(folder / "videos" / f"{name}.mp4") as clip:
            for frame in range(2 * RATE):
                clip.add(sunk if frame // RATE == number % 2 else face, frame / RATE, 1 / RATE)
        rows += [(f"{name}.mp4", s, s + 1, name, ("no", "yes")[s == number % 2]) for s in (0, 1)]
    columns = ["image", "start_s", "end_s", "driver", "tired"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "drives.csv", index=False)
    return folder


def test_the_fatigue_pilot(drives, tmp_path, limen, take_in_browser):
    out, study, proof = tmp_path / "out", tmp_path / "study", tmp_path / "proof"
    sources = drives / "videos", "--labels", drives / "drives.csv", "--jobs", 1
    task = "--keep", "tired", "--hide", "driver", "--person", "driver"
    limen(
        "protect",
        *sources,
        *task,
        "--method",
        "blur",
        "--sigma",
        4,
        "--window",
        1,
        "--out",
        out,
        status=3,
    )

    def lower_head(shown):
        return "12"[np.argmin([np.mean(pixels[:64]) for pixels in shown])]

    # Blurred pairs and clear pairs, as the paper compared them.
    limen("proof", "new", out, *sources, "--questions", 8, "--judgments", 3, "--out", proof)
    pairs = load_study(proof / "keep-tired")
    for number, stimulus in enumerate(pairs.stimuli):
        frames = [frame.pixels() for frame in read_frames(pairs.path_of(number))]
        assert len(frames) == RATE
        assert {frame[:4].mean() < 12 for frame in frames} == {stimulus.truth == "yes"}
    assert load_study(proof / "line-up").n_answers == 10
    hurry(pairs.folder)
    for _ in range(2):
        take_in_browser(pairs.folder, lower_head)
    limen("proof", "report", out, proof, status=3)
    found = json.loads((out / "report.json").read_text())["people"]["studies"][0]
    assert (found["outcome"], found["crowd"]["value"], found["clear"]["value"]) == ("kept", 1, 1)

    # A scale of fatigue for every clip, back on the recordings' own clocks.
    limen("withdraw", out, "Driver03", "--labels", drives / "drives.csv", "--person", "driver")
    asked = "--pairs", "--question", "Who is more tired?", "--override", "Drawn faces"
    limen("label", "study", out, *asked, "--out", study)
    hurry(study)
    take_in_browser(study, lower_head)
    limen("label", "map", out, annotated(limen, study), "--out", tmp_path / "fatigue.csv")
    scores = pd.read_csv(tmp_path / "fatigue.csv")
    joined = scores.merge(
        pd.read_csv(drives / "drives.csv").astype({"start_s": float, "end_s": float})
    )
    assert len(joined) == len(scores) >= 30
    assert "driver03" not in set(joined["driver"])
    means = joined.groupby("tired")["score"].mean()
    assert means["yes"] > means["no"] + 1

    # Another tool's times count from the start of a clip.
    clip = pd.read_csv(out / "key.csv").query("start_s == 1").iloc[0]
    for times, status in (("0,25;0,5", 0), ("0,5;3", 2)):
        (tmp_path / "events.csv").write_text(f"image;start_s;end_s\n{clip['released']};{times}\n")
        limen(
            "label",
            "map",
            out,
            tmp_path / "events.csv",
            "--out",
            tmp_path / "e.csv",
            "--force",
            status=status,
        )
    assert pd.read_csv(tmp_path / "e.csv").iloc[:, :3].to_numpy().tolist() == [
        [clip["image"], 1.25, 1.5]
    ]


def test_a_sample_of_video_has_the_avatars_window(tmp_path, limen):
    (tmp_path / "videos").mkdir()
    with write_clip(tmp_path / "videos/long.mp4") as clip:
        for frame in range(43):
            clip.add(np.zeros((32, 32), np.uint8), frame / 10, 1 / 10)
    limen("label", "sample", tmp_path / "videos", "--keep", "tired", "--out", tmp_path / "s")
    assert sorted(pd.read_csv(tmp_path / "s/labels.csv")["end_s"]) == [2, 4.3]


def test_a_sample_of_video_is_cut_into_windows(drives, tmp_path, limen):
    limen(
        "label",
        "sample",
        drives / "videos",
        "--keep",
        "tired",
        "--window",
        0.5,
        "--count",
        18,
        "--out",
        tmp_path,
    )
    table = pd.read_csv(tmp_path / "labels.csv")
    assert (len(table), table["image"][:18].nunique()) == (4 * N_DRIVERS, N_DRIVERS)
    for number, (name, start) in enumerate(table[["image", "start_s"]].to_numpy()[:6], start=1):
        frames = [frame.pixels() for frame in read_frames(tmp_path / f"images/{number:04d}.mp4")]
        sunk = int(start) == int(name[6:8]) % 2
        assert [frame[:4].mean() < 12 for frame in frames] == [sunk] * 5
