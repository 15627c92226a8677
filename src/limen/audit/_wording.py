"""The audit in plain sentences. They say what was tried and found, and promise nothing more.

Findings are taken as `report.json` holds them, where an untested figure is None.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from limen.audit._attributes import POOLED
from limen.audit._results import Audit
from limen.audit._verdict import FEWEST_TO_PASS, LINE_UP, RULES
from limen.audit._views import Subjects
from limen.report import plain_data

Found = Mapping[str, Any]

THREAT = (
    "Someone holds every released image, knows how they were made, and has the originals and "
    "true labels of other people to learn from. To name a person, they also hold other photos "
    "of that person and of the others in the line-up. They do not hold the key or the secret."
)
ALL_CLIPS = "in all of a person's clips"
_NEVER_TESTED = (
    "Deep networks trained on filtered images, and programs with more data than these had.",
    "Any one individual: the figures are averages, and some people stand out more.",
)
_BY_PEOPLE = "people who looked at the pictures could tell what was meant to be hidden"
_OLD_RULES = (
    "these files count as not audited: they passed under older rules, which allowed line-ups of "
    "fewer than ten people and did not test motion"
)
# What each cause of a verdict means. `rate` is the strongest matcher's figure, in a clause.
_CAUSES = {
    "interval": "{rate}",
    "too few people": "too few people ({n_people:,}) could be tested to show that {what} is hidden",
    "grouping": "the tests need to know who is who, and {doubt}",
    "clear control": "the tests prove nothing: they could not tell {what} even from the originals",
    "blank control": "the tests prove nothing: they also told {what} from blank pictures",
    "kept labels": (
        "the tests prove nothing: the kept labels give away {what} nearly as well as the "
        "originals do"
    ),
    "too few labels": (
        "{rate}; but the kept labels may give away that much by themselves, and too few images "
        "have them to tell"
    ),
    "one class": "a program could tell {what} where it is '{leaking_class}'",
    "counting": (
        "each file is made equally from {members}, so nobody can tell whose it is more than "
        "{bound} times in 100, and the limit is {limit}"
    ),
    "likeness": "some files look like the own face of one of the people who share them",
    "unread": "too few of the files could be set beside their originals to test their likeness",
}


def limit_of(found: Found) -> float:
    return float(found["floor"] + found["tolerance"])


def in_100(share: float) -> str:
    return f"{100 * share:.0f}"


def people_in(sharing: Found) -> str:
    """Say how many people share a file."""
    fewest, most = sharing["fewest"], sharing["most"]
    return f"{most} people" if fewest == most else f"{fewest} to {most} people"


def needs_links(matcher: str) -> bool:
    """Tell whether a matcher is told which files show the same person."""
    return POOLED in matcher or ALL_CLIPS in matcher


def figure(metric: str, value: float | None) -> str:
    """Write an AUC as a decimal, and a line-up rate as a percentage."""
    if value is None:
        return "–"
    return f"{value:.3f}" if metric == "auc" else f"{value:.1%}"


def metric_name(metric: str) -> str:
    return "AUC" if metric == "auc" else "right " + metric.replace("_", " ")


def verdict_of(report: Found) -> str:
    """Return the verdict as it stands today: a pass under older rules is none."""
    is_old_pass = report["verdict"] == "pass" and report["rules"] < RULES
    return "not audited" if is_old_pass else str(report["verdict"])


def objection(report: Found) -> str | None:
    """Say, in a clause, why a `report.json` is no leave to share its files. None if it is."""
    if (verdict := verdict_of(report)) == "pass":
        return None
    if verdict == "not audited":
        return _OLD_RULES
    return f"the audit's verdict was '{verdict}': {_reason(report)}"


def decision(report: Found) -> str:
    """Say what may be shared and what must stay."""
    verdict, theirs = verdict_of(report), report["folder"]
    if theirs or report["hashes"]["filter"] is None:
        files = f"the files in {theirs}/" if theirs else "the audited files"
    else:
        files = f"the files in {'release' if report['verdict'] == 'pass' else 'withheld'}/"
    if verdict == "pass":
        weighed = ", once you have weighed the cautions" if theirs and report["cautions"] else ""
        return f"You may share {files}{weighed}. Everything else is private, and so is this report."
    yet = "" if verdict == "leak" else " yet"
    return f"Share nothing{yet}: {files} must stay with you, like the originals."


def reason(report: Found) -> str:
    """Give the cause of a report's verdict in one sentence with no term of art."""
    return _sentence(_OLD_RULES if verdict_of(report) == "not audited" else _reason(report))


def _reason(report: Found) -> str:
    if any(event["kind"] == "leak" for event in report["history"]):
        return _BY_PEOPLE
    deciding = {n: f for n, f in report["hide"].items() if f["verdict"] == report["verdict"]}
    return "; and ".join(map(_cause, deciding, deciding.values())) or "the audit did not pass"


def _sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def _cause(name: str, found: Found) -> str:
    what = f"'{name}'" if found["metric"] == "auc" else "who is shown"
    if found["among"]:
        what += f" in the {found['among']}"
    words = {"what": what, "limit": in_100(limit_of(found))}
    if found["filtered"] is not None:
        words["rate"] = _rate(what, found)
    if sharing := found["sharing"]:
        words["members"] = people_in(sharing)
        words["bound"] = in_100(max(batch["bound"] for batch in sharing["batches"]))
    return _CAUSES[found["cause"]].format(**found, **words)


