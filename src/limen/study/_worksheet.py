"""A private study on this machine, for one person, whose answers belong in a table of their own."""

import hashlib
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from limen.study._design.invitations import write_invitations
from limen.study._design.items import build_items
from limen.study._design.plan import Claim, Trial, each_question
from limen.study._design.policy import FixedPlan
from limen.study._design.settings import (
    AnswerSettings,
    CaptionedQuestion,
    Display,
    Settings,
    TrialSettings,
)
from limen.study._design.stimuli import Stimulus
from limen.study._design.study import Study
from limen.study._server.answers import SentAnswer, trial_row
from limen.study._server.public import as_sent
from limen.study._server.serve import listen, run_app
from limen.study._storage.database import open_database
from limen.study._storage.schema import sessions
from limen.study._storage.store import Saved, Store
from limen.study._storage.versions import register_design
from limen.trials import CANNOT_TELL, Question

#: Beside the files, while they are served. It is made afresh from the table at each start.
SERVING_FOLDER = ".serving"
_LOOPBACK = "127.0.0.1"
_FIRST_PORT, _PORTS = 20_000, 10_000

#: Responses, by the positions of their file and of their question.
Cells = Mapping[tuple[int, int], str]


@dataclass(frozen=True)
class Worksheet:
    """Questions about the `files` in a folder, with the responses `given` so far.

    The link follows from the `secret`, so an open page goes on after a restart. `write` must have
    stored the responses when it returns.
    """

    folder: Path
    files: Sequence[str]
    questions: Sequence[Question]
    given: Cells
    write: Callable[[Cells], None]
    secret: str
    instructions: str
    farewell: str

    def derived(self, purpose: str) -> str:
        return hashlib.sha256(f"{purpose} {self.secret}".encode()).hexdigest()


class _InOrder(FixedPlan):
    def begin(self, claims: Sequence[Claim], rng: object) -> list[Trial]:
        files = (
            Trial(number, "main", 1, 0.0, row.image, "", [number], [CANNOT_TELL], True)
            for number, row in enumerate(self._study.stimuli)
        )
        return [trial for file in files for trial in each_question(self._study, file)]


class _WritingThrough(Store):
    """Acknowledges an answer only when it is in the worksheet's table too."""

    sheet: Worksheet

    def save(self, rows: Sequence[Mapping[str, Any]]) -> list[Saved]:
        fates = super().save(rows)
        self.sheet.write(
            {
                divmod(row["trial"] - 1, len(self.sheet.questions)): row["response"]
                for row, fate in zip(rows, fates, strict=True)
                if fate is Saved.STORED and row["response"] is not None
            }
        )
        return fates


def serve_worksheet(sheet: Worksheet, *, port: int | None, on_ready: Callable[[str], None]) -> None:
    """Serve on loopback until interrupted. `on_ready` is given the link, which holds a secret."""
    if port is None:
        port = _FIRST_PORT + int(sheet.derived("port"), 16) % _PORTS
    key = f"k{sheet.derived('key')[:32]}"
    with (
        listen(_LOOPBACK, port) as listener,
        _open_store(sheet, key) as store,
        suppress(KeyboardInterrupt),
    ):
        on_ready(f"http://{_LOOPBACK}:{listener.getsockname()[1]}/#{key}")
        run_app(store, secrets.token_urlsafe(), listener)


@contextmanager
def _open_store(sheet: Worksheet, key: str) -> Iterator[Store]:
    study = _as_study(sheet)
    shutil.rmtree(study.folder, ignore_errors=True)
    study.folder.mkdir(mode=0o700)
    try:
        write_invitations(study.folder, {"in-house": key})
        with open_database(study.folder, None, None, create=True) as database:
            store = _WritingThrough(database, study, register_design(database, study))
            store.sheet, store.policy = sheet, _InOrder(study)
            session, rows = store.start(f"{key}-{study.settings.version}", {}), []
            for (file, question), response in sheet.given.items():
                place = file * len(sheet.questions) + question
                # Text from a spreadsheet need not pass the checks on what a browser sends.
                answer = SentAnswer.model_construct(**as_sent(session.plan[place], response))
                rows.append(trial_row(session, place + 1, answer, store.clock()))
            Store.save(store, rows)
            with database.writing() as connection:
                # The last page offers an observer's id, for erasure. These answers need none.
                connection.execute(sa.update(sessions).values(observer=""))
            yield store
    finally:
        shutil.rmtree(study.folder, ignore_errors=True)


def _as_study(sheet: Worksheet) -> Study:
    questions = [
        CaptionedQuestion(f"q{number}", each.text, list(each.choices), each.kind)
        for number, each in enumerate(sheet.questions)
    ]
    settings = Settings.model_construct(
        id=sheet.derived("id")[:12],
        paradigm="label",
        title="Label the sample",
        consent="This sample is private.",
        instructions=sheet.instructions,
        debrief=sheet.farewell,
        questions=questions,
        answers=AnswerSettings(cannot_tell=True),
        display=Display(fixation_ms=0, size_px=560, background="#e4e7ec"),
        trials=TrialSettings(per_block=1),
    )
    stimuli = [Stimulus(file, file, "", "main", {}) for file in sheet.files]
    folder, items = sheet.folder.parent / SERVING_FOLDER, build_items(settings, stimuli)
    return Study(folder, settings, stimuli, items, stimuli_folder=f"../{sheet.folder.name}")
