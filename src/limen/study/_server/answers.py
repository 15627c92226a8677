"""An answer as the browser sends it, and its way to the disk."""

import asyncio
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from limen.study._design.plan import Trial
from limen.study._design.questions import join_ticked
from limen.study._design.values import check_one_line
from limen.study._storage.store import Saved, Session, Store
from limen.trials import CANNOT_TELL, join_alternatives

_LONGEST_MS = 1e10
LONGEST_TEXT = 200
# A frame of the slowest screen that can time a stimulus, and the jitter of a browser's clock.
_SLOWEST_FRAME_MS, _JITTER_MS = 20, 2


class SentAnswer(BaseModel):
    """`choice` counts from 0 in the order shown, and is null on a time-out.

    Where several may be chosen they come in `ticked`, and what is typed comes in `text`; `choice`
    is then only for "cannot tell". On the labelling page, each change raises `revision`.
    """

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    choice: int | None = Field(ge=0)
    ticked: list[Annotated[int, Field(ge=0)]] | None = None
    text: Annotated[str, Field(max_length=LONGEST_TEXT), AfterValidator(check_one_line)] | None = (
        None
    )
    revision: int = Field(0, ge=0, lt=2**31)
    rt_ms: float | None = Field(None, ge=0, le=_LONGEST_MS)
    input: Literal["key", "mouse", "touch", "pen"] | None = None
    shown_ms: float | None = Field(None, ge=0, le=_LONGEST_MS)
    frames_shown: int | None = Field(None, ge=0, lt=2**31)
    frames_dropped: int = Field(0, ge=0, lt=2**31)
    refresh_hz: float | None = Field(None, gt=0, le=1e6)
    shown_px: int | None = Field(None, ge=0, le=100_000)
    shown_deg: float | None = Field(None, ge=0, le=180)
    distance_cm: float | None = Field(None, gt=0, le=1000)
    focus_lost: bool = False
    repeated: bool = False


def fits(answer: SentAnswer, trial: Trial, *, is_final: bool) -> bool:
    """Tell whether an answer is one that the trial offered. A final one has no revision."""
    is_empty = answer.choice is None and answer.ticked is None and answer.text is None
    if answer.revision and (is_final or is_empty):
        return False
    if answer.text is not None:
        is_alone = answer.choice is None and answer.ticked is None
        return trial.text and is_alone and bool(answer.text.strip())
    choices = range(len(trial.answers) - (CANNOT_TELL in trial.answers))
    if answer.ticked is not None:
        return trial.several and answer.choice is None and set(answer.ticked) <= set(choices)
    return answer.choice in (None, *range(len(choices) if trial.several else 0, len(trial.answers)))


def trial_row(session: Session, number: int, answer: SentAnswer, now: float) -> dict[str, Any]:
    """Return the row of `trials` for the session's trial `number`, which counts from 1."""
    trial = session.plan[number - 1]
    response = None if answer.choice is None else trial.answers[answer.choice]
    if answer.ticked is not None:
        response = join_ticked(trial.answers, answer.ticked)
    if answer.text is not None:
        response = answer.text.strip()
    is_judgment = response not in (None, CANNOT_TELL)
    return {
        **answer.model_dump(exclude={"ticked", "text"}),
        "session_id": session.id,
        "trial": number,
        "item": trial.item,
        "phase": trial.phase,
        "block": trial.block,
        "image": trial.image,
        "alternatives": join_alternatives(name for name in trial.answers if name != CANNOT_TELL),
        "truth": trial.truth or None,
        "response": response,
        "correct": response == trial.truth if trial.truth and is_judgment else None,
        "rt_ms": None if response is None else answer.rt_ms,
        "duration_ms": trial.duration_ms or None,
        "timing_ok": _timing_ok(trial.duration_ms, answer),
        "received": now,
        "question": trial.question or None,
        "staircase": trial.staircase or None,
        "staircase_level": trial.level if trial.staircase else None,
    }


def _timing_ok(duration_ms: float, answer: SentAnswer) -> bool:
    """A stimulus that stays until the answer cannot be mistimed. A brief one must be exact."""
    if not duration_ms:
        return True
    if answer.frames_dropped or answer.focus_lost or answer.repeated:
        return False
    if answer.frames_shown is None or answer.refresh_hz is None or answer.shown_ms is None:
        return False
    # Half a frame, and a little more for the rounding of the refresh rate.
    if abs(answer.frames_shown - max(1, duration_ms * answer.refresh_hz / 1000)) > 0.55:
        return False
    # A browser that draws slowly counts the right number of frames, but they are too long.
    frame_ms = min(1000 / answer.refresh_hz, _SLOWEST_FRAME_MS)
    return abs(answer.shown_ms - max(duration_ms, frame_ms)) <= frame_ms / 2 + _JITTER_MS


class GroupWriter:
    """Commits together all the answers that arrived during the previous commit."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: list[tuple[dict[str, Any], asyncio.Future[Saved]]] = []
        self._task: asyncio.Task[None] | None = None

    async def save(self, row: dict[str, Any]) -> Saved:
        """Return what became of the row, once that is committed."""
        committed: asyncio.Future[Saved] = asyncio.get_running_loop().create_future()
        self._waiting.append((row, committed))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        return await committed

    async def _drain(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting[:1000], self._waiting[1000:]
            try:
                fates = await asyncio.to_thread(self._store.save, [row for row, _ in group])
            except Exception as error:
                for _, committed in group:
                    if not committed.done():
                        committed.set_exception(error)
                continue
            for (_, committed), fate in zip(group, fates, strict=True):
                if not committed.done():
                    committed.set_result(fate)
