"""Which key gives which answer on the labelling page."""

import re

from limen.study._design.settings import AnswerSettings, CaptionedQuestion

_CANNOT_TELL, _NONE = "c", "n"
# In the order of a keyboard's rows, less those two and the page's own: r, s and i.
_USUAL = "1234567890qwetyuopadfghjklzxvbm"
_NUMBER = re.compile(r"-?\d+(\.\d+)?", re.ASCII)


def labelling_keys(question: CaptionedQuestion, answers: AnswerSettings) -> list[str]:
    """Return a key for each choice, then for "none" if several may be ticked, then "cannot tell".

    Choices that are numbers are typed as they are, so a key may have several characters.
    """
    if question.kind == "text":
        return []
    count = len(question.choices)
    numbers = (
        names
        for names in (question.captions, question.choices)
        if len(set(names)) == count and all(map(_NUMBER.fullmatch, names))
    )
    usual = [_USUAL[place : place + 1] for place in range(count)]
    keys = list(answers.keys or next(numbers, usual))
    if question.kind == "several":
        return [*keys, _NONE, _CANNOT_TELL] if answers.cannot_tell else [*keys, _NONE]
    if answers.cannot_tell and len(keys) == count:
        keys.append("" if _CANNOT_TELL in keys else _CANNOT_TELL)
    return keys
