"""The session cookie, which each day of reading renews."""

import time
from contextlib import suppress
from functools import partial

from fastapi import Request, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from filter_service.accounts import SESSION_SECONDS, Accounts
from filter_service.errors import UnavailableError
from filter_service.web.access import cookie_name, is_loopback
from filter_service.web.shares import Lane, Shares


def set_cookie(request: Request, response: Response, session: str) -> None:
    # A proxy may end TLS without saying so, but a browser tells: by its origin, and by sending
    # Sec-Fetch-Site only over HTTPS and to loopback.
    secure = (
        request.headers.get("origin", request.url.scheme).startswith("https")
        or request.app.state.service.settings.public_url == f"https://{request.url.netloc}"
        or ("sec-fetch-site" in request.headers and not is_loopback(request))
    )
    response.set_cookie(
        cookie_name(request), session, SESSION_SECONDS, secure=secure, httponly=True, samesite="lax"
    )


class Renewal:
    """It stands behind the guard, which has found the caller."""

    def __init__(self, app: ASGIApp, accounts: Accounts, shares: Shares) -> None:
        self._app, self._accounts, self._shares = app, accounts, shares
        self._day = 0
        self._renewed: set[int] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        state = scope.get("state", {})
        is_page = scope.get("method") == "GET" and not scope["path"].startswith(_NOT_PAGES)
        if not (is_page and state.get("session") and self._is_due(state["caller"].credential)):
            return await self._app(scope, receive, send)
        set_cookie(Request(scope), cookie := Response(), state["session"])

        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                added = [header for header in cookie.raw_headers if header[0] == b"set-cookie"]
                message["headers"] = [*message["headers"], *added]
            await send(message)

        await self._app(scope, receive, send_with_cookie)
        renew = partial(self._accounts.renew, state["caller"].credential)
        with suppress(UnavailableError):  # tomorrow is soon enough
            await self._shares.run(state["caller"].name, Lane.WRITE, renew)
        return None

    def _is_due(self, session: int) -> bool:
        if (day := int(time.time() // 86400)) != self._day:
            self._day, self._renewed = day, set()
        due = session not in self._renewed
        self._renewed.add(session)
        return due


_NOT_PAGES = ("/v1/", "/sign-in")
