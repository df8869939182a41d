"""A form with the field `once()` acts once, however often it is sent.

A double click or a reload gets the first answer again, which may show a secret that is stored
nowhere. Where that answer is no longer at hand, the database still knows that the form was sent.
"""

import asyncio
import hashlib
import re
import time
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from fastapi import HTTPException, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from filter_service.accounts import Accounts
from filter_service.errors import UnavailableError
from filter_service.web.problems import answer
from filter_service.web.shares import Lane, Shares

KEPT_SECONDS = 600
KEPT_BYTES = 8 << 20

_FIELD = re.compile(rb'(?:^|&)once=|; name="once"')
_SENT_BEFORE = "this form has been sent before; to send another, open its page again"


class _Answer(NamedTuple):
    messages: list[Message]
    size: int
    until: float


class Once:
    """It stands behind the guard, which has read the body and found the caller."""

    def __init__(self, app: ASGIApp, accounts: Accounts, shares: Shares) -> None:
        self._app, self._accounts, self._shares = app, accounts, shares
        self._running: dict[bytes, asyncio.Event] = {}
        self._answers: dict[bytes, _Answer] = {}
        """The oldest first."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or scope["path"].startswith("/v1/"):
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        unread: list[Message] = [{"type": "http.request", "body": (body := await request.body())}]

        async def again() -> Message:
            return unread.pop() if unread else await receive()

        if not _FIELD.search(body):
            return await self._app(scope, again, send)
        digest = _digest(request, body)
        while running := self._running.get(digest):
            await running.wait()
        self._forget_old()
        if known := self._answers.get(digest):
            for message in known.messages:
                await send(dict(message))
            return None
        return await self._act(request, again, send, digest)

    async def _act(self, request: Request, receive: Receive, send: Send, digest: bytes) -> None:
        """The answer goes out once it is whole, before any work that the route leaves for later."""
        messages: list[Message] = []
        self._running[digest] = answered = asyncio.Event()
        # A stranger must not get to write, and has only links, which are spent once anyway.
        caller = request.state.caller
        write = caller and partial(self._shares.run, caller.name, Lane.WRITE)

        def end_turn() -> None:
            if not answered.is_set():
                self._running.pop(digest).set()

        async def keep(message: Message) -> None:
            messages.append(message)
            if message["type"] != "http.response.body" or message.get("more_body"):
                return
            if messages[0]["status"] < 400:
                size = sum(len(each.get("body", b"")) + 500 for each in messages)
                self._answers[digest] = _Answer(messages, size, time.monotonic() + KEPT_SECONDS)
            elif write:  # refused, so it may be sent again
                with suppress(UnavailableError):
                    await write(partial(self._accounts.release_form, digest))
            end_turn()
            for each in messages:
                await send(dict(each))

        try:
            if write and not await write(partial(self._accounts.claim_form, digest)):
                raise HTTPException(409, _SENT_BEFORE)
            await self._app(request.scope, receive, keep)
        except (HTTPException, UnavailableError) as error:
            await answer(request, error)(request.scope, receive, send)
        finally:
            end_turn()

    def _forget_old(self) -> None:
        size = sum(kept.size for kept in self._answers.values())
        for digest, kept in list(self._answers.items()):
            if size <= KEPT_BYTES and kept.until > time.monotonic():
                return
            size -= self._answers.pop(digest).size


def _digest(request: Request, body: bytes) -> bytes:
    """Of who sent what where. A browser draws a new boundary each time that it sends a file."""
    boundary = request.headers.get("content-type", "").partition("boundary=")[2]
    caller, scope = request.state.caller, request.scope
    head = repr((caller and caller.credential, scope["path"], scope["query_string"]))
    return hashlib.sha256(head.encode() + body.replace(boundary.encode(), b"")).digest()
