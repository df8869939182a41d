"""The HTTP requests that post one chat message."""

import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import unquote, urlencode

import orjson

from filter_service.delivery.message import SendError
from filter_service.outgoing import Client, RequestError, Response

SENDER_NAME = "filter-service"

Address = Any
"""The plugin object that Apprise parses an address into. It is only read, and never sends."""


class Post(NamedTuple):
    id: str
    """The same in every attempt."""
    title: str
    body: str

    @property
    def text(self) -> str:
        return f"{self.title}\n{self.body}"


@dataclass
class Session:
    client: Client
    timeout: float
    secret: str
    """The address as it was typed. No part of it may appear in an error."""
    headers: dict[str, str] = field(default_factory=dict)
    """These go with each request."""

    async def request(
        self,
        method: str,
        url: str,
        json: Mapping[str, Any] | None = None,
        *,
        form: Mapping[str, Any] | None = None,
        missing_ok: bool = False,
        follow: bool = False,
    ) -> dict[str, Any]:
        """Return the answer's JSON object, or an empty one. Fields that are None are not sent."""
        headers, content = self.headers, None
        if json is not None:
            headers = headers | {"content-type": "application/json; charset=utf-8"}
            content = orjson.dumps(_without_none(json))
        elif form is not None:
            headers = headers | {"content-type": "application/x-www-form-urlencoded"}
            content = urlencode(_without_none(form)).encode()
        response = await self.client.request(
            method,
            url,
            headers=headers,
            content=content,
            timeout=self.timeout,
            max_bytes=1_000_000,
            follow=follow,
        )
        if response.status == 404 and missing_ok:
            return {}
        if not response.ok:
            raise SendError.of(response, self._explanation(response))
        return _json_object(response)

    def use_token(self, token: str) -> None:
        self.headers["authorization"] = f"Bearer {token}"

    def use_password(self, user: str, password: str) -> None:
        pair = base64.b64encode(f"{user}:{password}".encode()).decode()
        self.headers["authorization"] = f"Basic {pair}"

    async def log_out(self, url: str) -> None:
        """A failure is ignored, since a retry would repeat the message."""
        with suppress(RequestError):
            await self.client.request("POST", url, headers=self.headers, content=b"", timeout=2)

    def _explanation(self, response: Response) -> str:
        """Return the service's own words, such as "chat not found"."""
        answer = _json_object(response)
        keys = ("errorDescription", "description", "error", "message", "msg", "errors")
        said = next((str(answer[key]) for key in keys if answer.get(key)), "")
        if re.fullmatch(rb"[a-z_]+", response.body):  # as Slack's webhooks answer
            said = response.body.decode()
        secret = unquote(self.secret)
        return re.sub(r"[\w-]{8,}", lambda word: "…" if word[0] in secret else word[0], said[:1000])


def origin(address: Address) -> str:
    return f"{'https' if address.secure else 'http'}://{authority(address.host, address.port)}"


def authority(host: str, port: int | None) -> str:
    return f"{host}:{port}" if port else host


def field_of(answer: Mapping[str, Any], name: str) -> Any:
    if not answer.get(name):
        raise SendError(f"the service's answer has no {name}; check the address")
    return answer[name]


def _json_object(response: Response) -> dict[str, Any]:
    with suppress(orjson.JSONDecodeError):
        if isinstance(answer := orjson.loads(response.body), dict):
            return answer
    return {}


def _without_none(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
