"""The rate limit on mail that anyone can cause: requests to confirm, and links to sign in."""

import hashlib
import time
from typing import Literal

from sqlalchemy import Connection, select

from filter_service.core import owners
from filter_service.db.schema import invitations
from filter_service.delivery.schedule import HOUR
from filter_service.errors import InputError

PER_OWNER = 100
PER_ADDRESS = 5

c = invitations.c


def count(
    connection: Connection, owner: str, address: str, purpose: Literal["confirm", "sign in"]
) -> None:
    """Count one more mail in this hour, or refuse it. The count outlives the destination."""
    owners.ensure(connection, owner)
    prune(connection)
    digest = hashlib.sha256(f"{purpose} {address.lower()}".encode()).digest()
    sent = connection.scalars(select(c.address).where(c.owner == owner)).all()
    if len(sent) >= PER_OWNER or sent.count(digest) >= PER_ADDRESS:
        raise InputError(f"too many requests to {purpose} were sent; try again in an hour")
    connection.execute(
        invitations.insert().values(owner=owner, address=digest, created=time.time())
    )


def prune(connection: Connection) -> None:
    now = time.time()
    connection.execute(invitations.delete().where(~c.created.between(now - HOUR, now + HOUR)))
