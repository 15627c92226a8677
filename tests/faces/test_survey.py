"""Surveying photos and videos: tracks, whose they are, windows, samples and the cache."""

import io
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
from rich.console import Console
from rich.progress import Progress

from limen import parallel, workflows
from limen.detect import choose_finder, read_poses
from limen.errors import InputError
from limen.faces import (
    STATES,
    UNCLEAR,
    Answer,
    Survey,
    Surveyor,
    Track,
    cut_windows,
    owners,
    read_answers,
    sample_spans,
    survey,
)
from limen.faces._survey.windows import sample_windows
from limen.filters import Blur, SavedFilter, save_filter
from limen.io import read_frames, read_image, write_clip, write_image

RATE, SIDE = 10, 160
ANN, BO, NONE = "ann", "bo", None


@pytest.fixture(scope="module")
def portraits(shared_data):
    files = sorted((shared_data / "london" / "photos").iterdir())
    chosen = {ANN: files[0], "ann smiling": files[1], BO: files[2]}
    found = {
        who: read_image(file, mode="colour", size=(SIDE, SIDE)) for who, file in chosen.items()
    }
    return found | {NONE: np.full((SIDE, SIDE, 3), 200, np.uint8)}


@pytest.fixture
def reader(networks, tmp_path):
    return Surveyor(tmp_path, choose_finder(), reads=True)


def film(path, portraits, scenes):
    """Write scenes, each as its seconds and who is in its tiles."""
    frames = [tiles for seconds, *tiles in scenes for _ in range(round(seconds * RATE))]
    with write_clip(path) as clip:
        for number, tiles in enumerate(frames):
            clip.add(np.hstack([portraits[who] for who in tiles]), number / RATE, 1 / RATE)


