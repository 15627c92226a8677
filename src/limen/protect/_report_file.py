"""A finished audit's `report.json`: reading it, adding to it, and drawing its pages again."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from limen.audit import (
    REPORT_VERSION,
    Verdict,
    pictures_in,
    render_report,
    render_summary,
    upgraded,
)
from limen.io import PathLike, read_text, write_whole
from limen.protect._records import Event, read_record

SUMMARY = "summary.html"


@dataclass(frozen=True)
class _Hashes:
    release: str
    files: dict[str, str]


@dataclass(frozen=True)
class _Hidden:
    metric: str
    tolerance: float


@dataclass(frozen=True)
class _Report:
    """The part of a report that decisions rest on."""

    verdict: Verdict
    useful: bool
    keep: dict[str, Any]
    hide: dict[str, _Hidden]
    not_tested: list[str]
    cautions: list[str]
    blanked: list[dict[str, Any]]
    hashes: _Hashes


def read_report(folder: PathLike) -> dict[str, Any]:
    """Return the audit in a folder that `protect` or `audit` wrote, in today's format."""
    return upgraded(read_record(Path(folder) / "report.json", _Report, REPORT_VERSION)[1])


def with_event(report: Mapping[str, Any], event: Event) -> dict[str, Any]:
    """Return a report whose history ends with the event, less its paths and names.

    After a withdrawal, the report lists no person and its page shows no face.
    """
    entry = {"date": event.date, "kind": event.kind, "note": event.note, "files": len(event.files)}
    cleared = {"shares": [], "has_pictures": False} if event.kind == "withdrawal" else {}
    return {**report, **cleared, "history": [*report["history"], entry]}


def report_pages(folder: Path, report: Mapping[str, Any]) -> dict[Path, str]:
    """Draw the pages that go with an amended report, without writing them."""
    pages, page = {}, folder / "report.html"
    if page.exists():
        pictures = pictures_in(read_text(page)) if report["has_pictures"] else ""
        pages[page] = render_report(report, pictures)
    if report["people"] or (folder / SUMMARY).exists():
        pages[folder / SUMMARY] = render_summary(report)
    return pages


def save_report(folder: Path, report: Mapping[str, Any], into: Path | None = None) -> None:
    """Replace a folder's report and its pages, or write their replacements `into` another."""
    figures = {folder / "report.json": json.dumps(report, indent=1) + "\n"}
    for path, text in (report_pages(folder, report) | figures).items():
        content = text.encode(errors="backslashreplace")
        write_whole((into or folder) / path.name, content, private=True)
