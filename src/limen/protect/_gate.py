"""The one gate: what may go into `release/`, and what may go from there to labellers."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from limen.audit import RULES, Audit
from limen.audit import objection as objection_to
from limen.errors import InputError
from limen.filters import SavedFilter
from limen.io import IMAGE_SUFFIXES, VIDEO_SUFFIXES, PathLike, is_video, list_files
from limen.protect._labelled import Task
from limen.protect._presentation import Presentation
from limen.protect._project import Project, holding_all
from limen.protect._records import Event, amending, write_record
from limen.protect._report_file import read_report, save_report, with_event
from limen.protect._seal import combined_hash

_log = logging.getLogger(__name__)


def objection_to_audit(audit: Audit) -> str | None:
    """Say why files that have just been audited may not go into `release/`."""
    return None if audit.verdict == "pass" else f"Their audit says {audit.verdict}."


def objection_to_filter(
    saved: SavedFilter, task: Task, presentation: Presentation, names: Sequence[str]
) -> str | None:
    """Say why the filter's own audit does not speak for these files, which have had none."""
    audits = [each for each in saved.audited if each.rules >= RULES]
    if saved.verdict != "pass":
        return f"The filter's audit did not pass ({saved.verdict}). See its report for advice."
    if not audits:
        return "This filter passed under older rules, and counts as not audited. Add --labels."
    if task.hides_identity:
        return (
            "Each further picture of a person helps to identify them, so only an audit of them "
            "all can pass these. Add --labels, with who is shown."
        )
    if any(map(is_video, names)):
        kind = "these clips"
    elif presentation.background == "kept":
        kind = "these backgrounds"
    elif not any(each.stills and each.background == presentation.background for each in audits):
        kind = f"still pictures with --background {presentation.background}"
    else:
        return None
    return f"No audit of this filter has covered {kind}. Add --labels to audit them."


@dataclass(frozen=True)
class Clearance:
    """Leave to hand on the files in `hashes`. An `objection` is what `reason` overrode.

    `reports` are the audits of the files, by folder, with the one that decided last.
    """

    opened: Project
    hashes: dict[str, str]
    reports: dict[Path, dict[str, Any]]
    audit: Path | None
    objection: str | None
    reason: str | None
    making: str

    @property
    def report(self) -> dict[str, Any] | None:
        return next(reversed(self.reports.values()), None)

    def event(self, out: PathLike) -> Event:
        note = (
            f"A {self.making} was made although {self.objection}. The reason given: {self.reason}"
        )
        return Event(
            "export" if self.making.endswith("export") else "study",
            note if self.objection else "",
            folder=str(Path(out).resolve()),
            audit=None if self.audit is None else str(self.audit.resolve()),
        )

    def record(self, out: PathLike) -> None:
        """Put what was made in `out` on record there, and an override in the reports too."""
        report, objection, event = self.report, self.objection, self.event(out)
        figures = report and {
            name: {key: found[key] for key in ("metric", "filtered", "interval", "verdict")}
            for name, found in report["hide"].items()
        }
        name = self.making.split()[-1]
        with amending(f"The {name} is not fully on record: run this again with --force."):
            write_record(
                Path(out) / "release.json",
                {
                    "date": event.date,
                    "release": combined_hash(self.hashes),
                    "verdict": report and report["verdict"],
                    "hidden": report and list(report["hide"]),
                    "figures": figures,
                    "override": objection and {"objection": objection, "reason": self.reason},
                },
            )
            for folder in self.reports if objection else ():
                save_report(folder, with_event(self.reports[folder], event))


@contextmanager
def cleared_release(
    release: PathLike,
    *,
    out: PathLike,
    audit: PathLike | None,
    override: str | None,
    making: str = "labelling study",
    unlabelled: bool = False,
) -> Iterator[Clearance]:
    """Check that a release may go to labellers, as a `making` in `out`, or raise with the cause.

    Make it within the block, from the files in `hashes`. No other run can change the release
    meanwhile, and what was made is put on record. With `unlabelled`, files
    whose labels have been mapped are passed over.
    """
    if override is not None and not override.strip():
        raise InputError("--override needs a reason, which is recorded.")
    opened, target = Project.open(release), Path(out).resolve()
    if opened.folder.resolve().is_relative_to(target) or (target / "key.csv").exists():
        raise InputError(f"{out}: holds a key, and a {making} must not. Choose another --out.")
    if audit is not None and target == Path(audit).resolve():
        raise InputError(f"{out}: holds the audit, and a {making} must not. Choose another --out.")
    if target.is_relative_to(opened.files.resolve()):
        raise InputError(f"{out}: a {making} cannot go inside the release. Choose another --out.")
    with holding_all(filter(None, (opened.folder, audit))):
        cleared = _clear(Project.open(release), audit, override, making, unlabelled)
        with cleared.opened.recording(cleared.event(out)):
            yield cleared
        cleared.record(out)


def _clear(
    opened: Project, audit: PathLike | None, override: str | None, making: str, unlabelled: bool
) -> Clearance:
    name = making.split()[-1]
    folders = [opened.folder] if opened.has_report else []
    if audit is not None:
        folders.append(Path(audit))
    reports = {folder: read_report(folder) for folder in folders}
    report = reports[folders[-1]] if folders else None
    names = _released_names(opened)
    if unlabelled and not (names := sorted(set(names) - opened.labelled())):
        raise InputError(f"{opened.files}: every file has a label already.")
    hashes = opened.hash_files(names, *reports.values())
    objection = _objection(opened, report, hashes)
    if objection and override is None:
        raise InputError(
            f"{opened.files}: no {name} was made, because {objection}. Give a passing audit of "
            "these files with --audit (see limen audit --key), or go ahead on the record with "
            "--override REASON."
        )
    if report is not None and not report["useful"]:
        _log.warning("The audit did not find every kept label. Labellers may only be guessing.")
    other = None if audit is None else Path(audit)
    return Clearance(opened, hashes, reports, other, objection, override, making)


def check_files(project: Project) -> None:
    """Refuse a project whose files are not those that were audited, before any is added."""
    if project.files.is_dir() and any(project.files.iterdir()):
        reports = [read_report(project.folder)] if project.has_report else []
        project.hash_files(_released_names(project), *reports)


def _released_names(opened: Project) -> list[str]:
    """Return the files in the order of their random names, which says nothing of the key's."""
    present = set(list_files(opened.files, IMAGE_SUFFIXES | VIDEO_SUFFIXES))
    listed = set(opened.key["released"])
    if strays := sorted(present - listed):
        raise InputError(
            f"{opened.files / strays[0]}: not in the key, so it may be an original. Move it away."
        )
    if not (names := sorted(present - opened.withdrawn())):
        raise InputError(f"{opened.files}: no released files here.")
    if listed - present:
        _log.warning("%d files of the key are gone from %s.", len(listed - present), opened.files)
    return names


def _objection(
    opened: Project, report: Mapping[str, Any] | None, hashes: Mapping[str, str]
) -> str | None:
    if any(event.kind == "leak" for event in opened.history()):
        return (
            "the verdict was 'leak': people recovered a hidden label from this filter's output, "
            "and labellers may do so too"
        )
    if report is None:
        is_vouched = hashes.keys() <= opened.terms.vouched.keys()
        return None if is_vouched else "these files have had no audit"
    if unseen := len(hashes.keys() - report["hashes"]["files"].keys()):
        return f"the audit is of other files ({unseen:,} of these {len(hashes):,} are not in it)"
    return objection_to(report)
