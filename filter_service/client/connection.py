"""Requests to a running server, with its problems turned back into our own errors."""

import time
from typing import Any

import httpx
import orjson

from filter_service.errors import FilterServiceError, InputError, NotFoundError, UnavailableError

RETRY_SECONDS = 60
"""How long to go on sending a request again while the server says that it is busy."""


class TooLargeError(InputError):
    """The server takes no body of this size."""


class Connection:
    def __init__(self, url: str, token: str | None) -> None:
        token = (token or "").strip()
        if not token:
            raise InputError("--url needs a token: set FILTER_SERVICE_TOKEN, or give --token")
        if not (token.isascii() and token.isprintable()):
            raise InputError("the token holds characters that no token has")
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host or address.userinfo:
            raise InputError("--url takes an address such as http://127.0.0.1:8000")
        self._url = url
        self._client = httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            timeout=httpx.Timeout(600, connect=10),
        )

    def close(self) -> None:
        self._client.close()

    def call(self, method: str, path: str, body: bytes | None = None, /, **query: Any) -> Any:
        """Return the response's JSON, also for a batch whose records were all refused, or raise."""
        response = self._send(method, path, body, query)
        status = response.status_code
        if status == 204:
            return None
        if status == 413:
            raise TooLargeError("it is larger than the server takes")
        if response.is_redirect:
            raise InputError(f"{self._url} has moved: see {response.headers.get('location')}")
        try:
            answer = orjson.loads(response.content)
            if response.is_success or "refused" in answer:
                return answer
            detail = answer["detail"]
        except (ValueError, LookupError, TypeError):
            foreign = UnavailableError if status >= 500 else InputError
            raise foreign(f"{self._url} answered {status}, and not as filter-service") from None
        if status == 401:
            raise FilterServiceError(f"{self._url} does not know this token, or it was revoked")
        kinds = {404: NotFoundError, 422: InputError, 429: UnavailableError, 503: UnavailableError}
        raise kinds.get(status, FilterServiceError)(detail)

    def _send(
        self, method: str, path: str, body: bytes | None, query: dict[str, Any]
    ) -> httpx.Response:
        params = {name: value for name, value in query.items() if value is not None}
        deadline = time.monotonic() + RETRY_SECONDS
        while True:
            try:
                response = self._client.request(method, path, content=body, params=params)
            except httpx.HTTPError as error:
                raise UnavailableError(f"cannot reach {self._url}: {error}") from None
            wait = response.headers.get("retry-after", "")
            if not wait.isdecimal() or time.monotonic() + int(wait) > deadline:
                return response
            time.sleep(int(wait))
