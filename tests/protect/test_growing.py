"""A project grows batch by batch, under one verdict, and never loses a key."""

import json
import os
import shlex
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from sharing import Means, add_photos, add_recordings, mentions, share

from limen import workflows
from limen.errors import InputError
from limen.faces import Surveyor, sample_folder
from limen.filters import load_filter, save_filter
from limen.io import read_image, read_table, sha256_file, write_clip, write_image
from limen.protect import _attempt, _filter_files, _report

ASK = {"question": "Smiling?", "choices": ["yes", "no"]}
CROP = {"hide": "person", "method": "crop", "box": (0.5, 0, 1, 1), "jobs": 1}


def people(first, stop):
    return [f"who-{number:02}-is" for number in range(first, stop)]


def hashes(folder):
    return {file.name: sha256_file(file) for file in folder.glob("*")}


def covered(out):
    report = json.loads((out / "report.json").read_text())
    return report["verdict"] == "pass" and report["hashes"]["files"] == hashes(out / "release")


@pytest.fixture(autouse=True)
def no_other_filters(monkeypatch):
    monkeypatch.setattr(_report, "baselines", lambda *_: {})


@pytest.fixture
def lab(tmp_path):
    """Five people's photos, and their project."""
    share(add_photos(tmp_path / "photos", people(0, 5)), tmp_path / "out")
    return tmp_path / "photos", tmp_path / "out"


def test_a_run_reads_only_what_is_new_and_a_lone_newcomer_waits(lab, monkeypatch):
    photos, out = lab
    before, key, read = hashes(out / "release"), read_table(out / "key.csv"), []
    picture = Surveyor.picture
    monkeypatch.setattr(Surveyor, "picture", lambda *a: read.append(a[2]) or picture(*a))
    alone = share(add_photos(photos, people(5, 6)), out)
    assert (alone.n_files, alone.n_waiting, alone.audit.verdict) == (0, 2, "pass")
    assert set(read_table(out / "left_out.csv")["next_run"]) == {"waits for others"}
    more = share(add_photos(photos.with_name("march"), people(6, 9)), out)
    assert (more.n_files, more.n_waiting, more.images.name) == (2, 0, "release")
    assert sorted(read) == [f"{who}/{n}.png" for who in people(5, 9) for n in (0, 1)]
    assert before.items() < hashes(out / "release").items()
    assert read_table(out / "key.csv").head(len(key)).equals(key)
    assert covered(out)
    assert not (out / "left_out.csv").exists()


def test_a_project_of_three_passes_once_a_fourth_joins(tmp_path):
    photos, out = add_photos(tmp_path / "photos", people(0, 3)), tmp_path / "out"
    assert share(photos, out).images.name == "withheld"
    assert share(add_photos(photos, people(3, 4)), out).images.name == "release"
    assert not (out / "withheld").exists()


def test_a_method_may_fall_back_on_larger_groups(tmp_path):
    result = share(add_photos(tmp_path / "photos", people(0, 20), 1), tmp_path / "out")
    assert result.audit.verdict == "pass"
    assert read_table(tmp_path / "out/key.csv")["released"].value_counts().min() >= 8
    assert covered(tmp_path / "out")


def test_force_after_an_export_adds_and_brings_back_nobody(lab, tmp_path):
    photos, out = lab
    share(add_photos(photos, people(5, 9)), out)
    workflows.export_for_labelling(out, to="cvat", out=tmp_path / "export", **ASK)
    workflows.withdraw(out, "who-00-is")
    before, history = hashes(out / "release"), (out / "history.json").read_text()
    result = share(add_photos(photos, people(9, 13)), out, force=True)
    assert result.n_files == 2
    assert before.items() < hashes(out / "release").items()
    assert (out / "history.json").read_text() == history
    assert mentions(out, "who-00-is") == []


