"""What a labelling job says: its labels, how its labellers did, and the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from limen.errors import InputError
from limen.measure._analysis import Analysis, curve_table
from limen.measure._gold import advise_on_gold, check_gold, gold_records
from limen.measure._observers import describe_observers
from limen.measure._questions import combine
from limen.report import render_page
from limen.trials import CANNOT_TELL, UNNAMED, Answers, Question, split_alternatives

_OBSERVERS_LISTED = 40


@dataclass(frozen=True)
class Gold:
    """Gold answers by question and image, and sentences on how they were chosen."""

    answers: dict[str, dict[str, str]]
    notes: list[str]


def with_gold(answers: pd.DataFrame, gold: Gold | None) -> pd.DataFrame:
    """Return answers with `truth` and `correct`. Without `gold`, catch trials bring their own."""
    truth = answers["truth"].where(answers["phase"] == "catch", "")
    if gold is not None:
        keys = zip(answers["question"], answers["image"], strict=True)
        known = [gold.answers.get(question, {}).get(image, "") for question, image in keys]
        truth = pd.Series(known, answers.index, dtype=str)
    judged = (truth != "") & ~answers["response"].isin(["", CANNOT_TELL])
    return answers.assign(truth=truth, correct=(answers["response"] == truth).where(judged) * 1.0)


def against_gold(
    answers: pd.DataFrame, questions: Sequence[Question], method: str, drop_flagged: bool
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the observers' records on answers from `with_gold`, and each question's figures."""
    records = gold_records(answers.astype({"correct": float}))
    failed = records.index[records["fail_gold"]] if drop_flagged else []
    return records, check_gold(answers[~answers["observer"].isin(failed)], questions, method)


def question_in_trials(trials: pd.DataFrame) -> Question:
    """Return the one question that an ordinary table of trials answers."""
    cells = trials["alternatives"][~trials["picks_image"]].unique()
    choices = dict.fromkeys(name for cell in cells for name in split_alternatives(cell))
    return Question(UNNAMED, "", [name for name in choices if name != CANNOT_TELL])


def gold_in_trials(
    trials: pd.DataFrame, question: Question, gold: Gold | None, method: str, drop_flagged: bool
) -> tuple[pd.DataFrame | None, dict[str, Any]]:
    """Like `against_gold`, for an ordinary table of trials.

    Its catch trials are gold questions if it is a labelling study with no other right answers.
    """
    known = trials["phase"][trials["truth"] != ""]
    has_own = set(known) == {"catch"} and (trials["paradigm"] == "label").all()
    if gold is None and not has_own:
        return None, {}
    answers = with_gold(trials.assign(question=question.name), gold)
    return against_gold(answers, [question], method, drop_flagged)


def analyse_questions(
    answers: Answers, table: pd.DataFrame, gold: Gold | None, *, method: str, drop_flagged: bool
) -> tuple[Analysis, dict[str, pd.DataFrame]]:
    """Analyse the chosen rows of `answers`. Also return each column's table of votes."""
    table = with_gold(table, gold)
    records, figures = against_gold(table, answers.questions, method, drop_flagged)
    # A span is not a trial, and gold answers have their own test.
    sheets = table.drop_duplicates(["observer", "image", "question"]).assign(truth="")
    observers = describe_observers(sheets, sheets[:0], records)
    observers = observers.drop(columns=["catch_trials", "catch_correct"])
    flagged = observers["observer"][observers["guessing"] | observers["rushing"]]
    observers["used"] = ~(observers["observer"].isin(flagged) & drop_flagged)
    main = table[table["phase"] == "main"]
    main = main[main["observer"].isin(observers["observer"][observers["used"]])]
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
