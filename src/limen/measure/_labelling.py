"""What a labelling job says: its labels, how its labellers did, and the report."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from limen.errors import InputError
from limen.measure._analysis import Analysis, curve_table
from limen.measure._care import labeller_records
from limen.measure._gold import Gold, advise_on_gold, check_gold
from limen.measure._observers import describe_observers
from limen.measure._questions import combine
from limen.report import render_page
from limen.trials import CANNOT_TELL, UNNAMED, Answers, Question, split_alternatives

_OBSERVERS_LISTED = 40


def with_gold(answers: pd.DataFrame, gold: Gold | None) -> pd.DataFrame:
    """Put the gold answers in `truth`. Without `gold`, catch trials bring their own."""
    truth = answers["truth"].where(answers["phase"] == "catch", "")
    if gold is not None:
        keys = zip(answers["question"], answers["image"], strict=True)
        known = [gold.answers.get(question, {}).get(image, "") for question, image in keys]
        truth = pd.Series(known, answers.index, dtype=str)
    return answers.assign(truth=truth)


def _as_votes(answers: pd.DataFrame) -> pd.DataFrame:
    """A gold file needs a label like any other, above all if it stands for further faces."""
    return answers.assign(phase="main", truth="", correct=float("nan"))


def describe_labellers(answers: pd.DataFrame, questions: Sequence[Question]) -> pd.DataFrame:
    """Return `describe_observers`' table for answers that have the gold ones in `truth`."""
    answers = answers.reset_index(drop=True)
    # A span is not a trial.
    sheets = _as_votes(answers).drop_duplicates(["observer", "image", "question"])
    records = labeller_records(answers, questions)
    return describe_observers(sheets, sheets[:0], records).drop(
        columns=["catch_trials", "catch_correct"]
    )


def is_labelling_job(trials: pd.DataFrame) -> bool:
    """Tell whether trials collect labels: no right answer is known, but those of gold files."""
    has_truth = (trials["truth"] != "") & (trials["phase"] == "main")
    return bool((trials["paradigm"] == "label").all() and not has_truth.any())


def question_in_trials(trials: pd.DataFrame) -> Question:
    """Return the one question that an ordinary table of trials answers."""
    cells = trials["alternatives"][~trials["picks_image"]].unique()
    choices = dict.fromkeys(name for cell in cells for name in split_alternatives(cell))
    return Question(UNNAMED, "", [name for name in choices if name != CANNOT_TELL])


def gold_in_trials(
    trials: pd.DataFrame, question: Question, gold: Gold | None, method: str, drop_flagged: bool
) -> tuple[pd.DataFrame, pd.DataFrame | None, dict[str, Any]]:
    """Return an ordinary table's trials to analyse, its labellers' records, and its gold figures.

    In a labelling job, the catch trials are gold questions, and count as votes too.
    """
    is_job = is_labelling_job(trials)
    if gold is None and not is_job:
        return trials, None, {}
    answers = with_gold(trials.assign(question=question.name), gold)
    records = labeller_records(answers, [question])
    if drop_flagged:
        answers = answers[~answers["observer"].isin(records.index[records["careless"]])]
    figures = check_gold(answers, [question], method, gold)
    return _as_votes(trials) if is_job else trials, records, figures


def analyse_questions(
    answers: Answers, table: pd.DataFrame, gold: Gold | None, *, method: str, drop_flagged: bool
) -> tuple[Analysis, dict[str, pd.DataFrame]]:
    """Analyse the chosen rows of `answers`. Also return each column's table of votes."""
    table = with_gold(table, gold)
    observers = describe_labellers(table, answers.questions)
    flagged = observers["observer"][observers["guessing"] | observers["rushing"]]
    observers["used"] = ~(observers["observer"].isin(flagged) & drop_flagged)
    table = table[table["observer"].isin(observers["observer"][observers["used"]])]
    figures, main = check_gold(table, answers.questions, method, gold), _as_votes(table)
    answered = main["image"][~main["response"].isin(["", CANNOT_TELL])]
    if answered.empty:
        raise InputError("No main trial has an answer: all timed out, declined or were dropped.")
    combined = combine(main, answers.questions, method)
    observers["agreement"] = observers["observer"].map(combined.agrees.groupby(level=0).mean())
    tables = {"labels": combined.labels, "observers": observers, "curves": curve_table([])}
    if len(combined.spans.columns):
        times = dict(zip(["start", "end"], answers.time_columns, strict=True))
        tables["spans"] = combined.spans[["image", *times, "question", "label"]].rename(
            columns=times
        )
    if combined.labels.empty:
        del tables["labels"]
    summary = {
        "observer_kind": main["observer_kind"].iloc[0],
        "trials": len(main.drop_duplicates(["observer", "image", "question"])),
        "observers": main["observer"].nunique(),
        "images": main["image"].nunique(),
        "timeouts": int((main["response"] == "").sum()),
        "cannot_tell": int((main["response"] == CANNOT_TELL).sum()),
        "unanswered_images": sorted(set(main["image"]) - set(answered)),
        "conditions": [],
        "flagged": list(flagged),
        "method": method,
        "questions": combined.figures,
    }
    return Analysis(tables, [], summary | ({"gold": figures} if figures else {})), combined.details


def render_questions(analysis: Analysis, summary: dict[str, Any]) -> str:
    """Return the page of a job with several questions."""
    observers = analysis.tables["observers"]
    listed = observers.iloc[
        (~(observers["guessing"] | observers["rushing"])).argsort(kind="stable")
    ]
    return render_page(
        "limen.measure",
        "questions.html",
        s=summary,
        advice=advise_on_gold(summary.get("gold", {})),
        observers=listed.head(_OBSERVERS_LISTED).to_dict("records"),
        n_observers=len(observers),
        files=[name for name, table in analysis.tables.items() if len(table)],
    )
