"""`train`, `predict` and `compare` on faces that must be found, and on video. Nobody is real."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from _actors import controls, portrait

from limen import workflows
from limen.classify import load_model
from limen.classify._controls import CURRENT
from limen.classify._groups import read_groups
from limen.detect import choose_finder
from limen.errors import InputError
from limen.faces import draw_cartoon
from limen.filters import Blur, SavedFilter, save_filter
from limen.io import load_archive, read_image, save_archive, write_clip, write_image

FIXTURES = Path(__file__).parents[1] / "fixtures"
RATE, PEOPLE = 5, 6
# A second each. Both have the eyes shut in two frames of five, so only their course differs.
LIDS = {"blinks": [1, 0, 0, 1, 0], "dozes": [0, 1, 1, 0, 0], "gone": [None] * 5, "open": [0]}
CLIPS = "videos --labels clips.csv --features controls --find-faces --cache cache"


DRIVE = ["dozes", "blinks", "gone", "dozes", "open", "open"]


def film(path, person, states, faces=None):
    faces = faces or {lid: portrait(person, controls(lid=lid), 96) for lid in (0, 1)}
    faces[None] = np.full_like(faces[0], 128)
    path.parent.mkdir(exist_ok=True)
    with write_clip(path) as clip:
        for frame, lid in enumerate(lid for state in states for lid in LIDS[state]):
            clip.add(faces[lid], frame / RATE, 1 / RATE)


@pytest.fixture(scope="module")
def trained(networks, tmp_path_factory):
    """Two videos of each person, labels for each second, and a model of them."""
    folder, rows = tmp_path_factory.mktemp("clips"), []
    for person, take in np.ndindex(PEOPLE, 2):
        states = ["blinks", "dozes"][:: 1 - 2 * take]
        film(folder / "videos" / f"{person}-{take}.mp4", person, states)
        rows += [(f"{person}-{take}.mp4", s, s + 1, f"p{person}", states[s]) for s in (0, 1)]
    table = pd.DataFrame(rows, columns=["image", "start_s", "end_s", "person", "label"])
    table.to_csv(folder / "clips.csv", index=False)
    film(folder / "new" / "drive.mp4", 99, DRIVE)
    options = {"features": "controls", "find_faces": True, "cache": folder / "cache", "jobs": 1}
    labels, out = folder / "clips.csv", folder / "model.limen"
    workflows.train(folder / "videos", labels=labels, out=out, **options)
    return folder


@pytest.fixture
def clips(trained, networks, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(trained, tmp_path / "work"))
    return pd.read_csv("clips.csv")


def predictions(limen, line, status=0):
    said = limen(f"predict {line} --out out.csv --force", status)
    return pd.read_csv("out.csv"), said


@pytest.mark.parametrize("model", ["model.limen", FIXTURES / "model-v3-clips.limen"])
def test_a_model_of_clips_writes_a_row_a_window(clips, limen, model):
    shutil.copy(model, "used.limen")
    if model != "model.limen":  # The stored model was trained on cartoons.
        faces = {lid: draw_cartoon(np.r_[[lid + 0.16] * 2, np.zeros(10)], 96) for lid in (0, 1)}
        film(Path("new/drive.mp4"), 99, DRIVE, faces)
    table, said = predictions(limen, "used.limen new --probabilities")
    assert list(table) == [
        *("image", "start_s", "end_s", "label", "score", "p_blinks", "p_dozes", "face_seen")
    ]
    assert list(table["start_s"]) == [0, 1, 2, 3, 4]
    assert list(table["end_s"]) == [1, 2, 3, 4, 4.4]
    assert list(table["label"].fillna("")[:4]) == ["dozes", "blinks", "", "dozes"]
    assert list(table["face_seen"]) == [1, 1, 0, 1, 1]
    assert table.loc[2, ["score", "p_dozes"]].isna().all()
    assert "Labelled 4 windows" in said
    assert "no face is seen for most of the time: 1." in said
    assert (load_model(model).pictures.finder, load_model(model).pictures.window_s) == ("yunet", 1)


def test_a_short_last_window_joins_its_neighbour(clips, limen):
    table, said = predictions(limen, "model.limen new/drive.mp4 --window 2.1")
    assert table[["start_s", "end_s"]].to_numpy().tolist() == [[0, 2.1], [2.1, 4.4]]
    assert "clips of about 1 s" in said


def test_how_long_the_eyes_are_shut_does_not_depend_on_the_frame_rate():
    for rate in (10, 60):
        times = np.arange(4 * rate) / rate
        shut = ((times >= 0.5) & (times < 2)) | ((times >= 3) & (times < 3.5))
        frames = np.array([controls(lid=lid) for lid in shut])
        share, *spells = CURRENT.of_clip(frames, times, np.full(len(times), 1 / rate))[80:84]
        np.testing.assert_allclose([share, *np.expm1(spells)], [0.5, 1.5, 1, 0.5])


def test_a_brief_blink_that_is_read_as_half_shut_counts_as_shut():
    times = np.arange(60) / 30
    frames = np.array([controls(lid=0.35 * (frame in (20, 21, 22))) for frame in range(60)])
    share, *spells = CURRENT.of_clip(frames, times, np.full(60, 1 / 30))[80:84]
    np.testing.assert_allclose([share, *np.expm1(spells)], [0.05, 0.1, 0.1, 0.5])


def test_people_never_straddle_a_split(clips, limen):
    votes = clips.drop(columns="label").join(pd.get_dummies(clips["label"]) * 3 + 1)
    votes.to_csv("votes.csv", index=False)
    limen(f"compare {CLIPS.replace('--labels clips', '--votes votes')} --splits 3 --out compared")
    splits = pd.read_csv("compared/splits.csv")
    assert "0-1.mp4#t=1,2" in set(splits["image"])
    by_person = splits.groupby(["split", splits["image"].str[0]])
    assert (by_person["role"].nunique().max(), by_person["tuning_fold"].nunique().max()) == (1, 1)
    assert set(splits["role"]) == {"train", "test"}


def test_groups_join_through_people_sources_and_files():
    images = ["a.mp4#t=0,1", "a.mp4#t=1,2", "b.mp4", "c.mp4", "d.mp4", "e.mp4"]
    table = pd.DataFrame({"image": images, "person": ["x", "", "x", "y", "", ""]})
    groups = read_groups(table.assign(source=["", "", "s", "s", "", ""]), None, "label")
    assert list(pd.factorize(groups)[0]) == [0, 0, 0, 0, 1, 2]


def test_a_table_of_two_peoples_photos_still_trains(stripes, limen):
    stripes.assign(person=["ann", "bo", "bo"] * 16).to_csv("labels.csv", index=False)
    said = limen("train images --labels labels.csv --features pixels --out model.limen")
    assert "too few people to keep apart" in said


def test_what_cannot_be_read_is_listed(clips, limen):
    film(Path("videos/empty.mp4"), 0, ["gone"])
    Path("videos/broken.mp4").write_bytes(b"not a video")
    more = [("0-0.mp4", 7, 8), ("empty.mp4", 0, 1), ("broken.mp4", 0, 1)]
    more = pd.DataFrame(more, columns=list(clips)[:3]).assign(person="p0", label="dozes")
    # A span that fills its clip has a row of its own, with the other questions left empty.
    span = clips[:1].assign(label="", eyes="closed")
    pd.concat([clips, more, span]).to_csv("clips.csv", index=False)
    said = limen(f"train {CLIPS} --out model.limen --force", 3)
    assert "on 24 clips of about 1 s" in said
    for cause in ("t=7,8: the video has no frames", "empty.mp4#t=0,1: no face", "broken.mp4"):
        assert cause in said
    for name in ("empty.mp4", "broken.mp4"):
        shutil.copy(f"videos/{name}", "new")
    write_image("new/photo.png", portrait(0, controls()))
    table, said = predictions(limen, "model.limen new", 3)
    assert set(table["image"]) == {"drive.mp4"}
    assert "Left out (3)" in said
    assert "photo.png: a photo, and this is a model of clips" in said


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ("0-0.mp4,2,1,p0,dozes", "", "needs 0 ≤ start_s < end_s"),
        ("0-0.mp4,0,1,p0,dozes", "", "lines 2 and 26: '0-0.mp4#t=0,1' has two rows that disagree"),
        ("", "--size 32", "Leave out --size"),
        ("", "--finder best", "No finder named 'best'"),
        ("", "--no-find-faces --finder yunet", "cannot go with"),
    ],
)
def test_faulty_requests_are_named(clips, limen, row, options, message):
    Path("clips.csv").write_text(Path("clips.csv").read_text() + row)
    assert message in limen(f"train {CLIPS} {options} --out other.limen", 2)


def test_a_model_of_other_networks_is_refused(clips, limen):
    assert "--window must be" in limen("predict model.limen new --window 0 --out out.csv", 2)
    meta, arrays = load_archive("model.limen", kind="model", version=3)
    for part, change, message in [
        ("intake", {"finder_sha256": "0"}, "another version of the yunet"),
        ("intake", {"window_s": -1}, "a damaged model"),
        ("features", {"networks": {}}, "read by another Limen"),
    ]:
        changed = meta | {part: meta[part] | change}
        save_archive("bad.limen", kind="model", version=3, meta=changed, arrays=arrays)
        assert message in limen("predict bad.limen new --out out.csv", 2)


@pytest.fixture
def photos(networks, tmp_path, monkeypatch):
    """Faces anywhere in larger photos. The first 16 have labels."""
    monkeypatch.chdir(tmp_path)
    rng, rows = np.random.default_rng(0), []
    for number in range(32):
        photo, (top, left) = np.full((200, 200, 3), 128, np.uint8), rng.integers(0, 104, 2)
        face = portrait(number // 2, controls(mouth=number % 2, gap=0.6 * (number % 2)), 96)
        photo[top : top + 96, left : left + 96] = face
        write_image(f"photos/{number:02}.png", photo)
        rows.append((f"{number:02}.png", ("no", "yes")[number % 2]))
    table = pd.DataFrame(rows, columns=["image", "label"])
    table[:16].to_csv("labels.csv", index=False)
    return table


def test_faces_are_found_as_the_filter_found_them(photos, limen):
    blur = Blur(sigma=1.0).fit(np.zeros((1, 32, 32), np.uint8))
    save_filter("filter.limen", SavedFilter(blur, "blur", finder="yunet"))
    line = "train photos --labels labels.csv --features hog --filter filter.limen --force"
    right = {}
    for options in ("--no-find-faces", ""):
        limen(f"{line} {options} --out model.limen")
        table, _ = predictions(limen, "model.limen photos")
        right[options] = (table["label"] == photos["label"])[16:].mean()
    assert right[""] >= 0.9 > 0.75 >= right["--no-find-faces"]
    arrays = [read_image(f"photos/{name}", mode="colour") for name in photos["image"][:4]]
    scores = load_model("model.limen").decision_function(arrays)
    np.testing.assert_allclose(scores, table["score"][:4], atol=1e-5)
    assert "the yunet finder" in limen(f"{line} --finder cascade --out model.limen", 2)


def test_a_model_of_photos_takes_a_numbered_face_and_runs_on_video(photos, limen):
    pair = np.hstack([read_image(f"photos/{n}.png", mode="colour") for n in (16, 17)])
    write_image("photos/pair.png", pair)
    more = pd.DataFrame({"image": "pair.png", "face": [1, 2, 3], "label": ["no", "yes", "no"]})
    pd.concat([photos[:16].assign(face=1), more]).to_csv("labels.csv", index=False)
    line = "train photos --labels labels.csv --features controls --out model.limen"
    assert "add --find-faces" in limen(f"{line} --no-find-faces", 2)
    said = limen(line, 3)
    assert "on 18 images" in said
    assert "no face 3 was found" in said
    with write_clip(Path("smile.mp4")) as clip:
        for frame in range(2 * RATE):
            clip.add(read_image(f"photos/{20 + frame // RATE}.png"), frame / RATE, 1 / RATE)
    assert list(predictions(limen, "model.limen smile.mp4")[0]["label"]) == ["no", "yes"]
    with pytest.raises(InputError, match="Image 1: no face was found"):
        load_model("model.limen").predict([np.zeros((64, 64))])


def test_a_face_is_known_by_its_place_and_an_unclear_one_is_not_predicted(photos, limen):
    pair = np.hstack([read_image(f"photos/{n}.png", mode="colour") for n in (16, 17)])
    write_image("photos/pair.png", pair)
    poses = sorted(choose_finder().find(pair).tolist())
    # These numbers are another finder's, which gave the faces in the other order.
    more = pd.DataFrame(poses, columns=["face_x", "face_y", "side", "roll"]).assign(face=[2, 1])
    more = more.assign(image="pair.png", label=["no", "yes"])
    pd.concat([photos[:2], more]).to_csv("labels.csv", index=False)
    limen("train photos --labels labels.csv --features controls --c 9 --out model.limen")
    Path("new").mkdir()
    for number in (16, 17):
        shutil.copy(f"photos/{number}.png", "new")
    with write_clip(Path("new/pair.mp4")) as clip:
        for frame in range(RATE):
            clip.add(pair, frame / RATE, 1 / RATE)
    table, said = predictions(limen, "model.limen new --window 1", 3)
    assert list(table["label"]) == ["no", "yes"]
    assert said.count("not clear whose face") == 2
    more[1:].assign(image="pair.mp4", person="pair.mp4").to_csv("who.csv", index=False)
    table, _ = predictions(limen, "model.limen new --window 1 --who who.csv", 3)
    assert list(table["label"]) == ["no", "yes", "yes"]


def test_pixels_train_a_model_of_clips_too(clips, limen):
    film(Path("videos/awake.mp4"), 0, ["open"] * 20)
    awake = pd.DataFrame({"image": "awake.mp4", "start_s": range(4), "end_s": range(1, 5)})
    pd.concat([clips[:4], awake.assign(label="awake")]).to_csv("clips.csv", index=False)
    limen("train videos --labels clips.csv --features pixels --c 99 --out model.limen --force")
    assert set(predictions(limen, "model.limen videos/awake.mp4")[0]["label"]) == {"awake"}
    assert "awake" not in set(predictions(limen, "model.limen videos/0-0.mp4")[0]["label"])
