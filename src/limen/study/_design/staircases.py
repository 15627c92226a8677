"""The policy of interleaved staircases."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence

from limen.measure import Staircase
from limen.study._design.plan import OPEN, Claim, Dealer, Trial
from limen.study._design.policy import Step, TrialOutcome
from limen.study._design.settings import DURATION, StaircaseSettings
from limen.study._design.study import Study

_CANDIDATES = 200


class Staircases:
    """Each staircase has one trial ready, and its next is chosen when that one is answered.

    A mistimed trial teaches it nothing. A time-out counts as an error, since otherwise a level that
    is too hard to answer would come up for ever.
    """

    adapts = True

    def __init__(self, study: Study) -> None:
        self._study = study
        self.models = {
            each.name: Staircase(
                list(study.pools[each.name]),
                guess=1 / study.n_answers,
                down=each.down * (each.method == "up-down"),
            )
            for each in study.staircases
        }

    def begin(self, claims: Sequence[Claim], rng: random.Random) -> list[Trial]:
        study, settings = self._study, self._study.settings.trials
        dealer, plan = Dealer(study, rng), list[Trial]()

        def easy(phase: str, block: int, item: int | None) -> Trial:
            staircase = rng.choice(study.staircases)
            level = self.models[staircase.name].levels[-1]
            duration = settings.catch_duration_ms if block else self._duration(staircase, level)
            chosen = self._pick(staircase, level, plan, rng) if item is None else item
            return dealer.deal(
                chosen, phase, block, duration, claimed=item is not None and block > 0
            )

        marked = study.by_role["practice"]
        practice: list[int | None] = [*rng.sample(marked, study.practice_trials)] if marked else []
        for item in practice or [None] * settings.practice:
            plan.append(easy("practice", 0, item))
        # Spread evenly, so that tiredness falls on all staircases alike.
        turns: list[tuple[float, str | int | None]] = [
            ((turn + rng.random()) / each.trials, each.name)
            for each in study.staircases
            for turn in range(each.trials)
        ]
        catch: list[int | None] = [claim.item for claim in claims]
        catch = catch or [None] * settings.catch
        turns += [((turn + rng.random()) / len(catch), item) for turn, item in enumerate(catch)]
        for place, (_, what) in enumerate(sorted(turns, key=lambda turn: turn[0])):
            block = 1 + place * min(settings.blocks, len(turns)) // len(turns)
            if isinstance(what, str):
                plan.append(Trial(OPEN, "main", block, 0.0, "", "", [], [], False, staircase=what))
            else:
                plan.append(easy("catch", block, what))
        return self.advance(plan, {}, rng).applied_to(plan)

    def advance(
        self, plan: Sequence[Trial], outcomes: Mapping[int, TrialOutcome], rng: random.Random
    ) -> Step:
        step = Step()
        for staircase in self._study.staircases:
            model, shown, correct = self.models[staircase.name], [], []
            own = [n for n, trial in enumerate(plan, start=1) if trial.staircase == staircase.name]
            for number in own:
                if (outcome := outcomes.get(number)) and outcome.timing_ok:
                    # A screen can only come near a duration, so what it did show is what counts.
                    real = outcome.shown_ms if staircase.varies == DURATION else None
                    shown.append(real or plan[number - 1].level)
                    correct.append(bool(outcome.correct))
            belief = model.posterior(shown, correct)
            if correct:
                step.thresholds[staircase.name] = model.threshold(belief)
            due = next((number for number in own if number not in outcomes), None)
            if due and plan[due - 1].item == OPEN:
                level = float(model.levels[model.next_position(belief, correct)])
                so_far = step.applied_to(plan)
                dealer = Dealer(self._study, rng, {n for trial in so_far for n in trial.shown})
                item, block = self._pick(staircase, level, so_far, rng), plan[due - 1].block
                trial = dealer.deal(item, "main", block, self._duration(staircase, level), False)
                step.trials[due] = trial._replace(staircase=staircase.name, level=level)
        return step

    def _duration(self, staircase: StaircaseSettings, level: float) -> float:
        return float(level) if staircase.varies == DURATION else self._study.durations[0]

    def _pick(
        self, staircase: StaircaseSettings, level: float, plan: Sequence[Trial], rng: random.Random
    ) -> int:
        """Draw a class, and then one of its items that this participant has met least."""
        study = self._study

        def picture(item: int) -> str | int:
            conditions = study.stimuli[study.items[item].subject].conditions
            return conditions.get(study.settings.trials.distinct or "source") or item

        met = Counter(trial.item for trial in plan if trial.item != OPEN)
        alike = Counter(map(picture, met.elements()))
        pool = rng.choice(study.pools[staircase.name][level])
        candidates = rng.sample(pool, min(len(pool), _CANDIDATES))
        return min(candidates, key=lambda item: (alike[picture(item)], met[item]))
