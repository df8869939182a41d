"""The door: find the caller, then admit the request and its body within fixed limits.

Nothing of a body is read before its sender is known and there is room for it, so memory stays
flat however many requests arrive.
"""

import asyncio
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from fastapi import Request
from prometheus_client import Gauge
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from filter_service.accounts import Accounts
from filter_service.errors import InputError, UnavailableError
from filter_service.model.account import Caller
from filter_service.web.access import SAFE_METHODS, cookie_name, from_this_site
from filter_service.web.problems import answer, overloaded, unauthorized

MB = 1 << 20
MAX_BODY = 4 * MB
MAX_STRANGERS_BODY = 16 << 10
MAX_ADDRESS = 16 << 10
UPLOAD_SECONDS = 120
REQUEST_COST = 64 << 10
"""What a waiting request is taken to hold beside its body."""
USER_ROOM = 32 * MB

HELD = Gauge("filter_service_http_held_bytes", "Room taken by requests under way")

_BATCHES = {("POST", "/v1/documents"), ("POST", "/v1/profiles")}
_UNCHECKED = ("/static/", "/healthz", "/readyz", "/metrics")  # these answer with the database down


class Room:
    """The bytes that admitted requests hold.

    Batches have room of their own, so a flood of documents never keeps a reader out. One user
    can take two thirds of it.
    """

    def __init__(self, max_batch: int) -> None:
        self._batch_room = 2 * (max_batch + REQUEST_COST)
        self._held: Counter[tuple[str, bool]] = Counter()
        self._in_batches = 0

    def take(self, user: str, batch: bool, size: int) -> None:
        if self._held[user, batch] + size > (self._batch_room if batch else USER_ROOM):
            raise overloaded(429, "too many of your requests are waiting; send this one again")
        if batch and self._in_batches + size > self._batch_room * 3 // 2:
            raise overloaded(503, "too many batches are waiting; send this one again")
        self._count(user, batch, size)

    def give_back(self, user: str, batch: bool, size: int) -> None:
        self._count(user, batch, -size)

    def _count(self, user: str, batch: bool, size: int) -> None:
        self._held[user, batch] += size
        self._in_batches += size if batch else 0
        HELD.inc(size)


class Guard:
    def __init__(self, app: ASGIApp, accounts: Accounts, max_batch: int) -> None:
        self._app = app
        self._accounts = accounts
        self._max_batch = max_batch
        self._room = Room(max_batch)
        # Threads of its own: with the shared ones busy, even a refusal would have to wait.
        self._lookups = ThreadPoolExecutor(2, "identify")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        request.state.caller = caller = None
        batch = (request.method, scope["path"]) in _BATCHES
        held = 0

        def hold(size: int) -> None:
            nonlocal held
            if caller and size + REQUEST_COST > held:
                self._room.take(caller.name, batch, size + REQUEST_COST - held)
                held = size + REQUEST_COST

        def release() -> None:
            nonlocal held
            if caller:
                self._room.give_back(caller.name, batch, held)
                held = 0

        async def send_and_release(message: Message) -> None:
            release()  # at the first byte, so that an open event stream holds no room
            await send(message)

        try:
            try:
                _check_form(request)
                request.state.caller = caller = await self._identify(request)
                limit = (self._max_batch if batch else MAX_BODY) if caller else MAX_STRANGERS_BODY
                declared = int(request.headers.get("content-length", 0))
                _check_size(declared, limit, caller)
                hold(declared)
                chunks, size = [], 0
                async with asyncio.timeout(UPLOAD_SECONDS):
                    async for chunk in request.stream():
                        size += len(chunk)
                        _check_size(size, limit, caller)
                        hold(size)
                        chunks.append(chunk)
            except ClientDisconnect:
                return None
            except TimeoutError:
                late = HTTPException(408, f"the body took over {UPLOAD_SECONDS} s to arrive")
                return await answer(request, late)(scope, receive, send)
            except (HTTPException, InputError, UnavailableError) as error:
                return await answer(request, error)(scope, receive, send)

            async def replay() -> Message:
                if not chunks:
                    return await receive()
                body = b"".join(chunks)
                chunks.clear()
                return {"type": "http.request", "body": body}

            _assume_json(scope)
            return await self._app(scope, replay, send_and_release)
        finally:
            release()

    async def _identify(self, request: Request) -> Caller | None:
        path = request.scope["path"]
        if path.startswith(_UNCHECKED):
            return None
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        bearer = scheme.lower() == "bearer"  # a proxy's own Basic header must not hide the cookie
        secret = token.strip() if bearer else request.cookies.get(cookie_name(request))
        caller = None
        if secret:
            caller = await asyncio.get_running_loop().run_in_executor(
                self._lookups, self._accounts.identify, secret, "token" if bearer else "session"
            )
        if caller and not bearer and request.method not in SAFE_METHODS:  # noqa: SIM102
            if not from_this_site(request):
                raise HTTPException(403, "this request did not come from a page of this site")
        if caller is None and path.startswith("/v1/"):
            raise unauthorized()
        return caller


def _check_form(request: Request) -> None:
    scope = request.scope
    if request.headers.get("content-encoding", "identity") != "identity":
        raise HTTPException(415, "send the body uncompressed", {"Accept-Encoding": "identity"})
    if len(scope["raw_path"]) + len(scope["query_string"]) > MAX_ADDRESS:
        raise HTTPException(414, f"the address is longer than {MAX_ADDRESS >> 10} kB")
    if "\0" in scope["path"] or b"%00" in scope["query_string"]:
        raise InputError("the address holds a NUL character, which no id can")


def _check_size(size: int, limit: int, caller: Caller | None) -> None:
    if size > limit and caller is None:
        raise unauthorized()
    if size > limit:
        raise HTTPException(413, f"the body is over {limit // MB} MB; send it in smaller parts")


def _assume_json(scope: Scope) -> None:
    """The API takes nothing but JSON, and `curl -d` labels it as a form."""
    if scope["path"].startswith("/v1/") and scope["method"] not in SAFE_METHODS:
        headers = MutableHeaders(scope=scope)
        if headers.get("content-type") in (None, "application/x-www-form-urlencoded"):
            headers["content-type"] = "application/json"
