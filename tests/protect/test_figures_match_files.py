"""The report says only what is true of the files that are delivered."""

import json
import shutil
import struct
import zlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from audit_figures import photograph, unsupported
from PIL import Image, PngImagePlugin

from limen import workflows
from limen.audit import make_subjects
from limen.errors import InputError
from limen.io import has_metadata, owning, sha256_file
from limen.protect import _attempt, _evidence, _explanation, _fitting, _pipeline, _publish, _report
from limen.protect._filters import Bottleneck

TASK = {"hide": "person", "person": "person", "jobs": 1}


@pytest.fixture(autouse=True)
def no_other_filters(monkeypatch):
    monkeypatch.setattr(_report, "baselines", lambda *_: {})


@pytest.fixture
def small(tmp_path):
    """Return a function that protects 32 people's tiny pictures."""
    photograph(tmp_path, 32, np.random.default_rng(0))
    given = {"labels": tmp_path / "labels.csv", "out": tmp_path / "out", **TASK}
    return lambda **options: workflows.protect(tmp_path / "in", **given | options)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_the_delivered_files_bear_out_every_figure(tmp_path, seed):
    assert unsupported(tmp_path, seed) == []


def test_the_people_who_are_tested_have_no_part_in_choosing_the_setting(monkeypatch):
    rng, who = np.random.default_rng(0), pd.Series(np.arange(380) // 2, name="who")
    images, searched = rng.integers(0, 256, (380, 6, 6), np.uint8), []
    subjects = make_subjects(pd.DataFrame({"k": [0, 1] * 190}), who.to_frame(), person=who)
    search = _fitting.trade_off_curve
    monkeypatch.setattr(
        _fitting,
        "trade_off_curve",
        lambda seen, *rest, **named: searched.append(seen) or search(seen, *rest, **named),
    )
    fit = _fitting.fit_filter(images, subjects, Bottleneck(), None)
    tested = np.any([each.unseen for each in fit.for_hidden], axis=0)
    np.testing.assert_array_equal(searched, [images[~tested]])
    assert set(who[tested]).isdisjoint(who[~tested])
    assert len({str(each.transformer) for each in (fit.final, *fit.for_hidden)}) == 1


def test_a_second_run_is_refused_at_every_stage(small, tmp_path, monkeypatch):
    stages, refused = [], []

    def interleave(module, name):
        step = getattr(module, name)

        def paused(*placed, **named):
            with pytest.raises(InputError, match="another run"):
                small(method="blur", sigma=0.1, force=True)
            refused.append(name)
            return step(*placed, **named)

        stages.append(name)
        monkeypatch.setattr(module, name, paused)

    interleave(_evidence, "draw_sample")
    interleave(_attempt, "_assemble")
    interleave(_report, "examples")
    interleave(_pipeline, "publish")
    result = small(method="mosaic", blocks=1)
    assert refused == stages
    listed = json.loads((tmp_path / "out" / "report.json").read_text())["hashes"]["files"]
    assert listed == {file.name: sha256_file(file) for file in result.images.iterdir()}
    assert all(np.ptp(Image.open(file)) == 0 for file in result.images.iterdir())


def test_commands_that_amend_an_output_are_refused_while_it_is_owned(protected, run_cli, tmp_path):
    out = shutil.copytree(protected, tmp_path / "out")
    with owning(out):
        for command in (
            ("withdraw", out, "--image", "000_smiling.png"),
            ("proof", "report", out, tmp_path),
            ("label", "study", out, "--question", "?", "--pairs", "--out", tmp_path / "s"),
        ):
            assert "another run" in run_cli(*command).output


@pytest.mark.parametrize("change", ["swapped", "added", "removed"])
def test_a_file_that_changes_after_the_test_stops_the_release(small, tmp_path, monkeypatch, change):
    def tamper(stage, *_):
        file = next((stage.parent / "files").iterdir())
        if change == "removed":
            file.unlink()
        else:
            shutil.copy(tmp_path / "in/0.png", file if change == "swapped" else file.parent)

    monkeypatch.setattr(_publish, "write_audit", tamper)
    with pytest.raises(InputError, match="during the audit"):
        small(method="mosaic", blocks=1)
    assert not list((tmp_path / "out").glob("[!.]*"))


def test_another_tools_files_must_not_change_either(small, tmp_path, monkeypatch):
    theirs = shutil.copytree(tmp_path / "in", tmp_path / "theirs")
    monkeypatch.setattr(_report, "write_audit", lambda *_: (theirs / "0.png").write_bytes(b""))
    with pytest.raises(InputError, match="during the audit"):
        workflows.audit(
            tmp_path / "in", theirs, labels=tmp_path / "labels.csv", out=tmp_path / "out", **TASK
        )


def test_an_earlier_report_does_not_outlast_its_files(small, protected, tmp_path):
    small(method="mosaic", blocks=1)
    workflows.write_summary(tmp_path / "out", out=tmp_path / "out" / "summary.html")
    workflows.apply(protected / "filter.limen", tmp_path / "in", out=tmp_path / "out", force=True)
    left = {file.name for file in (tmp_path / "out").glob("[!.]*")}
    assert left == {"withheld", "key.csv", "secret.txt", "filter.limen", "records"}


def test_advice_fits_the_run(small):
    result = small(method="blur", sigma=0.1, keep="mood")
    assert result.audit.verdict == "leak"
    assert "--keep" not in " ".join(result.advice)
    assert not any("redraw" in sentence for sentence in result.sentences)
    lost = replace(result.audit.keep["mood"], outcome="lost", clear=0.55)
    audit = replace(result.audit, keep={"mood": lost})
    for given in (True, False):
        method = Bottleneck(rank=1, levels=2 if given else None)
        advice = " ".join(_explanation.advice(audit, method, found_faces=given))
        assert ("--levels" in advice, "--find-faces" in advice) == (not given, not given)


def test_a_release_that_only_redraws_a_guess_says_so(small):
    for rank in (2, 3):
        said = " ".join(small(keep=["mood", "hat"], rank=rank, force=True).sentences)
        assert ("Labellers can add nothing" in said) is (rank == 2)


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def test_metadata_is_found_wherever_tools_put_it(tmp_path):
    image, exif = Image.new("L", (8, 8)), Image.Exif()
    exif.get_ifd(0x8825)[0x0012] = "WGS-84"
    for suffix in ("png", "tif", "jpg", "webp"):
        image.save(tmp_path / f"plain.{suffix}")
    image.save(tmp_path / "gps.tif", exif=exif.tobytes())
    plain = (tmp_path / "plain.png").read_bytes()
    for kind, data in ((b"eXIf", exif.tobytes()[6:]), (b"tEXt", b"Author\0A name")):
        late = plain[:-12] + chunk(kind, data) + plain[-12:]
        (tmp_path / f"late-{kind.decode()}.png").write_bytes(late)
    for key in ("Author", "Raw profile type exif"):
        texts = PngImagePlugin.PngInfo()
        texts.add_text(key, f"\nexif\n 9\n{exif.tobytes().hex()}", zip=key != "Author")
        image.save(tmp_path / f"{key}.png", pnginfo=texts)
    assert {file.stem for file in tmp_path.iterdir() if not has_metadata(file)} == {"plain"}
    assert not any(map(has_metadata, tmp_path.glob("plain.*")))


def test_a_recognisers_scaling_can_be_given_and_a_failing_one_is_called_out(small, tmp_path):
    """This network zeroes what is below 50, and so sees nothing unless pixels run to 255."""
    onnx = pytest.importorskip("onnx")
    make, real = onnx.helper, onnx.TensorProto.FLOAT
    nodes = [
        make.make_node("ThresholdedRelu", ["x"], ["bright"], alpha=50.0),
        make.make_node("Flatten", ["bright"], ["y"]),
    ]
    ends = (
        make.make_tensor_value_info("x", real, ("n", 3, 8, 8)),
        make.make_tensor_value_info("y", real, None),
    )
    graph = make.make_graph(nodes, "faces", ends[:1], ends[1:])
    model = make.make_model(graph, opset_imports=[make.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, network := tmp_path / "net.onnx")
    for wanted in ("", ":0..255,bgr"):
        result = small(method="mosaic", recogniser=f"{network}{wanted}", force=True)
        called_out = "fails on the clear faces" in result.report.read_text()
        assert called_out is bool(result.audit.warnings) is (not wanted)
        assert any("recogniser" in gap for gap in result.audit.not_tested) is called_out
    with pytest.raises(InputError, match="no way to scale"):
        small(method="mosaic", recogniser=f"{network}:255", force=True)
