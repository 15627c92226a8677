"""Limits on the size and rate of requests, and the headers that every response carries."""

import math
import time

from fastapi import HTTPException, Request
from limits import RateLimitItemPerSecond
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 4096
_TOO_LARGE = f"A request may hold at most {MAX_BODY_BYTES} bytes."
_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    b"connect-src 'self'; img-src data: blob:; media-src blob:; base-uri 'none'; "
    b"form-action 'self'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
    (b"content-security-policy", _POLICY),
]


class RateLimit:
    """So many requests of each visitor in so many seconds. Visitors are known only in memory."""

    def __init__(self, requests: float, *, seconds: int) -> None:
        self._allowance = RateLimitItemPerSecond(math.ceil(requests), seconds)
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    def spend(self, visitor: object) -> None:
        """Count a request, or refuse it with status 429."""
        if not self._limiter.hit(self._allowance, str(visitor)):
            reset = self._limiter.get_window_stats(self._allowance, str(visitor)).reset_time
            wait = str(max(1, math.ceil(reset - time.time())))
            raise HTTPException(429, "Too many requests.", headers={"Retry-After": wait})


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


def bearer_token(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token if scheme.lower() == "bearer" else ""


class RequestGuard:
    """Middleware that refuses large bodies, declared or not, and adds the protective headers."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def receive_limited() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_BODY_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        async def send_protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        declared = dict(scope.get("headers", ())).get(b"content-length", b"0")
        too_large = len(declared) > 9 or not declared.isdigit() or int(declared) > MAX_BODY_BYTES
        app = JSONResponse({"detail": _TOO_LARGE}, 413) if too_large else self._app
        await app(scope, receive_limited, send_protected)
