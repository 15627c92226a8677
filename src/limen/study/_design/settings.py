"""The study file: its keys, their limits, and messages that name the key at fault."""

import difflib
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
)

from limen.errors import InputError
from limen.io import read_text
from limen.study._design.values import (
    Choices,
    Column,
    Durations,
    Key,
    Milliseconds,
    Name,
    Prose,
    Word,
    as_list,
    check_address,
    check_names,
    check_unique,
    folded,
)
from limen.trials import Question

FORMAT_VERSION = 1
MAX_FILE_BYTES = 1 << 20
MAX_SESSION_TRIALS = 5000
MAX_LEVELS = 100
#: What a staircase varies if it is no column of the stimuli.
DURATION = "duration_ms"

Paradigm = Literal["present-absent", "forced-choice", "pairs", "line-up", "label"]

_SLIPS = {
    r"[=\[,]\s*[“”„‘’«]": 'Use straight quotes: "like this".',
    r"^[^\"']*[\xa0\u202f]": "Retype the spaces: one of them is a no-break space.",
    r"=\s*\d+,\d": "Write a number with a decimal point, and a list in [brackets].",
    r"=\s*[\d.]+\s*(m?s|px|%)": "Give the number alone, without its unit.",
    r"=\s*(?!true|false)(?i:true|false|yes|no)\s*$": "Write true or false, in lower case.",
    r"=\s*\[?(?!true|false)[^\W\d]": 'Put text in quotes: "like this".',
    r"\\": "Write a backslash twice.",
}


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class AnswerSettings(_Section):
    """What a participant can answer, and with which keys."""

    present: Word = ""
    choices: Choices = []
    captions: list[Name] = []
    keys: Annotated[list[Key], AfterValidator(check_unique)] = []
    ordinal: bool = False
    cannot_tell: bool = False
    alternatives: int = Field(default=2, ge=2, le=100)


@dataclass(frozen=True)
class CaptionedQuestion(Question):
    """A question as a study file states it. `captions` are shown in place of the choices."""

    name: Column
    text: Name
    choices: Choices
    captions: list[Name] = field(default_factory=list)


def _as_question(entry: object) -> CaptionedQuestion:
    if isinstance(entry, dict) and "kind" in entry:
        entry = entry | {"kind": folded(entry["kind"])}
    return TypeAdapter(CaptionedQuestion).validate_python(entry)


class Display(_Section):
    """What one trial looks like, and how long each part lasts."""

    fixation_ms: Milliseconds = 500.0
    duration_ms: Durations = [0.0]
    mask_ms: Milliseconds = 0.0
    deadline_ms: Milliseconds = 0.0
    gap_ms: Milliseconds = 250.0
    size_px: int = Field(default=300, ge=16, le=4000)
    size_deg: float = Field(default=0.0, ge=0, le=90)
    distance_cm: float = Field(default=0.0, ge=0, le=1000)
    background: str = Field(default="#808080", pattern=r"^#[0-9a-fA-F]{6}$")


class TrialSettings(_Section):
    """The shape of one session."""

    blocks: int = Field(default=1, ge=1, le=100)
    per_block: int = Field(default=100, ge=1, le=MAX_SESSION_TRIALS)
    present_share: float = Field(default=0.5, gt=0, lt=1)
    practice: int = Field(default=0, ge=0, le=200)
    catch: int = Field(default=0, ge=0, le=1000)
    catch_duration_ms: Milliseconds = 0.0
    match: Annotated[list[Annotated[Name, BeforeValidator(folded)]], BeforeValidator(as_list)] = []
    distinct: Annotated[Word, BeforeValidator(folded)] = ""
    pairs_per_image: int = Field(default=1, ge=1, le=100)


class StaircaseSettings(_Section):
    """One staircase. Without `levels` it takes all that the stimuli have, or usual durations."""

    name: Column
    varies: Annotated[Name, BeforeValidator(folded)] = DURATION
    method: Annotated[Literal["quest+", "up-down"], BeforeValidator(folded)] = "quest+"
    trials: int = Field(default=40, ge=1, le=1000)
    levels: Annotated[list[float], Field(max_length=MAX_LEVELS), AfterValidator(check_unique)] = []
    easier: Annotated[Literal["", "higher", "lower"], BeforeValidator(folded)] = ""
    down: int = Field(default=3, ge=1, le=10)
    where: dict[Annotated[Name, BeforeValidator(folded)], Word] = {}


class Collection(_Section):
    """How much to collect."""

    judgments: int = Field(default=10, ge=1, le=100_000)
    lead: int = Field(default=0, ge=0, le=100)
    participants: int = Field(default=20, ge=1, le=1_000_000)
    close_when_done: bool = False
    abandon_minutes: float = Field(default=20.0, gt=0, le=100_000)


class Recruitment(_Section):
    """How participants arrive from a recruiter, and return to it."""

    recruiter: Annotated[Literal["", "prolific", "sona", "lab"], BeforeValidator(folded)] = ""
    id_parameter: Word = ""
    require_id: bool = False
    completion_code: Word = ""
    redirect: Annotated[Prose, AfterValidator(check_address)] = ""


