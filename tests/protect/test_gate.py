import json
import shutil
from pathlib import Path

import pytest

from limen import workflows
from limen.errors import InputError

ASK = "--question", "?", "--pairs"


@pytest.mark.parametrize("verdict", ["leak", "inconclusive"])
def test_an_override_prints_and_records_the_verdict_and_the_match_rate(
    release_copy, tmp_path, run_cli, verdict
):
    report = json.loads((release_copy / "report.json").read_text())
    report["hide"]["person"] |= {"verdict": verdict, "filtered": 0.876}
    (release_copy / "report.json").write_text(json.dumps(report | {"verdict": verdict}))
    out = tmp_path / "study"
    result = run_cli("label", "study", release_copy, *ASK, "--override", "ours", "--out", out)
    records = out / "release.json", release_copy / "history.json", release_copy / "report.html"
    for text in (" ".join(result.output.split()), *(path.read_text() for path in records)):
        assert verdict in text
        assert "was right 88 times in 100" in text
    assert json.loads(records[0].read_text())["figures"]["person"]["filtered"] == 0.876


def test_a_pass_under_the_old_rules_counts_as_not_audited(tmp_path):
    ask = {"question": "?", "pairs": True, "jobs": 1, "out": tmp_path / "study"}
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures/protect-v1.zip", tmp_path)
    with pytest.raises(InputError, match="count as not audited"):
        workflows.new_labelling_study(tmp_path / "out", **ask)
    before = (tmp_path / "out/report.html").read_text()
    workflows.new_labelling_study(tmp_path / "out", override="ours", **ask)
    page = (tmp_path / "out/report.html").read_text()
    assert "Audit: not audited" in page
    assert page.count('alt="Filtered"') == before.count('alt="Filtered"') > 0
    assert json.loads((tmp_path / "out/report.json").read_text())["format_version"] == 2
