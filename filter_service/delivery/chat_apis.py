"""For each chat service, the channels that an address names and the requests that post to one.

Apprise only parses the address. It sends with `requests`, which cannot be kept off private
addresses.
"""

import html
import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from filter_service.delivery import matrix
from filter_service.delivery.chat_session import (
    SENDER_NAME,
    Address,
    Post,
    Session,
    authority,
    field_of,
    origin,
)
from filter_service.delivery.message import SendError
from filter_service.errors import InputError

Fields = dict[str, Any]


async def discord(session: Session, address: Address, _: None, post: Post) -> None:
    url = f"https://discord.com/api/webhooks/{address.webhook_id}/{address.webhook_token}?wait=true"
    if address.thread_id:
        url += f"&thread_id={quote(address.thread_id)}"
    payload: Fields = {"content": post.text, "username": address.user or None}
    await session.request("POST", url, payload | {"allowed_mentions": {"parse": []}})


async def google_chat(session: Session, address: Address, _: None, post: Post) -> None:
    query = {"key": address.webhook_key, "token": address.webhook_token}
    payload: Fields = {"text": f"*{post.title}*\n{post.body}"}
    if address.thread_key:
        query["messageReplyOption"] = "REPLY_MESSAGE_FALLBACK_TO_NEW_THREAD"
        payload["thread"] = {"thread_key": address.thread_key}
    url = f"https://chat.googleapis.com/v1/spaces/{address.workspace}/messages?{urlencode(query)}"
    await session.request("POST", url, payload)


async def gotify(session: Session, address: Address, _: None, post: Post) -> None:
    session.headers["x-gotify-key"] = address.token
    payload = {"title": post.title, "message": post.body, "priority": address.priority}
    await session.request("POST", f"{origin(address)}{quote(address.fullpath)}message", payload)


def mattermost_channels(address: Address) -> list[tuple[str, str | None]]:
    """Each is "#" and a name, or else an id. Apprise keeps an invalid one only in the URL."""
    if address.mode == "webhook" and "to=" not in address.url():
        return [("#", None)]  # the webhook's own channel
    return list(address.targets)


async def mattermost(
    session: Session, address: Address, channel: tuple[str, str | None], post: Post
) -> None:
    server, (prefix, name) = origin(address) + quote(address.fullpath.rstrip("/")), channel
    if address.mode == "webhook":
        payload = {"text": post.text, "username": address.user or SENDER_NAME, "channel": name}
        await session.request("POST", f"{server}/hooks/{address.token}", payload)
        return
    session.use_token(address.token)
    if prefix == "#":
        url = f"{server}/api/v4/teams/name/{quote(address.user)}/channels/name/{name}"
        name = field_of(await session.request("GET", url), "id")
    payload = {"channel_id": name, "message": post.text}
    await session.request("POST", f"{server}/api/v4/posts", payload)


def ntfy_topics(address: Address) -> list[str]:
    if address.auth == "token" and not address.token:
        raise InputError("the address needs a token")
    return list(address.topics)


async def ntfy(session: Session, address: Address, topic: str, post: Post) -> None:
    if address.auth == "token":
        session.use_token(address.token)
    elif address.request_auth:
        session.use_password(*address.request_auth)
    if address.priority != "default":
        session.headers["x-priority"] = address.priority
    url = "https://ntfy.sh" if address.mode == "cloud" else origin(address)
    await session.request("POST", url, {"topic": topic, "title": post.title, "message": post.body})


def pushover_recipients(address: Address) -> list[Fields]:
    recipients = [{"user": group} for group in address.groups]
    if address.devices:
        named = ",".join(device for device in address.devices if device != "ALL_DEVICES")
        recipients.append({"user": address.user_key, "device": named or None})
    return recipients


async def pushover(session: Session, address: Address, recipient: Fields, post: Post) -> None:
    form = recipient | {"token": address.token, "title": post.title, "message": post.body}
    form |= {"priority": address.priority, "sound": address.sound}
    if address.priority == 2:  # an emergency repeats until it is acknowledged
        form |= {"retry": address.interval, "expire": address.expire}
    await session.request("POST", "https://api.pushover.net/1/messages.json", form=form)


def rocket_chat_channels(address: Address) -> list[Fields]:
    names = [f"@{user}" for user in address.users] + [f"#{name}" for name in address.channels]
    if address.mode != "webhook":
        return [{"channel": name} for name in names] + [{"roomId": room} for room in address.rooms]
    if names or address.rooms or (address.fullpath or "").strip("/"):
        return [{"channel": name} for name in names + address.rooms]
    return [{}]  # the webhook's own channel


async def rocket_chat(session: Session, address: Address, channel: Fields, post: Post) -> None:
    server, payload = origin(address), channel | {"text": f"*{post.title}*\n{post.body}"}
    if address.mode == "webhook":
        await session.request("POST", f"{server}/hooks/{address.webhook}", payload)
        return
    user, token, logs_in = address.user, address.password, address.mode == "basic"
    if logs_in:
        login = {"username": address.user, "password": address.password}
        account = field_of(await session.request("POST", f"{server}/api/v1/login", login), "data")
        user, token = field_of(account, "userId"), field_of(account, "authToken")
    session.headers |= {"x-user-id": user, "x-auth-token": token}
    try:
        await session.request("POST", f"{server}/api/v1/chat.postMessage", payload)
    finally:
        if logs_in:
            await session.log_out(f"{server}/api/v1/logout")


