"""Words that stand for no answer."""

import logging
import re

import pandas as pd

from limen.errors import InputError
from limen.trials._format import TrialFormat
from limen.trials._table import split_alternatives

_log = logging.getLogger(__name__)

_SURE = re.compile(r"(?i)timed?[ _-]?out|no[ _-]?(resp(onse)?|answer|key)|too[ _-]?slow|undefined")
# Each of these is also some study's answer. "none" in lower case nearly always is.
_UNSURE = re.compile(r"None|(?i:missing|missed|skip(ped)?|nr)|-9{2,}(\.0+)?|-+|\.")


def without_silences(raw: pd.DataFrame, layout: TrialFormat) -> pd.Series:
    """Return the responses, empty where a word stands for none. Where that is unclear, ask."""
    responses, source = raw["response"], raw.attrs["source"]
    offered = {*layout.answers, *layout.answers.values(), *_distinct(raw, "truth")}
    offered |= {
        name for cell in _distinct(raw, "alternatives") for name in split_alternatives(cell)
    }
    classes = {name.casefold() for name in offered}
    stated = {word.casefold() for word in layout.no_answer}
    silences = []
    for word in responses.unique():
        if word.casefold() in stated:
            silences.append(word)
        elif word.casefold() in classes:
            continue
        elif _SURE.fullmatch(word):
            _log.warning("%s: the response '%s' is read as a time-out.", source, word)
            silences.append(word)
        elif _UNSURE.fullmatch(word):
            raise InputError(
                f"{source}, line {(responses == word).idxmax()}: the response '{word}' could be an "
                f"answer, or stand for none. Add --no-answer={word}, or list each answer with "
                "--answer NAME."
            )
    return responses.mask(responses.isin(silences), "") if silences else responses


def _distinct(raw: pd.DataFrame, column: str) -> list[str]:
    return list(raw[column].unique()) if column in raw else []
