"""The requests that post a message to each chat service.

Apprise parses the address into a plugin object, whose attributes are read here. It cannot do the
sending: it calls `requests` directly, with no way to keep it off private addresses.
"""

import base64
import html
import re
import uuid
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, urlencode

import orjson

from filter_service.delivery.message import SendError
from filter_service.outgoing import Client, RequestError

T = TypeVar("T")

SENDER_NAME = "filter-service"
NO_CHANNEL = "the address names no valid channel"
NO_LOGIN = "the service did not accept the login"


@dataclass
class Session:
    """The requests of one message. `headers` go with each of them."""

    client: Client
    timeout: float
    headers: dict[str, str] = field(default_factory=dict)

    async def request(
        self,
        method: str,
        url: str,
        json: Mapping[str, Any] | None = None,
        *,
        form: Mapping[str, Any] | None = None,
        missing_ok: bool = False,
    ) -> dict[str, Any]:
        """The answer's JSON object, or an empty one. Fields that are None are not sent."""
        headers, content = self.headers, None
        if json is not None:
            headers = headers | {"content-type": "application/json; charset=utf-8"}
            content = orjson.dumps(_without_none(json))
        elif form is not None:
            headers = headers | {"content-type": "application/x-www-form-urlencoded"}
            content = urlencode(_without_none(form)).encode()
        response = await self.client.request(
            method, url, headers=headers, content=content, timeout=self.timeout, max_bytes=1_000_000
        )
        if response.status == 404 and missing_ok:
            return {}
        if not response.ok:
            raise SendError.of(response)
        with suppress(orjson.JSONDecodeError):
            if isinstance(answer := orjson.loads(response.body), dict):
                return answer
        return {}

    def use_token(self, token: str) -> None:
        self.headers["authorization"] = f"Bearer {token}"

    def use_password(self, user: str, password: str) -> None:
        pair = base64.b64encode(f"{user}:{password}".encode()).decode()
        self.headers["authorization"] = f"Basic {pair}"

    async def log_out(self, url: str) -> None:
        """A failure is ignored, since a retry would repeat the message."""
        with suppress(RequestError):
            await self.client.request("POST", url, headers=self.headers, content=b"", timeout=2)


async def discord(session: Session, address: Any, title: str, body: str) -> None:
    query = urlencode(_without_none({"wait": "true", "thread_id": address.thread_id or None}))
    url = f"https://discord.com/api/webhooks/{address.webhook_id}/{address.webhook_token}?{query}"
    payload: dict[str, Any] = {
        "content": f"{title}\n{body}",
        "username": address.user or None,
        "allowed_mentions": {"parse": []},
    }
    await session.request("POST", url, payload)


async def google_chat(session: Session, address: Any, title: str, body: str) -> None:
    query = {"key": address.webhook_key, "token": address.webhook_token}
    payload: dict[str, Any] = {"text": f"*{title}*\n{body}"}
    if address.thread_key:
        query["messageReplyOption"] = "REPLY_MESSAGE_FALLBACK_TO_NEW_THREAD"
        payload["thread"] = {"thread_key": address.thread_key}
    url = f"https://chat.googleapis.com/v1/spaces/{address.workspace}/messages?{urlencode(query)}"
    await session.request("POST", url, payload)


async def gotify(session: Session, address: Any, title: str, body: str) -> None:
    session.headers["x-gotify-key"] = address.token
    payload = {"title": title, "message": body, "priority": address.priority}
    await session.request("POST", f"{_origin(address)}{quote(address.fullpath)}message", payload)


