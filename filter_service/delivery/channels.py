"""The one place that tells the kinds of destination apart when checking, showing and sending."""

import logging
from typing import NamedTuple

from filter_service.delivery import chat, mail, smtp, webhook
from filter_service.delivery.message import Message, Send, SendError
from filter_service.errors import InputError, MissingExtraError
from filter_service.model.destination import Delivery, Destination
from filter_service.outgoing import Client, RequestError, parse_url
from filter_service.settings import Settings

log = logging.getLogger(__name__)

_PREPARE = {"email": mail.prepare, "webhook": webhook.prepare, "chat": chat.prepare}


class Prepared(NamedTuple):
    """A message as it goes over the wire, which takes far less memory than its content."""

    delivery: Delivery
    stories: list[int]
    send: Send | SendError


def check(destination: Destination, settings: Settings) -> None:
    """Refuse an address that could never work, with an InputError."""
    if destination.kind == "email":
        smtp.ascii_address(destination.address)
    elif destination.kind == "webhook":
        webhook.check(destination.address, settings)
    elif destination.kind == "chat":
        chat.check(destination.address, settings)


def refusal(destination: Destination) -> str | None:
    """Return why an address that an earlier release accepted cannot be used."""
    try:
        if destination.kind == "email":
            smtp.ascii_address(destination.address)
        elif destination.kind == "chat":
            chat.read(destination.address)
    except InputError as error:
        return str(error)
    return None


def shown_address(destination: Destination) -> str:
    if destination.kind == "webhook":
        url = parse_url(destination.address)
        return str(url.copy_with(userinfo=b"...")) if url.userinfo else destination.address
    return chat.shown(destination.address) if destination.kind == "chat" else destination.address


def short_name(destination: Destination) -> str:
    """Name a destination in a notice, without a webhook's path, which is often its password."""
    if destination.kind == "webhook":
        return f"the webhook at {parse_url(destination.address).host}"
    return shown_address(destination)


def prepare(message: Message, settings: Settings) -> Prepared:
    """Write the message for its channel. This blocks."""
    stories = [each.story.number for each in message.stories]
    try:
        send = _PREPARE[message.destination.definition.kind](message, settings)
    except Exception as error:
        return Prepared(message.delivery, stories, _failure(message.delivery, error))
    return Prepared(message.delivery, stories, send)


async def send(message: Prepared, client: Client) -> SendError | None:
    """Make one attempt, and return the error if it failed."""
    if isinstance(message.send, SendError):
        return message.send
    try:
        await message.send(client)
    except Exception as error:
        return _failure(message.delivery, error)
    return None


def _failure(delivery: Delivery, error: Exception) -> SendError:
    """Any error is a failed attempt, so that one message cannot block those behind it."""
    if isinstance(error, SendError):
        return error
    if isinstance(error, RequestError | MissingExtraError):
        return SendError(str(error))
    if isinstance(error, InputError):
        return SendError(str(error), final=True)
    log.error("cannot send delivery %d", delivery.id, exc_info=error)
    return SendError("something went wrong; the server's log has the cause")
