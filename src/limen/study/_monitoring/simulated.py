"""A simulated observer who takes a study through its real routes."""

import secrets
from collections.abc import Sequence

import httpx
import numpy as np

from limen.measure import draw_curves
from limen.study._design.media import clip_seconds
from limen.study._design.plan import OPEN, Trial
from limen.study._design.staircases import Staircases
from limen.study._design.study import Study
from limen.study._storage.store import Store
from limen.trials import (
    CANNOT_TELL,
    SimulatedObserver,
    join_alternatives,
    simulated_ease,
    split_alternatives,
)

_REFRESH_HZ = 60.0
# What the estimate of a session's length assumes, beyond a simulated observer's own response time.
_MS_PER_FURTHER_STIMULUS = 400
_MS_TO_LOOK_FREELY = 900
_MS_OF_FEEDBACK = 1000


def take_part(
    client: httpx.Client, store: Store, name: str, rng: np.random.Generator
) -> tuple[Sequence[Trial], float]:
    """Take a whole session; return its trials, and the milliseconds that they stand for."""
    token = secrets.token_hex()
    client.headers["Authorization"] = f"Bearer {token}"
    client.put("api/session", json={"recruiter_id": name}).raise_for_status()
    plan, observer, total_ms = _plan_of(store, token), SimulatedObserver.draw(rng), 0.0
    models = store.policy.models if isinstance(store.policy, Staircases) else {}
    curves = {staircase: draw_curves(rng, 1) for staircase in models}
    for place in range(len(plan)):
        plan = _plan_of(store, token) if plan[place].item == OPEN else plan
        trial, accuracy = plan[place], None
        if model := models.get(trial.staircase):
            accuracy = model.accuracy(model.to_axis(trial.level), *curves[trial.staircase]).item()
        total_ms += _take_trial(client, store.study, place + 1, trial, observer, accuracy, rng)
    client.post("api/finish").raise_for_status()
    return plan, total_ms


def _plan_of(store: Store, token: str) -> Sequence[Trial]:
    session = store.find(token)
    assert session is not None
    return session.plan


def _take_trial(
    client: httpx.Client,
    study: Study,
    number: int,
    trial: Trial,
    observer: SimulatedObserver,
    accuracy: float | None,
    rng: np.random.Generator,
) -> float:
    """Fetch the stimuli, answer as a 60 Hz browser would, and return the time it stands for.

    In a staircase, the observer's own curve gives the `accuracy`.
    """
    display, period = study.settings.display, 1000 / _REFRESH_HZ
    for position in range(len(trial.shown)):
        client.get(f"api/trials/{number}/stimuli/{position}").raise_for_status()
    frames = max(1, round(trial.duration_ms / period)) if trial.duration_ms else None
    answers = [answer for answer in trial.answers if answer != CANNOT_TELL]
    # Where there is no right answer, simulated observers still share a taste.
    about = "" if study.chooses_stimulus else trial.image
    truth = trial.truth or max(answers, key=lambda answer: simulated_ease(about + answer))
    choices = answers
    if trial.several:
        answers = list(dict.fromkeys([truth, *(join_alternatives([name]) for name in choices)]))
    response, rt_ms = observer.answer(
        answers,
        truth,
        rng,
        ease=simulated_ease(trial.image),
        duration_ms=frames and frames * period,
    )
    if accuracy is not None:
        wrong = [answer for answer in answers if answer != truth]
        response = truth if rng.random() < accuracy else wrong[rng.integers(len(wrong))]
    if frames is None:
        rt_ms += _MS_TO_LOOK_FREELY + _MS_PER_FURTHER_STIMULUS * (len(trial.shown) - 1)
        if study.stimuli[trial.shown[0]].is_clip:
            rt_ms += 1000 * clip_seconds(study.path_of(trial.shown[0]))
    else:
        rt_ms += min(trial.duration_ms, _MS_PER_FURTHER_STIMULUS * (len(trial.shown) - 1))
    is_late = 0 < display.deadline_ms < rt_ms
    rt_ms = display.deadline_ms if is_late else rt_ms
    answer: dict[str, object] = {
        "choice": None if is_late or trial.several else answers.index(response),
        "rt_ms": round(rt_ms, 1),
        "shown_ms": round(frames * period if frames else rt_ms, 1),
        "frames_shown": frames or round(rt_ms / period),
        "refresh_hz": _REFRESH_HZ,
    }
    if trial.several and not is_late:
        ticked = split_alternatives(response)
        answer["ticked"] = [place for place, name in enumerate(choices) if name in ticked]
    client.put(f"api/trials/{number}", json=answer).raise_for_status()
    busy_ms = max(rt_ms, trial.duration_ms + display.mask_ms)
    feedback_ms = _MS_OF_FEEDBACK if trial.block == 0 else 0
    return display.fixation_ms + busy_ms + display.gap_ms + feedback_ms