def slack_channels(address: Address) -> list[str | None]:
    if address.mode != "bot" and any(_is_email(name or "") for name in address.channels):
        raise InputError("only a Slack bot can write to an e-mail address")
    return list(address.channels) or [None]


async def slack(session: Session, address: Address, channel: str | None, post: Post) -> None:
    title, body = html.escape(post.title, quote=False), html.escape(post.body, quote=False)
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
    payload |= await _slack_channel(session, channel) if channel else {}
    answer = await session.request("POST", url, payload)
    if address.mode == "bot":
        _require_slack_ok(answer)


async def _slack_channel(session: Session, target: str) -> Fields:
    """A target is an e-mail address, or `#name`, `@user` or `+id` with an optional `:thread`."""
    if _is_email(target):
        url = f"https://slack.com/api/users.lookupByEmail?{urlencode({'email': target})}"
        _require_slack_ok(answer := await session.request("GET", url))
        return {"channel": answer["user"]["id"]}
    name, _, thread = target.partition(":")
    channel = name.removeprefix("+") if name.startswith(("#", "@", "+")) else f"#{name}"
    return {"channel": channel, "thread_ts": thread or None}


def _require_slack_ok(answer: Fields) -> None:
    """Slack's Web API refuses with status 200."""
    if not answer.get("ok"):
        raise SendError(f"Slack refused the message: {answer.get('error')}")


async def teams(session: Session, address: Address, _: None, post: Post) -> None:
    path = "/powerautomate/automations/direct" if address.power_automate else ""
    if path and address.routing_id:
        path += f"/cu/{address.routing_id}"
    path += f"/workflows/{address.workflow}/triggers/manual/paths/invoke"
    query = {"api-version": address.api_version, "sp": "/triggers/manual/run", "sv": "1.0"}
    query["sig"] = address.signature
    url = f"https://{authority(address.host, address.port)}{path}?{urlencode(query)}"
    # A card's text is Markdown: a single line break is a space, and a bare URL is no link.
    body = re.sub(r"https?://[^\s()\[\]]+$", r"[\g<0>](\g<0>)", post.body, flags=re.MULTILINE)
    blocks = [
        {
            "type": "TextBlock",
            "text": post.title,
            "wrap": True,
            "weight": "Bolder",
            "size": "Large",
        },
        {"type": "TextBlock", "text": re.sub("\n+", "\n\n", body), "wrap": True},
    ]
    card = {"type": "AdaptiveCard", "version": "1.4", "body": blocks, "msteams": {"width": "full"}}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    await session.request("POST", url, {"type": "message", "attachments": [attachment]})


async def telegram(
    session: Session, address: Address, chat: tuple[int | str, int | None], post: Post
) -> None:
    title, body = html.escape(post.title, quote=False), html.escape(post.body, quote=False)
    payload = {
        "chat_id": chat[0],
        "message_thread_id": chat[1] or None,
        "text": f"<b>{title}</b>\n{body}",
        "parse_mode": "HTML",
        "disable_notification": address.silent,
        "link_preview_options": {"is_disabled": True},
    }
    url = f"https://api.telegram.org/bot{address.bot_token}/sendMessage"
    await session.request("POST", url, payload)


async def zulip(session: Session, address: Address, target: str, post: Post) -> None:
    host = f"{address.organization}.{address.hostname}"
    session.use_password(f"{address.botname}-bot@{host}", address.token)
    kind = "private" if _is_email(target) else "stream"
    form = {"type": kind, "to": target, "topic": post.title[:60], "content": post.body}
    url = f"https://{authority(host, address.port)}/api/v1/messages"
    await session.request("POST", url, form=form)


def _is_email(target: str) -> bool:
    return "@" in target[1:]


class ChatApi(NamedTuple):
    name: str
    send: Callable[[Session, Address, Any, Post], Awaitable[None]]
    options: str
    """Those that `send` honours. Some others make Apprise read a file while it parses."""
    channels: Callable[[Address], Sequence[Any]] = lambda _: [None]
    self_hosted: bool = False


APIS = {
    "discord": ChatApi("Discord", discord, "botname thread thread_id"),
    "gchat": ChatApi("Google Chat", google_chat, "key thread threadkey token"),
    "gotify": ChatApi("Gotify", gotify, "priority", self_hosted=True),
    "matrix": ChatApi("Matrix", matrix.send, "mode to token", matrix.rooms, self_hosted=True),
    "mmost": ChatApi(
        "Mattermost", mattermost, "botname channel mode to", mattermost_channels, self_hosted=True
    ),
    "ntfy": ChatApi("ntfy", ntfy, "auth mode priority to token", ntfy_topics, self_hosted=True),
    "pover": ChatApi("Pushover", pushover, "priority sound to", pushover_recipients),
    "rocket": ChatApi(
        "Rocket.Chat", rocket_chat, "mode to", rocket_chat_channels, self_hosted=True
    ),
    "slack": ChatApi("Slack", slack, "mode to token", slack_channels),
    "tgram": ChatApi("Telegram", telegram, "silent thread to topic", lambda at: at.targets),
    "workflow": ChatApi("Microsoft Teams", teams, "api-version sig sp sv"),
    "zulip": ChatApi("Zulip", zulip, "to token", lambda at: at.targets),
}
"""By Apprise's scheme."""
