"""The levels of a staircase, and the items that can be shown at each."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from limen.study._design.items import DesignMistake, Item
from limen.study._design.settings import DURATION, MAX_LEVELS, Settings, StaircaseSettings
from limen.study._design.stimuli import Stimulus

# Whole frames at 60 Hz.
_DURATIONS = [17.0, 33.0, 50.0, 67.0, 83.0, 100.0, 133.0, 167.0, 200.0, 267.0, 333.0, 450.0]

#: For each level, from the hardest to the easiest, the numbers of each class's items.
Pools = dict[float, list[list[int]]]


def staircase_mistakes(settings: Settings, stimuli: Sequence[Stimulus]) -> Iterator[str]:
    """Check `staircases` against the other settings and the columns of the stimuli."""
    if settings.questions:
        yield "staircases: a study has them or [[questions]], not both."
    if settings.answers.cannot_tell:
        yield "answers.cannot_tell: a staircase needs an answer, if only a guess. Set it to false."
    if settings.paradigm == "present-absent" and settings.trials.present_share != 0.5:
        yield "trials.present_share: a staircase needs 0.5, at which no bias beats guessing."
    if settings.collection.lead:
        yield "collection.lead: staircases measure people, and no image is ever settled."
    if settings.display.duration_ms[1:]:
        yield "display.duration_ms: with staircases, give one duration."
    known = ", ".join(stimuli[0].conditions) or "none"
    for staircase in settings.staircases:
        key, is_timed = f"staircases.{staircase.name}", staircase.varies == DURATION
        for column in staircase.where if is_timed else {staircase.varies, *staircase.where}:
            if column not in stimuli[0].conditions:
                yield f"{key}: stimuli.csv has no condition '{column}'. It has: {known}."
        if not is_timed and not staircase.easier:
            yield f'{key}.easier: say whether a "higher" or a "lower" {staircase.varies} is easier.'
        if is_timed and not all(0 < level <= 600_000 for level in staircase.levels):
            yield f"{key}.levels: a duration lies above 0, and at most at 600,000 ms."


def staircase_durations(settings: Settings) -> list[float]:
    """Return every duration at which the staircases may show a stimulus."""
    return [
        duration
        for each in settings.staircases
        for duration in (
            each.levels or _DURATIONS if each.varies == DURATION else settings.display.duration_ms
        )
    ]


def build_pools(
    settings: Settings,
    staircase: StaircaseSettings,
    stimuli: Sequence[Stimulus],
    items: Sequence[Item],
) -> Pools:
    """Sort the main items by level and class. A class with one level or none serves at all."""
    key, has_classes = f"staircases.{staircase.name}", bool(settings.answers.choices)
    found: dict[str, dict[float | None, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, item in enumerate(items):
        row = stimuli[item.subject]
        fits = all(_same(row.conditions[name], cell) for name, cell in staircase.where.items())
        if item.role == "main" and item.truth and fits:
            found[item.truth if has_classes else ""][_level(staircase, row)].append(number)
    if lacking := [name for name in settings.answers.choices or [""] if name not in found]:
        answer = f" '{lacking[0]}'" if has_classes else ""
        raise DesignMistake(f"{key}: no main stimulus of its own has the right answer{answer}.")

    graded = [by_level for by_level in found.values() if len(by_level) > 1]
    offered = {level for by_level in graded for level in by_level if level is not None}
    levels = staircase.levels or (_DURATIONS if staircase.varies == DURATION else list(offered))
    if not 3 <= len(levels) <= MAX_LEVELS or (staircase.varies != DURATION and not graded):
        raise DesignMistake(
            f"{key}.levels: a staircase has 3 to {MAX_LEVELS}, "
            f"and {staircase.varies} has {len(staircase.levels or offered)}."
        )
    pools: Pools = {}
    for level in sorted(levels, reverse=staircase.easier == "lower"):
        pools[level] = [
            by_level[level] if len(by_level) > 1 else next(iter(by_level.values()))
            for by_level in found.values()
        ]
        if not all(pools[level]):
            each = " of each class" if has_classes else ""
            raise DesignMistake(
                f"{key}.levels: stimuli.csv lacks a main stimulus{each} "
                f"with {staircase.varies} {level:g}."
            )
    return pools


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan


def _same(cell: str, wanted: str) -> bool:
    return cell.casefold() == wanted.casefold() or _number(cell) == _number(wanted)


def _level(staircase: StaircaseSettings, row: Stimulus) -> float | None:
    if staircase.varies == DURATION or not (cell := row.conditions[staircase.varies]):
        return None
    if not math.isfinite(level := _number(cell)):
        raise DesignMistake(
            f"staircases.{staircase.name}.varies: '{cell}', the {staircase.varies} of {row.image}, "
            "is not a number."
        )
    return level
