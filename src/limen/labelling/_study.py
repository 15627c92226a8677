"""`label study`: a release as a study in the browser."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from limen.errors import InputError
from limen.io import PathLike, find_column, read_labels
from limen.labelling._gold import read_gold
from limen.labelling._questions import remember_questions
from limen.labelling._shown import describe_release
from limen.measure import Gold
from limen.options import LABELLING, shares
from limen.protect import cleared_release
from limen.study import NewStudy, new_study_from_table
from limen.trials import CANNOT_TELL, UNNAMED, Asked, Question, choose_questions

_log = logging.getLogger(__name__)

# In a session, which has about 100 other answers.
_GOLD_ANSWERS, _OTHER_ANSWERS = 15, 100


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
    examples: PathLike | None = None,
    unlabelled: bool = False,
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
    unlabelled : bool
        Ask only about the files that label map has given no label yet. Gold and examples may be
        any of the files.
    examples : table, optional
        Released files to show in the instructions: their names in `image`, and their answers in a
        column for each question, or in `label` for a lone one. They are not asked about.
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
    if pairs and (gold or examples):
        raise InputError("--gold and --examples need choices: a pair has no right answer.")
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
        table = pd.DataFrame({"role": "main"}, pd.Index(list(cleared.hashes), name="image"))
        columns = {each.name: f"truth_{each.name}" if questions else "truth" for each in asked}
        if examples is not None:
            taught = _read_examples(examples, list(cleared.hashes), asked, target)
            table = table.drop(index=taught.index, errors="ignore")
        is_wanted = ~table.index.isin(cleared.opened.labelled() if unlabelled else [])
        if not is_wanted.any():
            raise InputError(f"{cleared.opened.files}: every file has a label already.")
        if gold is not None:
            known = read_gold(release, gold, asked, target)
            for note in known.notes:
                _log.warning(note)
            chosen = _gold_files(known, table.index[~is_wanted], table.index[is_wanted])
            if table.index[is_wanted].isin(chosen).all():
                raise InputError(f"{gold}: labels every released file. Nothing is left to ask.")
            for name, answers in known.answers.items():
                table[columns[name]] = pd.Series(answers, dtype=str).reindex(chosen)
            table.loc[chosen, "role"] = "catch"
            stated["trials.catch"] = min(len(chosen), max(2, _GOLD_ANSWERS // len(asked)))
        table = table[is_wanted | (table["role"] == "catch")]
        if examples is not None:
            table = pd.concat([table, taught.rename(columns=columns).assign(role="example")])
        n_gold = int((table["role"] == "catch").sum())
        shows = describe_release(cleared.report)
        study = new_study_from_table(
            "pairs" if pairs else "label",
            table.reset_index(),
            {name: cleared.opened.files / name for name in table.index},
            out=out,
            settings=stated | dict(settings or {}),
            force=force,
            jobs=jobs,
        )
        if not pairs:
            remember_questions(cleared.opened, asked)
    return LabellingStudy(study, cleared.objection, shows, n_gold)


def _gold_files(gold: Gold, labelled: pd.Index, wanted: pd.Index) -> list[str]:
    """Return the files that will test labellers.

    A sample of faces can reach most shared files. Those whose faces agree best are taken then, and
    only so many that they are seen as often as the rest.
    """
    names = [*labelled, *wanted]
    known = [name for name in names if any(name in answers for answers in gold.answers.values())]
    if not gold.faces:
        return known

    def lead(name: str) -> int:
        """How many more of a file's faces have its answers than others."""
        return sum(
            2 * faces[name].count(gold.answers[question].get(name, "")) - len(faces[name])
            for question, faces in gold.faces.items()
            if name in faces
        )

    count = max(_GOLD_ANSWERS, len(wanted) * _GOLD_ANSWERS // (_GOLD_ANSWERS + _OTHER_ANSWERS))
    best = pd.Index(sorted(known, key=lead, reverse=True)[:count])
    is_wanted = best.isin(wanted)
    return list(best[~is_wanted | (is_wanted.cumsum() <= len(wanted) // 2)])


def _read_examples(
    path: PathLike, released: Sequence[str], questions: Sequence[Question], target: str | None
) -> pd.DataFrame:
    """Return the examples' answers by file, with a column for each question."""
    table, answers = read_labels(path, released), {}
    for question in questions:
        for name in filter(None, (question.name, target)):
            with suppress(InputError):
                answers[question.name] = table[find_column(table, name)]
    if not answers:
        names = " or ".join(f"'{question.name}'" for question in questions)
        raise InputError(f"{path}: no column named {names}. It has: {', '.join(table)}.")
    try:
        spelt = {
            question.name: [cell and question.spelt(cell) for cell in answers[question.name]]
            for question in questions
            if question.name in answers
        }
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    examples = pd.DataFrame(spelt, pd.Index(table["image"], name="image"))
    if (is_bare := examples.isin(["", CANNOT_TELL]).all(axis=1)).any():
        raise InputError(f"{path}: the example {is_bare.idxmax()} has no answer.")
    return examples
