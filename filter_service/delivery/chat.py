"""Chat and push services: their addresses, which are Apprise URLs, and the text of a message."""

import asyncio
import re
from typing import Any
from urllib.parse import unquote

from filter_service.delivery.chat_apis import APIS, Session
from filter_service.delivery.message import TEST_TEXT, Message, SendError
from filter_service.delivery.stories import SentStory, by_profile
from filter_service.errors import InputError, MissingExtraError
from filter_service.inbox.excerpts import one_line
from filter_service.outgoing import Client, RequestError, refuse_private
from filter_service.settings import Settings

SERVICES = {scheme: api.name for scheme, api in APIS.items()}

OPTIONS = {
    *("api-version", "auth", "botname", "channel", "key", "mode", "priority", "sig", "silent"),
    *("sound", "sp", "sv", "thread", "thread_id", "to", "token", "topic"),
}
"""The options that the senders honour. Some others make Apprise read a file while it parses."""

MAX_MESSAGE_BYTES = 8000
_MARKUP = re.compile(r"@(?=\S)|<(?=\S)|\](?=[(\[:])")


def check(address: str, settings: Settings) -> None:
    if host := _own_host(_parse(address)):
        refuse_private(host, settings.allowed_networks)


def shown(address: str) -> str:
    """Show the service and the address's last characters, since most of the rest is a password."""
    try:
        service = _parse(address)
    except InputError:
        return "chat"
    where = f" at {host}" if (host := _own_host(service)) else ""
    return f"{SERVICES[_scheme(service)]}{where} (…{address.partition('?')[0][-3:]})"


async def send(message: Message, settings: Settings, client: Client) -> None:
    timeout = settings.delivery_timeout_seconds
    title = _escape(one_line(message.summary if message.stories else message.subject, 60))
    try:
        # In a thread, because Apprise imports all its plugins on first use.
        service = await asyncio.to_thread(_parse, message.destination.definition.address)
        max_bytes = min(service.body_maxlen, MAX_MESSAGE_BYTES) - len(title.encode()) - 10
        body = text(message, max_bytes)
        async with asyncio.timeout(timeout):
            await APIS[_scheme(service)].post(Session(client, timeout), service, title, body)
    except (InputError, RequestError) as error:
        raise SendError(str(error)) from error
    except TimeoutError as error:
        raise SendError(f"no complete answer within {timeout:g} seconds") from error


def text(message: Message, max_bytes: int) -> str:
    """Write the body within `max_bytes`. Stories that do not fit are counted and linked to."""
    if message.notices:
        lines = (_escape(f"{notice.subject}\n{notice.text}") for notice in message.notices)
        whole = "\n\n".join(lines).encode()
        ending = f"…\nSee all: {message.page}"
        cut = whole[: max_bytes - len(ending.encode())].decode(errors="ignore") + ending
        return whole.decode() if len(whole) <= max_bytes else cut
    if not message.stories:
        return TEST_TEXT
    page = message.page

    def listing(count: int, with_links: bool) -> str:
        blocks = [
            "\n".join([f"{_escape(name)}:", *(_line(story, with_links) for story in stories)])
            for name, stories in by_profile(message.stories[:count]).items()
        ]
        more = len(message.stories) - count
        ending = f"And {more:,} more. See all and vote: {page}" if more else f"Vote: {page}"
        return "\n\n".join([*blocks, ending])

    # All with links if they fit, else all as bare titles, else the best with links.
    total = len(message.stories)
    choices = [(total, True), (total, False), *((n, True) for n in range(min(total, 60), 0, -1))]
    fitting = (body for choice in choices if len((body := listing(*choice)).encode()) <= max_bytes)
    return next(fitting, f"See all and vote: {page}")


def _line(story: SentStory, with_link: bool) -> str:
    also = f" (also {story.others})" if story.others else ""
    line = _escape(f"• {story.title}{also}")
    if with_link and story.url:
        line += "\n" + re.sub(r"[<>\[\]@]", lambda match: f"%{ord(match[0]):02X}", story.url)
    return line


def _escape(outside: str) -> str:
    """A zero-width space keeps outside text from becoming a mention or a disguised link."""
    return _MARKUP.sub("\\g<0>\u200b", outside)


def _parse(address: str) -> Any:
    """Apprise's plugin object for the address. It is only read, and never asked to send."""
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
        services = apprise.Apprise(asset=apprise.AppriseAsset(allow_path="", allow_url=""))
        services.add(re.sub(r"(?<=[?&])thread_id=", "thread=", address))  # Discord's own spelling
        if len(services) == 1 and _scheme(services[0]) in SERVICES:
            if getattr(services[0], "encryption_key", None):
                raise InputError("Pushover's encryption is not supported; remove the option 'key'")
            return services[0]
    raise InputError(f"give one Apprise URL for one of: {', '.join(sorted(SERVICES.values()))}")


def _own_host(service: Any) -> str | None:
    """The server of a service that people host themselves. Elsewhere `host` can be a token."""
    hosted = APIS[_scheme(service)].self_hosted
    elsewhere = getattr(service, "mode", None) in ("cloud", "t2bot")
    return str(service.host).strip("[]") if hosted and not elsewhere else None


def _scheme(service: Any) -> str:
    return str(service.url(privacy=True)).partition("://")[0].removesuffix("s")
