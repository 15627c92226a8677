"""The content of `report.json`, and the upgrade of its first format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from limen.arrays import Pixels
from limen.audit._results import Audit, Comparison
from limen.audit._verdict import RULES
from limen.audit._wording import THREAT, sentences
from limen.io import PathLike, command_line
from limen.report import plain_data

REPORT_VERSION = 2
Report = Mapping[str, Any]


@dataclass(frozen=True)
class Example:
    """A picture under its original, in the `gallery` with that heading."""

    before: Pixels | None
    after: Pixels | None
    gallery: str
    caption: str = ""


@dataclass(frozen=True)
class Clip:
    """An MP4 in which a released clip plays beside its originals, if those may be shown."""

    content: bytes
    shows_originals: bool
    gallery: str


@dataclass(frozen=True)
class Context:
    """What a report holds beside the findings.

    `data` names the originals' folder, and `out` is the project. `folder` names another tool's
    output, if that was audited. `shares` has, for each person, their `faces` and how many were
    `released`. `left_faces` counts the others by cause.
    """

    design: str
    examples: Sequence[Example | Clip]
    baselines: Mapping[str, Comparison]
    hashes: Mapping[str, Any]
    method: str | None = None
    filter_pictures: Sequence[tuple[str, Pixels]] = ()
    curves: Sequence[Mapping[str, Comparison]] = ()
    rung: str | None = None
    advice: Sequence[str] = ()
    cautions: Sequence[str] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)
    blanked: Sequence[Mapping[str, Any]] = ()
    shares: Sequence[Mapping[str, Any]] = ()
    left_faces: Mapping[str, int] = field(default_factory=dict)
    data: str | None = None
    folder: str | None = None
    out: PathLike | None = None


def report_of(audit: Audit, context: Context) -> dict[str, Any]:
    """Return all that the pages are drawn from, in JSON's types."""
    found = plain_data(audit)
    for name, finding in audit.keep.items():
        found["keep"][name]["useful"] = finding.useful
    report = {
        "format_version": REPORT_VERSION,
        "rules": RULES,
        **found,
        "date": datetime.now(UTC).date().isoformat(),
        "data": context.data,
        "folder": context.folder,
        "summary": sentences(audit),
        "sections": {},  # Tables that only reports of format 1 have.
        "threat": THREAT,
        "design": context.design,
        "method": context.method,
        "rung": context.rung,
        "trade_off": context.curves,
        "baselines": context.baselines,
        "advice": context.advice,
        "next": [] if context.out is None else next_steps(context.out),
        "cautions": context.cautions,
        "blanked": context.blanked,
        "left_out": len(context.left_out),
        "shares": context.shares,
        "left_faces": context.left_faces,
        "n_files": len(context.hashes["files"]),
        "hashes": context.hashes,
        "has_pictures": True,
        "history": [],
        "people": None,
    }
    return dict(plain_data(report))


def next_steps(out: PathLike) -> list[dict[str, str]]:
    """Return what to do with a project that passed: what each step `does`, and its `command`."""
    question = "--question", "Is this person smiling?", "--choices", "yes,no"
    steps = {
        "Write the page for your ethics board": ("proof", "summary", out, "--out", "ethics.html"),
        "Have the files labelled in a browser, with your own question": (
            *("label", "study", out, *question, "--out", "labelling-study"),
        ),
        "Or have them labelled in Label Studio": (
            *("label", "export", out, "--to", "label-studio", *question, "--out", "label-studio"),
        ),
    }
    return [{"does": does, "command": command_line("limen", *c)} for does, c in steps.items()]


def upgraded(report: Report) -> dict[str, Any]:
    """Return a report in today's format. Format 1 gained keys as it went, so any may be missing."""
    if report["format_version"] == REPORT_VERSION:
        return dict(report)
    absent: dict[str, Any] = {
        "date": None,
        "data": None,
        "folder": None,
        "people": None,
        "rules": 1,
    }
    absent |= {"warnings": [], "history": [], "sections": {}, "next": [], "shares": []}
    new = {**absent, **report, "format_version": REPORT_VERSION, "left_faces": {}}
    gone = sum(event["files"] for event in new["history"] if event["kind"] == "withdrawal")
    new["has_pictures"] = not gone
    new["n_files"] = len(report["hashes"]["files"]) + gone
    unknown = dict.fromkeys(("among", "doubt", "sharing", "more_labels"))
    new["hide"] = {name: unknown | found for name, found in report["hide"].items()}
    new["keep"] = {
        name: {"reader": None, "outcome": "kept" if found["useful"] else "lost"} | found
        for name, found in report["keep"].items()
    }
    new["not_tested"] = [gap.split(" (see --")[0].rstrip(".") + "." for gap in new["not_tested"]]
    new["cautions"] = [caution.split(" More --noise")[0] for caution in new["cautions"]]
    return new
