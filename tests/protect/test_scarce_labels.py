"""A filter that has few kept labels, which are linked to the hidden one."""

import json

import pandas as pd

from limen import workflows


def test_few_smile_labels_give_a_richer_release_that_waits_for_more(shared_data, tmp_path):
    table = pd.read_csv(shared_data / "mtfl/labels.csv").sample(4000, random_state=0)
    (tmp_path / "in").mkdir()
    for name in table["image"]:
        (tmp_path / "in" / name).write_bytes((shared_data / "mtfl/images" / name).read_bytes())
    table.assign(smile=table["smile"].head(100)).to_csv(tmp_path / "labels.csv", index=False)
    task = {"labels": tmp_path / "labels.csv", "keep": "smile", "hide": "gender", "size": 32}
    result = workflows.protect(tmp_path / "in", out=tmp_path / "out", jobs=1, **task)
    found, said = result.audit.hide["gender"], " ".join(result.sentences)
    assert (result.images.name, found.cause) == ("withheld", "too few labels")
    assert 100 < found.more_labels <= 4000
    assert f"About {found.more_labels:,} labelled images" in said
    assert int(json.loads((tmp_path / "out/report.json").read_text())["rung"]) > 1
    assert "can add nothing" not in said
