"""The researcher's routes, all behind the study's token."""

import asyncio
import io
import secrets

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse, StreamingResponse

from limen.io import write_table
from limen.report import plain_data, render_page
from limen.study._monitoring.files import FileWatch
from limen.study._monitoring.progress import summarise
from limen.study._server.guards import RateLimit, address_of, bearer_token
from limen.study._storage.export import (
    Collected,
    consent_table,
    csv_pieces,
    list_collected,
    payment_table,
    version_name,
)
from limen.study._storage.store import Store


class ResearcherRoutes:
    """Nothing here changes the study, so the cookie cannot be used to forge a request."""

    def __init__(self, store: Store, token: str) -> None:
        self._store, self._token = store, token
        self._cookie = f"limen-{store.study.settings.id}"
        self._served = version_name(store.study.settings.version, pilot=store.study.pilot)
        self._files = FileWatch(store.study)
        self._strangers = RateLimit(60, seconds=60)

    def add_to(self, router: APIRouter) -> None:
        router.get("/researcher")(self.page)
        router.get("/researcher/progress.json")(self.progress)
        router.get("/researcher/trials.csv")(self.download)
        router.get("/researcher/payment.csv")(self.payment)

    async def page(self, request: Request) -> Response:
        """Show progress. A token in the link moves to a cookie, and off the address bar."""
        try:
            self._admit(request)
        except HTTPException as refusal:
            cause = {401: "That is not this study's token.", 429: "Too many tries. Wait a minute."}
            problem = cause[refusal.status_code] if "token" in request.query_params else ""
            page = render_page("limen.study", "sign_in.html", problem=problem)
            return HTMLResponse(page, refusal.status_code, refusal.headers)
        if "token" in request.query_params:
            response = RedirectResponse("researcher", 303)
            is_secure = request.url.scheme == "https"
            response.set_cookie(
                self._cookie, self._token, path=None, httponly=True, secure=is_secure
            )
            return response
        return HTMLResponse(await asyncio.to_thread(self._render))

    async def progress(self, request: Request) -> Response:
        self._admit(request)
        return JSONResponse(plain_data(await asyncio.to_thread(summarise, self._store)))

    async def download(self, request: Request) -> Response:
        name, design_id = await self._version(request)
        pieces = csv_pieces(self._store.database, design_id)
        return StreamingResponse(pieces, headers=_attachment(f"trials-version-{name}.csv"))

    async def payment(self, request: Request) -> Response:
        name, design_id = await self._version(request)
        text = io.StringIO()
        write_table(text, await asyncio.to_thread(payment_table, self._store.database, design_id))
        return Response(text.getvalue(), headers=_attachment(f"payment-version-{name}.csv"))

    async def _version(self, request: Request) -> tuple[str, int]:
        """Return the version that the link names, or else the one being served, and its design."""
        self._admit(request)
        name = request.query_params.get("version", self._served)
        if name == self._served:
            return name, self._store.design_id
        if name not in (versions := await asyncio.to_thread(self._versions)):
            raise HTTPException(404, "That version has no answers.")
        return name, versions[name].design_id

    def _versions(self) -> dict[str, Collected]:
        """Return the versions that have answers, under their names in `design_version`."""
        return {
            version_name(entry.version, pilot=pilot): entry
            for pilot in (False, True)
            for entry in list_collected(self._store.database, pilot=pilot)
        }

    def _render(self) -> str:
        store = self._store
        return render_page(
            "limen.study",
            "researcher.html",
            study=store.study,
            progress=summarise(store),
            served=self._served,
            versions=self._versions(),
            changed=self._files.changed(),
            consents=consent_table(store.database, store.design_id).to_dict("records"),
        )

    def _admit(self, request: Request) -> None:
        offered = (
            request.query_params.get("token", "").strip()
            or bearer_token(request)
            or request.cookies.get(self._cookie, "")
        )
        if not secrets.compare_digest(offered.encode(errors="replace"), self._token.encode()):
            self._strangers.spend(address_of(request))
            raise HTTPException(401, "This needs the researcher's token.")


def _attachment(name: str) -> dict[str, str]:
    disposition = f'attachment; filename="{name}"'
    return {"Content-Type": "text/csv; charset=utf-8", "Content-Disposition": disposition}
