"""Webhooks, as Standard Webhooks 1.0.0 describes them: one signed POST for each alert."""

import base64
import time
from datetime import UTC, datetime
from functools import partial

import orjson
from standardwebhooks import Webhook

from filter_service.delivery.message import TEST_TEXT, Message, Send, SendError
from filter_service.delivery.stored import StoredDestination
from filter_service.errors import InputError
from filter_service.outgoing import Client, parse_url, refuse_private
from filter_service.settings import Settings

OVERLAP_SECONDS = 24 * 3600
"""How long the previous secret signs as well, after a new one was made."""


def check(address: str, settings: Settings) -> None:
    url = parse_url(address)
    if url.userinfo == b"...":
        raise InputError("the address is shown without its password; type it in full")
    refuse_private(url.host, settings.allowed_networks)


def shown_secret(secret: bytes) -> str:
    return f"whsec_{base64.b64encode(secret).decode()}"


def prepare(message: Message, settings: Settings) -> Send:
    destination, alert, name = message.destination, message.alert, message.delivery.message_id
    body = orjson.dumps(
        {"type": "alert.created", "timestamp": alert.created, "data": alert}
        if alert
        else {"type": "test", "timestamp": message.delivery.created, "data": {"text": TEST_TEXT}},
        option=orjson.OPT_UTC_Z,
    )
    # Decoded, since orjson's bytes keep a buffer many times their size.
    return partial(_post, destination, name, body.decode(), settings.delivery_timeout_seconds)


async def _post(
    destination: StoredDestination, name: str, body: str, timeout: float, client: Client
) -> None:
    secrets = [destination.secret]
    if destination.old_secret and time.time() < (destination.rotated or 0) + OVERLAP_SECONDS:
        secrets.append(destination.old_secret)
    now = datetime.now(UTC)
    signatures = (Webhook(secret).sign(name, now, body) for secret in secrets)
    response = await client.request(
        "POST",
        destination.definition.address,
        headers={
            "content-type": "application/json",
            "webhook-id": name,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(signatures),
        },
        content=body.encode(),
        timeout=timeout,
        max_bytes=65536,
        truncate=True,
    )
    if not response.ok:
        raise SendError.of(response)
