"""From a release to its studies, and from their answers to the report. Answers are scripted."""

import errno
import json
import re
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from limen.errors import InputError
from limen.faces._drawn import write_faces
from limen.filters._file import load_filter
from limen.io import read_image, sha256_file
from limen.protect._project import Project
from limen.protect._proof import Proof, new_proof
from limen.protect._records import read_record
from limen.study._design.study import load_study
from limen.trials import join_alternatives
from limen.workflows._measure.study import rehearse_study

STUDIES = ["keep-smile", "hide-glasses", "line-up"]


@pytest.fixture(scope="module")
def made_once(protected_once, drawn_faces, run_cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("proof")
    shutil.copytree(protected_once, folder / "out")
    sources = drawn_faces / "images", "--labels", drawn_faces / "labels.csv"
    done = run_cli("proof", "new", folder / "out", *sources, "--out", folder / "proof", "--jobs", 1)
    assert done.exit_code == 0, done.output
    return folder, done.output


@pytest.fixture
def made(made_once, tmp_path):
    return shutil.copytree(made_once[0], tmp_path / "copy")


def answers(folder, *, right=(), kind="human"):
    """Write ten observers' trials: right on controls and in the studies named, else at chance."""
    rows = []
    for name in STUDIES:
        study = load_study(folder / "proof" / name)
        for number, item in enumerate(study.items):
            options = [study.stimuli[option].image for option in item.options]
            knows = item.role == "catch" or name in right or name == "keep-smile"
            trial = {
                "image": study.stimuli[item.subject].image,
                "response": item.truth if knows else options[number % len(options)],
                "truth": item.truth,
                "alternatives": join_alternatives(options),
                "phase": item.role,
                "paradigm": study.settings.paradigm,
                "observer_kind": kind,
            }
            rows += [{"observer": f"{kind}-{n}", **trial} for n in range(10)]
    pd.DataFrame(rows).to_csv(folder / f"{kind}.csv", index=False)
    return folder / f"{kind}.csv"


def report_of(folder):
    return json.loads((folder / "out" / "report.json").read_text())


def test_it_warns_of_clear_faces_and_counts_the_judgments(made_once):
    assert "consented" in made_once[1]
    assert "keep-smile: 50 pairs × 10 = 500 judgments, from 10 participants" in made_once[1]


def test_the_studies_show_what_they_claim(made_once, drawn_faces, read):
    out, labels = made_once[0] / "out", read(drawn_faces / "labels.csv").set_index("image")
    clear = {read_image(drawn_faces / "images" / name).tobytes(): name for name in labels.index}
    filtered = {}
    for image, released in read(out / "key.csv")[["image", "released"]].to_numpy():
        filtered.setdefault(read_image(out / "release" / released).tobytes(), []).append(image)

    def sources(study, number, is_clear):
        pixels = read_image(study.path_of(number)).tobytes()
        return labels.loc[[clear[pixels]] if is_clear else filtered[pixels]]

    for name, column in (("keep-smile", "smile"), ("hide-glasses", "glasses")):
        study = load_study(made_once[0] / "proof" / name)
        assert len(study.by_role["catch"]) == 20
        for item in study.items:
            first, second = (sources(study, n, item.role == "catch") for n in item.options)
            assert "yes" in set(first[column])
            assert "no" in set(second[column])
            assert column == "smile" or set(first["smile"]) & set(second["smile"])
    study = load_study(made_once[0] / "proof" / "line-up")
    for item in study.items:
        gallery = pd.concat([sources(study, n, True) for n in item.options])
        probe = sources(study, item.subject, item.role == "catch").drop(
            gallery.index, errors="ignore"
        )
        assert (gallery["person"].nunique(), gallery["smile"].nunique()) == (10, 1)
        assert gallery["person"].iloc[0] in set(probe["person"])
    assert "_neutral" not in (study.folder / "stimuli.csv").read_text()


def test_results_join_the_report_and_the_summary_is_short_and_faceless(
    made, run_cli, browser, page_faults
):
    before = report_of(made)
    for _ in range(2):
        done = run_cli("proof", "report", made / "out", made / "proof", "--trials", answers(made))
        assert done.exit_code == 0, done.output
    report = report_of(made)
    assert [study["outcome"] for study in report["people"]["studies"]] == ["kept", "pass", "pass"]
    assert (report["verdict"], report["hide"]) == ("pass", before["hide"])
    assert len(report["not_tested"]) == len(before["not_tested"])
    with browser.new_page() as page:
        page.goto((made / "out" / "report.html").as_uri())
        assert page.get_by_role("heading", name="With people (pass)").count() == 1
        assert "Human observers, above all" not in page.inner_text("main")
        page.goto((made / "out" / "summary.html").as_uri())
        assert "Best by luck" in page.inner_text("main")
        assert page.locator("img, svg, video, canvas").count() == 0
        for paper in ("A4", "Letter"):
            assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper))) <= 2
    for name in ("report.html", "summary.html"):
        assert page_faults(made / "out" / name) == []


