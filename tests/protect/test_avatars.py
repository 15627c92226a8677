"""`protect` and `apply` with avatars, on the shipped sample and on simulated people."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from _actors import controls, film
from _releases import read_file

from limen import workflows
from limen.detect import choose_finder
from limen.errors import InputError
from limen.faces import STATES, Surveyor, closures, sample_folder, sample_reading
from limen.filters import load_filter, save_filter
from limen.io import load_archive, read_image, save_archive, write_image
from limen.protect import release_sample

SMILE = STATES.index("smile")
FIXTURES = Path(__file__).parents[1] / "fixtures"


def photos_of(folder, people, name_of=lambda person, take: f"p{person:02}"):
    everyone = sorted(sample_folder().iterdir())
    for person in people:
        for take, photo in enumerate(sorted(everyone[person].iterdir())):
            (folder / name_of(person, take)).mkdir(parents=True, exist_ok=True)
            shutil.copy(photo, folder / name_of(person, take) / f"{person}-{photo.name}")
    return folder


def protect(photos, out, **options):
    return workflows.protect(photos, jobs=1, out=out, **options)


@pytest.fixture(scope="module")
def made(networks, run_cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("avatars")
    photos_of(folder / "photos", range(12))
    return folder, run_cli("protect", folder / "photos", "--jobs", 1, "--out", folder / "out")


def test_one_command_releases_blends_that_show_their_members_smiles(made):
    folder, result = made
    assert result.exit_code == 0, result.output
    key = pd.read_csv(folder / "out" / "key.csv")
    assert {path.name for path in (folder / "out" / "release").iterdir()} == set(key["released"])
    assert len(key) >= 22
    assert key["fit"].between(0.5, 1).all()
    for name, rows in key.groupby("released"):
        assert 5 <= len(rows) == rows["person"].nunique() < 10
        own = [read_file(folder / "photos" / image)[0, SMILE] for image in rows["image"]]
        shown = read_file(folder / "out" / "release" / name)[0, SMILE]
        # A slight expression is drawn up to twice as strong.
        assert np.mean(own) - 0.15 < shown < 2 * np.mean(own) + 0.15
    assert not load_filter(folder / "out" / "filter.limen").to_data()[1]  # No array of anyone's.


def test_the_shipped_readings_are_the_networks(networks):
    surveyor = Surveyor(sample_folder(), choose_finder(), reads=True)
    names = [f"{path.parent.name}/{path.name}" for path in sample_folder().glob("*/*")]
    assert len(names) == 40
    for name in names:
        (now,), (shipped,) = surveyor.photo(name).tracks, sample_reading(name).tracks
        np.testing.assert_allclose(now.values[:, :10], shipped.values[:, :10], atol=0.05)
        np.testing.assert_allclose(now.poses, shipped.poses, atol=0.5)
        assert np.abs(now.details - shipped.details).mean() < 0.005


def test_the_sample_passes_with_no_network(no_networks, tmp_path):
    result = release_sample(sample_folder(), tmp_path / "out", seed=0)
    assert (result.audit.verdict, result.images.name) == ("pass", "release")
    assert pd.read_csv(tmp_path / "out" / "key.csv").groupby("released").size().min() >= 8


def test_three_people_do_not_pass(tmp_path):
    result = protect(photos_of(tmp_path / "photos", range(3)), tmp_path / "out")
    assert result.audit.verdict != "pass"
    assert not (tmp_path / "out" / "release").exists()
    with pytest.raises(InputError, match="--blend 4 needs that many people, and there are 3"):
        protect(tmp_path / "photos", tmp_path / "other", blend=4)


def test_a_portrait_upside_down_or_on_its_side_is_read_upright(tmp_path):
    photos = photos_of(tmp_path / "photos", range(4))
    for turns, path in enumerate(sorted(photos.glob("*/*neutral.jpg"))):
        write_image(path, np.ascontiguousarray(np.rot90(read_image(path, mode="colour"), turns)))
    result = protect(photos, tmp_path / "out", blend=1)
    key = pd.read_csv(tmp_path / "out" / "key.csv")
    assert len(key) == key["released"].nunique() == 8
    for name in key["released"]:
        assert read_file(result.images / name)[0, :2].max() < 0.5


@pytest.mark.parametrize("version", [2, 3])
def test_a_stored_avatar_filter_opens_as_the_avatars_settings(version):
    saved = load_filter(FIXTURES / f"filter-v{version}-avatar.limen")
    assert (saved.method, saved.finder, saved.output_shape) == ("avatar", "yunet", (64, 64, 3))
    assert saved.transformer.blend == {2: None, 3: 5}[version]
    # The audit of format 2 was of a cartoon.
    assert (saved.verdict == "pass") == (version == 3)


def test_a_filter_names_its_network(tmp_path):
    save_filter(file := tmp_path / "a.limen", load_filter(FIXTURES / "filter-v3-avatar.limen"))
    meta, arrays = load_archive(file, kind="filter", version=3)
    meta["networks"]["face-landmarker"] = "0" * 64
    save_archive(tmp_path / "other.limen", kind="filter", version=3, meta=meta, arrays=arrays)
    with pytest.raises(InputError, match="another version of the face-landmarker network"):
        load_filter(tmp_path / "other.limen")


@pytest.mark.parametrize(
    ("name_of", "doubt"),
    [
        (lambda person, take: f"day{person % 5 + 1}", "'day1' does not look like"),
        (lambda person, take: f"p{person}" * (person > 0), "2 of the files are in no subfolder"),
        (lambda person, take: "", "24 of the files are in no subfolder"),
        (
            lambda person, take: f"p{(person + 5 * take) % 12}",
            "hardly more alike|another subfolder",
        ),
        (
            lambda person, take: f"p{person % 6}-{take}-{person // 6}"[:-2],
            "alike|another subfolder",
        ),
    ],
    ids=["days", "some loose", "all loose", "strangers", "two names"],
)
def test_a_wrong_grouping_gives_withheld_avatars(tmp_path, name_of, doubt):
    result = protect(photos_of(tmp_path / "photos", range(12), name_of), tmp_path / "out")
    assert (result.audit.verdict, result.audit.hide["person"].cause) == ("inconclusive", "grouping")
    assert pd.Series(result.sentences).str.contains(doubt).any()
    assert result.images.name == "withheld"


def test_a_clip_keeps_a_blink_a_yawn_and_a_nod_at_the_members_mean_times(tmp_path):
    delays = np.array([0, 2, 4, 10])
    for person, delay in enumerate(delays):
        time = np.arange(40) - delay
        frames = np.outer(np.isin(time, [3, 4]), controls(lid=1))
        frames += np.outer(np.exp(-np.square((time - 13) / 4)), controls(gap=0.9))
        frames += np.outer(np.exp(-np.square((time - 24) / 3)), controls(pitch=-20))
        film(tmp_path / "in" / f"p{person}" / "a.mp4", person, frames, 20)
    result = protect(tmp_path / "in", tmp_path / "out")
    assert result.audit.verdict == "pass"
    (clip,) = result.images.iterdir()
    shown = pd.DataFrame(read_file(clip), columns=STATES)
    (blink,) = closures(shown.to_numpy()[:, :2])
    assert len(shown) == 40
    assert blink[1] == pytest.approx(3.5 + delays.mean(), abs=1.5)
    assert shown["mouth_open"].max() > 0.6
    assert shown["mouth_open"].idxmax() == pytest.approx(13 + delays.mean(), abs=2)
    assert shown["pitch"].min() < shown["pitch"][:9].mean() - 9
    again = protect(tmp_path / "in", tmp_path / "out")
    assert again.n_files == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": "smile"}, "Give --labels"),
        ({"method": "blur"}, "Give --labels"),
        ({"background": "kept"}, "takes no --background"),
        ({"rank": 2}, "--rank is for"),
        ({"blend": 0}, "--blend must be at least 1"),
        ({"size": 8}, "--size must be from 64"),
    ],
)
def test_options_that_do_not_fit_are_refused_before_any_work(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        protect(tmp_path / "absent", tmp_path / "out", **options)
