"""What earlier releases stored still opens. They made the fixtures: never remake them."""

import json
import shutil
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest

from limen import workflows
from limen.io import read_image, read_table
from limen.study._design.study import load_study
from limen.study._monitoring.rehearsal import serving_in_thread
from limen.study._server.serve import open_store

FIXTURES = Path(__file__).parents[1] / "fixtures"


def unpacked(name, folder):
    shutil.unpack_archive(FIXTURES / f"{name}-v1.zip", folder / name)
    return folder / name


def test_a_filter_fitted_on_found_faces_gives_the_same_pictures(tmp_path):
    old = unpacked("faces", tmp_path)
    out = tmp_path / "out"
    result = workflows.apply(old / "filter.limen", old / "photos", out=out, find_faces=True, jobs=1)
    key = read_table(out / "key.csv")
    assert (result.images.name, len(key)) == ("withheld", 6)  # A pass under older rules.
    for image, released in zip(key["image"], key["released"], strict=True):
        expected = read_image(old / "expected" / image)
        np.testing.assert_allclose(read_image(result.images / released), expected, atol=1)


def test_a_finished_output_can_be_labelled_summarised_and_withdrawn_from(tmp_path):
    old = unpacked("protect", tmp_path)
    out, before = old / "out", json.loads((old / "out" / "report.json").read_text())
    workflows.new_labelling_study(
        out, out=tmp_path / "study", question="Smiling?", choices=["yes", "no"], override="ours"
    )
    assert len(read_table(tmp_path / "study" / "stimuli.csv")) == 200
    workflows.write_summary(out, out=tmp_path / "summary.html")
    assert "was right 12 times in 100" in (tmp_path / "summary.html").read_text()
    workflows.withdraw(out, "007", labels=old / "labels.csv")
    assert len(list((out / "release").iterdir())) == 198
    assert json.loads((out / "report.json").read_text())["summary"] == before["summary"]


def test_a_session_that_was_half_done_goes_on(tmp_path):
    old = unpacked("session", tmp_path)
    with (
        open_store(load_study(old / "study"), None) as store,
        serving_in_thread(store, "a-token-for-the-tests") as address,
        httpx.Client(base_url=address, trust_env=False) as client,
    ):
        client.headers["Authorization"] = f"Bearer {'b' * 48}"
        client.get("api/session").raise_for_status()
        for number in range(5, 9):
            client.put(f"api/trials/{number}", json={"choice": 0, "rt_ms": 500}).raise_for_status()
        client.post("api/finish").raise_for_status()
    workflows.export_study(old / "study", out=tmp_path / "trials.csv")
    before, after = (read_table(f / "trials.csv", required=["image"]) for f in (old, tmp_path))
    recruiters = before.filter(like="recruiter_")
    assert (recruiters == "").all(axis=None)  # Or they would be in the file for payment.
    columns = before.columns.drop(["session_state", *recruiters])
    assert (len(before), len(after)) == (12, 16)
    assert len(after[columns].merge(before[columns])) == 12
    assert set(after["session_state"]) == {"finished"}


@pytest.fixture
def avatars(tmp_path):
    """A passed avatar release of drawn photos and clips, with a withdrawal and a study."""
    shutil.unpack_archive(FIXTURES / "avatars-693f3d9.tar.xz", tmp_path, filter="data")
    return tmp_path


def test_a_stored_avatar_release_maps_its_labels(avatars):
    result = workflows.map_labels(
        avatars / "out", avatars / "answers.csv", target="smile", out=avatars / "now.csv"
    )
    before, now = (read_table(avatars / name) for name in ("mapped.csv", "now.csv"))
    pd.testing.assert_frame_equal(now[before.columns], before)
    assert (len(now), result.withdrawn) == (356, 4)


def test_a_stored_avatar_release_withdraws_a_person(avatars):
    out = avatars / "out"
    workflows.withdraw(out, "007", labels=out / "people.csv")
    assert len(list((out / "release").iterdir())) == 352
    assert [file.name for file in out.glob("*.csv") if "007/" in file.read_text()] == []
    result = workflows.map_labels(out, avatars / "answers.csv", out=avatars / "now.csv")
    assert (len(result.table), result.withdrawn) == (352, 8)


@pytest.mark.parametrize(
    ("model", "expected"),
    [("model.limen", "predicted.csv"), ("controls.limen", "predicted-controls.csv")],
)
@pytest.mark.usefixtures("networks")
def test_a_model_of_avatars_or_controls_predicts_as_it_did(avatars, model, expected):
    workflows.predict(avatars / model, avatars / "new", window=1, out=avatars / "now.csv", jobs=1)
    before, now = (pd.read_csv(avatars / name) for name in (expected, "now.csv"))
    pd.testing.assert_frame_equal(now[before.columns], before, atol=0.02)
