"""The web application: the runner's files, the participant's routes and the researcher's."""

import logging
from importlib import resources

import sqlalchemy as sa
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from limen.errors import InputError
from limen.study._design.study import StimulusChanged
from limen.study._server.guards import RateLimit, RequestGuard, address_of
from limen.study._server.participant import ParticipantRoutes
from limen.study._server.public import public_settings
from limen.study._server.researcher import ResearcherRoutes
from limen.study._storage.store import Store

_log = logging.getLogger(__name__)

_FILE_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css"}
_REQUESTS_PER_VISIT = 20


def build_app(store: Store, *, researcher_token: str) -> FastAPI:
    """Return the application for one design of one study."""
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.add_middleware(RequestGuard)
    for failure in (sa.exc.SQLAlchemyError, OSError, InputError):
        app.add_exception_handler(failure, _unavailable)
    app.add_exception_handler(StimulusChanged, _changed)
    app.add_exception_handler(ClientDisconnect, lambda *_: Response(status_code=400))
    ParticipantRoutes(store).add_to(app.router)
    ResearcherRoutes(store, researcher_token).add_to(app.router)

    files = {
        file.name: (file.read_bytes(), _FILE_TYPES[suffix])
        for file in resources.files("limen.study").joinpath("static").iterdir()
        if (suffix := file.name.rpartition(".")[2]) in _FILE_TYPES
    }
    visits = _REQUESTS_PER_VISIT * store.study.settings.limits.new_sessions_per_minute
    page_limit, settings = RateLimit(visits, seconds=60), public_settings(store)

    @app.get("/api/study")
    async def study(request: Request) -> Response:
        page_limit.spend(address_of(request))
        return JSONResponse(settings)

    @app.api_route("/", methods=["GET", "HEAD"])
    @app.get("/static/{name}")
    async def static(request: Request) -> Response:
        page_limit.spend(address_of(request))
        name = request.path_params.get("name", "index.html")
        if name not in files:
            raise HTTPException(404)
        return Response(files[name][0], media_type=files[name][1])

    return app


async def _unavailable(request: Request, error: Exception) -> Response:
    """The browser keeps its answer and tries again."""
    _log.warning("A request failed, and will be tried again: %s", getattr(error, "orig", error))
    return JSONResponse({"detail": "Please try again."}, 503, headers={"Retry-After": "1"})


async def _changed(request: Request, error: Exception) -> Response:
    _log.warning("%s", error)
    detail = (
        "A file of this study has been changed on its server, and cannot be shown. Your answers "
        "are kept. Please tell the researcher, and reload this page when they have put it right."
    )
    return JSONResponse({"detail": detail}, 409)
