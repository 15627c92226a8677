"""A study folder, read and checked as a whole."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from limen.errors import InputError
from limen.io import PathLike, sha256_file
from limen.study._design.items import DesignMistake, Item, build_items, distractor_pools
from limen.study._design.levels import Pools, build_pools, staircase_durations, staircase_mistakes
from limen.study._design.questions import (
    caption_mistakes,
    question_mistakes,
    swapped_captions,
    truth_column,
)
from limen.study._design.recruiters import recruitment_mistakes, without_mturk
from limen.study._design.settings import (
    DURATION,
    MAX_SESSION_TRIALS,
    CaptionedQuestion,
    Settings,
    StaircaseSettings,
    mistakes_error,
    parse_settings,
    read_document,
)
from limen.study._design.stimuli import Stimulus, read_stimuli
from limen.study._design.withdrawn import read_withdrawn
from limen.trials import CANNOT_TELL, UNNAMED

_log = logging.getLogger(__name__)

STUDY_FILE = "study.toml"
# Main items lie in strata 0 and 1. Rows marked as catch trials are spread evenly too.
CATCH_STRATUM = 2
_DEFAULT_KEYS = "1234567890qwertyuiopasdfghjklzxcvbnm"


class StimulusChanged(Exception):
    """A stimulus's file is no longer the one in the design."""


