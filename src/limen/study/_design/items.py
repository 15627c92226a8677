"""The paradigms: how each turns stimuli into the items that need judgments.

Pairs and line-ups are fixed, so that everyone who meets an item chooses among the same
alternatives and a majority vote is fair. Their order on the screen is drawn for each trial.
"""

import hashlib
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

from limen.study._design.questions import right_answer
from limen.study._design.settings import Settings
from limen.study._design.stimuli import Stimulus


class DesignMistake(Exception):
    """Settings that do not fit the stimuli. The message starts with the key at fault."""


@dataclass(frozen=True)
class Item:
    """One question. Stimuli are given by their position in the study's list.

    `subject` is the stimulus that the trial table names. `truth` is a class or, where the answer
    is one of the `options`, that stimulus's name; it is empty if there is no right answer.
    With `questions`, `truths` has one for each, and `truth` is the first that is known.
    """

    subject: int
    role: str
    truth: str
    options: tuple[int, ...] = ()
    stratum: int = 0
    truths: tuple[str, ...] = ()


def build_items(settings: Settings, stimuli: Sequence[Stimulus]) -> list[Item]:
    """Return every item of a study, the same each time for the same settings and stimuli."""
    if settings.paradigm != "line-up" and any(row.role == "gallery" for row in stimuli):
        raise DesignMistake("paradigm: stimuli.csv has gallery rows, which only a line-up uses.")
    if settings.paradigm != "label" and any(row.role == "example" for row in stimuli):
        raise DesignMistake(
            "paradigm: stimuli.csv has example rows, which only a label study uses."
        )
    items = list(_BUILDERS[settings.paradigm](settings, stimuli))
    if bare := next((item for item in items if item.role == "example" and not item.truth), None):
        raise DesignMistake(f"truth: the example {stimuli[bare.subject].image} has no answer.")
    if not any(item.role == "main" for item in items):
        raise DesignMistake("paradigm: stimuli.csv leaves nothing to judge in the main trials.")
    return items


def is_present(settings: Settings, stimulus: Stimulus) -> bool:
    """Tell whether a stimulus is of the class that participants look for."""
    return stimulus.truth.casefold() == settings.answers.present.casefold()


def match_key(settings: Settings, stimulus: Stimulus) -> tuple[str, ...]:
    """Return the values that stimuli shown together must share."""
    return tuple(stimulus.conditions[column] for column in settings.trials.match)


def distractor_pools(
    settings: Settings, stimuli: Sequence[Stimulus]
) -> dict[tuple[str, ...], list[int]]:
    """Return the stimuli without the target, by `match_key`."""
    pools = defaultdict(list)
    for number, stimulus in enumerate(stimuli):
        if stimulus.truth and not is_present(settings, stimulus):
            pools[match_key(settings, stimulus)].append(number)
    return dict(pools)


def _require_present(settings: Settings, stimuli: Sequence[Stimulus]) -> None:
    if not settings.answers.present or not any(is_present(settings, row) for row in stimuli):
        classes = ", ".join(sorted({row.truth for row in stimuli} - {""})[:20]) or "none"
        raise DesignMistake(
            f"answers.present: no stimulus has the class '{settings.answers.present}'. "
            f"The classes are: {classes}."
        )


def _present_absent(settings: Settings, stimuli: Sequence[Stimulus]) -> Iterator[Item]:
    choices = settings.answers.choices
    if len(choices) != 2:
        raise DesignMistake("answers.choices: give two names, for present and then for absent.")
    if any(row.truth for row in stimuli):
        _require_present(settings, stimuli)
    present = settings.answers.present.casefold()
    others = {row.truth.casefold() for row in stimuli} - {present}
    if choices[1].casefold() == present or choices[0].casefold() in others:
        raise DesignMistake(
            f"answers.choices: the first is recorded for the class '{settings.answers.present}' of "
            f"answers.present, so '{choices[0]}' and '{choices[1]}' would be swapped. Put them in "
            "the other order, and see that the question and the captions still fit."
        )
    for number, stimulus in enumerate(stimuli):
        absent = not (stimulus.truth and is_present(settings, stimulus))
        yield Item(number, stimulus.role, stimulus.truth and choices[absent], stratum=int(absent))


def _label(settings: Settings, stimuli: Sequence[Stimulus]) -> Iterator[Item]:
    if settings.questions:
        for number, stimulus in enumerate(stimuli):
            truths = tuple(right_answer(each, stimulus) or "" for each in settings.questions)
            yield Item(number, stimulus.role, next(filter(None, truths), ""), truths=truths)
        return
    choices = {choice.casefold(): choice for choice in settings.answers.choices}
    if len(choices) < 2:
        raise DesignMistake("answers.choices: give at least two answers.")
    for number, stimulus in enumerate(stimuli):
        if stimulus.truth and stimulus.truth.casefold() not in choices:
            raise DesignMistake(
                f"answers.choices: '{stimulus.truth}', the right answer for {stimulus.image}, "
                "is not among them."
            )
        yield Item(number, stimulus.role, choices.get(stimulus.truth.casefold(), ""))


def _forced_choice(settings: Settings, stimuli: Sequence[Stimulus]) -> Iterator[Item]:
    _require_present(settings, stimuli)
    pools, needed = distractor_pools(settings, stimuli), settings.answers.alternatives - 1
    for number, stimulus in enumerate(stimuli):
        if is_present(settings, stimulus):
            found = len(pools.get(match_key(settings, stimulus), ()))
            if found < needed:
                shared = ", ".join(settings.trials.match)
                alike = f" with its {shared}" if shared else ""
                raise DesignMistake(
                    f"answers.alternatives: {stimulus.image} needs {needed} distractors{alike}, "
                    f"and there are {found}."
                )
            yield Item(number, stimulus.role, stimulus.image)


