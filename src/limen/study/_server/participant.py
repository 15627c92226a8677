"""The routes that a participant's browser uses.

The browser makes up a long random token, and sends it with every request. A stimulus is known to
it only by trial and position, and an answer only by position.
"""

import asyncio
import re
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from cachetools import LRUCache
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from limen.study._design.plan import OPEN, Trial
from limen.study._design.recruiters import is_placeholder, return_address
from limen.study._design.values import check_one_line
from limen.study._monitoring.scores import conclude
from limen.study._server.answers import GroupWriter, SentAnswer, fits, trial_row
from limen.study._server.guards import RateLimit, address_of, bearer_token
from limen.study._server.public import as_sent, for_labellers, public_settings, public_trial
from limen.study._storage.store import Refusal, Saved, Session, Store

Body = TypeVar("Body", bound=BaseModel)
Result = TypeVar("Result")

_TOKEN = re.compile(r"[\w-]{32,128}", re.ASCII)
_SESSIONS_KEPT = 2000
_BURST_SECONDS = 6
_CHANGED = "The study has changed since you began. Please reload."


def _plain_id(text: str) -> str | None:
    return None if is_placeholder(check_one_line(text)) else text.strip() or None


RecruiterId = Annotated[str, Field(max_length=200), AfterValidator(_plain_id)]


class Arrival(BaseModel):
    """The recruiter's ids from the link, and the `design` whose consent page was read."""

    model_config = ConfigDict(extra="forbid", strict=True)

    recruiter_id: RecruiterId | None = None
    recruiter_study: RecruiterId | None = None
    recruiter_session: RecruiterId | None = None
    design: str | None = None