def filed(surveyor, names, **options):
    """Return the first file's stretches, as person, start, end and tile, and what is unclear."""
    found, *_ = survey(surveyor, names, people=dict.fromkeys(names, ANN), jobs=1, **options)
    stretches, left_out = found.cut(1.0)
    return (
        [(s.person, round(s.start_s, 1), round(s.end_s, 1), s.place[0] // SIDE) for s in stretches],
        [(row.start_s, row.end_s) for row in left_out if row.cause == UNCLEAR],
    )


@pytest.mark.parametrize("reads", [True, False])
@pytest.mark.parametrize(
    ("scenes", "kept", "unclear"),
    [
        pytest.param(
            [(0.7, ANN), (0.8, BO), (0.5, "ann smiling")],
            [(0, 0.7, 0), (1.5, 2, 0)],
            [(0.7, 1.5)],
            id="a cut to another speaker",
        ),
        pytest.param(
            [(0.5, ANN), (0.5, NONE), (1, BO)],
            [(0, 0.5, 0)],
            [(1, 2)],
            id="a stranger after a gap",
        ),
        pytest.param(
            [(1, ANN, BO), (0.5, BO, ANN)],
            [(0, 1, 0), (1, 1.5, 1)],
            [(0, 1.5)],
            id="tiles that swap",
        ),
    ],
)
def test_a_stranger_is_listed_and_never_filed(reader, portraits, reads, scenes, kept, unclear):
    film(reader.folder / "a.mp4", portraits, scenes)
    film(reader.folder / "plain.mp4", portraits, [(0.2, ANN)])
    stretches, listed = filed(replace(reader, reads=reads), ["a.mp4", "plain.mp4"])
    assert stretches == [(ANN, *each) for each in kept]
    # A search for a newcomer may be two frames late.
    np.testing.assert_allclose(listed, unclear, atol=0.21)


def test_two_people_throughout_wait_for_the_users_word(reader, portraits):
    reader = replace(reader, cache=reader.folder / "cache")
    film(reader.folder / "a.mp4", portraits, [(1, ANN, BO)])
    assert filed(reader, ["a.mp4"]) == ([], [(0, 1), (0, 1)])
    table = reader.folder / "who.csv"
    table.write_text("image;start_s;face_x;face_y;person\na.mp4;0;80;80; Ann\na.mp4;0;240;80;7\n")
    answers = read_answers(table, ["a.mp4"], {ANN, "007"})
    assert filed(reader, ["a.mp4"], answers=answers) == ([(ANN, 0, 1, 0), ("007", 0, 1, 1)], [])
    with pytest.raises(InputError, match="line 3: there is no person '7'"):
        read_answers(table, ["a.mp4"], {ANN})


def test_someone_who_passes_in_front_does_not_carry_the_track_away(reader, portraits):
    places = range(520, -80, -20)
    with write_clip(reader.folder / "a.mp4") as clip:
        for number, x in enumerate(places):
            frame = np.full((SIDE, 800, 3), 200, np.uint8)
            frame[:, 320:480] = portraits[ANN]
            frame[:, x + 110 : x + 210] = portraits[BO][:, 30:130]
            clip.add(frame[:, 160:640], number / RATE, 1 / RATE)
    film(reader.folder / "plain.mp4", portraits, [(0.2, ANN)])
    names = ["a.mp4", "plain.mp4"]
    found, _ = survey(reader, names, people=dict.fromkeys(names, ANN), jobs=1)
    course = found.course
    assert course.seen[:8].all()
    assert course.seen[-5:].all()
    assert not course.seen[places.index(240)]
    np.testing.assert_allclose(course.poses[course.seen, 0], 240, atol=15)


def test_a_laughing_head_that_is_tossed_about_is_never_lost(networks, shared_data):
    surveyor = Surveyor(shared_data / "clips", choose_finder())
    (found,) = survey(surveyor, ["d12.mp4"], jobs=1)
    assert found.course.seen[:176].all()  # Then the video is cut.


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_portrait_is_read_upright(reader, portraits, turns):
    photo = np.pad(portraits["ann smiling"], [(0, 40), (90, 0), (0, 0)], mode="edge")
    (upright,) = reader.picture(photo).tracks
    (turned,) = reader.picture(np.rot90(photo, turns)).tracks
    np.testing.assert_allclose(turned.values, upright.values, atol=0.01)
    assert turned.values[0, STATES.index("smile")] > 0.3
    dot = cv2.circle(np.zeros(photo.shape[:2], np.uint8), upright.place, 2, 1, -1)
    assert np.rot90(dot, turns)[turned.place[::-1]]


def test_a_photo_of_several_is_filed_only_if_one_is_clearly_the_person(reader, portraits):
    write_image(reader.folder / "pair.png", np.hstack([portraits[BO], portraits["ann smiling"]]))
    write_image(reader.folder / "alone.png", portraits[ANN])
    assert filed(reader, ["pair.png"]) == ([], [(None, None)] * 2)
    assert filed(reader, ["pair.png", "alone.png"]) == ([(ANN, 0, 0, 1)], [(None, None)])
    (loose,) = survey(reader, ["pair.png"], jobs=1)
    assert [stretch.face for stretch in loose.cut(1.0)[0]] == [1, 2]


def simulated(*faces):
    """Return a minute's survey of faces, each as who, start, end and side."""
    times, tracks = np.arange(60.0), []
    for number, (who, start, end, side) in enumerate(faces):
        own = times[start:end]
        poses = np.tile([500.0 - 200 * number, 500, side, 0], (len(own), 1))
        nothing = np.empty((len(own), 0)), np.full(len(own), "", object), np.empty(0), np.empty(0)
        tracks.append(Track(own, own + 1, poses, *nothing, np.eye(4, dtype="f2")[[who]]))
    return Survey((1000, 1000), times, times + 1, tracks)


@pytest.mark.parametrize(
    ("faces", "expected"),
    [
        ([(0, 0, 20, 99), (1, 20, 40, 99), (0, 40, 60, 99)], [ANN, None, ANN]),
        ([(0, 0, 30, 99), (1, 30, 60, 99)], [None, None]),
        ([(0, 0, 60, 99), (1, 0, 30, 99), (2, 30, 60, 99)], [None] * 3),
        ([(0, 0, 60, 99), (1, 0, 30, 40), (2, 30, 60, 40)], [ANN, None, None]),
        ([(0, 0, 15, 99), (1, 15, 60, 99)], [None, None]),
        ([(0, 0, 4, 99), (1, 4, 60, 99)], [None, ANN]),
        ([(0, 0, 60, 200), (1, 0, 60, 99)], [None, None]),
        ([(0, 0, 60, 300), (1, 0, 60, 40)], [ANN, None]),
        ([(0, 0, 60, 99), (0, 0, 60, 99)], [None, None]),
    ],
)
def test_with_no_other_file_only_a_clear_main_face_is_the_persons(faces, expected):
    assert [owner.person for owner in owners({"a": simulated(*faces)}, ANN)["a"]] == expected


def test_a_face_seen_beside_the_person_is_not_theirs_when_it_is_alone():
    surveys = {"a": simulated((0, 0, 60, 99), (1, 0, 60, 99)), "b": simulated((1, 0, 60, 99))}
    found = owners(surveys, ANN, [Answer("a", 10, 500, 500, ANN)])
    assert [[owner.person for owner in own] for own in found.values()] == [[ANN, None], [None]]


def test_windows_cover_a_span_on_the_grid_and_none_is_very_short():
    for start, length, window in np.random.default_rng(0).uniform(0.1, 9, (300, 3)):
        edges = np.array(cut_windows(start, start + length, window))
        assert (edges[0, 0], edges[-1, 1]) == (start, start + length)
        np.testing.assert_array_equal(edges[1:, 0], edges[:-1, 1])
        np.testing.assert_allclose(edges[1:, 0] / window, np.rint(edges[1:, 0] / window))
        assert min(length, window / 5) - 1e-9 <= np.diff(edges).min()
        assert np.diff(edges).max() < 1.4 * window


def test_a_sample_is_spread_and_a_larger_one_holds_it():
    lengths = {"hour": 3600.0, "half": 1800.0, "short": 3.0}
    small, large = (sample_windows(lengths, 2, count, {}) for count in (10, 46))
    assert [len(large[name]) for name in lengths] == [30, 15, 1]
    assert all(set(small[name]) <= set(large[name]) for name in lengths)
    assert np.diff([0, *(start for start, _ in large["hour"]), 3600]).max() <= 2 * 3600 / 30
    assert sample_windows(lengths, 2, 46, small) == large
    grown = sample_windows(lengths | {"new": 9000.0}, 2, 12, small)
    assert {name: len(grown[name]) for name in grown} == {"new": 2} | {
        name: len(small[name]) for name in small
    }


@pytest.fixture
def frames_followed(monkeypatch):
    """The times of the frames that are followed. An entry of "stop" ends the run at 2.5 s."""
    from limen.faces._survey.following import Following

    times, add = [], Following.add

    def noting(self, picture, span, given=None):
        if span[0] >= 2.5 and "stop" in times:
            raise KeyboardInterrupt
        times.append(round(span[0], 1))
        add(self, picture, span, given)

    monkeypatch.setattr(Following, "add", noting)
    return times


def test_a_stopped_survey_goes_on_from_its_last_part(reader, portraits, frames_followed):
    reader = replace(reader, reads=False, cache=reader.folder / "cache", part_s=1.0)
    film(reader.folder / "a.mp4", portraits, [(4, ANN)])
    frames_followed.append("stop")
    with pytest.raises(KeyboardInterrupt):
        filed(reader, ["a.mp4"])
    frames_followed.clear()
    assert filed(reader, ["a.mp4"]) == ([(ANN, s, s + 1, 0) for s in range(4)], [])
    assert (frames_followed[0], len(frames_followed)) == (2, 20)
    film(reader.folder / "a.mp4", portraits, [(1, NONE, ANN)])
    assert filed(reader, ["a.mp4"]) == ([(ANN, 0, 1, 1)], [])
    reader.forget("a.mp4")
    assert not list(reader.cache.iterdir())


def test_a_sample_reads_little_else_and_still_knows_a_stranger(reader, portraits, frames_followed):
    film(reader.folder / "a.mp4", portraits, [(14, ANN), (2, BO), (14, ANN)])
    spans = sample_spans(reader, ["a.mp4"], {"a.mp4": ANN}, 2, 1.0, jobs=1)
    assert spans == {"a.mp4": [(14, 15), (22, 23)]}
    assert filed(reader, ["a.mp4"], spans=spans) == ([(ANN, 22, 23, 0)], [(14, 15)])
    assert len(frames_followed) == 23


def test_a_log_gets_counts_and_the_time_left(monkeypatch):
    log, clock = io.StringIO(), iter(range(0, 10**6, 10))
    now = [0]
    display = Progress(console=Console(file=log), get_time=lambda: now[0])
    monkeypatch.setattr(parallel, "_LOG_EVERY_S", 0)
    with parallel.showing_progress(display):
        for _ in parallel.progress(range(4), "Reading faces"):
            now[0] = next(clock)
    assert "Reading faces: 2 of 4, 0:00:20 left" in log.getvalue()


@pytest.mark.parametrize("finder", ["yunet", "cascade"])
def test_the_table_that_detect_writes_places_the_faces(reader, portraits, run_cli, finder):
    tilt = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), 10 if finder == "yunet" else 0, 1)
    photo = cv2.warpAffine(portraits[ANN], tilt, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)
    write_image(reader.folder / "in" / "a.png", photo)
    table = reader.folder / "faces.csv"
    run_cli("detect", reader.folder / "in", "--finder", finder, "--jobs", 1, "--out", table)
    ((_, *given),), (found,) = read_poses(table, ["a.png"])["a.png"], reader.finder.find(photo)
    np.testing.assert_allclose(given[:3], found[:3], atol=0.2 * found[2])
    assert np.degrees(given[3] - found[3]) == pytest.approx(0, abs=5)