def test_labels_of_a_release_that_was_copied_by_hand_survive_force(lab, tmp_path):
    photos, out = lab
    key = read_table(out / "key.csv")
    share(photos, out, force=True)
    assert hashes(out / "release").keys().isdisjoint(key["released"])
    labels = pd.DataFrame({"image": key["released"].unique(), "label": "yes"})
    labels.to_csv(tmp_path / "l.csv", index=False)
    mapped = workflows.map_labels(out, tmp_path / "l.csv", out=tmp_path / "m.csv")
    assert list(mapped.table["image"]) == sorted(key["image"])


def test_a_name_goes_on_meaning_one_file_and_a_file_is_released_once(lab):
    photos, out = lab
    write_image(photos.with_name("march") / "who-00-is/0.png", np.zeros((8, 8), np.uint8))
    shutil.copy(photos / "who-01-is/0.png", photos.with_name("march") / "who-00-is/copy.png")
    result = share(photos.with_name("march"), out)
    assert result.n_files == 0
    assert "another file of this name" in result.left_out["who-00-is/0.png"]
    assert "already, as who-01-is/0.png" in result.left_out["who-00-is/copy.png"]


def test_earlier_originals_may_move_but_not_go(lab):
    photos, out = lab
    moved = photos.rename(photos.with_name("moved"))
    with pytest.raises(InputError, match="gone or changed"):
        share(add_photos(photos, people(5, 9)), out)
    assert share(add_photos(moved, people(5, 9)), out).n_files == 2


def test_a_project_that_moves_with_its_originals_finds_them(tmp_path):
    share(add_photos(tmp_path / "lab/january", people(0, 5)), tmp_path / "lab/out")
    lab = (tmp_path / "lab").rename(tmp_path / "archive")
    assert share(add_photos(lab / "february", people(5, 9)), lab / "out").n_files == 2
    assert covered(lab / "out")


def test_a_larger_sample_adds_to_a_smaller(tmp_path):
    videos, out = add_recordings(tmp_path / "videos", people(0, 4), 20), tmp_path / "out"
    keys = []
    for count in (2, 2, 5, None):
        share(videos, out, sample=count)
        keys.append(pd.read_csv(out / "key.csv"))
        assert set(keys[-1].groupby("person").size()) == {count or 10}
        assert keys[-1].head(len(keys[0])).equals(keys[0])
    assert sorted(keys[-1]["start_s"]) == sorted(4 * list(range(0, 20, 2)))
    assert len({file.stat().st_size for file in (out / "release").iterdir()}) == 1


def faintly(folder, takes):
    """Photograph 60 people. The right half tells them apart only if many photos are pooled."""
    looks, rows = np.random.default_rng(0).normal(size=(60, 4, 8)), []
    strength = np.repeat([40, 4], 4)
    for take in takes:
        noise = np.random.default_rng(take + 1).normal(size=looks.shape)
        for who, picture in enumerate(128 + 16 * noise + strength * looks):
            big = np.kron(picture.clip(0, 255), np.ones((2, 2))).astype(np.uint8)
            write_image(folder / f"{who}-{take}.png", big)
            rows.append((f"{who}-{take}.png", f"who-{who:02}-is"))
    table = pd.DataFrame(rows, columns=["image", "person"])
    table.to_csv(labels := folder.with_suffix(".csv"), index=False)
    return {"images": folder, "labels": labels}


@pytest.fixture(scope="module")
def faint_original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faint")
    result = workflows.protect(**faintly(folder / "a", range(2)), out=folder / "out", **CROP)
    # The table's column `person` is used unasked, so what is hidden is identity.
    assert (result.audit.verdict, result.audit.hide["person"].metric) == ("pass", "one_of_10")
    return folder / "out"


@pytest.fixture
def faint(faint_original, tmp_path):
    return shutil.copytree(faint_original, tmp_path / "out")


@pytest.mark.slow
def test_a_batch_that_makes_the_total_leak_is_withheld(faint, tmp_path):
    before = hashes(faint / "release")
    result = workflows.protect(**faintly(tmp_path / "b", range(2, 24)), out=faint, **CROP)
    assert (result.audit.verdict, result.images) == ("leak", faint / "withheld")
    assert result.report == faint / "withheld-audit/report.html"
    assert (hashes(faint / "release"), covered(faint)) == (before, True)
    made = workflows.export_for_labelling(faint, to="cvat", out=tmp_path / "export", **ASK)
    assert (made.files, made.overridden) == (120, None)


