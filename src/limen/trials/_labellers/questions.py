"""What labellers are asked, from a command's options or from a file."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from limen.errors import InputError
from limen.io import PathLike, read_text
from limen.trials import CANNOT_TELL, join_alternatives, split_alternatives

Kind = Literal["single", "several", "scale", "spans", "text"]

#: The answer of someone who ticks no choice, or marks no span.
NONE = "none"
#: The name of a question that stands alone and was given none.
UNNAMED = "label"
NAME = r"[a-z0-9][a-z0-9_-]{0,39}"
_MOST = 20
# Columns of Limen's tables and of Label Studio's exports.
_TAKEN = (
    "image video face start_s end_s sample observer id fps questions annotator annotation_id "
    "created_at updated_at lead_time agreement history"
)


@with_config(ConfigDict(extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True))
@dataclass(frozen=True)
class Question:
    """One question about each picture or clip.

    Parameters
    ----------
    name : str
        Its column in the labels: lower-case letters, digits, `_` and `-`.
    text : str
        What labellers read.
    choices : sequence of str
        The answers on offer. "cannot tell" is added to them.
    kind : {"single", "several", "scale", "spans", "text"}
        One choice; any number of them; one step of choices that are in order; stretches of a clip,
        each marked with a choice; or a line of text, for which the choices are suggestions. Only
        Label Studio and CVAT can ask for spans, and only the in-house sample for text.

    Examples
    --------
    >>> Question("eyes", "Are the eyes open?", ["open", "closed"]).options
    ('open', 'closed', 'cannot tell')
    """

    name: str
    text: str
    choices: Sequence[str]
    kind: Kind = "single"

    @property
    def options(self) -> tuple[str, ...]:
        """The choices, and then the ways of choosing none of them."""
        others = {"several": (NONE, CANNOT_TELL), "spans": ()}.get(self.kind, (CANNOT_TELL,))
        return (*self.choices, *others)

    def spelt(self, cell: str) -> str:
        """Return an answer as the question spells it, with several choices in their order."""
        known = {option.casefold(): option for option in (NONE, *self.options)}
        if self.kind in ("single", "scale") and NONE not in map(str.casefold, self.choices):
            del known[NONE]
        parts = split_alternatives(cell) if self.kind == "several" else [cell]
        folded = [part.strip().casefold() for part in parts]
        folded = [part if part in known else re.sub(r"[.,]0+$", "", part) for part in folded]
        if not set(folded) <= known.keys():
            raise InputError(
                f"'{cell}' is not among the choices of '{self.name}': {', '.join(self.choices)}."
            )
        chosen = [option for key, option in known.items() if key in folded]
        return join_alternatives(chosen) if self.kind == "several" else chosen[0]


#: A questions file, or the questions themselves.
Asked = PathLike | Sequence[Question]


def choose_questions(
    question: str | None, choices: Sequence[str], questions: Asked | None
) -> list[Question]:
    """Return the one question that is given by its text and choices, or else the several."""
    if questions is not None and not question and not choices:
        return read_questions(questions)
    if questions is not None or not question or not choices:
        raise InputError("Give --question with --choices, such as yes,no, or else --questions.")
    return read_questions([Question(UNNAMED, question, choices)])


def name_questions(texts: Sequence[str], choices: Sequence[Sequence[str]]) -> list[Question]:
    """Return questions that are named by their words: "Eyes open?" becomes `eyes_open`."""
    if len(texts) != len(choices):
        raise InputError("Give --choices once for each --question.")
    names = ["_".join(re.findall(r"[a-z0-9]+", text.lower()))[:40] for text in texts]
    return [
        Question(name if name and names.count(name) == 1 else f"question_{number}", text, listed)
        for number, (name, text, listed) in enumerate(zip(names, texts, choices, strict=True), 1)
    ]


def read_questions(asked: Asked) -> list[Question]:
    """Return checked questions: those given, or the `[[questions]]` of a TOML file."""
    if isinstance(asked, Sequence) and not isinstance(asked, str):
        source, entries = "", [vars(q) if isinstance(q, Question) else q for q in asked]
    else:
        source = f"{asked}: "
        try:
            entries = tomllib.loads(read_text(asked, max_bytes=1 << 20)).get("questions", [])
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"{source}not valid TOML. {error}.") from None
    if not isinstance(entries, list) or not 1 <= len(entries) <= _MOST:
        raise InputError(f"{source}Give 1 to {_MOST} questions, each under a line [[questions]].")
    found: dict[str, Question] = {}
    for number, entry in enumerate(entries, start=1):
        place = f"{source}question {number}" if source or len(entries) > 1 else "The question"
        if isinstance(entry, dict) and isinstance(entry.get("kind"), str):
            entry = entry | {"kind": entry["kind"].lower()}
        try:
            question = TypeAdapter(Question).validate_python(entry)
        except ValidationError as error:
            fault = error.errors()[0]
            cause = fault["msg"].replace("Unexpected keyword argument", "no such key")
            raise InputError(f"{place}: {'.'.join(map(str, fault['loc']))}: {cause}.") from None
        if mistake := _mistake(question):
            raise InputError(f"{place}: {mistake}")
        # Tables do not tell a hyphen from an underscore.
        if found.setdefault(question.name.replace("-", "_"), question) is not question:
            raise InputError(f"{place}: two questions are named '{question.name}'.")
    return list(found.values())


def _mistake(question: Question) -> str | None:
    if not re.fullmatch(NAME, question.name):
        return f"a name is up to 40 lower-case letters, digits, _ and -, not '{question.name}'."
    if question.name.replace("-", "_") in _TAKEN.split():
        return f"the name '{question.name}' has a meaning of its own in tables. Choose another."
    if not all(
        re.fullmatch(r"[^\x00-\x1f\x7f-\x9f]+", text) for text in (question.text, *question.choices)
    ):
        return "its text and each of its choices must be one line, and not empty."
    return choice_mistake(question)


def choice_mistake(question: Question) -> str | None:
    """Say why labellers could not be offered a question's choices, if they could not."""
    folded = [choice.casefold() for choice in question.choices]
    if question.kind == "text":
        return "the kind 'text' gives no votes to count. List choices, under another kind."
    if len(folded) < (1 if question.kind == "spans" else 2):
        return "give at least two choices, such as yes,no."
    if len(set(folded)) < len(folded):
        return "a choice is repeated."
    implied = {CANNOT_TELL, NONE} if question.kind in ("several", "spans") else {CANNOT_TELL}
    if clash := sorted(implied.intersection(folded)):
        return f"leave out the choice '{clash[0]}', which is always on offer."
    return None
