"""The settings that a new study starts with: the published ones, fitted to the stimuli at hand."""

import re
import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from limen.errors import InputError
from limen.study._design.settings import DURATION
from limen.study._design.stimuli import Stimulus

_POSITIVE = ("face", "target", "present", "yes", "true", "1", "positive", "y")
_NEGATIVE = re.compile(
    r"(?:non|not|no[ _-]|un).*|no|n|0|-1|false|absent|negative|distractors?|foils?|neutral"
)

_CONSENT = """\
You will look at pictures and answer a simple question about each one.

We record your answers, how long they take, and how well your screen kept time. If a recruiting \
service sent you, we also record the id that it gave you. We do not store your IP address.

Taking part is voluntary, and you can stop at any time by closing this page."""
_FLASH_WARNING = """

Pictures flash briefly. Please do not take part if flashing images affect you."""


def default_settings(
    paradigm: str, stimuli: Sequence[Stimulus], stated: Mapping[str, Any], *, target: str
) -> dict[str, Any]:
    """Return settings by dotted key; `stated` ones win. `target` names the column of truths."""
    classes = Counter(row.truth for row in stimuli if row.truth and row.role != "gallery")
    settings: dict[str, Any] = {"id": secrets.token_hex(6), "paradigm": paradigm}
    settings |= _DEFAULTS[paradigm](stimuli, classes, stated, target)
    if any(row.is_clip for row in stimuli):
        settings |= {"display.duration_ms": 0, "trials.catch_duration_ms": 0}
        settings |= {"display.size_px": 480}
        for key in ("title", "instructions", "question"):
            settings[key] = settings[key].replace("picture", "clip").replace(" for a moment", "")
    marked = Counter(row.role for row in stimuli)
    for role, most in (("practice", 10), ("catch", 20)):
        if marked[role]:
            settings[f"trials.{role}"] = min(marked[role], most)
    is_timed = {**settings, **stated}.get("display.duration_ms", 0) not in (0, [0])
    if (staircases := stated.get("staircases")) and isinstance(staircases, list):
        settings |= {"answers.cannot_tell": False, "trials.present_share": 0.5, "trials.blocks": 1}
        varied = [each.get("varies", DURATION) for each in staircases if isinstance(each, dict)]
        is_timed |= DURATION in varied
    elif _has_several_levels(stimuli):
        # Whoever has seen a picture clearly would recognise it when it is degraded.
        settings["trials.distinct"] = "source"
    return {"consent": _CONSENT + _FLASH_WARNING if is_timed else _CONSENT, **settings, **stated}


def _has_several_levels(stimuli: Sequence[Stimulus]) -> bool:
    rows = [row.conditions for row in stimuli]
    versions = {(row["source"], row.get("level")) for row in rows if row.get("source")}
    return len(versions) > len(dict(versions))


def _present_class(classes: Counter[str], stated: Mapping[str, Any]) -> str:
    """Return the class to look for, as stated or as its name shows."""
    spelling = {name.casefold(): name for name in classes}
    if "answers.present" in stated:
        present = str(stated["answers.present"])
        return spelling.get(present.casefold(), present)
    candidates = [name for name in spelling if not _NEGATIVE.fullmatch(name)]
    if len(candidates) > 1:
        candidates = [name for name in candidates if name in _POSITIVE]
    if len(candidates) != 1:
        raise InputError(
            "Say which class participants look for, with --present. "
            f"The classes are: {', '.join(sorted(classes)[:20]) or 'none, so give --labels too'}."
        )
    return spelling[candidates[0]]


def _noun(present: str, target: str) -> str:
    """Return the thing looked for, in words that a participant can read."""
    if present.casefold() in _POSITIVE[1:]:
        present = "" if target in ("truth", "label") else target
    return {"face": "a face", "": "the target"}.get(present.casefold(), f"“{present}”")


def _present_absent(
    stimuli: Sequence[Stimulus], classes: Counter[str], stated: Mapping[str, Any], target: str
) -> dict[str, Any]:
    present = _present_class(classes, stated) if classes else stated.get("answers.present", "face")
    others = sorted(set(classes) - {present})
    noun, having = _noun(present, target), classes[present]
    lacking = classes.total() - having
    # Scheirer et al.'s 34 in 102, unless that would leave most of these stimuli out of a session.
    fits_paper = (having >= 68 and lacking >= 136) or not (having and lacking)
    share = 1 / 3 if fits_paper else having / classes.total()
    return {
        "title": "Fast Face Finder" if noun == "a face" else "At a glance",
        "instructions": "Look at the cross. A picture will appear there for a moment.\n\n"
        f"Say whether it showed {noun}. Answer as quickly and as accurately as you can, "
        "and guess if you are not sure.",
        "question": f"Did you see {noun}?",
        "answers.present": present,
        "answers.choices": [present, others[0] if len(others) == 1 else f"not {present}"],
        "answers.captions": ["Yes", "No"],
        "answers.keys": ["1", "0"],
        "display.duration_ms": 50,
        "display.size_px": 250,
        "trials.blocks": 2,
        "trials.per_block": 102,
        "trials.present_share": min(max(round(share, 4), 0.0001), 0.9999),
        "trials.practice": 6,
        "trials.catch": 4 if classes else 0,
        "trials.catch_duration_ms": 1000,
        "collection.judgments": 50,
    }