def _scrambled(numbers: Sequence[int], stimuli: Sequence[Stimulus], salt: object) -> list[int]:
    """Shuffle in a way that no library's upgrade can change."""
    return sorted(
        numbers, key=lambda n: hashlib.sha256(f"{salt}/{stimuli[n].file}".encode()).digest()
    )


def _pairs(settings: Settings, stimuli: Sequence[Stimulus]) -> Iterator[Item]:
    if settings.answers.present:
        _require_present(settings, stimuli)
    stated = "pair" in stimuli[0].conditions
    groups = defaultdict(list)
    for number, stimulus in enumerate(stimuli):
        key = (stimulus.conditions["pair"],) if stated else match_key(settings, stimulus)
        groups[stimulus.role, key].append(number)
    for (role, key), members in groups.items():
        if stated and len(members) != 2:
            raise DesignMistake(
                f"pair: in stimuli.csv, pair '{key[0]}' has {len(members)} {role} rows, not two."
            )
        for first, second in [members] if stated else _draw_pairs(settings, stimuli, members):
            winner = _winner(settings, stimuli[first], stimuli[second])
            if winner == stimuli[second].image:
                first, second = second, first
            yield Item(first, role, winner, (first, second))


def _draw_pairs(
    settings: Settings, stimuli: Sequence[Stimulus], members: list[int]
) -> list[tuple[int, int]]:
    """Pair each stimulus about `pairs_per_image` times: across the classes, or else in rings.

    A ring joins every stimulus to the rest, which a ranking needs.
    """
    pairs: dict[frozenset[int], tuple[int, int]] = {}
    rounds = settings.trials.pairs_per_image
    if settings.answers.present:
        known = _scrambled([n for n in members if stimuli[n].truth], stimuli, 0)
        having = [n for n in known if is_present(settings, stimuli[n])]
        lacking = [n for n in known if not is_present(settings, stimuli[n])]
        fewer, more = sorted((having, lacking), key=len)
        for turn in range(min(rounds, len(fewer))):
            partners = islice(cycle(fewer), turn, None)
            pairs |= {frozenset(pair): pair for pair in zip(more, partners, strict=False)}
    else:
        for turn in range((rounds + 1) // 2):
            ring = _scrambled(members, stimuli, turn)
            neighbours = zip(ring, ring[1:] + ring[:1], strict=True)
            pairs |= {frozenset(pair): pair for pair in neighbours if pair[0] != pair[1]}
    return list(pairs.values())


def _winner(settings: Settings, first: Stimulus, second: Stimulus) -> str:
    if not (first.truth and second.truth):
        return ""
    if settings.answers.present:
        lead: float = is_present(settings, first) - is_present(settings, second)
    else:
        try:
            lead = float(first.truth) - float(second.truth)
        except ValueError:
            raise DesignMistake(
                "answers.present: name the class that should be chosen, or make truth a number."
            ) from None
    return first.image if lead > 0 else second.image if lead < 0 else ""


def _line_up(settings: Settings, stimuli: Sequence[Stimulus]) -> Iterator[Item]:
    gallery = [n for n, row in enumerate(stimuli) if row.role == "gallery"]
    photos: dict[tuple[str, ...], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number in gallery or range(len(stimuli)):
        photos[match_key(settings, stimuli[number])][stimuli[number].truth].append(number)
    has_controls = any(row.role == "catch" for row in stimuli)
    probed = {row.truth for row in stimuli if row.role == "main"}
    for number, probe in enumerate(stimuli):
        if not probe.truth:
            raise DesignMistake(f"truth: stimuli.csv does not say who is in {probe.image}.")
        if probe.role == "gallery" and (has_controls or probe.truth not in probed):
            continue
        people = photos[match_key(settings, probe)]
        own = [n for n in people.get(probe.truth, ()) if gallery or n != number]
        if not own:
            raise DesignMistake(
                f"truth: a line-up for {probe.image} needs another picture of '{probe.truth}'. "
                "Add one, or give the clear pictures with --clear."
            )
        if len(people) < settings.answers.alternatives:
            raise DesignMistake(
                f"answers.alternatives: a line-up of {settings.answers.alternatives} needs that "
                f"many people, and there are {len(people)} for {probe.image}."
            )
        options = _fill_line_up(settings, stimuli, number, own, people)
        role = "catch" if probe.role == "gallery" else probe.role
        yield Item(number, role, stimuli[options[0]].image, options)


def _fill_line_up(
    settings: Settings,
    stimuli: Sequence[Stimulus],
    probe: int,
    own: list[int],
    people: dict[str, list[int]],
) -> tuple[int, ...]:
    """Return the person's picture, from another photo if there is one, and then the foils."""
    # Of Python's generator, only `random()` is promised to repeat in later versions.
    draw = random.Random(stimuli[probe].file).random

    def photo(number: int) -> str:
        return stimuli[number].conditions.get("source") or stimuli[number].image

    own = [number for number in own if photo(number) != photo(probe)] or own
    chosen, names = {stimuli[probe].truth: own[int(draw() * len(own))]}, list(people)
    while len(chosen) < settings.answers.alternatives:
        name = names[int(draw() * len(names))]
        chosen.setdefault(name, people[name][int(draw() * len(people[name]))])
    return tuple(chosen.values())


_BUILDERS: dict[str, Callable[[Settings, Sequence[Stimulus]], Iterator[Item]]] = {
    "present-absent": _present_absent,
    "forced-choice": _forced_choice,
    "pairs": _pairs,
    "line-up": _line_up,
    "label": _label,
}