async def matrix(session: Session, address: Any, title: str, body: str) -> None:
    text = f"{title}\n{body}"
    if address.mode != "off":
        await session.request("POST", *_matrix_webhook(address, text))
        return
    api = f"{await _matrix_server(session, address)}/_matrix/client/v3"
    token = _required(address.password, "the address needs an access token or a password")
    if address.user:
        user = {"type": "m.id.user", "user": address.user}
        login = {"type": "m.login.password", "identifier": user, "password": address.password}
        answer = await session.request("POST", f"{api}/login", login)
        token = _required(answer.get("access_token"), NO_LOGIN)
    session.use_token(token)
    try:
        for room_id in await _matrix_rooms(session, address, api):
            room = f"{api}/rooms/{quote(room_id)}"
            state = await session.request("GET", f"{room}/state/m.room.encryption", missing_ok=True)
            if "algorithm" in state:
                raise SendError("the room is encrypted; name one that is not", final=True)
            url = f"{room}/send/m.room.message/{uuid.uuid4().hex}"
            await session.request("PUT", url, {"msgtype": "m.text", "body": text})
    finally:
        if address.user:
            await session.log_out(f"{api}/logout")


def _matrix_webhook(address: Any, text: str) -> tuple[str, dict[str, Any]]:
    """The URL and payload for a bridge that takes webhooks."""
    name, token = address.user or SENDER_NAME, address.password
    if address.mode == "hookshot":
        return f"{_origin(address)}/webhook/{token}", {"username": name, "text": text}
    origin = "https://webhooks.t2bot.io" if address.mode == "t2bot" else _origin(address)
    url = f"{origin}/api/v1/matrix/hook/{token}"
    if address.mode == "slack":
        return url, {"username": name, "attachments": [{"text": html.escape(text, quote=False)}]}
    return url, {"displayName": name, "format": "plain", "text": text}


async def _matrix_server(session: Session, address: Any) -> str:
    """A domain can delegate to a homeserver elsewhere."""
    origin = _origin(address)
    if not address.secure:
        return origin
    found = await session.request("GET", f"{origin}/.well-known/matrix/client", missing_ok=True)
    server = str(found.get("m.homeserver", {}).get("base_url", origin))
    if not server.startswith("https://"):
        raise SendError("the domain names a homeserver without HTTPS")
    return server.rstrip("/")


async def _matrix_rooms(session: Session, address: Any, api: str) -> list[str]:
    """The ids of the rooms and direct chats that the address names, or else of all joined rooms."""
    if not address.rooms and not address.users:
        joined = await session.request("GET", f"{api}/joined_rooms")
        return list(_required(joined.get("joined_rooms"), NO_CHANNEL))
    account = await session.request("GET", f"{api}/account/whoami")
    me = str(_required(account.get("user_id"), NO_LOGIN))

    def qualified(name: str) -> str:
        name = name if name.startswith(("!", "#", "@")) else f"#{name}"
        return str(name) if ":" in name else f"{name}:{me.partition(':')[2]}"

    rooms = [qualified(room) for room in address.rooms]
    for user in map(qualified, address.users):
        url = f"{api}/user/{quote(me)}/account_data/m.direct"
        direct = await session.request("GET", url, missing_ok=True)
        if not direct.get(user):
            invitation = {"is_direct": True, "preset": "trusted_private_chat", "invite": [user]}
            created = await session.request("POST", f"{api}/createRoom", invitation)
            direct[user] = [_required(created.get("room_id"), NO_CHANNEL)]
            await session.request("PUT", url, direct)
        rooms.append(direct[user][0])
    joins = [await session.request("POST", f"{api}/join/{quote(room)}", {}) for room in rooms]
    return [_required(join.get("room_id"), NO_CHANNEL) for join in joins]


async def mattermost(session: Session, address: Any, title: str, body: str) -> None:
    server, text = _origin(address) + quote(address.fullpath.rstrip("/")), f"{title}\n{body}"
    if address.mode == "webhook" and "to=" not in address.url():
        targets = [("#", None)]  # the webhook's own channel
    else:
        targets = _required(address.targets, NO_CHANNEL)
    for prefix, channel in targets:
        if address.mode == "webhook":
            payload = {"text": text, "username": address.user or SENDER_NAME, "channel": channel}
            await session.request("POST", f"{server}/hooks/{address.token}", payload)
            continue
        session.use_token(address.token)
        if prefix == "#":
            url = f"{server}/api/v4/teams/name/{quote(address.user)}/channels/name/{channel}"
            channel = _required((await session.request("GET", url)).get("id"), NO_CHANNEL)
        payload = {"channel_id": channel, "message": text}
        await session.request("POST", f"{server}/api/v4/posts", payload)


