"""What a release shows, so that nobody pays for answers that it cannot give."""

import logging
import re
from collections.abc import Mapping, Sequence
from typing import Any

from limen.protect import METHODS, NEVER_SHOWN
from limen.trials import Question

_log = logging.getLogger(__name__)

_STEM = 4
_NOT_ON_AVATARS = ["glasses", "sunglasses", "tears", "crying", "sweat", "blushing", "wrinkles"]
_NOT_ON_AVATARS += ["tongue", "hand", "hands", "phone", "hair", "beard", "skin", "age", "gender"]


def shows_only_kept(report: Mapping[str, Any]) -> bool:
    """Tell whether the release's pictures are redrawn from the kept labels alone."""
    method = METHODS.get(str(report.get("method")).partition(",")[0])
    return method is not None and method.needs_keep


def describe_release(report: Mapping[str, Any] | None, questions: Sequence[Question]) -> str:
    """Say what the audited release shows and what not, and warn of questions about the latter."""
    if report is None:
        return "Without an audit, nothing says what these files show."
    kept = [name for name, found in report["keep"].items() if found["useful"]]
    listed, hidden = (", ".join(f"'{name}'" for name in each) for each in (kept, report["hide"]))
    only_kept = shows_only_kept(report)
    is_avatar = str(report.get("method")).startswith("avatar")
    for question in questions:
        if any(_mentions(question, name) for name in kept):
            continue
        lacking = [*report["hide"], *_NOT_ON_AVATARS * is_avatar]
        gone = [name for name in lacking if _mentions(question, name, exactly=True)]
        if only_kept or gone:
            _log.warning(
                "'%s' %s. Labellers could only guess, or answer from the filter's drawing.",
                question.text,
                f"seems to ask for '{gone[0]}', which the release does not show"
                if gone
                else f"names no label that the release kept ({listed or 'none'})",
            )
    if is_avatar:
        return (
            "The release shows the eyelids, gaze, brows, mouth and head, as far as its report says "
            f"that each survives. {NEVER_SHOWN}"
        )
    if only_kept:
        return (
            f"The release shows {listed or 'no label reliably'}. It was made to show nothing else, "
            f"and to hide {hidden}: any other feature in it is drawn, and not the person's."
        )
    shown = f"The audit found {listed} in the release, and" if kept else "The audit"
    return f"{shown} did not test what else it shows. It was made to hide {hidden}."


def _mentions(question: Question, label: str, *, exactly: bool = False) -> bool:
    """Tell whether a question is about a label. `smiling` is about `smile`."""
    if exactly:  # "Is this person smiling?" does not ask who they are.
        pattern = rf"\b{re.escape(label)}\b"
        by_text = label.casefold() != "person" and re.search(pattern, question.text, re.I)
        return question.name == label.casefold() or bool(by_text)

    def stems(*texts: str) -> set[str]:
        words = re.findall(r"[^\W_]{3,}", " ".join(texts).casefold())
        return {word.removesuffix("s")[:_STEM] for word in words} - {"the", "are", "has", "thi"}

    asked = stems(question.name, question.text, *question.choices)
    return question.name == label.casefold() or bool(asked & stems(label))
