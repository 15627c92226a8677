import json
import shutil
from pathlib import Path

import pytest

from limen import workflows

ASK = "--question", "?", "--pairs"


@pytest.mark.parametrize(("verdict", "plainly"), [("leak", True), ("inconclusive", False)])
def test_an_override_prints_and_records_the_verdict_and_the_match_rate(
    release_copy, tmp_path, run_cli, verdict, plainly
):
    report = json.loads((release_copy / "report.json").read_text())
    report["hide"]["person"] |= {"verdict": verdict, "filtered": 0.876}
    (release_copy / "report.json").write_text(json.dumps(report | {"verdict": verdict}))
    out = tmp_path / "study"
    result = run_cli("label", "study", release_copy, *ASK, "--override", "ours", "--out", out)
    records = out / "release.json", release_copy / "history.json", release_copy / "report.html"
    for text in (" ".join(result.output.split()), *(path.read_text() for path in records)):
        assert verdict in text
        assert "a match rate of 87.6%" in text
        assert ("can tell who is shown" in text) is plainly
    assert json.loads(records[0].read_text())["figures"]["person"]["filtered"] == 0.876


def test_only_a_pass_under_the_old_rules_asks_for_another_audit(release_copy, tmp_path, caplog):
    ask = {"question": "?", "pairs": True, "jobs": 1}
    workflows.new_labelling_study(release_copy, out=tmp_path / "new", **ask)
    assert "older rules" not in caplog.text
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures/protect-v1.zip", tmp_path / "v1")
    made = workflows.new_labelling_study(tmp_path / "v1/out", out=tmp_path / "old", **ask)
    assert made.overridden is None
    assert "Audit it again" in caplog.text