@dataclass(frozen=True)
class Study:
    """Settings, stimuli and items. A `pilot` has its own durations, and no staircases."""

    folder: Path
    settings: Settings
    stimuli: Sequence[Stimulus]
    items: Sequence[Item]
    pilot: bool = False
    stimuli_folder: str = "stimuli"

    @cached_property
    def is_labelling(self) -> bool:
        """Whether people label at their own pace, and may change their answers."""
        display, paradigm = self.settings.display, self.settings.paradigm
        times = *self.durations, display.fixation_ms, display.deadline_ms
        if any(times) or self.settings.trials.catch_duration_ms:
            return False
        if display.size_deg or self.staircases:
            return False
        return paradigm == "label" or (
            paradigm == "pairs" and not any(item.truth for item in self.items)
        )

    @property
    def questions(self) -> Sequence[CaptionedQuestion]:
        """The study's `questions`, or else the one that its `question` and `answers` describe."""
        settings, answers = self.settings, self.settings.answers
        choices = ["A", "B"] if self.is_labelling and self.chooses_stimulus else answers.choices
        lone = CaptionedQuestion(UNNAMED, settings.question, choices, captions=answers.captions)
        return settings.questions or [replace(lone, kind="scale") if answers.ordinal else lone]

    @property
    def chooses_stimulus(self) -> bool:
        """Whether the answer is one of the stimuli on the screen, rather than a class."""
        return self.settings.paradigm in ("forced-choice", "pairs", "line-up")

    @property
    def durations(self) -> list[float]:
        return (self.settings.pilot if self.pilot else self.settings.display).duration_ms

    @property
    def staircases(self) -> list[StaircaseSettings]:
        return [] if self.pilot else self.settings.staircases

    @cached_property
    def pools(self) -> dict[str, Pools]:
        """The levels and items of each staircase, by its name."""
        return {
            each.name: build_pools(self.settings, each, self.stimuli, self.items)
            for each in self.staircases
        }

    @property
    def n_answers(self) -> int:
        """The number of possible answers, not counting "cannot tell"; of several, the fewest."""
        answers, questions = self.settings.answers, self.settings.questions
        if questions:
            return min(len(question.choices) for question in questions)
        return answers.alternatives if self.chooses_stimulus else len(answers.choices)

    def keys_for(self, n_answers: int) -> list[str]:
        """In a timed study: a key for each answer in the order shown, then for "cannot tell"."""
        answers = self.settings.answers
        keys = answers.keys or list(_DEFAULT_KEYS[:n_answers].ljust(n_answers))
        if answers.cannot_tell and len(keys) == n_answers:
            keys = [*keys, "" if "space" in keys else "space"]
        return [key.strip() for key in keys]

    @property
    def conditions(self) -> dict[str, dict[str, str]]:
        """Each image's columns for the export, which has the right answers in `truth` already."""
        truths = set(map(truth_column, self.settings.questions))
        return {
            row.image: {name: cell for name, cell in row.conditions.items() if name not in truths}
            for row in self.stimuli
        }

    @cached_property
    def by_role(self) -> dict[str, list[int]]:
        """The numbers of the main, practice, catch and example items."""
        numbers: dict[str, list[int]] = {"main": [], "practice": [], "catch": [], "example": []}
        for number, item in enumerate(self.items):
            numbers[item.role].append(number)
        return numbers

    @cached_property
    def distractors(self) -> dict[tuple[str, ...], list[int]]:
        return distractor_pools(self.settings, self.stimuli)

    def distinct_value(self, item: int) -> str:
        """Return an item's value of `trials.distinct`, or nothing if any number may be met."""
        conditions = self.stimuli[self.items[item].subject].conditions
        return conditions.get(self.settings.trials.distinct, "")

    @cached_property
    def _n_distinct(self) -> int:
        return len({self.distinct_value(number) or number for number in self.by_role["main"]})

    @cached_property
    def spare(self) -> dict[str, int]:
        """How many practice and catch trials borrow a main item that the session does not use."""
        trials = self.settings.trials
        asked = {"practice": trials.practice, "catch": trials.catch}
        room = self._n_distinct // 6
        return {role: 0 if self.by_role[role] else min(n, room) for role, n in asked.items()}

    @cached_property
    def quotas(self) -> dict[int, int]:
        """How many items a session claims from each stratum. Nobody meets an item twice."""
        trials = self.settings.trials
        catch = {CATCH_STRATUM: min(trials.catch, len(self.by_role["catch"]))}
        if self.staircases:
            return catch
        sizes = Counter(self.items[number].stratum for number in self.by_role["main"])
        total = min(trials.blocks * trials.per_block, self._n_distinct - sum(self.spare.values()))
        if len(sizes) == 1:
            quotas = dict.fromkeys(sizes, total)
        else:
            share = trials.present_share
            total = min(total, round(sizes[0] / share), round(sizes[1] / (1 - share)))
            present = min(max(1, round(total * share)), sizes[0])
            quotas = {0: present, 1: min(max(1, total - present), sizes[1])}
        return quotas | catch

    @property
    def main_trials(self) -> int:
        claimed = sum(n for stratum, n in self.quotas.items() if stratum != CATCH_STRATUM)
        return claimed + sum(staircase.trials for staircase in self.staircases)

    @property
    def practice_trials(self) -> int:
        marked = min(self.settings.trials.practice, len(self.by_role["practice"]))
        return marked + self.spare["practice"]

    def path_of(self, stimulus: int) -> Path:
        return self.folder / self.stimuli_folder / self.stimuli[stimulus].file

    @cached_property
    def digests(self) -> list[str]:
        """Each stimulus's SHA-256, as it was when the design was recorded."""
        gone = read_withdrawn(self.folder)
        return [
            gone.get(row.file) or sha256_file(self.path_of(number))
            for number, row in enumerate(self.stimuli)
        ]

    def withdrawn_stimuli(self) -> set[int]:
        """Return those that must no longer be shown. More may join them at any moment."""
        gone = read_withdrawn(self.folder)
        return {self._numbers[file] for file in gone if file in self._numbers}

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {row.file: number for number, row in enumerate(self.stimuli)}

    def withdrawn_items(self) -> set[int]:
        """Return the items that would show a withdrawn stimulus."""
        if not (gone := self.withdrawn_stimuli()):
            return set()
        shown = ((item.subject, *item.options) for item in self.items)
        return {number for number, stimuli in enumerate(shown) if not gone.isdisjoint(stimuli)}

    def read_stimulus(self, stimulus: int) -> bytes:
        """Return a stimulus's bytes, unless they are no longer those of the design."""
        path = self.path_of(stimulus)
        content = path.read_bytes() if path.exists() else b""
        if hashlib.sha256(content).hexdigest() != self.digests[stimulus]:
            raise StimulusChanged(
                f"{path} has changed since the server started, and is not shown. "
                "Put the original back, or restart with a new version."
            )
        return content

    @cached_property
    def identity(self) -> dict[str, Any]:
        """Everything that must stay the same while data comes in, by the name that users know."""
        rows = [
            (row.image, row.file, row.truth, row.role, sorted(row.conditions.items()))
            for row in self.stimuli
        ]
        keys = self.settings.design_keys() | {"display.duration_ms": self.durations}
        return keys | {"stimuli.csv": _digest(rows), "the stimuli's files": _digest(self.digests)}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _study_file(folder: PathLike) -> Path:
    path = Path(folder) / STUDY_FILE
    if not path.is_file():
        raise InputError(f"{folder}: no {STUDY_FILE} here. Make a study with: limen study new")
    return path


def read_study_version(folder: PathLike) -> object:
    """Return the version that the study file states, unchecked."""
    return read_document(_study_file(folder)).get("version", 1)


def read_study_id(folder: PathLike) -> str:
    """Return a study's id alone, so that a mistake elsewhere does not lock its answers away."""
    return str(read_document(_study_file(folder)).get("id", ""))


def load_study(folder: PathLike, *, pilot: bool = False) -> Study:
    """Read a study folder, or report its mistakes by key."""
    root, path = Path(folder), _study_file(folder)
    settings = parse_settings(without_mturk(read_document(path)), source=str(path))
    stimuli = read_stimuli(root / "stimuli.csv", read_withdrawn(root))
    return assemble(root, settings, stimuli, source=str(path), pilot=pilot)


