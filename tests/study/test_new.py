"""Making a study: the papers' defaults, each paradigm's items, and the copies of the stimuli."""

import shutil
from collections import Counter

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from limen.errors import InputError
from limen.io import read_table, write_image
from limen.io._video import read_frames
from limen.study._design.study import load_study
from limen.study._folder import new_study_from_table
from limen.workflows._measure.study import new_study, rehearse_study


def study_of(paradigm, sources, out, **columns):
    table = pd.DataFrame(columns)
    table["image"] = [f"{n}.png" for n in table.index]
    files = dict.fromkeys(table["image"], sources / "images" / "secret_01.png")
    return load_study(new_study_from_table(paradigm, table, files, out=out, jobs=1).folder)


def test_the_defaults_are_the_papers(sources, tmp_path, make_study):
    study = study_of("present-absent", sources, tmp_path / "a", truth=["face", "no face"] * 150)
    trials, display = study.settings.trials, study.settings.display
    assert (display.duration_ms, display.size_px, study.keys_for(2)) == ([50], 250, ["1", "0"])
    assert (trials.blocks, trials.per_block, study.quotas[0], study.quotas[1]) == (2, 102, 68, 136)

    study = study_of("forced-choice", sources, tmp_path / "b", truth=["face", "no face"] * 150)
    display = study.settings.display
    assert (display.duration_ms, display.size_px, study.keys_for(3)) == (
        [900],
        300,
        ["1", "2", "3"],
    )
    assert study.main_trials == 102
    assert load_study(make_study("pairs")).settings.collection.judgments == 10
    assert load_study(make_study("line-up")).n_answers == 10


def test_a_manifest_is_taken_as_it_is(run_cli, sources, tmp_path):
    made, labels = tmp_path / "blurred", sources / "labels.csv"
    options = "--labels", labels, "--count", 72, "--jobs", 1, "--out", made
    run_cli("stimuli", "blur", sources / "images", *options)
    command = "study", "new", "present-absent", made / "images", "--labels", made / "manifest.csv"
    result = run_cli(*command, "--out", tmp_path / "b")
    assert "Note" not in result.output

    rehearse_study(tmp_path / "b", observers=1, out=tmp_path / "rehearsal")
    manifest, trials = (
        read_table(made / "manifest.csv"),
        read_table(tmp_path / "rehearsal/trials.csv"),
    )
    main = trials.loc[trials["phase"] == "main", ["image", "truth", "source", "level"]]
    assert len(main.merge(manifest)) == len(main) > manifest["source"].nunique() / 2
    assert trials["source"].is_unique  # Nor do practice and catch trials show a source again.
    assert f"{len(main)} trials a session" in result.output


def test_labels_as_a_spreadsheet_saves_them(run_cli, sources, tmp_path):
    rows = [f" SECRET_{n:02d} ;{'Nonface' if n % 3 else 'FACE'};007" for n in range(36)]
    labels = tmp_path / "labels.csv"
    labels.write_bytes("\r\n".join(["\ufeffTitle", "Image;Label;Person", *rows, ";;"]).encode())
    options = "--labels", labels, "--out", tmp_path / "s"
    result = run_cli("study", "new", "present-absent", sources / "images", *options)
    assert "Did you see a face?" in result.output
    stimuli = load_study(tmp_path / "s").stimuli
    assert Counter(row.truth for row in stimuli) == {"FACE": 12, "Nonface": 24}
    assert {row.conditions["person"] for row in stimuli} == {"007"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["stroop"], "Choose from: present-absent"),
        (["present-absent", "--target", "person"], "with --present"),
        (["present-absent", "--target", "mood"], "no column named 'mood'"),
        (["forced-choice", "--set", "answers.alternatives=30"], "needs 29 distractors"),
        (["line-up", "--set", "answers.alternatives=30"], "there are 18"),
        (["label", "--choices", "a,b"], "is not among them"),
        (["label", "--set", "display"], "KEY=VALUE"),
        (["label", "--set", "display.size=3"], "Did you mean display.size_px?"),
        (["label", "--set", "title.x=3"], "no such key"),
    ],
)
def test_a_study_that_cannot_work_is_refused(run_cli, sources, tmp_path, arguments, message):
    options = "--labels", sources / "labels.csv", "--out", tmp_path / "s"
    result = run_cli("study", "new", arguments[0], sources / "images", *arguments[1:], *options)
    assert result.exit_code == 2
    assert message in result.output
    assert not list(tmp_path.iterdir())