class ParticipantRoutes:
    """The handlers, and what they share: one process's cache, limits and writer."""

    def __init__(self, store: Store) -> None:
        limits = store.study.settings.limits
        rate, arrivals = limits.requests_per_second, limits.new_sessions_per_minute
        self._store, self._study, self._writer = store, store.study, GroupWriter(store)
        self._sessions = LRUCache[str, Session](_SESSIONS_KEPT)
        self._requests = RateLimit(_BURST_SECONDS * rate, seconds=_BURST_SECONDS)
        self._arrivals = RateLimit(arrivals, seconds=60)
        self._enquiries = RateLimit(2 * arrivals, seconds=60)
        self._is_paid_once = store.study.settings.recruitment.recruiter in ("prolific", "sona")
        self._design = public_settings(store)["design"]
        self._strangers = RateLimit(60, seconds=60)

    def add_to(self, router: APIRouter) -> None:
        router.put("/api/trials/{number:int}")(self.answer)
        router.get("/api/trials/{number:int}/stimuli/{position:int}")(self.stimulus)
        router.post("/api/admission")(self.admission)
        router.put("/api/session")(self.start)
        router.get("/api/session")(self.resume)
        router.post("/api/finish")(self.finish)
        if self._study.is_labelling:
            router.get("/api/examples/{number:int}")(self.example)
            router.post("/api/more")(self.more)

    async def admission(self, request: Request) -> Response:
        """Say whether someone could start, before they are asked to consent. Nothing is stored."""
        arrival = await _read(request, Arrival)
        self._enquiries.spend(address_of(request))
        await _unless_refused(self._store.admit, bearer_token(request), arrival.recruiter_id)
        return JSONResponse({"admitted": True})

    async def start(self, request: Request) -> Response:
        """Begin a session, or return the one that this token has begun."""
        token, arrival = bearer_token(request), await _read(request, Arrival)
        self._arrivals.spend(address_of(request))
        if not _TOKEN.fullmatch(token):
            raise HTTPException(401, "A token is 32 to 128 random letters and digits.")
        if arrival.design not in (None, self._design):
            raise HTTPException(412, _CHANGED)
        ids = arrival.model_dump(exclude={"design"})
        session = await _unless_refused(self._store.start, token, ids)
        self._sessions[token] = session
        return await self._describe(token, session)

    async def resume(self, request: Request) -> Response:
        """Return the session's trials, and which of them are stored."""
        session = await self._session(request, afresh=True)
        return await self._describe(bearer_token(request), session)

    async def more(self, request: Request) -> Response:
        """Give a labeller who has finished further files, and return the session as it then is."""
        session = await self._session(request, afresh=True)
        self._require_current(session)
        if self._is_paid_once:
            raise HTTPException(409, "This study is taken once.")
        await _unless_refused(self._store.extend, session)
        return await self.resume(request)

    def _offers_more(self, session: Session) -> bool:
        met = {trial.item for trial in session.plan if trial.phase == "main"}
        is_open = session.design_id == self._store.design_id and not self._is_paid_once
        return self._study.is_labelling and is_open and len(met) < len(self._study.by_role["main"])

    async def example(self, request: Request) -> Response:
        await self._session(request)
        examples, number = self._study.by_role["example"], request.path_params["number"]
        if number >= len(examples):
            raise HTTPException(404, "No such example.")
        return await self._content(self._study.items[examples[number]].subject)

    async def stimulus(self, request: Request) -> Response:
        """Return a stimulus's bytes. No header says anything about its file."""
        session, trial = await self._trial(request)
        self._require_current(session)
        shown, position = trial.shown, request.path_params["position"]
        if position >= len(shown):
            raise HTTPException(404, "No such stimulus.")
        return await self._content(shown[position])

    async def _content(self, stimulus: int) -> Response:
        if stimulus in self._study.withdrawn_stimuli():
            raise HTTPException(404, "This file has been withdrawn.")
        content = await asyncio.to_thread(self._study.read_stimulus, stimulus)
        response = Response(content, media_type=self._study.stimuli[stimulus].media_type)
        del response.headers["content-length"]  # Noise makes a larger file than a face does.
        return response

    async def answer(self, request: Request) -> Response:
        """Store an answer or its correction, and reply only when it is committed.

        `stored` is false if another answer stands. `next` is the trial that this one decided.
        """
        (session, trial), answer = await self._trial(request), await _read(request, SentAnswer)
        number = request.path_params["number"]
        is_current = session.design_id == self._store.design_id
        if not fits(answer, trial, is_final=is_current and not self._study.is_labelling):
            raise HTTPException(422, "choice: no such answer.")
        fate = await self._writer.save(trial_row(session, number, answer, self._store.clock()))
        if fate is Saved.NO_SESSION:
            self._sessions.pop(bearer_token(request), None)
            raise HTTPException(401, "No such session.")
        reply = {"stored": fate is Saved.STORED} | _feedback(trial)
        if withdrawn := self._withdrawn(session):
            reply["withdrawn"] = withdrawn
        if trial.staircase:
            plan = (await self._reread(request)).plan
            later = (n for n in range(number, len(plan)) if plan[n].staircase == trial.staircase)
            if place := next(later, None):
                reply["next"] = {"number": place + 1} | public_trial(self._study, plan[place])
        return JSONResponse(reply)

    async def finish(self, request: Request) -> Response:
        """Return the score and the way back to the recruiter, once every trial is stored."""
        session, settings = await self._session(request, afresh=True), self._study.settings
        done = {*await asyncio.to_thread(self._store.answers, session), *self._withdrawn(session)}
        if len(done) < len(session.plan) and not session.finished:
            raise HTTPException(409, "Some trials have no answer yet.")
        farewell = {
            "completion_code": settings.recruitment.completion_code,
            "redirect": return_address(settings.recruitment, session.recruiter_id),
            "debrief": settings.debrief,
            "more": self._offers_more(session),
        }
        return JSONResponse(await asyncio.to_thread(conclude, self._store, session) | farewell)

    async def _trial(self, request: Request) -> tuple[Session, Trial]:
        session, number = await self._session(request), request.path_params["number"]
        if number > len(session.plan):
            session = await self._reread(request)  # Another worker may have added to it.
        if not 1 <= number <= len(session.plan):
            raise HTTPException(404, "No such trial.")
        if session.plan[number - 1].item == OPEN:
            session = await self._reread(request)  # Another worker may have filled it.
        if session.plan[number - 1].item == OPEN:
            raise HTTPException(409, "This trial depends on an answer that has not arrived.")
        return session, session.plan[number - 1]

    async def _session(self, request: Request, *, afresh: bool = False) -> Session:
        token = bearer_token(request)
        if session := self._sessions.get(token):
            self._requests.spend(session.id)
        return session if session and not afresh else await self._reread(request)

    async def _reread(self, request: Request) -> Session:
        token = bearer_token(request)
        if not (
            _TOKEN.fullmatch(token)
            and (session := await asyncio.to_thread(self._store.find, token))
        ):
            self._sessions.pop(token, None)
            self._strangers.spend(address_of(request))
            raise HTTPException(401, "No such session.")
        self._sessions[token] = session
        return session

    def _withdrawn(self, session: Session) -> list[int]:
        """Return the numbers of the trials that are not to be shown, and need no answer."""
        gone = self._study.withdrawn_stimuli()
        if not gone or session.design_id != self._store.design_id:
            return []
        return [n for n, trial in enumerate(session.plan, 1) if not gone.isdisjoint(trial.shown)]

    def _require_current(self, session: Session) -> None:
        if session.design_id != self._store.design_id:
            raise HTTPException(410, _CHANGED)

    async def _describe(self, token: str, session: Session) -> Response:
        known = {"observer": session.observer, "design": self._design, "finished": session.finished}
        if session.finished and session.design_id != self._store.design_id:
            # Their trials are of another design, but they may still need their code.
            return JSONResponse(known | {"trials": [], "answered": [], "withdrawn": []})
        self._require_current(session)
        stored = await asyncio.to_thread(self._store.answers, session)
        if self._store.policy.adapts:
            # An answer on its way may just have filled a trial, so the plan is read after them.
            fresh = await asyncio.to_thread(self._store.find, token)
            session = fresh or session
        trials = [public_trial(self._study, trial) for trial in session.plan]
        known |= {"trials": trials, "answered": list(stored), "withdrawn": self._withdrawn(session)}
        if self._study.is_labelling:
            known["answers"] = {
                number: as_sent(session.plan[number - 1], row.response)
                | {"rt_ms": row.rt_ms, "revision": row.revision}
                for number, row in stored.items()
            }
            known |= for_labellers(self._study)
        return JSONResponse(known)


def _feedback(trial: Trial) -> dict[str, Any]:
    """Return the right answer of a practice trial, by position."""
    if trial.phase != "practice" or not trial.truth:
        return {}
    right = as_sent(trial, trial.truth)
    return {"right_ticked": right["ticked"]} if trial.several else {"right_choice": right["choice"]}


async def _unless_refused(action: Callable[..., Result], *arguments: object) -> Result:
    try:
        return await asyncio.to_thread(action, *arguments)
    except Refusal as refusal:
        raise HTTPException(409, str(refusal)) from None


async def _read(request: Request, model: type[Body]) -> Body:
    try:
        return model.model_validate_json(await request.body())
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "body"
        raise HTTPException(422, f"{place}: {fault['msg']}.") from None
