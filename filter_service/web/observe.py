"""Around every request: security headers, one log line, metrics, and an answer to any crash."""

import logging
import time

from fastapi import Request
from prometheus_client import Counter, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from filter_service.web.problems import answer

log = logging.getLogger("filter_service.http")

REQUESTS = Counter(
    "filter_service_http_requests", "Requests answered", ["method", "route", "status"]
)
SECONDS = Histogram("filter_service_http_request_seconds", "Time to the first byte", ["route"])

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; manifest-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),  # no-referrer would blank Origin on our own forms too
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
]
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
_ROUTINE = ("/static/", "/healthz", "/readyz", "/metrics")


class Observe:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began = time.perf_counter()
        answered = False

        async def send_observed(message: Message) -> None:
            nonlocal answered
            if message["type"] == "http.response.start":
                answered = True
                headers = [*message.get("headers", ()), *_HEADERS]
                if all(name != b"cache-control" for name, _ in headers):
                    static = scope["path"].startswith("/static/")
                    headers.append((b"cache-control", b"no-cache" if static else b"no-store"))
                message["headers"] = headers
                _record(scope, message["status"], time.perf_counter() - began)
            await send(message)

        try:
            await self._app(scope, receive, send_observed)
        except Exception as error:
            if answered:
                raise  # uvicorn logs it and cuts the connection, so the client sees a failure
            log.exception("request failed", extra={"route": _route(scope)})
            await answer(Request(scope), error)(scope, receive, send_observed)


def _route(scope: Scope) -> str:
    """The route's template. A real path or query can hold a secret, and is never recorded."""
    return getattr(scope.get("route"), "path_format", None) or "unrouted"


def _record(scope: Scope, status: int, seconds: float) -> None:
    route = _route(scope)
    method = scope["method"] if scope["method"] in _METHODS else "other"
    REQUESTS.labels(method, route, status).inc()
    SECONDS.labels(route).observe(seconds)
    routine = status < 400 and scope["path"].startswith(_ROUTINE)
    caller = scope.get("state", {}).get("caller")
    fields = {
        "method": method,
        "route": route,
        "status": status,
        "ms": round(seconds * 1000, 1),
        "user": caller and caller.name,
        "client": (scope.get("client") or [None])[0],
    }
    log.log(logging.DEBUG if routine else logging.INFO, "request", extra=fields)
