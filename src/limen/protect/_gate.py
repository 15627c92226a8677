"""The one gate between a release and labellers: a passing audit, or an override on the record."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from limen.audit import objection as objection_to
from limen.errors import InputError
from limen.io import IMAGE_SUFFIXES, VIDEO_SUFFIXES, PathLike, list_files, owning
from limen.protect._release_folder import Event, ReleaseFolder, amending, write_record
from limen.protect._report_file import read_report, save_report, with_event
from limen.protect._seal import combined_hash

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Clearance:
    """Leave to hand on the files in `hashes`. An `objection` is what `reason` overrode.

    `reports` are the audits of the files, by folder, with the one that decided last.
    """

    opened: ReleaseFolder
    hashes: dict[str, str]
    reports: dict[Path, dict[str, Any]]
    audit: Path | None
    objection: str | None
    reason: str | None
    making: str

    @property
    def report(self) -> dict[str, Any] | None:
        return next(reversed(self.reports.values()), None)

    def record(self, out: PathLike) -> None:
        """Put what was made in `out` on record: there, with the release, and in its reports."""
        report, objection = self.report, self.objection
        note = f"A {self.making} was made although {objection}. The reason given: {self.reason}"
        event = Event(
            "export" if self.making.endswith("export") else "study",
            note if objection else "",
            folder=str(Path(out).resolve()),
            audit=None if self.audit is None else str(self.audit.resolve()),
        )
        figures = report and {
            name: {key: found[key] for key in ("metric", "filtered", "interval", "verdict")}
            for name, found in report["hide"].items()
        }
        name = self.making.split()[-1]
        with amending(f"The {name} is not fully on record: run this again with --force."):
            self.opened.record(event)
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
) -> Iterator[Clearance]:
    """Check that a release may go to labellers, as a `making` in `out`, or raise with the cause.

    Make it within the block, from the files in `hashes`. No other run can change the release
    meanwhile, and what was made is put on record when the block ends.
    """
    if override is not None and not override.strip():
        raise InputError("--override needs a reason, which is recorded.")
    opened, target = ReleaseFolder.open(release), Path(out).resolve()
    if opened.folder.resolve().is_relative_to(target) or (target / "key.csv").exists():
        raise InputError(f"{out}: holds a key, and a {making} must not. Choose another --out.")
    if audit is not None and target == Path(audit).resolve():
        raise InputError(f"{out}: holds the audit, and a {making} must not. Choose another --out.")
    if target.is_relative_to(opened.files.resolve()):
        raise InputError(f"{out}: a {making} cannot go inside the release. Choose another --out.")
    with ExitStack() as locks:
        for folder in {Path(each).resolve() for each in (opened.folder, audit) if each}:
            if folder.is_dir():
                locks.enter_context(owning(folder))
        cleared = _clear(ReleaseFolder.open(release), audit, override, making)
        yield cleared
        cleared.record(out)


def _clear(
    opened: ReleaseFolder, audit: PathLike | None, override: str | None, making: str
) -> Clearance:
    name = making.split()[-1]
    folders = [opened.folder] * opened.has_report + ([] if audit is None else [Path(audit)])
    reports = {folder: read_report(folder) for folder in folders}
    report = reports[folders[-1]] if folders else None
    hashes = opened.hash_files(_released_names(opened), *reports.values())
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


def _released_names(opened: ReleaseFolder) -> list[str]:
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
    opened: ReleaseFolder, report: Mapping[str, Any] | None, hashes: Mapping[str, str]
) -> str | None:
    if any(event.kind == "leak" for event in opened.history()):
        return (
            "the verdict was 'leak': people recovered a hidden label from this filter's output, "
            "and labellers may do so too"
        )
    if report is None:
        return "these files have had no audit"
    if unseen := len(hashes.keys() - report["hashes"]["files"].keys()):
        return f"the audit is of other files ({unseen:,} of these {len(hashes):,} are not in it)"
    return objection_to(report)