def _forced_choice(
    stimuli: Sequence[Stimulus], classes: Counter[str], stated: Mapping[str, Any], target: str
) -> dict[str, Any]:
    present = _present_class(classes, stated)
    noun = _noun(present, target)
    # A distractor at another level would give the target away.
    levels = [
        {row.conditions.get("level", "") for row in stimuli if (row.truth == present) == having}
        for having in (True, False)
    ]
    return {
        "title": "Face in the Branches" if noun == "a face" else "Which one?",
        "instructions": f"Several pictures will appear together. One of them shows {noun}, "
        "which may be hard to make out.\n\nChoose that picture, and guess if you are not sure.",
        "question": f"Which picture showed {noun}?",
        "answers.present": present,
        "answers.alternatives": 3,
        "display.duration_ms": 900,
        "trials.per_block": 102,
        "trials.practice": 3,
        "trials.match": ["level"] if any(levels[0]) and levels[0] <= levels[1] else [],
        "collection.judgments": 20,
    }


def _pairs(
    stimuli: Sequence[Stimulus], classes: Counter[str], stated: Mapping[str, Any], target: str
) -> dict[str, Any]:
    is_graded = len(classes) > 2 and all(re.fullmatch(r"-?\d*\.?\d+", name) for name in classes)
    is_ranking = not classes or (is_graded and "answers.present" not in stated)
    present = "" if is_ranking else _present_class(classes, stated)
    noun = _noun(present or "target", target)
    return {
        "title": "Compare two",
        "instructions": "You will see two pictures at a time. Read the question, "
        "and choose the one that fits it better.\n\nGuess if you are not sure.",
        "question": f"Which one shows {'' if noun == 'a face' else 'more of '}{noun}?",
        "answers.present": present,
        "display.fixation_ms": 0,
        "trials.per_block": 50,
        "trials.pairs_per_image": 4 if is_ranking else 1,
    }


def _line_up(
    stimuli: Sequence[Stimulus], classes: Counter[str], stated: Mapping[str, Any], target: str
) -> dict[str, Any]:
    people = {row.truth for row in stimuli if row.role == "gallery"}
    return {
        "title": "Who is it?",
        "instructions": "You will see one person at the top, and a line-up below. The picture "
        "at the top may be hard to make out.\n\nThat person is always in the line-up. "
        "Choose them, and guess if you are not sure.",
        "question": "Which one is the person at the top?",
        "answers.alternatives": max(2, min(10, len(people or classes))),
        "display.fixation_ms": 0,
        "display.size_px": 180,
        "trials.per_block": 20,
        "trials.catch": min(20, classes.total()) if people else 0,
    }


def _label(
    stimuli: Sequence[Stimulus], classes: Counter[str], stated: Mapping[str, Any], target: str
) -> dict[str, Any]:
    numeric = all(re.fullmatch(r"-?\d+", name) for name in classes)
    task, questions = "Choose the answer that describes it best.", stated.get("questions")
    asked: dict[str, Any] = {
        "question": "Which answer fits best?",
        "answers.choices": sorted(classes, key=int if numeric else str) or ["yes", "no"],
    }
    if questions and isinstance(questions, list):
        task = "Answer each question about it."
        asked = {"question": "", "trials.per_block": max(20, 100 // len(questions))}
    return {
        "title": "Label the pictures",
        "instructions": f"You will see one picture at a time. {task}\n\nTake as long as you need.",
        **asked,
        "answers.cannot_tell": True,
        "display.fixation_ms": 0,
        "display.size_px": 480,
        "trials.practice": 3 if any(row.truth and row.role == "main" for row in stimuli) else 0,
        "collection.judgments": 5,
    }


_DEFAULTS = {
    "present-absent": _present_absent,
    "forced-choice": _forced_choice,
    "pairs": _pairs,
    "line-up": _line_up,
    "label": _label,
}