async def ntfy(session: Session, address: Any, title: str, body: str) -> None:
    if address.auth == "token":
        session.use_token(_required(address.token, "the address needs a token"))
    elif address.request_auth:
        session.use_password(*address.request_auth)
    if address.priority != "default":
        session.headers["x-priority"] = address.priority
    url = "https://ntfy.sh" if address.mode == "cloud" else _origin(address)
    for topic in _required(address.topics, NO_CHANNEL):
        await session.request("POST", url, {"topic": topic, "title": title, "message": body})


async def pushover(session: Session, address: Any, title: str, body: str) -> None:
    form = {"token": address.token, "title": title, "message": body}
    form |= {"priority": address.priority, "sound": address.sound}
    if address.priority == 2:  # an emergency repeats until it is acknowledged
        form |= {"retry": address.interval, "expire": address.expire}
    recipients = [{"user": group} for group in address.groups]
    if address.devices:
        recipients.append({"user": address.user_key, "device": ",".join(address.devices)})
    for recipient in _required(recipients, NO_CHANNEL):
        url = "https://api.pushover.net/1/messages.json"
        await session.request("POST", url, form=form | recipient)


async def rocket_chat(session: Session, address: Any, title: str, body: str) -> None:
    server, payload = _origin(address), {"text": f"*{title}*\n{body}"}
    names = [f"@{user}" for user in address.users] + [f"#{name}" for name in address.channels]
    if address.mode == "webhook":
        for channel in names + address.rooms or [None]:
            url = f"{server}/hooks/{address.webhook}"
            await session.request("POST", url, payload | {"channel": channel})
        return
    user, token = address.user, address.password
    if address.mode == "basic":
        login = {"username": address.user, "password": address.password}
        account = (await session.request("POST", f"{server}/api/v1/login", login)).get("data", {})
        user, token = account.get("userId"), _required(account.get("authToken"), NO_LOGIN)
    session.headers |= {"x-user-id": user, "x-auth-token": token}
    targets = [{"channel": name} for name in names] + [{"roomId": room} for room in address.rooms]
    try:
        for target in _required(targets, NO_CHANNEL):
            await session.request("POST", f"{server}/api/v1/chat.postMessage", payload | target)
    finally:
        if address.mode == "basic":
            await session.log_out(f"{server}/api/v1/logout")


async def slack(session: Session, address: Any, title: str, body: str) -> None:
    title, body = html.escape(title, quote=False), html.escape(body, quote=False)
    if address.mode in ("workflow", "trigger"):
        url = f"https://hooks.slack.com/{address.mode}s/{'/'.join(address.workflow_path)}"
        await session.request("POST", url, {"text": f"{title}: {body}"})
        return
    if address.mode == "bot":
        session.use_token(address.access_token)
        url = "https://slack.com/api/chat.postMessage"
    else:
        host = "hooks.slack-gov.com" if address.mode == "gov-hook" else "hooks.slack.com"
        url = f"https://{host}/services/{address.token_a}/{address.token_b}/{address.token_c}"
    attachment = {"fallback": title, "title": title, "text": body}
    payload = {"username": address.user or None, "attachments": [attachment]}
    for target in address.channels:
        channel = await _slack_channel(session, target) if target else {}
        answer = await session.request("POST", url, payload | channel)
        if address.mode == "bot" and not answer.get("ok"):  # the Web API refuses with status 200
            raise SendError(f"Slack refused the message: {answer.get('error')}")


