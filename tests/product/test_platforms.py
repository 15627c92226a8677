"""What differs between machines. `.ci/install` tries other Pythons and platforms."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from packaging.requirements import Requirement

import limen
from limen.detect import _haar, _viola_jones
from limen.errors import InputError
from limen.faces import _litert
from limen.io import read_frames, read_image
from limen.weights import NETWORKS, model_path

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]


def installed_on(python, system, machine):
    place = {"python_version": python, "sys_platform": system, "platform_machine": machine}
    needs = map(Requirement, PROJECT["dependencies"])
    return {need.name for need in needs if not need.marker or need.marker.evaluate(place)}


def test_the_default_install_reads_video_and_has_no_heic_encoder():
    usual = installed_on("3.14", "linux", "x86_64")
    assert {"av", "pi-heif", "ai-edge-litert"} <= usual
    assert "pillow-heif" not in usual
    assert PROJECT["version"] == limen.__version__


@pytest.mark.parametrize("place", [("3.12", "darwin", "x86_64"), ("3.15", "linux", "x86_64")])
def test_litert_is_not_asked_for_where_it_has_no_build(place):
    assert "ai-edge-litert" not in installed_on(*place)


def test_without_litert_the_message_names_the_platforms(monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_edge_litert.interpreter", None)
    with pytest.raises(InputError, match="Apple silicon"):
        _litert._load("face-mesh", None)


@pytest.mark.parametrize("error", [TypeError("an argument is gone"), MemoryError()])
def test_a_fault_of_ours_is_not_blamed_on_the_video(tmp_path, monkeypatch, error):
    def fail(*_, **__):
        raise error

    (tmp_path / "a.mp4").write_bytes(b"anything")
    monkeypatch.setattr(av, "open", fail)
    with pytest.raises(type(error)):
        next(read_frames(tmp_path / "a.mp4"))


def test_mediapipes_addresses_name_one_version_for_good():
    assert all("?generation=" in NETWORKS[name].url for name in ("face-mesh", "iris"))


def test_the_offline_advice_asks_for_a_wheel_that_any_machine_can_download(no_networks):
    with pytest.raises(InputError, match=r"--python-version 3\.11 --platform win_amd64 "):
        model_path("face-mesh")


def test_onnx_runtime_is_loaded_with_its_telemetry_off(tmp_path):
    (tmp_path / "onnxruntime.py").write_text(
        "import os; raise SystemExit(os.environ.get('ORT_DISABLE_TELEMETRY', 'on'))"
    )
    load = "from limen.features._onnx import _Network; _Network('own.onnx')"
    plain = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    run = subprocess.run([sys.executable, "-c", load], cwd=tmp_path, env=plain, capture_output=True)
    assert run.stderr.strip() == b"1"


def test_the_cascade_loads_where_opencv_can_open_no_path(drawn_faces, tmp_path, monkeypatch):
    """On Windows it opens none that is not ASCII."""
    folder, name = tmp_path / "José" / "data", "haarcascade_frontalface_default.xml"
    folder.mkdir(parents=True)
    shutil.copy(cv2.data.haarcascades + name, folder)
    stock = cv2.CascadeClassifier(cv2.data.haarcascades + name)
    monkeypatch.setattr(_haar.cv2, "__file__", str(folder.with_name("cv2.py")))
    monkeypatch.setattr(cv2, "CascadeClassifier", lambda empty=cv2.CascadeClassifier: empty())
    _viola_jones._cascade.cache_clear()
    image = np.pad(read_image(drawn_faces / "images" / "000_smiling.png"), 16, mode="edge")
    found = _viola_jones.viola_jones(image)
    assert found.boxes.tolist() == stock.detectMultiScale(image).tolist()
