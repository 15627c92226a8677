"""`proof report` and `proof summary`: people's results join the audit."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from limen.audit import (
    OWN_PICTURES,
    STAND_INS,
    STRANGERS,
    PeopleFinding,
    Verdict,
    judge_people,
    people_sentence,
    render_summary,
    subject,
)
from limen.errors import InputError
from limen.filters import load_filter, save_filter
from limen.io import PathLike, owning, read_table, sha256_file, staged_file
from limen.options import shares
from limen.protect._changes import Changes
from limen.protect._owning import owning_its_project
from limen.protect._project import Project
from limen.protect._proof import PROOF_FILE, Proof, stimulus_prefix
from limen.protect._records import Event, amending, read_record
from limen.protect._report_file import SUMMARY, read_report, report_pages, save_report, with_event
from limen.report import plain_data
from limen.study import SQLITE_FILE, list_collected, open_database, read_study_id, write_trials
from limen.trials import read_trials

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ProofResult:
    """What people found. `verdict` is theirs alone, and concerns the hidden labels."""

    verdict: Verdict
    findings: tuple[PeopleFinding, ...]
    sentences: tuple[str, ...]
    report: Path
    summary: Path


@owning_its_project
def report_proof(
    release: PathLike, proof: PathLike, *, trials: Sequence[PathLike] = ()
) -> ProofResult:
    """Judge a proof's answers, add them to the release's report, and write its summary.

    Only people's answers count. If they recover a hidden label, the audit's verdict becomes `leak`
    for good: the release is withheld, and so is whatever the filter is applied to later.

    Parameters
    ----------
    release : folder
        The output of `protect`.
    proof : folder
        The output of `new_proof`. Answers are read from each study's own database.
    trials : sequence of table
        Exported answers, of studies that ran elsewhere.

    Returns
    -------
    ProofResult
        The people's `verdict`, their `findings` for each study, and the two pages' paths.
    """
    opened = Project.open(release)
    report, (design, _) = read_report(opened.folder), read_record(Path(proof) / PROOF_FILE, Proof)
    history = opened.history()
    if design.id not in {event.proof for event in history}:
        raise InputError(f"{proof}: not made from the release that is now in {opened.folder}.")
    answers = _human_answers(Path(proof), design, trials)
    findings = []
    for plan in design.studies:
        own = answers[answers["image"].str.startswith(stimulus_prefix(design, plan))]
        if not np.allclose(own["chance"], plan.chance):
            raise InputError(f"{Path(proof) / plan.name}: its number of alternatives was changed.")
        findings.append(judge_people(plan, own))
    outcomes = {finding.outcome for finding in findings if finding.plan.role == "hide"}
    passed = outcomes == {"pass"} and design.covers_hidden
    verdict: Verdict = "leak" if "leak" in outcomes else "pass" if passed else "inconclusive"

    notes = [STAND_INS if design.stand_ins else OWN_PICTURES]
    if earlier := {event.proof for event in history if event.kind == "results"} - {design.id}:
        notes.append(f"These results replace those of {len(earlier)} other proof(s).")
    gaps = (report["people"] or {}).get("not_tested_by_audit", report["not_tested"])
    report["people"] = {
        "verdict": verdict,
        "proof": design.id,
        "stand_ins": design.stand_ins,
        "observer_kind": "human",
        "studies": [_described(finding) for finding in findings],
        "notes": notes,
        "not_tested_by_audit": gaps,
    }
    report["not_tested"] = [
        *(STRANGERS if gap.startswith("Human observers") else gap for gap in gaps),
        *design.omitted,
    ]
    report_pages(opened.folder, report)  # A page that cannot be amended stops it all, beforehand.
    said = [people_sentence(finding) for finding in findings]
    with amending("The results are not fully recorded: run this again before you share anything."):
        if verdict == "leak":
            report = _withhold(opened, report, design)
            said.append(f"Withheld, not to be shared: {opened.folder / 'withheld'}")
        opened.record(Event("results", proof=design.id))
        save_report(opened.folder, report)
    pages = opened.folder / "report.html", opened.folder / SUMMARY
    return ProofResult(verdict, tuple(findings), (*said, *notes), *pages)


def _described(finding: PeopleFinding) -> dict[str, Any]:
    return {
        **plain_data(finding),
        "subject": subject(finding.plan),
        "limit": None if finding.plan.role == "keep" else finding.plan.limit,
        "sentence": people_sentence(finding),
    }


def _withhold(opened: Project, report: dict[str, Any], design: Proof) -> dict[str, Any]:
    # First, since it needs no room on the disk.
    if opened.files.name == "release" and opened.files.is_dir():
        opened.files.rename(opened.folder / "withheld")
    if all(entry["kind"] != "leak" for entry in report["history"]):
        note = (
            "People recovered a hidden label, so the release is withheld whatever programs found."
        )
        event = Event("leak", note, proof=design.id)
        opened.record(event)
        report = with_event(report, event)
    path = opened.folder / "filter.limen"
    saved = replace(load_filter(path), verdict="leak")
    changes = Changes(opened.folder)
    save_filter(changes.stage / path.name, saved)
    changes.commit()
    hashes = {**report["hashes"], "filter": sha256_file(path)}
    return {**report, "verdict": "leak", "hashes": hashes}


def _human_answers(folder: Path, design: Proof, exported: Sequence[PathLike]) -> pd.DataFrame:
    with tempfile.TemporaryDirectory(prefix=".answers-", dir=folder) as scratch:
        files = [*map(Path, exported), *_stored_trials(folder, design, Path(scratch))]
        if not files:
            raise InputError(
                f"{folder}: nobody has answered yet. Serve each study with limen study serve, or "
                "give its exported answers with --trials."
            )
        table = pd.concat([_read_answers(file, design) for file in files], ignore_index=True)
    is_human = table["observer_kind"] == "human"
    kinds = " and ".join(table["observer_kind"][~is_human].unique())
    if not is_human.any():
        raise InputError(
            f"These trials are from {kinds} observers, and only people count as proof. "
            "The report is unchanged."
        )
    if kinds:
        _log.warning("%d trials from %s observers do not count.", (~is_human).sum(), kinds)
    return table[is_human].dropna(subset="correct")


def _stored_trials(folder: Path, design: Proof, scratch: Path) -> Iterator[Path]:
    """Export every version of every study, so that a change of wording drops no answers."""
    for plan in design.studies:
        study = folder / plan.name
        if (study / SQLITE_FILE).is_file():
            with open_database(study, read_study_id(study), None) as database:
                for collected in list_collected(database, pilot=False):
                    file = scratch / f"{plan.name}-{collected.design_id}.csv"
                    write_trials(database, collected.design_id, file)
                    yield file


def _read_answers(file: Path, design: Proof) -> pd.DataFrame:
    # Elsewhere a trial of no stated kind is taken for a person's. Here it has to say so.
    kinds = read_table(file, required=["observer_kind", "phase"])["observer_kind"]
    if (kinds == "").any():
        raise InputError(f"{file}, line {(kinds == '').idxmax()}: the observer_kind is missing.")
    table = read_trials(file, conditions=()).table
    prefixes = tuple(stimulus_prefix(design, plan) for plan in design.studies)
    if not table["image"].str.startswith(prefixes).all():
        raise InputError(f"{file}: these trials are not from this proof's studies.")
    return table


@shares()
def write_summary(
    report: PathLike, *, out: PathLike, name: str | None = None, force: bool = False
) -> Path:
    """Write the page for an ethics board, which has no picture and names no file or person.

    Parameters
    ----------
    report : folder
        A folder that holds an audit's `report.json`.
    out : file
        The HTML file to write.
    name : str, optional
        What to call the data; by default its folder's name. The report remembers it.

    Returns
    -------
    Path
        `out`.
    """
    found = read_report(report)
    own = [Path(report) / name for name in ("report.html", "report.json", "key.csv")]
    with staged_file(out, force=force, inputs=own) as stage:
        found["data"] = name or found["data"]
        stage.write_text(render_summary(found), encoding="utf-8", errors="backslashreplace")
    if name:  # It stays for the pages that are drawn later.
        with owning(Path(report)):
            save_report(Path(report), read_report(report) | {"data": name})
    return Path(out)
