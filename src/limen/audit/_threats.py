"""What someone with the files might learn: each threat in plain words, with its own figure."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from limen.audit._wording import (
    Found,
    finding_sentence,
    in_100,
    limit_of,
    needs_links,
    people_in,
    was_right,
)

Standing = Literal["guaranteed", "only tested", "not hidden", "not settled", "not tested"]
_STANDINGS: dict[str, Standing] = {
    "pass": "only tested",
    "leak": "not hidden",
    "inconclusive": "not settled",
}
_NAMING = "Can someone with one file, and other photos of the people, tell whose it is?"
_LINKED = "Can they tell who someone is if they also know which files show that person?"
_ORIGINAL = "Can someone who holds an original find the file that was made from it?"


@dataclass(frozen=True)
class Threat:
    what: str
    standing: Standing
    finding: str


def threats(report: Mapping[str, Any]) -> list[Threat]:
    """List the threats to the files of a `report.json`."""
    listed, hides_identity = [], False
    for name, found in report["hide"].items():
        if found["metric"] == "auc":
            standing, what = (
                _STANDINGS[found["verdict"]],
                f"Can someone with the files tell '{name}'?",
            )
            listed.append(Threat(what, standing, finding_sentence(name, found)))
        else:
            hides_identity = True
            listed += _to_shared(name, found) if found["sharing"] else _to_single(name, found)
    if not hides_identity:
        listed.append(Threat(_NAMING, "not tested", "These files were not made to hide that."))
    return [*listed, _by_people(report["people"])]


def _tried(score: Mapping[str, Any], found: Found) -> str:
    return f"The best program {was_right(score['value'], score['interval'], found)}."


def _standing(score: Mapping[str, Any], found: Found) -> Standing:
    low, high = score["interval"]
    if low > limit_of(found):
        return "not hidden"
    return "only tested" if high < limit_of(found) else "not settled"


def _to_single(name: str, found: Found) -> Iterator[Threat]:
    """Yield the threats to files that each show one person."""
    if found["cause"] != "interval":
        yield Threat(_NAMING, _STANDINGS[found["verdict"]], finding_sentence(name, found))
        return
    for what, linked in ((_NAMING, False), (_LINKED, True)):
        scores = [s for matcher, s in found["matchers"].items() if needs_links(matcher) == linked]
        if scores:
            best = max(scores, key=lambda score: score["value"])
            best = best | {"interval": [max(s["interval"][n] for s in scores) for n in (0, 1)]}
            yield Threat(what, _standing(best, found), _tried(best, found))
    detail = found["identity"]
    if detail and detail["same_photo_knows_filter"]:
        score = detail["same_photo"]
        said = f"{_tried(score, found)} The verdict does not cover this."
        yield Threat(_ORIGINAL, _standing(score, found), said)
    else:
        yield Threat(_ORIGINAL, "not hidden", "Keep the originals private.")


def _to_shared(name: str, found: Found) -> Iterator[Threat]:
    """Yield the threats to files that several people share."""
    sharing, likeness = found["sharing"], found["sharing"]["likeness"]
    tried = "No program could be tried, for want of other pictures of the people."
    if found["filtered"] is not None:
        tried = _tried({"value": found["filtered"], "interval": found["interval"]}, found)
    if found["verdict"] != "pass":
        yield Threat(_NAMING, _STANDINGS[found["verdict"]], finding_sentence(name, found))
    elif found["cause"] == "counting":
        if found["filtered"] is not None:
            tried = f"The best program that was tried managed {in_100(found['filtered'])}."
        yield Threat(_NAMING, "guaranteed", f"{_counted(sharing)} {tried}")
    else:
        yield Threat(_NAMING, "only tested", f"{tried} {_counted(sharing)}")
    if not likeness["n_files"]:
        alike: tuple[Standing, str] = "not tested", "No file could be set beside its originals."
    else:
        alike = (
            "not hidden" if found["cause"] == "likeness" else "only tested",
            f"{likeness['n_alike']:,} of the {likeness['n_files']:,} files that were set beside "
            "their originals looked more like one of those people than like all of them.",
        )
    yield Threat("Does a file look like one of the people who share it?", *alike)
    links = "Such links are in the private key, and show when a person withdraws and files go."
    if sharing["linked"]["value"] is None:
        yield Threat(_LINKED, "not tested", f"Sharing a file does not prevent it. {links}")
    else:
        said = f"{_tried(sharing['linked'], found)} The verdict does not cover this. {links}"
        yield Threat(_LINKED, _standing(sharing["linked"], found), said)
    everyone = any(batch["most"] == batch["n_people"] for batch in sharing["batches"])
    yield Threat(
        "Can someone learn that a person took part, or what the people in a file did?",
        "not hidden",
        "A file shows what all who share it did, and someone with the originals may tell who they "
        "are." + (" Some files hold everyone who was recorded together." if everyone else ""),
    )
    yield Threat(
        "Is there a trace of a person in the files that they do not share?",
        "not tested",
        "If the drawing was learned from everyone's faces, each person has a faint influence on "
        "all files. It stays in files that were made before they withdrew.",
    )


def _counted(sharing: Mapping[str, Any]) -> str:
    """Say what follows from the number of people in a file alone."""
    batches = sharing["batches"]
    worst = max(batch["bound"] for batch in batches)
    said = f"Each file is made equally from {people_in(sharing)}, so no method is right more than"
    if len(batches) == 1:
        return f"{said} {in_100(worst)} times in 100, on average over the faces."
    return (
        f"{said} {in_100(worst)} times in 100 among people who were released together, on average "
        f"over the faces. Among all {sharing['n_people']:,} people of the {len(batches)} batches, "
        f"that bound is {in_100(sharing['bound'])}."
    )


def _by_people(people: Mapping[str, Any] | None) -> Threat:
    what = "Can a person who looks at the files see what is meant to be hidden?"
    if people is None:
        return Threat(what, "not tested", "No test with human observers has been made.")
    said = {
        "pass": "Human observers stayed within the limits.",
        "leak": "Human observers recovered it.",
        "inconclusive": "The tests with human observers are not settled.",
    }
    return Threat(what, _STANDINGS[people["verdict"]], said[people["verdict"]])
