from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from limen import filters, workflows
from limen.errors import InputError
from limen.filters._file import SavedFilter, load_filter, save_filter
from limen.io import load_archive, read_image, read_table, save_archive
from limen.protect import _filter_files

FIXTURES = Path(__file__).parents[1] / "fixtures"


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_gps_tags_thumbnails_and_hidden_pixels_do_not_survive(tmp_path, drawn_faces):
    face = Image.open(drawn_faces / "images" / "000_smiling.png")
    (tmp_path / "in").mkdir()
    face.reduce(2).save(tmp_path / "thumbnail.jpg")
    exif = Image.Exif()
    exif.get_ifd(0x8825)[0x0012] = "WGS-84 at home"
    face.save(
        tmp_path / "in" / "tagged.jpg",
        exif=exif.tobytes() + (tmp_path / "thumbnail.jpg").read_bytes(),
    )
    Image.merge("RGBA", [face] * 3 + [Image.new("L", face.size)]).save(
        tmp_path / "in" / "veiled.png"
    )
    assert b"at home" in (tmp_path / "in" / "tagged.jpg").read_bytes()
    gentle = filters.Blur(sigma=0.1).fit(np.zeros((1, 48, 48)))
    save_filter(tmp_path / "gentle.limen", SavedFilter(gentle, "blur", verdict="pass"))
    result = workflows.apply(tmp_path / "gentle.limen", tmp_path / "in", out=tmp_path / "out")
    tagged, veiled = (
        result.images / n for n in read_table(tmp_path / "out" / "key.csv")["released"]
    )
    assert not any(mark in tagged.read_bytes() for mark in (b"at home", b"Exif", b"eXIf", b"JFIF"))
    assert np.ptp(read_image(veiled)) == 0 < np.ptp(read_image(tagged))


def test_a_filter_that_did_not_pass_withholds(run_cli, protected, drawn_faces, tmp_path):
    save_filter(
        tmp_path / "f.limen", replace(load_filter(protected / "filter.limen"), verdict="leak")
    )
    one = drawn_faces / "images" / "000_smiling.png"
    result = run_cli("apply", tmp_path / "f.limen", one, "--out", tmp_path / "out")
    assert result.exit_code == 3
    assert [f.parent.name for f in (tmp_path / "out").glob("*/*.png")] == ["withheld"]


def test_an_interrupted_run_resumes_and_gives_the_same_release(drawn_faces, tmp_path, monkeypatch):
    noisy, images = FIXTURES / "filter-v1-bottleneck.limen", drawn_faces / "images"
    read, stop_after = [], 200

    def counted(path, **options):
        read.append(path)
        if len(read) == stop_after:
            raise KeyboardInterrupt
        return read_image(path, **options)

    monkeypatch.setattr(_filter_files, "read_image", counted)
    with pytest.raises(KeyboardInterrupt):
        workflows.apply(noisy, images, out=tmp_path / "cut", jobs=1)
    assert not list((tmp_path / "cut").glob("[!.]*"))
    resumed = workflows.apply(noisy, images, out=tmp_path / "cut", jobs=1)
    assert len(read) == stop_after + 240 - 128

    other = workflows.apply(noisy, images, out=tmp_path / "other")
    shared = set(contents(other.images).values()) & set(contents(resumed.images).values())
    # The same noise would repeat all 240. An extreme face can round to the outermost levels twice.
    assert len(shared) < 5
    secret = (tmp_path / "cut" / "secret.txt").read_text()
    monkeypatch.setattr("secrets.token_hex", lambda _: secret)
    whole = workflows.apply(noisy, images, out=tmp_path / "whole", jobs=2)
    assert contents(whole.images) == contents(resumed.images)


@pytest.mark.parametrize(
    "file", sorted(FIXTURES.glob("filter-v1-*.limen")), ids=lambda file: file.stem
)
def test_filters_of_format_1_give_their_old_output(file):
    with np.load(FIXTURES / "filter-v1-outputs.npz") as expected:
        filtered = load_filter(file).transform(expected["input"], seed=0)
        np.testing.assert_allclose(filtered, expected[file.stem], atol=1)


@pytest.mark.parametrize("fault", ["size", "finder"])
def test_a_damaged_filter_is_named(tmp_path, fault):
    meta, arrays = load_archive(FIXTURES / "filter-v1-mask.limen", kind="filter", version=2)
    if fault == "size":
        meta["transformer"]["image_shape"] = [8, 10**9]
    else:
        meta |= {"finder": ["yunet"], "finder_sha256": "0"}
    save_archive(file := tmp_path / "f.limen", kind="filter", version=2, meta=meta, arrays=arrays)
    with pytest.raises(InputError, match=r"f\.limen: a damaged filter"):
        load_filter(file)


def test_another_kind_of_file_is_no_filter(run_cli, drawn_faces, tmp_path):
    result = run_cli("apply", drawn_faces / "labels.csv", drawn_faces / "images", "--out", tmp_path)
    assert result.exit_code == 2
    assert "labels.csv: not a Limen filter" in result.output