def test_a_leak_to_people_withholds_the_release_for_good(made, run_cli):
    out, command = made / "out", ("proof", "report", made / "out", made / "proof", "--trials")
    assert run_cli(*command, answers(made, right=["line-up"])).exit_code == 3
    run_cli(*command, answers(made))
    assert report_of(made)["verdict"] == load_filter(out / "filter.limen").verdict == "leak"
    assert report_of(made)["hashes"]["filter"] == sha256_file(out / "filter.limen")
    assert ((out / "release").exists(), (out / "withheld").exists()) == (False, True)
    assert "You may share" not in (out / "report.html").read_text()
    assert "<h1>Audit: leak" in (out / "report.html").read_text()
    assert "People recovered" in (out / "summary.html").read_text()
    refused = run_cli("label", "study", out, "--question", "?", "--pairs", "--out", made / "s")
    assert (refused.exit_code, "people recovered" in refused.output) == (2, True)


def test_a_leak_is_withheld_even_if_it_cannot_be_written_down(made, run_cli, monkeypatch):
    trials = answers(made, right=["line-up"])
    command = "proof", "report", made / "out", made / "proof", "--trials", trials
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", Mock(side_effect=OSError(errno.ENOSPC, "No room")))
        assert "No room. The results are not fully" in run_cli(*command).stderr
    assert not (made / "out" / "release").exists()
    assert run_cli(*command).exit_code == 3
    assert report_of(made)["verdict"] == load_filter(made / "out/filter.limen").verdict == "leak"


def test_only_people_count(made, run_cli, read):
    command, before = ("proof", "report", made / "out", made / "proof"), report_of(made)
    rehearse_study(made / "proof" / "keep-smile", out=made / "rehearsal", observers=1)
    assert "nobody has answered" in run_cli(*command).output
    read(answers(made)).drop(columns="observer_kind").to_csv(made / "unsaid.csv", index=False)
    for file in (made / "rehearsal/trials.csv", answers(made, kind="model"), made / "unsaid.csv"):
        assert run_cli(*command, "--trials", file).exit_code == 2
    assert report_of(made) == before

    people = read(answers(made))
    people[people["observer"] == "human-0"].to_csv(made / "one.csv", index=False)
    done = run_cli(
        *command, "--trials", made / "one.csv", "--trials", answers(made, kind="simulated")
    )
    assert (done.exit_code, "do not count" in done.output) == (3, True)
    assert {study["observers"] for study in report_of(made)["people"]["studies"]} == {1}


def test_answers_given_in_a_browser_are_read_from_the_study(made, run_cli, take_in_browser):
    file = made / "proof" / "line-up" / "study.toml"
    short = re.sub(r"(?m)^(per_block|catch|gap_ms) = .*", r"\1 = 2", file.read_text())
    file.write_text(short)
    take_in_browser(file.parent, lambda shown: str(len(shown) - 10))
    assert run_cli("proof", "report", made / "out", made / "proof").exit_code == 3
    studies = report_of(made)["people"]["studies"]
    assert [study["observers"] for study in studies] == [0, 0, 1]
    assert studies[2]["best"]["questions"] == 2


def test_a_proof_belongs_to_its_own_release(made, release_copy, run_cli):
    done = run_cli("proof", "report", release_copy, made / "proof", "--trials", answers(made))
    assert (done.exit_code, "not made from" in done.output) == (2, True)


def test_stand_ins_keep_the_subjects_out_of_it(release_copy, drawn_faces, tmp_path, read):
    write_faces(tmp_path / "others", 20, np.random.default_rng(5))
    (tmp_path / "others/images").rename(tmp_path / "others/x")
    labels = read(tmp_path / "others/labels.csv")
    labels.assign(image="x/" + labels["image"]).to_csv(tmp_path / "others.csv", index=False)
    given = {"labels": tmp_path / "others.csv", "out": tmp_path / "proof", "jobs": 1}
    with pytest.raises(InputError, match="--stand-ins"):
        new_proof(release_copy, tmp_path / "others", **given)
    done = new_proof(release_copy, tmp_path / "others", stand_ins=True, tolerance=0.15, **given)
    subjects = {read_image(path).tobytes() for path in (drawn_faces / "images").iterdir()}
    shown = {read_image(path).tobytes() for path in (tmp_path / "proof").rglob("*.png")}
    assert len(shown) > 40
    assert not shown & subjects
    assert not list((tmp_path / "proof").rglob("key.csv"))
    assert any("To settle it takes" in sentence for sentence in done.sentences), done.sentences


def test_a_summary_without_people_says_so(release_copy, run_cli, tmp_path):
    assert run_cli("proof", "summary", release_copy, "--out", tmp_path / "s.html").exit_code == 0
    assert "No test with human observers has been made" in (tmp_path / "s.html").read_text()


def test_files_of_format_1_still_open():
    folder = Path(__file__).parents[1] / "fixtures" / "proof"
    proof, _ = read_record(folder / "proof.json", Proof)
    assert [plan.name for plan in proof.studies] == STUDIES
    assert Project(folder).withdrawn() == {"58174345a1de0e9cbb59.png"}


@pytest.mark.parametrize(
    "text", ["", "[]", '{"format_version": 2}', '{"format_version": 1}', "[" * 9999]
)
def test_a_damaged_record_is_named(tmp_path, text):
    (tmp_path / "proof.json").write_text(text)
    with pytest.raises(InputError, match=r"proof\.json"):
        read_record(tmp_path / "proof.json", Proof)
