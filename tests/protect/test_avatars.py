"""`protect`, `apply` and `withdraw` with avatars, on simulated people."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from _actors import controls, film, portrait

from limen import workflows
from limen.errors import InputError
from limen.faces import CONTROLS, controls_at, draw_avatar, face_in_avatar
from limen.filters import load_filter
from limen.io import load_archive, read_frames, read_image, save_archive, write_image

pytestmark = pytest.mark.usefixtures("networks")
PEOPLE = 48


def photograph(folder, name_of, people=PEOPLE):
    for person, take in np.ndindex(people, 2):
        face = portrait(person, controls(mouth=0.8 * take))
        write_image(folder / name_of(person, take) / f"{person}-{take}.png", face)
    return folder


def protect(photos, out, **options):
    return workflows.protect(photos, find_faces=True, size=64, jobs=1, out=out, **options)


@pytest.fixture(scope="module")
def made(with_networks, run_cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("avatars")
    photograph(folder / "photos", lambda person, _: f"p{person:02}")
    with with_networks():
        options = "--find-faces", "--jobs", 1, "--out", folder / "out"
        return folder, run_cli("protect", folder / "photos", *options)


def test_one_command_releases_avatars_drawn_from_the_controls_and_nothing_else(made):
    folder, result = made
    assert result.exit_code == 0, result.output
    assert f"one person, {PEOPLE} in all: p00 (2)" in result.output
    table = pd.read_csv(folder / "out" / ".limen-work/fitted/controls.csv")
    assert {path.name for path in (folder / "out" / "release").iterdir()} == set(table["released"])
    for name, values in zip(table["released"], table[list(CONTROLS)].to_numpy(), strict=True):
        picture = read_image(folder / "out" / "release" / name, mode="native")
        assert picture.shape == (256, 256, 3)
        np.testing.assert_array_equal(picture, draw_avatar(values))
    smiles = table.groupby(table["image"].str[-5])["mouth_corners"]
    assert smiles.min()["1"] > smiles.median()["0"]


def test_the_audit_matches_on_the_controls_and_the_mesh_and_reads_the_pictures_again(made):
    out = made[0] / "out"
    report = json.loads((out / "report.json").read_text())
    matchers = report["hide"]["person"]["matchers"]
    assert {"informed: distance, controls", "informed: learned metric, mesh"} <= set(matchers)
    page = (out / "report.html").read_text()
    assert all(word in page for word in (*CONTROLS, "Read again", "glasses, tears", "0 of 96"))
    table = {row["Control"]: row for row in report["sections"]["Control by control"]}
    assert table["mouth_corners"]["Read again"] > 0.8
    assert not load_filter(out / "filter.limen").to_data()[1]  # No array of anyone's is saved.


def test_a_filter_of_format_2_opens_and_names_its_networks(tmp_path):
    saved = load_filter(file := Path(__file__).parents[1] / "fixtures" / "filter-v2-avatar.limen")
    assert (saved.finder, saved.verdict, saved.audited[0].stills) == ("yunet", "pass", True)
    assert (saved.transformer.zones, list(saved.transformer.drop)) == (1.2, ["gaze"])
    assert saved.output_shape == (64, 64, 3)
    meta, arrays = load_archive(file, kind="filter", version=2)
    meta["networks"]["iris"] = "0" * 64
    save_archive(tmp_path / "other.limen", kind="filter", version=2, meta=meta, arrays=arrays)
    with pytest.raises(InputError, match="another version of the iris network"):
        load_filter(tmp_path / "other.limen")


def test_the_saved_grouping_serves_audit_proof_and_withdraw(made, tmp_path):
    out, photos = shutil.copytree(made[0] / "out", tmp_path / "out"), made[0] / "photos"
    task = {"labels": out / "people.csv", "hide": "person", "person": "person", "jobs": 1}
    again = workflows.audit(
        photos, out / "release", key=out / "key.csv", find_faces=True, out=tmp_path / "a", **task
    )
    assert again.audit.hide["person"].n_people == PEOPLE
    workflows.new_proof(out, photos, labels=out / "people.csv", questions=8, out=tmp_path / "p")
    assert (tmp_path / "p" / "line-up" / "study.toml").is_file()
    assert len(workflows.withdraw(out, "p07", labels=out / "people.csv").files) == 2
    for name in ("people.csv", "key.csv"):
        left = pd.read_csv(out / name)["image"]
        assert len(left) == 2 * PEOPLE - 2
        assert not left.str.startswith("p07").any()
    assert 'alt="Original"' not in (out / "report.html").read_text()


@pytest.mark.parametrize(
    ("name_of", "doubt"),
    [
        (lambda person, take: f"day{take + 1}", "'day1' does not look like"),
        (lambda person, take: f"p{person}" * (person > 0), "2 of the files are in no subfolder"),
        (lambda person, take: "", "24 of the files are in no subfolder"),
        (
            lambda person, take: f"p{(person + 5 * take) % 12}",
            "hardly more alike|another subfolder",
        ),
    ],
    ids=["days", "some loose", "all loose", "strangers"],
)
def test_a_wrong_grouping_gives_withheld_avatars(tmp_path, name_of, doubt):
    result = protect(photograph(tmp_path / "photos", name_of, 12), tmp_path / "out")
    assert (result.audit.verdict, result.audit.hide["person"].cause) == ("inconclusive", "grouping")
    assert pd.Series(result.sentences).str.contains(doubt).any()
    assert "people.csv" in result.advice[0]
    assert len(list((tmp_path / "out" / "withheld").iterdir())) == 24


def test_a_few_people_under_many_names_do_not_pass(tmp_path):
    rng = np.random.default_rng(0)
    for name, take in np.ndindex(32, 2):
        face = portrait(name % 4, controls(mouth=rng.uniform(0, 0.5), yaw=rng.normal(0, 3)))
        write_image(tmp_path / "photos" / f"p{name}" / f"{take}.png", face)
    found = protect(tmp_path / "photos", tmp_path / "out").audit.hide["person"]
    assert (found.verdict, found.cause) == ("inconclusive", "grouping")


def test_london_passes_and_leaks_without_dead_zones(shared_data, tmp_path):
    london = pd.read_csv(shared_data / "london" / "labels.csv").head(120)
    london.to_csv(labels := tmp_path / "labels.csv", index=False)
    crops = tmp_path / "crops"
    crops.mkdir()
    for name in london["image"]:
        shutil.copy(shared_data / "london" / "images" / name, crops)
    options = {"labels": labels, "size": 96, "jobs": 1}
    usual = workflows.protect(crops, method="avatar", keep="smile", out=tmp_path / "a", **options)
    assert usual.audit.verdict == "pass"
    assert usual.audit.keep["smile"].filtered > 0.85
    bare = workflows.protect(crops, zones=0, rest=False, out=tmp_path / "b", **options)
    assert bare.audit.verdict == "leak"
    assert "--zones 1" in bare.advice[0]


def test_a_clip_keeps_a_blink_a_yawn_and_a_nod_and_shows_a_missing_face_as_such(made, tmp_path):
    frames = np.zeros((60, 12))
    frames[10:12], frames[20:30], frames[35:45] = (
        controls(lid=1),
        controls(gap=0.9),
        controls(pitch=-48),
    )
    frames[52:] = np.nan
    film(tmp_path / "in" / "a.mp4", 3, frames, 20)
    options = {"find_faces": True, "jobs": 1, "out": tmp_path / "out"}
    result = workflows.apply(made[0] / "out" / "filter.limen", tmp_path / "in", **options)
    assert "clips" in result.withheld_because
    sent = pd.read_csv(tmp_path / "out" / ".limen-work/fitted/controls.csv")
    shown = [
        frame.pixels(colour=True)
        for name in sent["released"].unique()
        for frame in read_frames(result.images / name)
    ]
    poses = face_in_avatar(sent[list(CONTROLS)].to_numpy(), 256)
    read = pd.DataFrame(list(map(controls_at, shown, poses)), columns=CONTROLS)
    assert len(read) == 60
    assert np.flatnonzero(read["left_lid"][:20] > 0.6).tolist() == [10, 11]
    assert read["lip_gap"][22:28].min() > 0.4 > read["lip_gap"][:19].max()
    assert read["pitch"][38:42].max() < read["pitch"][:9].min() - 8
    assert sent[list(CONTROLS)][52:].isna().all(axis=None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": "smile"}, "Give --labels"),
        ({"method": "blur"}, "Give --labels"),
        ({"background": "kept"}, "takes no --background"),
        ({"rank": 2}, "--rank is for"),
        ({"zones": 3}, "--zones must be from 0"),
        ({"drop": "ears"}, "No control named"),
    ],
)
def test_options_that_do_not_fit_are_refused_before_any_work(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        protect(tmp_path / "absent", tmp_path / "out", **options)