def test_not_even_force_replaces_answers(make_study, run_study, sources):
    folder = make_study()
    new_study("label", sources / "images", out=folder, force=True)
    run_study(folder).join().answer(1)
    with pytest.raises(InputError, match="this study has answers"):
        new_study("label", sources / "images", out=folder, force=True)


def test_pairs_for_a_ranking_connect_every_image(make_study):
    study = load_study(make_study("pairs", labelled=False))
    pairs = np.array([item.options for item in study.items])
    assert len({frozenset(pair) for pair in pairs}) == len(pairs)
    assert set(np.bincount(pairs.ravel())) <= {2, 3, 4}
    assert connected_components(coo_array((np.ones(len(pairs)), pairs.T), shape=(36, 36)))[0] == 1


def test_a_line_up_holds_the_person_once_and_has_clear_controls(sources, tmp_path):
    clear = shutil.copytree(sources / "images", tmp_path / "clear")
    options = {"labels": sources / "labels.csv", "clear": clear, "out": tmp_path / "s"}
    study = load_study(new_study("line-up", sources / "images", **options).folder)
    assert study.settings.trials.catch == study.main_trials == 20
    for item in study.items:
        probe, shown = study.stimuli[item.subject], [study.stimuli[n] for n in item.options]
        assert len({row.truth for row in shown}) == 10
        assert all(row.image.startswith("clear/") for row in shown)
        assert probe.image.startswith("clear/") == (item.role == "catch")
        assert [row.image for row in shown if row.truth == probe.truth] == [item.truth]
        assert item.truth.removeprefix("clear/") != probe.image.removeprefix("clear/")


def test_photos_are_stored_upright_and_without_tags(tmp_path):
    exif = Image.Exif()
    exif[0x0112], exif[0x010E] = 6, "secret description"
    write_image(tmp_path / "in" / "b.png", np.zeros((10, 3200), np.uint8))
    Image.new("RGB", (40, 20)).save(tmp_path / "in" / "a.jpg", exif=exif)
    study = load_study(new_study("label", tmp_path / "in", out=tmp_path / "s").folder)
    assert [Image.open(study.path_of(n)).size for n in (0, 1)] == [(20, 40), (1600, 5)]
    assert b"secret" not in study.path_of(0).read_bytes()


def test_clips_become_h264_and_damaged_files_are_left_out(run_cli, write_clip, tmp_path):
    clips = tmp_path / "clips"
    for name, codec in {"a.mp4": "libx264", "b.webm": "libvpx-vp9", "c.mp4": "mpeg4"}.items():
        write_clip(clips / name, 100, codec)
    (clips / "cut.mp4").write_bytes((clips / "a.mp4").read_bytes()[:600])
    (clips / "empty.mov").touch()
    (clips / "text.png").write_text("not a picture")
    result = run_cli("study", "new", "label", clips, "--out", tmp_path / "s")
    assert result.exit_code == 3
    assert all(name in result.output for name in ("cut.mp4", "empty.mov", "text.png"))

    study = load_study(tmp_path / "s")
    assert "one clip at a time" in study.settings.instructions
    assert len(study.stimuli) == len(list((tmp_path / "s" / "stimuli").iterdir())) == 3
    for path in map(study.path_of, range(3)):
        assert b"secret" not in path.read_bytes()
        assert [frame.time for frame in read_frames(path)] == pytest.approx(np.arange(5) / 10)
        with av.open(str(path)) as clip:
            assert clip.streams.video[0].codec_context.name == "h264"