class Limits(_Section):
    """How fast one visitor may ask."""

    requests_per_second: float = Field(default=50.0, gt=0)
    new_sessions_per_minute: float = Field(default=600.0, ge=1)


class Pilot(_Section):
    """The durations that a pilot tries."""

    duration_ms: Durations = [17.0, 33.0, 50.0, 100.0, 200.0, 450.0, 900.0]


class Settings(_Section):
    """The whole of `study.toml`."""

    format_version: Literal[1] = 1
    id: str = Field(pattern=r"^[0-9A-Za-z_-]{1,40}$")
    version: int = Field(default=1, ge=1, le=1_000_000)
    paradigm: Annotated[Paradigm, BeforeValidator(folded)]
    title: Name
    consent: Annotated[Prose, Field(min_length=1)]
    instructions: Prose
    question: Word = ""
    questions: Annotated[
        list[Annotated[CaptionedQuestion, BeforeValidator(_as_question)]],
        Field(max_length=20),
        AfterValidator(check_names),
    ] = []
    debrief: Prose = ""
    answers: AnswerSettings = AnswerSettings()
    display: Display = Display()
    trials: TrialSettings = TrialSettings()
    staircases: Annotated[
        list[StaircaseSettings], Field(max_length=20), AfterValidator(check_names)
    ] = []
    collection: Collection = Collection()
    recruitment: Recruitment = Recruitment()
    limits: Limits = Limits()
    pilot: Pilot = Pilot()

    def design_keys(self) -> dict[str, Any]:
        """Return, by dotted key, the settings that can change what a participant answers."""
        document = self.model_dump()
        whole = "paradigm", "instructions", "question", "questions", "staircases"
        keys = {key: document[key] for key in whole}
        for section in ("answers", "display", "trials"):
            keys |= {f"{section}.{key}": value for key, value in document[section].items()}
        return keys


_REPEATED = {
    "questions": [each.name for each in fields(CaptionedQuestion)],
    "staircases": list(StaircaseSettings.model_fields),
}


def changed_keys(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Compare two designs. A key that Limen gained in between had its default in the old one."""
    blank = Settings.model_construct(paradigm="label", instructions="").design_keys()
    return [key for key, value in {**blank, **old}.items() if new.get(key) != value]


def read_document(path: Path) -> dict[str, Any]:
    """Return a study file's content, unchecked."""
    text = read_text(path, max_bytes=MAX_FILE_BYTES)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML. {error}.{_faulty_line(text, error)}") from error


def _faulty_line(text: str, error: Exception) -> str:
    """Quote the line that the parser names, with the remedy for the usual slips."""
    number = re.search(r"at line (\d+)", str(error))
    if number is None:
        return ""
    line = text.split("\n")[int(number[1]) - 1]
    remedy = next((remedy for slip, remedy in _SLIPS.items() if re.search(slip, line)), "")
    return f"\n  {line.strip()[:100]}\n  {remedy}".rstrip()


def parse_settings(document: Mapping[str, Any], *, source: str) -> Settings:
    """Check a study file's content, and report every mistake by key. `source` names the file."""
    stated = document.get("format_version")
    if isinstance(stated, int) and stated > FORMAT_VERSION:
        raise InputError(f"{source}: written in format {stated} by a newer Limen. Upgrade Limen.")
    try:
        return Settings.model_validate(document)
    except ValidationError as error:
        raise mistakes_error(source, [_describe(fault) for fault in error.errors()]) from None


def mistakes_error(source: str, mistakes: list[str]) -> InputError:
    """Return one error that lists all the mistakes, each of which starts with its key."""
    if len(mistakes) == 1:
        return InputError(f"{source}: {mistakes[0]}")
    return InputError("\n  ".join([f"{source} has {len(mistakes)} mistakes:", *mistakes[:30]]))


def _all_keys() -> list[str]:
    keys = []
    for name, info in Settings.model_fields.items():
        inner = type(info.default).model_fields if isinstance(info.default, _Section) else ()
        keys += [name, *(f"{name}.{key}" for key in inner)]
    return keys + [f"{name}.{key}" for name, inner in _REPEATED.items() for key in inner]


def _describe(fault: Mapping[str, Any]) -> str:
    key = ".".join(part for part in fault["loc"] if isinstance(part, str))
    if fault["type"] == "list_type" and key in _REPEATED:
        return f"{key}: write [[{key}]], in double brackets, above the keys of each one."
    if fault["type"] == "model_type":
        return f"{key}: this is a section. Write [{key}], with its keys on the lines below."
    if fault["type"] == "missing":
        return f"{key}: this key is missing."
    if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        known, last = _all_keys(), fault["loc"][-1].lower()
        misplaced = [name for name in known if name.rpartition(".")[2] == last]
        section = key.partition(".")[0]
        misplaced.sort(key=lambda name: not name.startswith(section))
        meant = misplaced or difflib.get_close_matches(key.lower(), known, n=1)
        return f"{key}: no such key." + (f" Did you mean {meant[0]}?" if meant else "")
    cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
    return f"{key}: {cause[0].lower()}{cause[1:]} (it is {str(fault['input'])[:60]!r})."
