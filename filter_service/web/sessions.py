"""Browser sessions. The database decides when one ends, and each day of reading puts that off."""

import time
from contextlib import suppress
from functools import partial

from fastapi import Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from filter_service.accounts import Accounts
from filter_service.errors import UnavailableError
from filter_service.web.access import cookie_name, is_loopback
from filter_service.web.shares import Lane, Shares

COOKIE_SECONDS = 400 * 86400
"""The longest that browsers keep one."""


def set_cookie(request: Request, response: Response, session: str) -> None:
    """Call this only at sign-in. Later requests may not show whether they came over TLS."""
    # A proxy may end TLS without saying so, but a browser tells: by its origin, and by sending
    # Sec-Fetch-Site only over HTTPS and to loopback.
    secure = (
        request.headers.get("origin", request.url.scheme).startswith("https")
        or request.app.state.service.settings.public_url == f"https://{request.url.netloc}"
        or ("sec-fetch-site" in request.headers and not is_loopback(request))
    )
    response.set_cookie(
        cookie_name(request), session, COOKIE_SECONDS, secure=secure, httponly=True, samesite="lax"
    )


class Renewal:
    """Renews a session after its first page of the day. It stands behind the guard."""

    def __init__(self, app: ASGIApp, accounts: Accounts, shares: Shares) -> None:
        self._app, self._accounts, self._shares = app, accounts, shares
        self._day = 0
        self._renewed: set[int] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)
        caller = scope.get("state", {}).get("caller")
        if caller and not scope["path"].startswith("/v1/") and self._is_due(caller.credential):
            renew = partial(self._accounts.renew, caller.credential)
            with suppress(UnavailableError):  # tomorrow is soon enough
                await self._shares.run(caller.name, Lane.WRITE, renew)

    def _is_due(self, credential: int) -> bool:
        if (day := int(time.time() // 86400)) != self._day:
            self._day, self._renewed = day, set()
        due = credential not in self._renewed
        self._renewed.add(credential)
        return due