@pytest.mark.slow
def test_batches_of_apply_that_pass_one_by_one_do_not_pass_together(tmp_path):
    faint = tmp_path / "out"
    workflows.protect(**faintly(tmp_path / "in", range(2)), out=faint, tolerance=0.25, **CROP)
    alone = shutil.copy(faint / "filter.limen", tmp_path / "alone.limen")
    for number in range(1, 8):
        batch = faintly(tmp_path / f"in-{number}", [2 * number, 2 * number + 1])
        last = workflows.apply(faint / "filter.limen", **batch, out=tmp_path / f"{number}", jobs=1)
        if last.withheld_because:
            break
    assert last.images.name == "withheld"
    assert workflows.apply(alone, **batch, out=tmp_path / "apart", jobs=1).audit.verdict == "pass"


def test_a_withdrawal_reaches_later_batches_audits_and_stopped_runs(faint, tmp_path, monkeypatch):
    more, stopped, audit = (tmp_path / name for name in ("more", "stopped", "audit"))
    batch = faintly(tmp_path / "b", [2, 3])
    made = workflows.apply(faint / "filter.limen", **batch, out=more, jobs=1)
    checked = {"labels": batch["labels"], "hide": "person", "key": more / "key.csv", "jobs": 1}
    workflows.audit(batch["images"], made.images, out=audit, **checked)
    with monkeypatch.context() as patch:
        patch.setattr("limen.protect._attempt._assemble", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            workflows.apply(faint / "filter.limen", **faintly(tmp_path / "c", [4]), out=stopped)
    assert list(stopped.rglob("*.png"))
    done = workflows.withdraw(faint, "who-07-is")
    assert (set(done.reached), len(done.files)) == ({more, stopped, audit}, 4)
    assert [mentions(folder, "who-07-is") for folder in (faint, more, stopped, audit)] == 4 * [[]]
    assert not list(stopped.rglob("*.png"))
    assert "data:image/png" not in (audit / "report.html").read_text()
    again = workflows.apply(
        faint / "filter.limen", tmp_path / "c", out=stopped, labels=tmp_path / "c.csv"
    )
    assert again.n_files == 59


def test_without_labels_only_a_filter_of_attributes_releases_and_only_stills(faint, tmp_path):
    photos = faintly(tmp_path / "b", [2])["images"]
    withheld = workflows.apply(faint / "filter.limen", photos, out=faint, jobs=1)
    assert "only an audit of them all" in withheld.withheld_because
    assert covered(faint)
    saved = load_filter(faint / "filter.limen")
    save_filter(tmp_path / "f.limen", replace(saved, hide=("gender",)))
    stills = workflows.apply(tmp_path / "f.limen", photos, out=tmp_path / "stills", jobs=1)
    made = workflows.export_for_labelling(stills.images, to="cvat", out=tmp_path / "e", **ASK)
    assert (stills.images.name, made.files, made.overridden) == ("release", 60, None)
    clips = add_recordings(tmp_path / "clips", ["ann"], 1)
    later = workflows.apply(tmp_path / "f.limen", clips, out=tmp_path / "stills", jobs=1)
    assert (later.images.name, len(hashes(stills.images))) == ("withheld", 60)


def test_other_settings_are_refused_and_force_cannot_undo_what_has_left(faint, tmp_path):
    batch, other = faintly(tmp_path / "b", [2, 3]), CROP | {"box": (0.6, 0, 1, 1)}
    with pytest.raises(InputError, match=r"made with --box 0\.5 0 1 1.* add --force"):
        workflows.protect(**batch, out=faint, **other)
    workflows.export_for_labelling(faint, to="cvat", out=tmp_path / "export", **ASK)
    key = (faint / "key.csv").read_bytes()
    with pytest.raises(InputError, match="Choose another --out"):
        workflows.protect(**batch, out=faint, force=True, **other)
    assert (faint / "key.csv").read_bytes() == key


def test_nothing_else_is_written_among_a_projects_files(faint, tmp_path, run_cli):
    first = read_table(faint / "key.csv")["released"].iloc[0]
    (labels := tmp_path / "l.csv").write_text(f"image,label\n{first},yes\n")
    batch = faintly(tmp_path / "b", [2])
    before = {file: file.read_bytes() for file in faint.rglob("*") if file.is_file()}
    for command in (
        ("label", "map", faint, labels, "--out", faint / "release/labels.csv"),
        ("label", "map", faint, labels, "--force", "--out", faint / "secret.txt"),
        ("apply", faint / "filter.limen", batch["images"], "--out", faint / "release/more"),
        ("protect", batch["images"], "--force", "--out", faint / "secret.txt"),
        ("demo", "--force", "--out", faint),
    ):
        assert run_cli(*command).exit_code == 2
    assert before == {file: file.read_bytes() for file in faint.rglob("*") if file.is_file()}


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_only_the_release_can_be_read_by_other_accounts(lab, tmp_path):
    _, out = lab
    workflows.export_for_labelling(out, to="cvat", out=tmp_path / "export", **ASK)
    workflows.withdraw(out, "who-00-is")
    share(add_photos(tmp_path / "photos", people(5, 9)), out)
    first = read_table(out / "key.csv")["released"].iloc[0]
    (tmp_path / "l.csv").write_text(f"image,label\n{first},yes\n")
    workflows.map_labels(out, tmp_path / "l.csv", out=out / "labels.csv")
    assert [path.name for path in out.iterdir() if path.stat().st_mode & 0o077] == ["release"]


@pytest.mark.parametrize("mishap", ["deleted", "replaced"])
def test_the_key_agrees_about_a_photo_that_changes_during_the_run(tmp_path, monkeypatch, mishap):
    photos, deliver = add_photos(tmp_path / "photos", people(0, 5)), Means.deliver
    victim = photos / "who-02-is/1.png"

    def meddling(method, batch):
        made = deliver(method, batch)
        if "who-02-is/1.png" in batch.names:
            victim.unlink() if mishap == "deleted" else write_image(victim, np.ones((9, 9), "u1"))
        return made

    monkeypatch.setattr(Means, "deliver", meddling)
    result = share(photos, tmp_path / "out")
    assert list(result.left_out) == ["who-02-is/1.png"]
    key = read_table(tmp_path / "out/key.csv")
    assert (len(key), "who-02-is/1.png" in set(key["image"])) == (9, False)
    assert set(key["released"]) == set(hashes(result.images))


def test_work_is_kept_if_the_folder_vanishes_and_a_photo_is_added(tmp_path, monkeypatch):
    batch, read = faintly(tmp_path / "in", range(2)), []

    def vanish(*placed, assemble=_attempt._assemble):
        assemble(*placed)
        batch["images"].rename(tmp_path / "away")

    with monkeypatch.context() as patch:
        patch.setattr("limen.protect._attempt._assemble", vanish)
        with pytest.raises(InputError, match="work so far is kept"):
            workflows.protect(**batch, out=tmp_path / "out", **CROP)
    (tmp_path / "away").rename(batch["images"])
    write_image(batch["images"] / "0-extra.png", np.zeros((8, 16), np.uint8))
    monkeypatch.setattr(
        _filter_files, "read_image", lambda p, **o: read.append(p.name) or read_image(p, **o)
    )
    assert workflows.protect(**batch, out=tmp_path / "out", **CROP).n_files == 121
    assert read == ["0-extra.png"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_while_clips_are_written_is_named(faint, tmp_path, run_cli, monkeypatch):
    monkeypatch.setattr(_filter_files, "write_clip", lambda _: write_clip("/dev/full"))
    clips = add_recordings(tmp_path / "clips", ["ann"], 1)
    result = run_cli("apply", faint / "filter.limen", clips, "--out", tmp_path / "more")
    assert (result.exit_code, "No space left" in result.stderr) == (2, True)


def test_a_stored_table_of_frames_is_cleared_in_pieces(tmp_path, monkeypatch):
    stored = Path(__file__).parents[1] / "fixtures/avatars-693f3d9.tar.xz"
    shutil.unpack_archive(stored, tmp_path, filter="data")
    before = pd.read_csv(tmp_path / "out/controls.csv")
    monkeypatch.setattr("limen.protect._withdraw._ROWS_AT_ONCE", 1000)
    workflows.withdraw(tmp_path / "out", "007")
    others = before[~before["image"].str.startswith("007/")].reset_index(drop=True)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out/controls.csv"), others)
    with pytest.raises(InputError, match="cannot grow, or be replaced"):
        share(add_photos(tmp_path / "photos", people(0, 4)), tmp_path / "out", force=True)


def test_the_next_command_runs_as_printed(tmp_path, run_cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    batch = faintly(Path("my photos"), range(2))
    options = "--labels", batch["labels"], "--method", "crop", "--box", 0.5, 0, 1, 1, "--jobs", 1
    said = run_cli("protect", batch["images"], *options, "--out", "my study").stdout
    command = next(line for line in said.splitlines() if "limen label study" in line)
    assert run_cli(*shlex.split(command)[1:]).exit_code == 0


@pytest.mark.usefixtures("networks")
def test_real_people_as_ten_then_nine_then_one(shared_data, tmp_path):
    recordings, out, before = tmp_path / "recordings", tmp_path / "out", {}
    for batch in (range(1, 11), range(11, 20), [20]):
        for person in (f"p{number:02}" for number in batch):
            (recordings / person).mkdir(parents=True)
            shutil.copy(shared_data / "zju/clips" / person / "FNN.mp4", recordings / person)
        result = workflows.protect(recordings, sample=1, size=64, out=out, jobs=1)
        assert (result.audit.verdict, covered(out)) == ("pass", True)
        assert (result.n_files > 0) == (len(batch) > 1)
        assert before.items() <= (before := hashes(out / "release")).items()
    assert result.n_waiting >= 1
    assert "p20" not in set(read_table(out / "key.csv")["person"])


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file system that takes any name")
def test_odd_names_are_known_again(tmp_path):
    photos, out = add_photos(tmp_path / "photos", people(0, 8)), tmp_path / "out"
    odd = ["=sum", " spaced ", "#1", "007", "NA", "Total", "a;b,c", os.fsdecode(b"caf\xe9")]
    for plain, name in zip(people(0, 8), odd, strict=True):
        (photos / plain).rename(photos / name)
    assert share(photos, out).n_files == 4
    again = share(photos, out)
    assert (again.n_files, again.left_out) == (0, {})
    for name in odd:
        assert sorted(workflows.withdraw(out, name).images) == [f"{name}/0.png", f"{name}/1.png"]
    assert not list((out / "release").iterdir())


@pytest.mark.usefixtures("networks")
def test_a_guest_is_filed_on_the_users_word_and_leaves_when_they_withdraw(tmp_path):
    photos, out, names = tmp_path / "photos", tmp_path / "out", people(0, 8)
    faces = [
        read_image(file, mode="colour") for file in sorted(sample_folder().rglob("*.jpg"))[::2]
    ]
    for who, face in zip(names, faces, strict=False):
        write_image(photos / who / "alone.png", face)
    write_image(photos / names[0] / "pair.png", np.hstack(faces[:2]))
    assert "who.html" in " ".join(share(photos, out, find_faces=True).sentences)
    table = read_table(out / "who.csv")
    assert set(table["image"]) == {f"{names[0]}/pair.png"}
    table["person"] = [names[int(x) // faces[0].shape[1]] for x in table["face_x"]]
    table.to_csv(out / "who.csv", index=False)
    share(photos, out, find_faces=True)
    waiting = read_table(out / "left_out.csv").query("next_run == 'waits for others'")
    assert names[1] in set(waiting["person"][waiting["image"].str.endswith("pair.png")])
    workflows.withdraw(out, names[1])
    again = share(photos, out, find_faces=True)
    assert mentions(out, names[1]) == []
    assert any("nobody's" in cause for cause in again.left_out.values())
