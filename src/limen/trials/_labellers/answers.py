"""Labellers' answers, from whichever tool, as one table."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from limen.errors import InputError
from limen.io import SHEET, is_video, open_account, use_only
from limen.trials import CANNOT_TELL, join_alternatives
from limen.trials._labellers.questions import NONE, UNNAMED, Kind, Question
from limen.trials._labellers.sheets import Sheet, latest_sheets
from limen.trials._names import file_name
from limen.trials._tools import cell_values

_COLUMNS = ["observer", "image", "question", "response", "rt_ms", "start", "end"]
_MOST_CHOICES = 200


@dataclass(frozen=True)
class Answers:
    """What labellers said.

    `table` has a row for each answer: `observer`, `image`, `question`, `response`, `truth`,
    `phase`, `observer_kind`, `timing_ok` and `rt_ms`. Several choices are joined with `|`. A span
    has a row of its own, with `start` and `end`, which count frames if `in_frames` and else
    seconds. `set_aside` counts, by cause, whatever gave no answer.
    """

    source: str
    table: pd.DataFrame
    questions: list[Question]
    set_aside: dict[str, int]
    in_frames: bool
    from_a_tool: bool

    @property
    def is_plain(self) -> bool:
        """Whether there is one question with one answer, as in any table of trials."""
        return len(self.questions) == 1 and self.questions[0].kind in ("single", "scale")

    @property
    def time_columns(self) -> list[str]:
        """What `start` and `end` are called in files. The end is not part of the span."""
        return ["start_frame", "end_frame"] if self.in_frames else ["start_s", "end_s"]

    def notes(self) -> list[str]:
        return [f"{cause}: {count:,}." for cause, count in self.set_aside.items()]

    def account_for(self, dropped: Collection[str]) -> None:
        """Record that the submissions of these labellers were not used."""
        kept = self.table[~self.table["observer"].isin(dropped)]
        used = len(kept.drop_duplicates(["observer", "image"]))
        use_only(self.source, used, "flagged observers", unit=SHEET)

    def as_trials(self) -> pd.DataFrame:
        """Return the rows as a study would have exported them."""
        asked = {question.name: question for question in self.questions}
        table = self.table[["observer", "image", "response", "rt_ms"]].assign(
            paradigm="label",
            alternatives=[join_alternatives(asked[n].choices) for n in self.table["question"]],
        )
        if not self.is_plain:
            table["question"] = self.table["question"]
            table["question_kind"] = [asked[name].kind for name in table["question"]]
        if self.table["start"].notna().any():
            table[self.time_columns] = self.table[["start", "end"]]
        return table

    def by_labeller(self) -> pd.DataFrame:
        """Return a row for each file and labeller, and each span, with a column a question."""
        table = self.table[self.table["phase"] != "practice"]
        spans = [question.name for question in self.questions if question.kind == "spans"]
        table = table[~table["question"].isin(spans) | table["start"].notna()]
        keys = ["image", "observer", "start", "end"]
        table = table.assign(turn=table.groupby([*keys, "question"], dropna=False).cumcount())
        wide = table.pivot(index=[*keys, "turn"], columns="question", values="response")
        wide = wide.reindex(columns=[question.name for question in self.questions]).fillna("")
        wide = wide.set_axis([UNNAMED] if self.is_plain else list(wide), axis=1).reset_index()
        times = dict(zip(keys[2:], self.time_columns, strict=True))
        return wide.drop(columns=["turn", *([] if spans else times)]).rename(columns=times)


class Collector:
    """Gathers what a tool's files hold, and then checks it against the questions."""

    def __init__(self, source: str, asked: Sequence[Question] = ()) -> None:
        self.source = source
        self.set_aside: Counter[str] = Counter()
        self.in_frames: set[bool] = set()
        self._asked = {question.name: question for question in asked}
        self._declared: dict[str, Question] = {}
        self._hints: dict[str, Kind] = {}
        self._listed: set[str] = set()
        self._sheets: list[Sheet] = []

    def declare(self, question: Question) -> None:
        """Note a question as the project itself defines it."""
        if self._declared.setdefault(question.name, question) != question:
            raise InputError(
                f"{self.source}: the question '{question.name}' has different choices in different "
                "tasks. Read each project by itself."
            )

    def hint(self, name: str, kind: Kind) -> None:
        """Note the kind that an answer shows, for a question that nothing defines."""
        self._hints[name] = kind

    def offer(self, image: str) -> None:
        """Note a file that was there to be labelled."""
        self._listed.add(file_name(image))

    def add(self, sheet: Sheet) -> Sheet:
        """Take in a labeller's answers on a file, which the caller may go on to fill in."""
        self.offer(sheet.address)
        self._sheets.append(sheet)
        return sheet

    def finish(self) -> Answers:
        if len(self.in_frames) > 1:
            raise InputError(f"{self.source}: holds spans from two tools. Read each by itself.")
        sheets = latest_sheets(self._sheets, self.source)
        replaced = len(self._sheets) - len(sheets)
        self.set_aside["Answers replaced by a later one of the same labeller"] = replaced
        questions = self._questions(sheets.values())
        rows = [
            (observer, image, question.name, response, sheet.rt_ms, start, end)
            for (observer, image), sheet in sheets.items()
            for name, question in questions.items()
            for response, start, end in self._responses(name, question, sheet, observer, image)
        ]
        table = pd.DataFrame(rows, columns=_COLUMNS).sort_values(_COLUMNS[:2], kind="stable")
        table["rt_ms"] = table["rt_ms"].where(table["rt_ms"] > 0)
        if unanswered := len(self._listed - set(table["image"])):
            self.set_aside["Files that nobody answered"] = unanswered
        if table.empty:
            counts = "".join(f" {cause}: {n:,}." for cause, n in self.set_aside.items())
            raise InputError(f"{self.source}: holds no answers.{counts}")
        open_account(self.source, SHEET, len(self._sheets))
        use_only(self.source, len(sheets), "replaced by a later one", unit=SHEET)
        used = len(table.drop_duplicates(["observer", "image"]))
        use_only(self.source, used, "no usable answer", unit=SHEET)
        table = table.assign(truth="", phase="main", observer_kind="human", timing_ok=True)
        return Answers(
            self.source,
            table.reset_index(drop=True),
            list(questions.values()),
            dict(+self.set_aside),
            in_frames=True in self.in_frames,
            from_a_tool=True,
        )

    def _questions(self, sheets: Iterable[Sheet]) -> dict[str, Question]:
        """Return the questions by the tool's names: as asked, as declared, or as answered."""
        seen: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for sheet in sheets:
            for name, chosen in sheet.chosen.items():
                if name not in self._declared:
                    chosen[:] = [value for cell in chosen for value in self._unwrapped(name, cell)]
                seen[name].update(chosen)
            for name, choice, _, _ in sheet.spans:
                seen[name][choice] += 1
                self.hint(name, "spans")
        if len(self._asked) == len(seen) == 1:
            return dict(zip(seen, self._asked.values(), strict=True))
        questions = dict(self._asked or self._declared)
        for name in sorted(seen.keys() - questions.keys()):
            values = seen[name].keys() - {CANNOT_TELL}
            is_prose = len(values) > min(_MOST_CHOICES, max(20, seen[name].total() / 2))
            if self._asked or is_prose or re.search("comment|feedback", name):
                why = "which --questions lacks" if self._asked else "which look like free text"
                self.set_aside[f"Answers to '{name}', {why}"] += seen[name].total()
                continue
            kind = self._hints.get(name, "single")
            choices = _in_order(values - {NONE} if kind == "several" else values)
            questions[name] = Question(name, "", choices, kind)
        return questions

    def _unwrapped(self, name: str, cell: str) -> list[str]:
        values = cell_values(cell) if cell[:1] in ("[", "{") else [cell]
        if len(values) > 1 and "{" in cell:
            raise InputError(
                f"{self.source}: an answer to '{name}' is JSON with several values ({cell[:60]}). "
                "Give each value a column of its own."
            )
        if len(values) > 1:
            self.hint(name, "several")
        return values

    def _responses(
        self, name: str, question: Question, sheet: Sheet, observer: str, image: str
    ) -> list[tuple[str, float, float]]:
        spelling = {option.casefold(): option for option in question.options}

        def spelt(choice: str) -> str:
            if choice.casefold() not in spelling:
                raise InputError(
                    f"{self.source}: labeller {observer} answered '{choice}' about {image}, and "
                    f"the choices of '{question.name}' are: {', '.join(question.choices)}."
                )
            return spelling[choice.casefold()]

        if question.kind == "spans":
            marked = [(spelt(span[1]), *span[2:]) for span in sheet.spans if span[0] == name]
            if not marked and is_video(image):
                return [(NONE, np.nan, np.nan)]
            return _merged(marked)
        chosen = {spelt(choice) for choice in sheet.chosen.get(name, ())}
        if not chosen:
            self.set_aside[f"Times that a labeller left '{question.name}' blank"] += 1
        elif len(chosen) > 1 and (question.kind != "several" or chosen - set(question.choices)):
            self.set_aside[f"Answers to '{question.name}' that contradict themselves"] += 1
        elif question.kind == "several":
            ticked = [option for option in question.options if option in chosen]
            return [(join_alternatives(ticked), np.nan, np.nan)]
        else:
            return [(chosen.pop(), np.nan, np.nan)]
        return []


def _in_order(values: Iterable[str]) -> list[str]:
    """Return each answer once, in whatever letter case, with numbers in their order."""
    distinct = sorted({value.casefold(): value for value in sorted(values)}.values())
    is_numeric = all(re.fullmatch(r"-?\d+(\.\d+)?", value) for value in distinct)
    return sorted(distinct, key=float) if is_numeric else distinct


def _merged(spans: list[tuple[str, float, float]]) -> list[tuple[str, float, float]]:
    """Join spans of one choice that touch or overlap."""
    joined: list[tuple[str, float, float]] = []
    for choice, start, end in sorted(spans):
        if joined and joined[-1][0] == choice and start <= joined[-1][2] + 1e-9:
            start, end = joined[-1][1], max(end, joined.pop()[2])
        joined.append((choice, start, end))
    return joined
