"""Authentication and admission control, before any route sees a request.

No body is read before its sender is known and it fits the memory budget, so memory stays flat
however many requests arrive.
"""

import asyncio
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

from fastapi import Request
from prometheus_client import Gauge
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from filter_service.accounts import Accounts
from filter_service.errors import InputError, UnavailableError
from filter_service.model.account import Caller
from filter_service.web.access import SAFE_METHODS, cookie_name, require_same_origin
from filter_service.web.problems import answer, overloaded, unauthorized
from filter_service.web.shares import Shares

MB = 1 << 20
MAX_BODY = 4 * MB
MAX_ANONYMOUS_BODY = 16 << 10
MAX_ADDRESS = 16 << 10
UPLOAD_SECONDS = 120
SEND_SECONDS = 120
"""For a client to take one piece of an answer."""
REQUEST_COST = 64 << 10
"""What a waiting request is taken to hold beside its body."""
PIECE = 64 << 10
USER_BUDGET = 32 * MB

HELD = Gauge("filter_service_http_held_bytes", "Room taken by requests under way")

_BATCHES = {("POST", "/v1/documents"), ("POST", "/v1/profiles")}
_UNCHECKED = ("/static/", "/healthz", "/readyz", "/metrics")  # these answer with the database down


@dataclass
class _Reservation:
    """One request's share of the budget. An anonymous request has none."""

    is_batch: bool
    user: str | None = None
    size: int = 0


class _MemoryBudget:
    """The bytes that admitted requests hold.

    Batches have a budget of their own, so a flood of documents never keeps a reader out. One
    user can take two thirds of it.
    """

    def __init__(self, max_batch: int) -> None:
        self._user_batches = 2 * (max_batch + REQUEST_COST)
        self._held: Counter[tuple[str | None, bool]] = Counter()
        self._in_batches = 0

    def reserve(self, held: _Reservation, body: int) -> None:
        """Grow a reservation to cover a body of this size, or refuse the request."""
        more = body + REQUEST_COST - held.size
        if held.user is None or more <= 0:
            return
        limit = self._user_batches if held.is_batch else USER_BUDGET
        if self._held[held.user, held.is_batch] + more > limit:
            raise overloaded(429, "too many of your requests are waiting; send this one again")
        if held.is_batch and self._in_batches + more > limit * 3 // 2:
            raise overloaded(503, "too many batches are waiting; send this one again")
        self._add(held, more)

    def release(self, held: _Reservation) -> None:
        self._add(held, -held.size)

    def _add(self, held: _Reservation, size: int) -> None:
        held.size += size
        self._held[held.user, held.is_batch] += size
        self._in_batches += size if held.is_batch else 0
        HELD.inc(size)


class Guard:
    def __init__(self, app: ASGIApp, accounts: Accounts, shares: Shares, max_batch: int) -> None:
        self._app, self._accounts, self._shares = app, accounts, shares
        self._max_batch = max_batch
        self._budget = _MemoryBudget(max_batch)
        # Threads of its own: with the shared ones busy, even a refusal would have to wait.
        self._lookups = ThreadPoolExecutor(2, "identify")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        held = _Reservation(is_batch=(request.method, scope["path"]) in _BATCHES)
        until_answered = ExitStack()
        until_answered.callback(self._budget.release, held)
        if (secret := _credential(request)[0]) and not held.is_batch:
            until_answered.enter_context(self._shares.arrival(secret))

        async def replay_body() -> Message:
            if not chunks:
                return await receive()
            body = b"".join(chunks)
            chunks.clear()
            return {"type": "http.request", "body": body}

        async def send_and_release(message: Message) -> None:
            until_answered.close()  # at the first byte, or an event stream would never end it
            await _send_in_pieces(send, message)

        try:
            chunks = await self._admit(request, held)
        except ClientDisconnect:
            return None
        except (HTTPException, InputError, UnavailableError) as error:
            return await answer(request, error)(scope, receive, send)
        else:
            _assume_json(scope)
            request.state.disconnect = receive  # with the body read, nothing else can come
            return await self._app(scope, replay_body, send_and_release)
        finally:
            until_answered.close()

    async def _admit(self, request: Request, held: _Reservation) -> list[bytes]:
        """Identify the caller, then read the body within their limits."""
        request.state.caller = None
        _check_head(request)
        request.state.caller = caller = await self._identify(request)
        held.user = caller.name if caller else None
        limit = self._max_batch if held.is_batch else MAX_BODY

        def allow(size: int) -> None:
            if caller is None and size > MAX_ANONYMOUS_BODY:
                raise unauthorized()
            if size > limit:
                detail = f"the body is over {limit // MB} MB; send it in smaller parts"
                raise HTTPException(413, detail)
            self._budget.reserve(held, size)

        allow(int(request.headers.get("content-length", 0)))
        chunks, size = [], 0
        try:
            async with asyncio.timeout(UPLOAD_SECONDS):
                async for chunk in request.stream():
                    size += len(chunk)
                    allow(size)
                    chunks.append(chunk)
        except TimeoutError:
            raise HTTPException(408, f"the body took over {UPLOAD_SECONDS} s to arrive") from None
        return chunks

    async def _identify(self, request: Request) -> Caller | None:
        secret, bearer = _credential(request)
        caller = None
        if secret:
            caller = await asyncio.get_running_loop().run_in_executor(
                self._lookups, self._accounts.identify, secret, "token" if bearer else "session"
            )
        if caller and not bearer and request.method not in SAFE_METHODS:
            require_same_origin(request)
        if caller is None and request.scope["path"].startswith("/v1/"):
            raise unauthorized()
        return caller


def _credential(request: Request) -> tuple[str | None, bool]:
    """The secret that counts, and whether it is a token instead of a session."""
    if request.scope["path"].startswith(_UNCHECKED):
        return None, False
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    bearer = scheme.lower() == "bearer"  # a proxy's own Basic header must not hide the cookie
    return token.strip() if bearer else request.cookies.get(cookie_name(request)), bearer


async def _send_in_pieces(send: Send, message: Message) -> None:
    """Go at the client's pace. Given a whole body, the server would buffer it and go on."""
    if not (body := message.get("body", b"")):
        return await send(message)
    for start in range(0, len(body), PIECE):
        more = start + PIECE < len(body) or message.get("more_body", False)
        async with asyncio.timeout(SEND_SECONDS):
            await send({**message, "body": body[start : start + PIECE], "more_body": more})
    return None


def _check_head(request: Request) -> None:
    scope = request.scope
    if request.headers.get("content-encoding", "identity") != "identity":
        raise HTTPException(415, "send the body uncompressed", {"Accept-Encoding": "identity"})
    if len(scope["raw_path"]) + len(scope["query_string"]) > MAX_ADDRESS:
        raise HTTPException(414, f"the address is longer than {MAX_ADDRESS >> 10} kB")
    if "\0" in scope["path"] or b"%00" in scope["query_string"]:
        raise InputError("the address holds a NUL character, which no id can")


def _assume_json(scope: Scope) -> None:
    """The API takes nothing but JSON, and `curl -d` labels it as a form."""
    if scope["path"].startswith("/v1/") and scope["method"] not in SAFE_METHODS:
        headers = MutableHeaders(scope=scope)
        if headers.get("content-type") in (None, "application/x-www-form-urlencoded"):
            headers["content-type"] = "application/json"
