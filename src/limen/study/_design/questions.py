"""Several questions about one stimulus: their right answers, and how several choices are kept."""

from collections.abc import Iterable, Iterator, Sequence

from limen.errors import InputError
from limen.study._design.settings import Settings
from limen.study._design.stimuli import Stimulus
from limen.trials import CANNOT_TELL, NONE, Question, choice_mistake, join_alternatives


def truth_column(question: Question) -> str:
    return f"truth_{question.name}"


def join_ticked(choices: Sequence[str], ticked: Iterable[int]) -> str:
    """Return the response for these positions, which is the same in whatever order they came."""
    return join_alternatives(choices[position] for position in sorted(set(ticked))) or NONE


def right_answer(question: Question, stimulus: Stimulus) -> str | None:
    """Return it as a response would be written: empty if unknown, and None if not a choice."""
    cell = stimulus.conditions.get(truth_column(question), stimulus.truth)
    if not cell:
        return ""
    try:
        spelt = question.spelt(cell)
    except InputError:
        return None
    return "" if spelt == CANNOT_TELL else spelt


def caption_mistakes(key: str, choices: Sequence[str], captions: Sequence[str]) -> Iterator[str]:
    """Check the captions of one question, whose keys in the study file start with `key`."""
    if captions and len(captions) != len(choices):
        yield f"{key}.captions: {len(captions)} for {len(choices)} choices."


def swapped_captions(key: str, choices: Sequence[str], captions: Sequence[str]) -> Iterator[str]:
    """Find a button that bears one choice's name, and would record another."""
    folded = [choice.casefold() for choice in choices]
    for choice, caption in zip(choices, captions, strict=False):
        if caption.casefold() in set(folded) - {choice.casefold()}:
            yield f"{key}.captions: the button '{caption}' would record '{choice}'. Reorder them."
            return


def question_mistakes(
    settings: Settings, stimuli: Sequence[Stimulus], durations: Sequence[float]
) -> Iterator[str]:
    """Check `questions` against the other settings and the stimuli."""
    questions, answers = settings.questions, settings.answers
    if settings.paradigm != "label":
        yield "questions: only a label study has them."
    if answers.choices or answers.captions or answers.keys or answers.ordinal:
        yield "answers: with [[questions]], leave out choices, captions, keys and ordinal."
    if len(questions) > 1 and (any(durations) or settings.trials.catch_duration_ms):
        yield "questions: the stimulus stays for all of them, so every duration must be 0."
    if len(questions) > 1 and any(row.truth for row in stimuli):
        yield (
            "questions: say which one the column `truth` answers, "
            f"by naming it like {truth_column(questions[0])}."
        )
        return
    for question in questions:
        key = f"questions.{question.name}"
        yield from caption_mistakes(key, question.choices, question.captions)
        yield from swapped_captions(key, question.choices, question.captions)
        if question.kind == "spans":
            yield f"{key}.kind: spans need Label Studio or CVAT. See limen label export."
        elif mistake := choice_mistake(question):
            yield f"{key}.choices: {mistake}"
        if row := next((row for row in stimuli if right_answer(question, row) is None), None):
            cell = row.conditions.get(truth_column(question), row.truth)
            yield f"{key}.choices: '{cell}', the right answer for {row.image}, is not among them."
