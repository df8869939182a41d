"""Tells users whose alerts were withheld that they have passed their quota."""

import asyncio
from datetime import date

from sqlalchemy import Connection, delete, func, select

from filter_service.core import FilterService, quotas
from filter_service.db.database import in_thread
from filter_service.db.schema import alert_counts, notices, owners, users
from filter_service.delivery.notices import raise_notice

EVERY_SECONDS = 2
SHOWN_DAYS = 7
_KEY = "quota "
"""With the day after it, so that each day's overrun is told once."""

c = alert_counts.c


async def run(service: FilterService) -> None:
    told: object = None
    while True:
        today = quotas.today()
        latest = today, await in_thread(service.database.read, _latest, today)
        if latest != told:
            await in_thread(service.database.write, tell, today)
            told = latest
        await asyncio.sleep(EVERY_SECONDS)


def tell(connection: Connection, today: int) -> None:
    """Leave each user one notice, of their latest overrun if that is recent. Forget old counts."""
    latest = _latest(connection, today)
    shown = select(notices.c.id, owners.c.name, notices.c.key).where(
        owners.c.id == notices.c.owner, notices.c.key.startswith(_KEY)
    )
    for number, owner, key in connection.execute(shown).all():
        if key != f"{_KEY}{latest.get(owner)}":
            connection.execute(delete(notices).where(notices.c.id == number))
    for owner, day in latest.items():
        subject = f"Some alerts of {date.fromordinal(day)} were withheld"
        raise_notice(connection, owner, f"{_KEY}{day}", subject, _ADVICE)
    connection.execute(delete(alert_counts).where(c.day < today, c.withheld == 0))


def _latest(connection: Connection, today: int) -> dict[str, int]:
    """By user, the last recent day on which alerts were withheld."""
    recent = owners.c.id == c.owner, c.withheld > 0, c.day > today - SHOWN_DAYS
    present = users.c.name == owners.c.name, users.c.role.is_not(None)
    query = select(owners.c.name, func.max(c.day)).where(*recent, *present)
    return dict(connection.execute(query.group_by(owners.c.name)).all())


_ADVICE = (
    "Your profiles used up your quota of alerts for that day, which ends at midnight UTC. "
    "Narrow or pause those that flood you, or ask an administrator to raise the quota."
)