def test_a_filter_releases_no_time_of_a_stranger(reader, portraits):
    video, out = reader.folder / "a.mp4", reader.folder / "out"
    film(video, portraits, [(1.5, ANN), (1, BO), (1.5, ANN)])
    blur = Blur(sigma=1.0).fit(np.zeros((1, 32, 32), np.uint8))
    save_filter(reader.folder / "f.limen", SavedFilter(blur, "blur", finder="yunet"))
    workflows.apply(reader.folder / "f.limen", video, out=out, find_faces=True, window=1, jobs=1)
    (key,) = map(pd.read_csv, out.rglob("key.csv"))
    spans = key.sort_values("start_s")[["start_s", "end_s"]].to_numpy().tolist()
    assert spans == [[0, 1], [1, 1.5], [2.5, 3], [3, 4]]
    assert "0:01.5 to 0:02.5" in (out / "who.html").read_text()


def test_a_filter_takes_a_sample_and_a_larger_one_adds_to_it(tmp_path):
    """Each second of each video has a grey of its own."""
    (tmp_path / "in").mkdir()
    greys = {second: np.full((16, 16), 20 * second, np.uint8) for second in range(12)}
    for person in range(4):
        film(tmp_path / "in" / f"{person}.mp4", greys, [(1, second) for second in greys])
    people = pd.DataFrame({"image": [f"{n}.mp4" for n in range(4)], "person": list("abcd")})
    people.to_csv(tmp_path / "people.csv", index=False)
    task = {"labels": tmp_path / "people.csv", "hide": "person", "person": "person"}
    earlier = set()
    for sample in (2, 3):
        options = {"method": "blur", "sigma": 2, "window": 1, "sample": sample, "jobs": 1}
        result = workflows.protect(tmp_path / "in", out=tmp_path / "out", **task, **options)
        key = pd.read_csv(tmp_path / "out" / "key.csv")
        assert list(key.groupby("image").size()) == [sample] * 4
        assert earlier < (earlier := set(zip(key["image"], key["start_s"], strict=True)))
        for name, start_s in zip(key["released"], key["start_s"], strict=True):
            shown = [frame.pixels().mean() for frame in read_frames(result.images / name)]
            np.testing.assert_allclose(shown, [20 * start_s] * RATE, atol=3)