async def _slack_channel(session: Session, target: str) -> dict[str, Any]:
    """A target is an e-mail address, or `#name`, `@user` or `+id` with an optional `:thread`."""
    if "@" in target[1:]:
        url = f"https://slack.com/api/users.lookupByEmail?{urlencode({'email': target})}"
        user = (await session.request("GET", url)).get("user", {})
        return {"channel": _required(user.get("id"), NO_CHANNEL)}
    name, _, thread = target.partition(":")
    channel = name.removeprefix("+") if name.startswith(("#", "@", "+")) else f"#{name}"
    return {"channel": channel, "thread_ts": thread or None}


async def teams(session: Session, address: Any, title: str, body: str) -> None:
    path = "/powerautomate/automations/direct" if address.power_automate else ""
    if path and address.routing_id:
        path += f"/cu/{address.routing_id}"
    path += f"/workflows/{address.workflow}/triggers/manual/paths/invoke"
    query = {"api-version": address.api_version, "sp": "/triggers/manual/run", "sv": "1.0"}
    url = f"https://{_authority(address)}{path}?{urlencode(query | {'sig': address.signature})}"
    blocks = [
        {"type": "TextBlock", "text": title, "weight": "Bolder", "size": "Large"},
        # Teams reads a single line break as a space.
        {"type": "TextBlock", "text": re.sub("\n+", "\n\n", body), "wrap": True},
    ]
    card = {"type": "AdaptiveCard", "version": "1.4", "body": blocks, "msteams": {"width": "full"}}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    await session.request("POST", url, {"type": "message", "attachments": [attachment]})


async def telegram(session: Session, address: Any, title: str, body: str) -> None:
    api, chats = f"https://api.telegram.org/bot{address.bot_token}", address.targets
    if not chats and address.detect_owner:  # the first person who wrote to the bot
        updates = (await session.request("GET", f"{api}/getUpdates")).get("result", [])
        senders = (update.get("message", {}).get("from") for update in updates)
        chats = [(sender["id"], address.topic) for sender in senders if sender][:1]
    payload = {
        "text": f"<b>{html.escape(title, quote=False)}</b>\n{html.escape(body, quote=False)}",
        "parse_mode": "HTML",
        "disable_notification": address.silent,
        "disable_web_page_preview": True,
    }
    for chat, topic in _required(chats, NO_CHANNEL):
        target = {"chat_id": chat, "message_thread_id": topic or None}
        await session.request("POST", f"{api}/sendMessage", payload | target)


async def zulip(session: Session, address: Any, title: str, body: str) -> None:
    host = f"{address.organization}.{address.hostname}"
    session.use_password(f"{address.botname}-bot@{host}", address.token)
    for target in address.targets:
        kind = "private" if re.fullmatch(r"\S+@\S+\.\S+", target) else "stream"
        form = {"type": kind, "to": target, "topic": title[:60], "content": body}
        await session.request("POST", f"https://{host}/api/v1/messages", form=form)


class ChatApi(NamedTuple):
    name: str
    post: Callable[[Session, Any, str, str], Awaitable[None]]
    self_hosted: bool = False


APIS = {
    "discord": ChatApi("Discord", discord),
    "gchat": ChatApi("Google Chat", google_chat),
    "gotify": ChatApi("Gotify", gotify, self_hosted=True),
    "matrix": ChatApi("Matrix", matrix, self_hosted=True),
    "mmost": ChatApi("Mattermost", mattermost, self_hosted=True),
    "ntfy": ChatApi("ntfy", ntfy, self_hosted=True),
    "pover": ChatApi("Pushover", pushover),
    "rocket": ChatApi("Rocket.Chat", rocket_chat, self_hosted=True),
    "slack": ChatApi("Slack", slack),
    "tgram": ChatApi("Telegram", telegram),
    "workflow": ChatApi("Microsoft Teams", teams),
    "zulip": ChatApi("Zulip", zulip),
}
"""By Apprise's scheme."""


def _origin(address: Any) -> str:
    return f"{'https' if address.secure else 'http'}://{_authority(address)}"


def _authority(address: Any) -> str:
    return f"{address.host}:{address.port}" if address.port else str(address.host)


def _required(value: T | None, cause: str) -> T:
    if not value:
        raise SendError(cause)
    return value


def _without_none(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