def was_right(value: float, interval: Sequence[float], found: Found) -> str:
    """Give the best of some matchers' figures, with the bound on them all that decides."""
    low, high = interval
    bound = f"at least {in_100(low)}" if low > limit_of(found) else f"at most {in_100(high)}"
    return (
        f"was right {in_100(value)} times in 100 ({bound}, allowing for luck), where guessing "
        f"gives {in_100(found['chance'])}"
    )


def _rate(what: str, found: Found) -> str:
    limit, told = limit_of(found), ""
    if needs_links(next(iter(found["matchers"]))):
        told = ", told which files show the same person,"
    said = (
        f"the best program that tried to tell {what}{told} "
        f"{was_right(found['filtered'], found['interval'], found)} and the limit is {in_100(limit)}"
    )
    if found["floor"] > found["chance"] + 1e-9:
        said += f" (raised, since the kept labels alone give {in_100(found['floor'])})"
    if found["verdict"] != "inconclusive" or found["cause"] != "interval":
        return said
    if found["filtered"] < limit:
        return f"{said}; but with {found['n_people']:,} people the true figure may be over it"
    return f"{said}, so it probably is not hidden"


def finding_sentence(name: str, found: Found) -> str:
    """Give the cause of one hidden label's verdict, and what would settle it."""
    said = _sentence(_cause(name, found))
    if found["more_people"]:
        return f"{said} About {found['more_people']:,} more people would settle it."
    if found["more_labels"]:
        return f"{said} About {found['more_labels']:,} labelled images would settle it."
    return f"{said} {_need(found)}" if found["cause"] == "too few people" else said


def _need(found: Found) -> str:
    """Say what a test with too few people lacks."""
    if found["sharing"]:
        return (
            "A pass needs more people in each file (at least four), or a test on "
            f"{FEWEST_TO_PASS} people with two or more pictures each."
        )
    is_short = found["n_people"] < FEWEST_TO_PASS
    if found["metric"] != "auc" and (is_short or found["chance"] > 1 / LINE_UP):
        return (
            f"A pass needs line-ups of ten: {FEWEST_TO_PASS} people with two or more images each, "
            "or 60 if the filter is fitted to them."
        )
    if is_short or found["clear"] is None:
        return f"A pass needs at least {FEWEST_TO_PASS} people, and usually several hundred."
    return "With so few, even the originals are not reliably above the limit."


def kept_sentence(name: str, found: Found) -> str:
    if found["filtered"] is None:
        return f"Too few labels to tell whether '{name}' is kept."
    figures = f"AUC {_scored(found)} in the clear images"
    if found["outcome"] == "inconclusive":
        return f"Too few labels to tell whether '{name}' is kept: {figures}."
    if found["outcome"] == "lost":
        return f"'{name}' is gone, or too faint to be of use: {figures}."
    if (reader := found["reader"]) is None or reader["filtered"] is None:
        return f"'{name}' is kept: {figures}."
    read = f"A reader that has seen only clear pictures gets {_scored(reader)}"
    if reader["readable"] is None:
        return f"'{name}' is kept, but may not be readable: {figures}. {read}."
    if not reader["readable"]:
        return f"'{name}' is kept, but not readable: {figures}. {read}, so labellers may be misled."
    if reader["filtered_accuracy"] - 0.5 < (reader["clear_accuracy"] - 0.5) / 3:
        read += ", though it takes most pictures for one class: see the contact sheets"
    return f"'{name}' is kept and readable: {figures}. {read}."


def _scored(found: Found) -> str:
    value, low, high, clear = (
        figure("auc", each) for each in (found["filtered"], *found["interval"], found["clear"])
    )
    return f"{value} ({low} to {high}), against {clear}"


def sentences(audit: Audit) -> list[str]:
    """Return one sentence for each hidden label, one for each kept label, and any warnings."""
    found = plain_data(audit)
    return [
        *(finding_sentence(*item) for item in found["hide"].items()),
        *(kept_sentence(*item) for item in found["keep"].items()),
        *audit.warnings,
    ]


def not_tested(
    subjects: Subjects, *, has_recogniser: bool, shared: bool = False
) -> tuple[str, ...]:
    """List what this audit says nothing about."""
    hidden = ", ".join(label.name for label in subjects.hide)
    gaps = [
        "Human observers, above all anyone who knows the people shown.",
        f"Any attribute other than those named as hidden ({hidden}).",
        *_NEVER_TESTED,
    ]
    if not shared:
        gaps.append("Whether a given person was among those that the filter was fitted on.")
    counts = np.bincount(subjects.people)
    if not has_recogniser:
        gaps.append("A pretrained face recogniser: the audit ran without a working one.")
    if not subjects.identity:
        gaps.insert(0, "Identity. Hiding an attribute does not hide who is shown.")
    if counts.max() == 1 and not shared:
        gaps.append("Pooling several photos of a person: each file counted as a different person.")
    if subjects.identity and (lone := int(np.sum(counts == 1))):
        gaps.append(f"The identity of {lone:,} people of whom there is only one image.")
    if not subjects.keep:
        gaps.append("Whether the images are still of use: no kept label was named.")
    return tuple(gaps)


def weak_recogniser(name: str, rate: float, line_up: int) -> str:
    return (
        f"The {name} fails on the clear faces: it picks the right one of {line_up} only "
        f"{rate:.0%} of the time, so it adds little to this audit. Check the range and order of "
        "colours that it wants."
    )