def assemble(
    folder: Path,
    settings: Settings,
    stimuli: Sequence[Stimulus],
    *,
    source: str,
    pilot: bool = False,
) -> Study:
    """Check settings and stimuli against each other, and build the items."""
    mistakes = list(_mistakes(Study(folder, settings, stimuli, (), pilot)))
    if mistakes:
        raise mistakes_error(source, mistakes)
    try:
        study = Study(folder, settings, stimuli, build_items(settings, stimuli), pilot)
        study.pools  # noqa: B018  Building them is the check.
    except DesignMistake as mistake:
        raise mistakes_error(source, [str(mistake)]) from None
    if study.by_role["example"] and not (study.is_labelling or pilot):
        raise mistakes_error(source, ["display: examples need a study with no times set."])
    return study


def _mistakes(study: Study) -> Iterator[str]:
    settings, stimuli = study.settings, study.stimuli
    answers, display, trials = settings.answers, settings.display, settings.trials
    if answers.keys and len(answers.keys) - study.n_answers not in (0, int(answers.cannot_tell)):
        yield f"answers.keys: {len(answers.keys)} keys for {study.n_answers} answers."
    yield from caption_mistakes("answers", answers.choices, answers.captions)
    if CANNOT_TELL in map(str.casefold, answers.choices):
        yield f"answers.choices: leave out '{CANNOT_TELL}', and set cannot_tell = true."
    if settings.paradigm == "label":
        yield from swapped_captions("answers", answers.choices, answers.captions)
    yield from recruitment_mistakes(settings.recruitment)
    durations = staircase_durations(settings) if study.staircases else study.durations
    if study.staircases:
        yield from staircase_mistakes(settings, stimuli)
    if settings.collection.lead and settings.paradigm not in ("label", "pairs"):
        yield "collection.lead: only a label or pairs study stops early."
    if settings.collection.lead > settings.collection.judgments:
        yield "collection.lead: it cannot exceed collection.judgments, the most that an image gets."
    if display.distance_cm and not display.size_deg:
        yield "display.distance_cm: it is used only with a size_deg above 0."
    if settings.questions:
        yield from question_mistakes(settings, stimuli, study.durations)
    elif not settings.question:
        yield "question: this key is missing or empty."
    if study.chooses_stimulus and answers.choices:
        yield f"answers.choices: in {settings.paradigm}, the stimuli are the choices."
    if settings.paradigm == "pairs" and answers.alternatives != 2:
        yield "answers.alternatives: a pair has two."
    if 0 < display.deadline_ms <= max(*durations, trials.catch and trials.catch_duration_ms):
        yield "display.deadline_ms: it counts from the onset, so it must exceed every duration."
    if display.mask_ms and not any(durations):
        yield "display.mask_ms: a mask needs a duration_ms above 0."
    fixed = trials.blocks * trials.per_block * max(1, len(settings.questions))
    if (sum(each.trials for each in study.staircases) or fixed) > MAX_SESSION_TRIALS:
        key = "staircases" if study.staircases else "trials.per_block"
        yield f"{key}: a session has at most {MAX_SESSION_TRIALS:,} main trials."
    truths = list(map(truth_column, settings.questions))
    if trials.catch and not any(r.truth or any(map(r.conditions.get, truths)) for r in stimuli):
        yield "trials.catch: catch trials need stimuli whose right answer is known."
    for key, columns in (("match", trials.match), ("distinct", filter(None, [trials.distinct]))):
        for column in set(columns) - set(stimuli[0].conditions):
            known = ", ".join(stimuli[0].conditions) or "none"
            yield f"trials.{key}: stimuli.csv has no condition '{column}'. It has: {known}."
    has_clips = any(row.is_clip for row in stimuli)
    if has_clips and any(durations):
        key = "pilot" if study.pilot else "display"
        yield f"{key}.duration_ms: clips play until the answer, and cannot be given a duration."
    if has_clips and trials.catch_duration_ms:
        yield "trials.catch_duration_ms: clips play until the answer, so it must be 0."


def warn_if_cut_short(study: Study) -> None:
    """Say so if there are too few stimuli for the session that the study file asks for."""
    trials = study.settings.trials
    asked = trials.blocks * trials.per_block
    for staircase in study.staircases:
        fewest = min(sum(map(len, pools)) for pools in study.pools[staircase.name].values())
        if fewest < staircase.trials / (1 if staircase.varies == DURATION else 2):
            _log.warning(
                "staircases.%s: with %d stimuli for a level, participants may see some twice.",
                *(staircase.name, fewest),
            )
    if study.main_trials < asked and not study.staircases:
        _log.warning(
            "trials.per_block: nobody is asked the same thing twice, so a session has "
            "%d main trials, not %d.",
            *(study.main_trials, asked),
        )
