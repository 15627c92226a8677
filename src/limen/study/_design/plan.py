"""One session's trials, in order."""

import random
from collections.abc import Iterable, Sequence, Set
from typing import NamedTuple

from limen.study._design.items import match_key
from limen.study._design.study import CATCH_STRATUM, Study
from limen.trials import CANNOT_TELL

#: The item of a trial that its policy has yet to choose.
OPEN = -1
#: How many items are looked through for each one wanted, where several may share a source.
MOST_LEVELS = 50


class Claim(NamedTuple):
    """An item given to a session, and the number of sessions that had it before."""

    item: int
    earlier: int


class Trial(NamedTuple):
    """One planned trial. Sessions store these as JSON lists, so new fields go last, with defaults.

    `shown` numbers the stimuli on the screen, a line-up's probe first. `answers` are the possible
    responses in the order shown. A `claimed` trial counts towards its item's judgments.
    Each of a study's `questions` is a trial of its own, which names it, and may take `several`
    answers or a `text`.
    A `staircase` names itself, and the `level` that it chose.
    """

    item: int
    phase: str
    block: int
    duration_ms: float
    image: str
    truth: str
    shown: Sequence[int]
    answers: Sequence[str]
    claimed: bool
    question: str = ""
    several: bool = False
    staircase: str = ""
    level: float = 0.0
    text: bool = False


def choose_claims(
    study: Study, stratum: int, least_judged: Iterable[Claim], seen: set[str]
) -> list[Claim]:
    """Take a stratum's quota from the front, skipping values of `trials.distinct` already seen."""
    claims = list[Claim]()
    for claim in least_judged:
        if len(claims) == study.quotas[stratum]:
            break
        value = study.distinct_value(claim.item)
        if stratum != CATCH_STRATUM and value:
            if value in seen:
                continue
            seen.add(value)
        claims.append(claim)
    return claims


def plan_session(
    study: Study, claims: Sequence[Claim], rng: random.Random, met: Set[int] = frozenset()
) -> list[Trial]:
    """Return practice, and then blocks that share the strata and the catch trials evenly.

    A labeller who asks for more has `met` some items, and needs no more practice.
    """
    settings, durations = study.settings.trials, study.durations
    gone = study.withdrawn_items()
    borrowed = _borrow(study, {claim.item for claim in claims} | met | gone, rng)
    marked = study.by_role["practice"]
    practice = rng.sample(marked, study.practice_trials) if marked else borrowed["practice"]
    practice = [] if met else [item for item in practice if item not in gone]

    # An item takes the durations in turn, so that each gets its share of the judgments.
    turns = [(item, durations[(item + earlier) % len(durations)]) for item, earlier in claims]
    rng.shuffle(turns)
    turns.sort(
        key=lambda turn: (study.items[turn[0]].role == "catch", study.items[turn[0]].stratum)
    )
    entries = [(item, study.items[item].role, duration, True) for item, duration in turns]
    entries += [(item, "catch", 0.0, False) for item in borrowed["catch"]]

    dealer = Dealer(study, rng)
    easiest = 0.0 if 0 in durations else max(durations)
    plan = [dealer.deal(item, "practice", 0, easiest, False) for item in practice]
    n_main = sum(phase == "main" for _, phase, _, _ in entries)
    n_blocks = min(settings.blocks, -(-n_main // settings.per_block))
    for block in range(n_blocks):
        share = entries[block::n_blocks]
        rng.shuffle(share)
        for item, phase, duration, claimed in share:
            duration = settings.catch_duration_ms if phase == "catch" else duration
            plan.append(dealer.deal(item, phase, block + 1, duration, claimed))
    return [asked for trial in plan for asked in each_question(study, trial)]


def each_question(study: Study, trial: Trial) -> list[Trial]:
    """Return a trial for each of the study's questions about what `trial` shows."""
    asked = zip(study.settings.questions, study.items[trial.item].truths, strict=True)
    return [
        trial._replace(
            truth=truth,
            answers=trial.answers
            if question.kind == "text"
            else [*question.choices, *trial.answers],
            question=question.name,
            several=question.kind == "several",
            text=question.kind == "text",
        )
        for question, truth in asked
    ] or [trial]


def _borrow(study: Study, taken: set[int], rng: random.Random) -> dict[str, list[int]]:
    """Pick unused main items: for catch trials only, and for practice first, with known answers."""
    pool, spare = study.by_role["main"], study.spare
    if not any(spare.values()):
        return {"catch": [], "practice": []}
    seen = {study.distinct_value(number) or number for number in taken}
    drawn = rng.sample(pool, min(len(pool), MOST_LEVELS * (len(taken) + 20 * sum(spare.values()))))
    unseen = {study.distinct_value(number) or number: number for number in drawn}
    free = [number for value, number in unseen.items() if value not in seen]
    free.sort(key=lambda number: not study.items[number].truth)
    catch = [n for n in free[: spare["catch"]] if study.items[n].truth]
    practice = free[len(catch) :][: spare["practice"]]
    return {"catch": catch, "practice": practice}


class Dealer:
    """Lays out trials. A distractor that was dealt or `seen` comes again only as a last resort."""

    def __init__(self, study: Study, rng: random.Random, seen: Set[int] = frozenset()) -> None:
        self._study, self._rng, self._seen = study, rng, seen
        self._decks: dict[tuple[str, ...], list[int]] = {}

    def deal(self, number: int, phase: str, block: int, duration: float, claimed: bool) -> Trial:
        study, item = self._study, self._study.items[number]
        if study.chooses_stimulus:
            options = list(item.options) or [item.subject, *self._distractors(item.subject)]
            self._rng.shuffle(options)
            shown = [item.subject, *options] if study.settings.paradigm == "line-up" else options
            answers = [study.stimuli[option].image for option in options]
        else:
            shown, answers = [item.subject], list(study.settings.answers.choices)
        if study.settings.answers.cannot_tell:
            answers.append(CANNOT_TELL)
        image = study.stimuli[item.subject].image
        return Trial(number, phase, block, duration, image, item.truth, shown, answers, claimed)

    def _distractors(self, target: int) -> list[int]:
        study = self._study
        key, needed = match_key(study.settings, study.stimuli[target]), study.n_answers - 1
        deck = self._decks.setdefault(key, [])
        if len(deck) < needed:
            gone = study.withdrawn_stimuli()
            pool = [number for number in study.distractors[key] if number not in gone]
            pool = pool if len(pool) >= needed else study.distractors[key]
            most = needed * (
                study.main_trials + study.practice_trials + study.settings.trials.catch
            )
            deck[:] = self._rng.sample(pool, min(len(pool), most))
            deck.sort(key=lambda number: number not in self._seen)
        return [deck.pop() for _ in range(needed)]
