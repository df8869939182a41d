"""The one place that tells the kinds of destination apart when checking, showing and sending."""

import logging

from filter_service.delivery import chat, mail, smtp, webhook
from filter_service.delivery.message import Message, SendError
from filter_service.errors import InputError, MissingExtraError
from filter_service.model.destination import Destination
from filter_service.outgoing import Client, RequestError, parse_url
from filter_service.settings import Settings

log = logging.getLogger(__name__)


def check(destination: Destination, settings: Settings) -> None:
    """Refuse an address that could never work, with an InputError."""
    if destination.kind == "email":
        smtp.ascii_address(destination.address)
    elif destination.kind == "webhook":
        webhook.check(destination.address, settings)
    elif destination.kind == "chat":
        chat.check(destination.address, settings)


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


async def send(message: Message, settings: Settings, client: Client) -> SendError | None:
    """Make one attempt, and return the error if it failed."""
    kind = message.destination.definition.kind
    try:
        if kind == "email":
            await mail.send(message, settings)
        elif kind == "webhook":
            await webhook.send(message, settings, client)
        else:
            await chat.send(message, settings, client)
    except SendError as error:
        return error
    except (RequestError, MissingExtraError) as error:
        return SendError(str(error))
    except InputError as error:  # an address that an earlier release accepted
        return SendError(str(error), final=True)
    except Exception:  # one message that cannot be built must not block those behind it
        log.exception("cannot send delivery %d", message.delivery.id)
        return SendError("something went wrong; the server's log has the cause")
    return None
