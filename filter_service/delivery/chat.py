"""Chat and push services, through Apprise."""

import asyncio
import re
from typing import Any
from urllib.parse import unquote

from filter_service.delivery.excerpts import one_line
from filter_service.delivery.message import TEST_TEXT, Message, SendError
from filter_service.delivery.stories import Story, by_profile
from filter_service.errors import InputError, MissingExtraError
from filter_service.outgoing import Client, refuse_private
from filter_service.settings import Settings

SERVICES = {
    "discord": "Discord",
    "gchat": "Google Chat",
    "gotify": "Gotify",
    "matrix": "Matrix",
    "mmost": "Mattermost",
    "ntfy": "ntfy",
    "pover": "Pushover",
    "rocket": "Rocket.Chat",
    "slack": "Slack",
    "tgram": "Telegram",
    "workflow": "Microsoft Teams",
    "zulip": "Zulip",
}
"""By Apprise's scheme. Its other plugins act on this machine, or send without `requests`."""

OPTIONS = {
    *("api-version", "auth", "botname", "channel", "key", "mode", "priority", "sig", "silent"),
    *("sound", "sp", "sv", "thread", "to", "token", "topic"),
}
"""Others read files, attach URLs, or report a failure as a success."""

LONGEST = 8000
_MARKUP = re.compile(r"@(?=\S)|<(?=\S)|\](?=[(\[:])")


def check(address: str, settings: Settings) -> None:
    if host := _own_host(_load(address)[0]):
        refuse_private(host, settings.allowed_networks)


def shown(address: str) -> str:
    """The service and the address's last signs: most of the rest is a password."""
    try:
        service = _load(address)[0]
    except InputError:
        return "chat"
    where = f" at {host}" if (host := _own_host(service)) else ""
    return f"{SERVICES[_scheme(service)]}{where} (…{address.partition('?')[0][-3:]})"


async def send(message: Message, settings: Settings, client: Client) -> None:
    try:
        services = await asyncio.to_thread(_load, message.destination.definition.address)
    except InputError as error:
        raise SendError(str(error)) from error
    from filter_service.delivery.detour import Detour

    title = _inert(one_line(message.summary if message.stories else message.subject, 60))
    room = min(services[0].body_maxlen, LONGEST) - len(title.encode()) - 10
    # Apprise escapes text for the services that know only Markdown, and so breaks every link.
    markup = "markdown" if services[0].notify_format == "markdown" else "text"
    detour = Detour(client, settings.delivery_timeout_seconds)
    body = text(message, room)
    if not await detour.run(lambda: services.notify(body, title, body_format=markup)):
        raise detour.error or SendError("the service did not take the message; check the address")


def text(message: Message, room: int) -> str:
    """At most `room` bytes. Stories that do not fit are counted, and linked to."""
    if message.notices:
        lines = (_inert(f"{notice.subject}\n{notice.text}") for notice in message.notices)
        whole = "\n\n".join(lines).encode()
        rest = f"…\nSee all: {message.links.base}/destinations"
        cut = whole[: room - len(rest.encode())].decode(errors="ignore") + rest
        return whole.decode() if len(whole) <= room else cut
    if not message.stories:
        return TEST_TEXT
    page = message.links.to("message", message.delivery.id)

    def listing(count: int, with_links: bool) -> str:
        blocks = [
            "\n".join([f"{_inert(name)}:", *(_line(story, with_links) for story in stories)])
            for name, stories in by_profile(message.stories[:count]).items()
        ]
        more = len(message.stories) - count
        ending = f"And {more:,} more. See all and vote: {page}" if more else f"Vote: {page}"
        return "\n\n".join([*blocks, ending])

    # All with links if they fit, else all as bare titles, else the best with links.
    total = len(message.stories)
    choices = [(total, True), (total, False), *((n, True) for n in range(min(total, 60), 0, -1))]
    fitting = (body for choice in choices if len((body := listing(*choice)).encode()) <= room)
    return next(fitting, f"See all and vote: {page}")


def _line(story: Story, with_link: bool) -> str:
    also = f" (also {', '.join(story.profiles[1:])})" if len(story.profiles) > 1 else ""
    line = _inert(f"• {story.title}{also}")
    if with_link and story.url:
        line += "\n" + re.sub(r"[<>\[\]@]", lambda sign: f"%{ord(sign[0]):02X}", story.url)
    return line


def _inert(outside: str) -> str:
    """A zero-width space keeps outside text from becoming a mention or a disguised link."""
    return _MARKUP.sub("\\g<0>\u200b", outside)


def _load(address: str) -> Any:
    try:
        import apprise
    except ImportError:
        raise MissingExtraError("chat", "chat") from None
    scheme = address.partition("://")[0].lower()
    options = re.findall(r"[?&;]([^=&;?]*)=", address)
    if refused := [key for key in options if unquote(key).lower() not in OPTIONS]:
        raise InputError(f"the option {refused[0][:40]!r} is not allowed in a chat address")
    # https stands for the webhook URLs that Slack, Discord and others hand out.
    if {scheme, scheme.removesuffix("s")} & {*SERVICES, "https"} and address.count("://") == 1:
        asset = apprise.AppriseAsset(
            app_id="filter-service",
            app_desc="filter-service",
            image_url_mask="",
            image_url_logo="",
            http_redirects=False,
            allow_path="",
            allow_url="",
        )
        services = apprise.Apprise(asset=asset)
        if services.add(address) and len(services) == 1 and _scheme(services[0]) in SERVICES:
            return services
    raise InputError(f"give one Apprise URL for one of: {', '.join(sorted(SERVICES.values()))}")


def _own_host(service: Any) -> str | None:
    """The server of a service that people host themselves. Elsewhere `host` can be a token."""
    hosted = _scheme(service) in ("gotify", "matrix", "mmost", "ntfy", "rocket")
    elsewhere = getattr(service, "mode", None) in ("cloud", "t2bot")
    return str(service.host).strip("[]") if hosted and not elsewhere else None


def _scheme(service: Any) -> str:
    return str(service.url(privacy=True)).partition("://")[0].removesuffix("s")
