"""Recent requests to confirm an address. They outlive their destination, so limits hold."""

import hashlib
import time

import sqlalchemy as sa

from filter_service.store.schema import metadata

invitations = sa.Table(
    "invitations",
    metadata,
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("address", sa.LargeBinary, nullable=False),  # a hash
    sa.Column("created", sa.Double, nullable=False),
)
c = invitations.c


def record(connection: sa.Connection, owner: str, address: str, window: float) -> tuple[int, int]:
    """How many this owner has made within the window, this one included: in all, and to it."""
    digest, now = hashlib.sha256(address.lower().encode()).digest(), time.time()
    connection.execute(invitations.delete().where(~c.created.between(now - window, now + window)))
    connection.execute(invitations.insert().values(owner=owner, address=digest, created=now))
    asked = connection.scalars(sa.select(c.address).where(c.owner == owner)).all()
    return len(asked), asked.count(digest)
