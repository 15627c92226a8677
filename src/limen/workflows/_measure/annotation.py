"""The three things that `annotate` analyses: counts, several questions, and trials."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from limen.errors import InputError
from limen.io import PathLike, write_table
from limen.labelling import read_gold
from limen.measure import (
    Analysis,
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
from limen.trials import (
    Answers,
    Question,
    TrialFormat,
    account_for_trials,
    read_answers,
    read_counts,
    read_trials,
    select_trials,
)


@dataclass(frozen=True, kw_only=True)
class Annotation:
    """The options of `annotate`. Each public method returns an analysis, and its page."""

    layout: TrialFormat
    thumbnail: Callable[[str], str | None]
    by: Sequence[str]
    conditions: Sequence[str] | None
    method: str | None
    cost_from: str
    costly: Costly
    threshold: float | None
    observer_kind: str | None
    timeouts_wrong: bool
    keep_mistimed: bool
    drop_flagged: bool
    asked: Sequence[Question]
    gold: PathLike | None
    release: PathLike | None
    target: str | None
    seed: int

    def of_counts(self, source: PathLike) -> tuple[Analysis, str]:
        """Analyse a table with one row an image."""
        of_trials = (
            self.by,
            self.conditions,
            self.threshold,
            self.drop_flagged,
            self.gold,
            self.asked,
        )
        if any(of_trials) or self.cost_from != "accuracy" or self.layout != TrialFormat():
            raise InputError("With --counts, only --images, --costly and --seed apply.")
        tables, facts = analyse_counts(read_counts(source), costly=self.costly, seed=self.seed)
        facts = {"format_version": 1, **facts, "costly": self.costly}
        return Analysis(tables, [], facts), render_counts(tables, facts, self.thumbnail)

    def of_table(self, source: PathLike, stage: Path) -> tuple[Analysis, str]:
        """Analyse trials or a tool's export. Figures and further tables go into `stage`."""
        layout = self.layout
        answers = read_answers(
            source, self.asked, where=layout.where, tools=not self._names_columns
        )
        if answers is not None and answers.from_a_tool:
            source, layout = stage / "answers.csv", TrialFormat(rt_unit="ms")
            write_table(source, answers.as_trials())
        if answers is not None and not answers.is_plain:
            analysis = self._of_questions(source, answers, stage)
            return analysis, render_questions(analysis, analysis.summary)
        analysis = self._of_trials(source, layout, answers)
        return analysis, render_analysis(analysis, analysis.summary, self.thumbnail, stage)

    @property
    def _names_columns(self) -> bool:
        return replace(self.layout, where={}) != TrialFormat()

    def _of_questions(self, source: PathLike, answers: Answers, stage: Path) -> Analysis:
        if self.by or self.conditions or self.threshold or self._names_columns:
            raise InputError(
                f"{answers.source}: has several questions. To analyse one by its conditions, "
                "or to name columns, choose it with --where question=NAME."
            )
        table, set_aside = self._select(answers.table)
        method, known = self.method or usual_method(table), self._gold_for(answers.questions)
        analysis, details = analyse_questions(
            answers, table, known, method=method, drop_flagged=self.drop_flagged
        )
        (stage / "questions").mkdir()
        for name, votes in details.items():
            write_table(stage / "questions" / f"{name}.csv", votes.round(6))
        analysis.summary.update(set_aside=set_aside, by=[], not_trials={}, left_out={})
        return self._concluded(analysis, source, table, answers, known)

    def _of_trials(
        self, source: PathLike, layout: TrialFormat, answers: Answers | None
    ) -> Analysis:
        read = read_trials(source, layout, conditions=self.conditions, also=self.by)
        table, set_aside = self._select(read.table)
        method = self.method or usual_method(table)
        split = list(read.conditions[: len({name.casefold() for name in self.by})])
        main = table[table["phase"] == "main"]
        varied = [c for c in read.conditions if c in split or main[c].nunique(dropna=False) > 1]
        question = next(iter(answers.questions if answers else self.asked), None)
        question = question or question_in_trials(table)
        known = self._gold_for([question])
        table, records, figures = gold_in_trials(table, question, known, method, self.drop_flagged)
        analysis = analyse(
            table,
            conditions=varied,
            by=split,
            method=method,
            cost_from=self.cost_from,
            costly=self.costly,
            threshold=self.threshold,
            timeouts_wrong=self.timeouts_wrong,
            drop_flagged=self.drop_flagged,
            seed=self.seed,
            gold=records,
        )
        if figures:
            analysis.summary["gold"] = figures
        analysis.summary.update(
            set_aside=set_aside, by=split, not_trials=read.set_aside, left_out=read.left_out
        )
        return self._concluded(analysis, source, table, answers, known)

    def _select(self, table: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, int]]:
        return select_trials(table, kind=self.observer_kind, keep_mistimed=self.keep_mistimed)

    def _gold_for(self, questions: Sequence[Question]) -> Gold | None:
        if self.gold is None or self.release is None:
            return None
        return read_gold(self.release, self.gold, questions, self.target)

    def _concluded(
        self,
        analysis: Analysis,
        source: PathLike,
        table: pd.DataFrame,
        answers: Answers | None,
        known: Gold | None,
    ) -> Analysis:
        """Account for every row, and add the advice and the notes."""
        summary = {"format_version": 1, **analysis.summary}
        summary |= {"cost_from": self.cost_from, "costly": self.costly}
        dropped = summary["flagged"] if self.drop_flagged else ()
        account_for_trials(
            source, table, summary["set_aside"], dropped=dropped, timeouts_count=self.timeouts_wrong
        )
        if answers is not None and answers.from_a_tool:
            answers.account_for(dropped)
        summary["advice"] = [sentence for _, sentence in advise(summary)]
        summary["notes"] = (answers.notes() if answers else []) + notes_on(
            summary, known, timeouts_wrong=self.timeouts_wrong, drop_flagged=self.drop_flagged
        )
        if summary["observer_kind"] != "human":
            for name in {"annotations", "labels"} & set(analysis.tables):
                analysis.tables[name]["observer_kind"] = summary["observer_kind"]
        return replace(analysis, summary=summary)
