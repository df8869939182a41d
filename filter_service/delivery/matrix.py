"""Matrix: a room, through the client-server API, or a bridge that takes webhooks."""

import html
import re
from typing import Any
from urllib.parse import quote

from filter_service.delivery.chat_session import (
    SENDER_NAME,
    Address,
    Post,
    Session,
    field_of,
    origin,
)
from filter_service.delivery.message import SendError
from filter_service.errors import InputError

_WHOLE_NAME = re.compile(r".+:.+|![\w-]{43}")
"""From room version 12 on, a room's id is a hash and names no server."""


def rooms(address: Address) -> list[str | None]:
    if not address.password:
        raise InputError("a Matrix address needs an access token or a password")
    if address.mode != "off":
        return [None]
    if address.users:
        raise InputError("name a Matrix room, not a user")
    return [room if room.startswith(("!", "#")) else f"#{room}" for room in address.rooms]


async def send(session: Session, address: Address, room: str | None, post: Post) -> None:
    if room is None:
        await session.request("POST", *_for_bridge(address, post.text))
        return
    api = f"{await _homeserver(session, address)}/_matrix/client/v3"
    if not address.user:
        session.use_token(address.password)
        await _post(session, api, room, post)
        return
    user = {"type": "m.id.user", "user": address.user}
    login = {"type": "m.login.password", "identifier": user, "password": address.password}
    answer = await session.request("POST", f"{api}/login", login)
    session.use_token(field_of(answer, "access_token"))
    try:
        await _post(session, api, room, post)
    finally:
        await session.log_out(f"{api}/logout")


async def _post(session: Session, api: str, name: str, post: Post) -> None:
    if not _WHOLE_NAME.fullmatch(name):
        account = await session.request("GET", f"{api}/account/whoami")
        name += f":{field_of(account, 'user_id').partition(':')[2]}"
    joined = await session.request("POST", f"{api}/join/{quote(name, safe='')}", {})
    room = f"{api}/rooms/{quote(field_of(joined, 'room_id'), safe='')}"
    encryption = await session.request("GET", f"{room}/state/m.room.encryption", missing_ok=True)
    if "algorithm" in encryption:
        raise SendError("the room is encrypted; name one that is not", final=True)
    # Without `m.mentions`, a name in a title notifies its bearer. The server drops a repeated id.
    event = {"msgtype": "m.text", "body": post.text, "m.mentions": {}}
    await session.request("PUT", f"{room}/send/m.room.message/{post.id}", event)


async def _homeserver(session: Session, address: Address) -> str:
    """A domain can delegate to a homeserver elsewhere."""
    domain = origin(address)
    if not address.secure:
        return domain
    url = f"{domain}/.well-known/matrix/client"
    found = await session.request("GET", url, missing_ok=True, follow=True)
    server = str(found.get("m.homeserver", {}).get("base_url", domain))
    if not server.startswith("https://"):
        raise SendError("the domain names a homeserver without HTTPS")
    return server.rstrip("/")


def _for_bridge(address: Address, text: str) -> tuple[str, dict[str, Any]]:
    name, token = address.user or SENDER_NAME, address.password
    if address.mode == "hookshot":
        return f"{origin(address)}/webhook/{token}", {"username": name, "text": text}
    server = "https://webhooks.t2bot.io" if address.mode == "t2bot" else origin(address)
    url = f"{server}/api/v1/matrix/hook/{token}"
    if address.mode == "slack":
        return url, {"username": name, "attachments": [{"text": html.escape(text, quote=False)}]}
    return url, {"displayName": name, "format": "plain", "text": text}
