"""The questions that a project's labellers were last asked."""

from collections.abc import Sequence
from dataclasses import dataclass

from limen.protect import Project, read_record, write_record
from limen.trials import Question

__all__ = ["Question"]

_FILE = "records/questions.json"


@dataclass(frozen=True)
class _LastAsked:
    questions: list[Question]


def remember_questions(project: Project, questions: Sequence[Question]) -> None:
    write_record(project.folder / _FILE, _LastAsked(list(questions)), private=True)


def last_questions(project: Project) -> list[Question]:
    path = project.folder / _FILE
    return read_record(path, _LastAsked)[0].questions if path.exists() else []
