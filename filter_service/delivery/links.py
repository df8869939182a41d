"""Links that work without signing in. Each is signed for one action, destination and item."""

import base64
import hmac
import re
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Literal
from urllib.parse import urlsplit

from sqlalchemy import Connection

from filter_service.delivery import stored
from filter_service.delivery.stored import StoredDestination
from filter_service.errors import NotFoundError
from filter_service.settings import Settings

Action = Literal["confirm", "unsubscribe", "vote", "message", "feed"]

_TOKEN = re.compile(r"([0-9]{1,18})-([0-9]{1,18})-[a-z2-7]{24}")


@dataclass(frozen=True)
class Links:
    base: str
    destination: StoredDestination

    def to(self, action: Action, item: int = 0) -> str:
        return f"{self.base}/n/{action}/{_token(self.destination, action, item)}"


def follow(connection: Connection, action: Action, token: str) -> tuple[StoredDestination, int]:
    """Verify a token, and return the destination and item that it was signed for."""
    try:
        if parts := _TOKEN.fullmatch(token):
            destination, item = stored.get(connection, int(parts[1])), int(parts[2])
            if hmac.compare_digest(token, _token(destination, action, item)):
                return destination, item
    except NotFoundError:
        pass
    raise NotFoundError("this link is incomplete, or its destination has been removed")


def local_links_note(settings: Settings) -> str | None:
    """Return a warning if the links in messages would work only on this machine."""
    if not is_this_machine(urlsplit(settings.base_url).hostname or ""):
        return None
    return (
        f"Links to confirm, vote and unsubscribe lead to {settings.base_url}, so they work only on"
        " this machine. Set FILTER_SERVICE_PUBLIC_URL to an address that readers can reach."
    )


def is_this_machine(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.rpartition(".")[2] == "localhost"


def _token(destination: StoredDestination, action: Action, item: int) -> str:
    # Letters, digits and hyphens only: chat services read other characters as formatting.
    name = f"{destination.id}-{item}"
    signature = hmac.digest(destination.secret, f"{action} {name}".encode(), "sha256")
    return f"{name}-{base64.b32encode(signature[:15]).decode().lower()}"
