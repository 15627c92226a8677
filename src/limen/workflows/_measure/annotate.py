"""`limen annotate`: from a table of trials to measures of images, observers and conditions."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from limen.errors import InputError
from limen.io import IMAGE_SUFFIXES, PathLike, list_files, staged_folder, write_table
from limen.labelling import read_gold
from limen.measure import (
    Costly,
    Gold,
    advise,
    analyse,
    analyse_counts,
    analyse_questions,
    gold_in_trials,
    notes_on,
    question_in_trials,
    render_analysis,
    render_counts,
    render_questions,
    usual_method,
)
from limen.options import shares
from limen.report import thumbnails, write_report
from limen.trials import (
    Asked,
    Question,
    TrialFormat,
    account_for_trials,
    read_answers,
    read_counts,
    read_questions,
    read_trials,
    select_trials,
)

_TABLES = ("annotations", "labels", "scores", "pairs", "observers", "curves", "spans")


@dataclass(frozen=True)
class AnnotateResult:
    """What `annotate` wrote.

    Parameters
    ----------
    out : Path
        The folder.
    tables : dict of str to DataFrame
        Its CSV files, by stem.
    summary : dict
        The content of `report.json`.
    left_out : dict of str to str
        The cause for each file of a folder that gave no trials.
    """

    out: Path
    tables: dict[str, pd.DataFrame]
    summary: dict[str, Any]
    left_out: dict[str, str] = field(default_factory=dict)


@shares()
def annotate(
    trials: PathLike,
    *,
    out: PathLike,
    counts: bool = False,
    by: Sequence[str] = (),
    conditions: Sequence[str] | None = None,
    layout: TrialFormat | None = None,
    images: PathLike | None = None,
    method: str | None = None,
    cost_from: str = "accuracy",
    costly: Costly = "easy",
    threshold: float | None = None,
    observer_kind: str | None = None,
    timeouts_wrong: bool = False,
    keep_mistimed: bool = False,
    drop_flagged: bool = False,
    questions: Asked | None = None,
    gold: PathLike | None = None,
    release: PathLike | None = None,
    target: str | None = None,
    seed: int = 0,
    force: bool = False,
) -> AnnotateResult:
    """Measure each image, observer and condition, and write the tables and a report.

    Parameters
    ----------
    trials : path
        A table of trials, an export of Label Studio, CVAT or MTurk, or a folder of either.
    out : folder
        The folder to write.
    counts : bool
        Whether the table has one row an image in place of trials: with `correct` and `judgments`,
        or with the votes for each class and perhaps a `truth`.
    by : sequence of column
        Columns for each of whose values an image gets a row of its own.
    conditions : sequence of column, optional
        The columns that the study varied. They are recognised by default.
    layout : TrialFormat, optional
        How to read a table that is not Limen's own.
    images : folder, optional
        Where the report finds its pictures; by default a folder `images` beside the trials.
    method : {"dawid-skene", "glad", "majority"}, optional
        How votes become labels: by default "dawid-skene", or "glad" if the study stopped early.
    cost_from : {"accuracy", "time"}
        The measure that sets an image's cost.
    costly : {"easy", "hard"}
        Which images cost more to get wrong.
    threshold : float, optional
        The accuracy that defines a threshold; the curve's midpoint by default.
    observer_kind : {"human", "model", "simulated"}, optional
        Whose trials to use; people by default. Kinds are never pooled.
    timeouts_wrong : bool
        Whether a time-out counts as a wrong answer.
    keep_mistimed : bool
        Use trials with faulty timing.
    drop_flagged : bool
        Leave out observers who guess, rush or fail the gold questions.
    questions : file or sequence of Question, optional
        What was asked, for a tool's export that does not say.
    gold : table, optional
        In-house labels of the originals, to check these labels against.
    release : folder, optional
        With `gold`: the folder that `protect` wrote, whose key joins the two.
    target : column, optional
        The column of `gold` for a lone question.

    Returns
    -------
    AnnotateResult

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("votes.csv").write_text("observer,image,response\\na,1,cat\\nb,1,cat\\nc,1,dog")
    >>> annotate("votes.csv", out="votes", method="majority").tables["labels"]["label"].tolist()
    ['cat']
    """
    if threshold is not None and not 0 < threshold < 1:
        raise InputError(f"--threshold is an accuracy between 0 and 1, not {threshold:g}.")
    if (gold is None) != (release is None) or (target is not None and gold is None):
        raise InputError("--gold needs --release, whose key names the originals, and the reverse.")
    beside = Path(trials).parent / "images"
    if images is None and beside.is_dir() and list_files(beside, IMAGE_SUFFIXES):
        images = beside
    thumbnail = thumbnails(None if images is None else Path(images))
    layout, asked = layout or TrialFormat(), read_questions(questions) if questions else []

    def gold_for(questions: Sequence[Question]) -> Gold | None:
        return (
            None if gold is None or release is None else read_gold(release, gold, questions, target)
        )

    stale = [*(f"{name}.csv" for name in _TABLES), "questions"]
    inputs = [trials, *filter(None, [gold])]
    with staged_folder(out, force=force, inputs=inputs, replaces=stale) as stage:
        if (Path(out) / "key.csv").exists():
            raise InputError(f"{out}: holds a release's own report. Choose another --out.")
        if counts:
            needs_trials = (by, conditions, threshold, drop_flagged, gold, questions)
            if any(needs_trials) or cost_from != "accuracy" or layout != TrialFormat():
                raise InputError("With --counts, only --images, --costly and --seed apply.")
            tables, facts = analyse_counts(read_counts(trials), costly=costly, seed=seed)
            facts = {"format_version": 1, **facts, "costly": costly}
            for name, content in tables.items():
                write_table(stage / f"{name}.csv", content.round(6))
            write_report(stage, render_counts(tables, facts, thumbnail), facts)
            return AnnotateResult(Path(out), tables, facts)
        names_columns = replace(layout, where={}) != TrialFormat()
        answers = read_answers(trials, asked, where=layout.where, tools=not names_columns)
        if answers is not None and answers.from_a_tool:
            write_table(stage / "answers.csv", answers.as_trials())
            trials, layout = stage / "answers.csv", TrialFormat(rt_unit="ms")
        select = partial(select_trials, kind=observer_kind, keep_mistimed=keep_mistimed)
        split: list[str] = []
        left_out: dict[str, str] = {}
        others: dict[str, int] = {}
        if answers is not None and not answers.is_plain:
            if by or conditions or threshold or names_columns:
                raise InputError(
                    f"{answers.source}: has several questions. To analyse one by its conditions, "
                    "or to name columns, choose it with --where question=NAME."
                )
            table, set_aside = select(answers.table)
            method = method or usual_method(table)
            known = gold_for(answers.questions)
            analysis, details = analyse_questions(
                answers, table, known, method=method, drop_flagged=drop_flagged
            )
            (stage / "questions").mkdir()
            for name, votes in details.items():
                write_table(stage / "questions" / f"{name}.csv", votes.round(6))
        else:
            read = read_trials(trials, layout, conditions=conditions, also=by)
            table, set_aside = select(read.table)
            method = method or usual_method(table)
            left_out, others = read.left_out, read.set_aside
            split = list(read.conditions[: len({name.casefold() for name in by})])
            main = table[table["phase"] == "main"]
            varied = [c for c in read.conditions if c in split or main[c].nunique(dropna=False) > 1]
            question = next(iter(answers.questions if answers else asked), None)
            question = question or question_in_trials(table)
            known = gold_for([question])
            records, figures = gold_in_trials(table, question, known, method, drop_flagged)
            analysis = analyse(
                table,
                conditions=varied,
                by=split,
                method=method,
                cost_from=cost_from,
                costly=costly,
                threshold=threshold,
                timeouts_wrong=timeouts_wrong,
                drop_flagged=drop_flagged,
                seed=seed,
                gold=records,
            )
            analysis.summary.update({"gold": figures} if figures else {})
        summary = {"format_version": 1, **analysis.summary, "set_aside": set_aside, "by": split}
        summary |= {"not_trials": others, "left_out": left_out}
        dropped = summary["flagged"] if drop_flagged else ()
        account_for_trials(trials, table, set_aside, dropped=dropped, timeouts_count=timeouts_wrong)
        if answers is not None and answers.from_a_tool:
            answers.account_for(dropped)
        summary |= {"cost_from": cost_from, "costly": costly}
        summary["advice"] = [sentence for _, sentence in advise(summary)]
        summary["notes"] = (answers.notes() if answers else []) + notes_on(
            summary, known, timeouts_wrong=timeouts_wrong, drop_flagged=drop_flagged
        )
        if summary["observer_kind"] != "human":
            for name in {"annotations", "labels"} & set(analysis.tables):
                analysis.tables[name]["observer_kind"] = summary["observer_kind"]
        for name, content in analysis.tables.items():
            write_table(stage / f"{name}.csv", content.round(6))
        if "questions" in summary:
            write_report(stage, render_questions(analysis, summary), summary)
        else:
            write_report(stage, render_analysis(analysis, summary, thumbnail), summary)
    return AnnotateResult(Path(out), analysis.tables, summary, left_out)
