"""`label study`: a release as a study in the browser."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from limen.errors import InputError
from limen.io import PathLike
from limen.labelling._gold import read_gold
from limen.labelling._shown import describe_release
from limen.options import LABELLING, shares
from limen.protect import cleared_release
from limen.study import NewStudy, new_study_from_table
from limen.trials import UNNAMED, Asked, Question, choose_questions

_log = logging.getLogger(__name__)

# In a session, which has about 100 other answers.
_GOLD_ANSWERS = 15


@dataclass(frozen=True)
class LabellingStudy:
    """A study of a release.

    Parameters
    ----------
    study : NewStudy
        Its folder and its sizes.
    overridden : str or None
        Why it lacks a passing audit, if it does.
    shows : str
        What the release shows, and what it does not.
    gold : int
        How many of its files are gold questions.
    """

    study: NewStudy
    overridden: str | None
    shows: str = ""
    gold: int = 0


@shares(LABELLING)
def new_labelling_study(
    release: PathLike,
    *,
    out: PathLike,
    question: str | None = None,
    choices: Sequence[str] = (),
    questions: Asked | None = None,
    pairs: bool = False,
    gold: PathLike | None = None,
    target: str | None = None,
    audit: PathLike | None = None,
    override: str | None = None,
    settings: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    force: bool = False,
) -> LabellingStudy:
    """Make a study that holds the released files of a `protect` or `apply` output, and no more.

    Parameters
    ----------
    out : folder
        The study's folder.
    pairs : bool
        Ask `question` of two files at a time, in place of `choices`.
    gold : table, optional
        In-house labels of the originals. Their released files become catch trials, which look like
        any other. The answers stay on the study's server.
    settings : mapping, optional
        Values for `study.toml` by dotted key, such as "collection.judgments".
    force : bool
        Replace a study in `out` that has no answers.

    Returns
    -------
    LabellingStudy

    Examples
    --------
    >>> made = new_labelling_study(
    ...     "demo/protect", question="Smiling?", choices=["yes", "no"], out="smile-study", jobs=1
    ... )
    >>> made.study.paradigm, made.overridden
    ('label', None)
    """
    if pairs == bool(choices or questions) or (pairs and not question):
        raise InputError(
            "Give --question with either --choices, such as yes,no, or --pairs; or --questions."
        )
    if pairs and gold is not None:
        raise InputError("--gold needs --choices or --questions: a pair has no gold answer.")
    asked = [Question(UNNAMED, str(question), ())]
    stated: dict[str, Any] = {"question": question}
    if questions is not None:
        asked = choose_questions(question, choices, questions)
        stated = {"questions": [asdict(q) | {"choices": list(q.choices)} for q in asked]}
        if timed := [each.name for each in asked if each.kind == "spans"]:
            raise InputError(f"'{timed[0]}' asks for spans, which need limen label export.")
    elif choices:
        asked = [Question(UNNAMED, question or "", [choice.strip() for choice in choices])]
        stated["answers.choices"] = list(choices)
    with cleared_release(release, out=out, audit=audit, override=override) as cleared:
        table, is_gold = pd.DataFrame({"image": list(cleared.hashes)}), pd.Series(dtype=bool)
        if gold is not None:
            known = read_gold(release, gold, asked, target)
            for note in known.notes:
                _log.warning(note)
            for name, answers in known.answers.items():
                table[f"truth_{name}" if questions else "truth"] = table["image"].map(answers)
            is_gold = table.drop(columns="image").notna().any(axis=1)
            if is_gold.all():
                raise InputError(f"{gold}: labels every released file. Nothing is left to ask.")
            table["role"] = is_gold.map({True: "catch", False: "main"})
            stated["trials.catch"] = min(int(is_gold.sum()), max(2, _GOLD_ANSWERS // len(asked)))
            stated["trials.practice"] = 0  # Practice would show the right answers.
        shows = describe_release(cleared.report)
        study = new_study_from_table(
            "pairs" if pairs else "label",
            table,
            {name: cleared.opened.files / name for name in cleared.hashes},
            out=out,
            settings=stated | dict(settings or {}),
            force=force,
            jobs=jobs,
        )
    return LabellingStudy(study, cleared.objection, shows, int(is_gold.sum()))
