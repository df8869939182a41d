"""Leads Apprise's requests through the guarded client.

Apprise calls `requests` directly and offers no hook. So `requests` is taught, once, to look for
a detour in the current context. Code that runs outside one is not affected.
"""

import asyncio
import io
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import anyio
import requests

from filter_service.delivery.message import SendError
from filter_service.outgoing import Client, RequestError

_current: ContextVar["Detour | None"] = ContextVar("detour", default=None)


class Detour(requests.adapters.BaseAdapter):
    def __init__(self, client: Client, timeout: float) -> None:
        self.error: SendError | None = None
        """Why the last request failed. Apprise itself reports only that something did."""
        self._client = client
        self._deadline = time.monotonic() + timeout
        self._loop = asyncio.get_running_loop()

    async def run(self, notify: Callable[[], object]) -> bool:
        def detoured() -> bool:
            _current.set(self)
            return bool(notify())

        try:
            return await anyio.to_thread.run_sync(
                detoured, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1)
            )
        finally:
            self._deadline = 0  # a thread that was left behind must send no more

    def send(self, request: requests.PreparedRequest, *_: Any, **__: Any) -> requests.Response:
        left = round(self._deadline - time.monotonic(), 1)
        if left <= 0:
            raise requests.Timeout
        body: Any = request.body
        call = self._client.request(
            str(request.method),
            str(request.url),
            headers={**request.headers, "Accept-Encoding": "gzip"},
            content=body.encode() if isinstance(body, str) else body,
            timeout=left,
            max_bytes=1_000_000,
        )
        try:
            answer = asyncio.run_coroutine_threadsafe(call, self._loop).result(left + 1)
        except (RequestError, TimeoutError) as error:
            self.error = SendError(str(error) or "no answer")
            raise requests.ConnectionError from error
        if not answer.ok:
            self.error = SendError.of(answer)
        if answer.status == 429:  # Apprise would sleep and try again, which is the outbox's job
            self._deadline = 0
            raise requests.ConnectionError
        response = requests.Response()
        response.status_code, response.raw = answer.status, io.BytesIO(answer.body)
        response.request, response.url = request, answer.url
        response.headers["content-type"] = answer.headers.get("content-type", "")
        return response

    def close(self) -> None:
        pass


def _get_adapter(session: requests.Session, url: str) -> requests.adapters.BaseAdapter:
    return _current.get() or _direct(session, url)


_direct = requests.Session.get_adapter
requests.Session.get_adapter = _get_adapter  # type: ignore[assignment, method-assign]
