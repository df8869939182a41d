"""Links to sign in, mailed to an owner's own address. They bypass the outbox, so none is stored."""

import asyncio
import logging
import secrets
from collections.abc import Callable
from datetime import UTC, datetime

from sqlalchemy import Connection, func, select

from filter_service.core import FilterService
from filter_service.db.database import in_thread
from filter_service.db.dialects import storable
from filter_service.db.schema import destinations, owners
from filter_service.delivery import invitations, smtp
from filter_service.delivery.rendering import templates
from filter_service.errors import FilterServiceError

SUBJECT = "Sign in to filter-service"

log = logging.getLogger(__name__)


async def mail_sign_in_links(
    service: FilterService, address: str, link_for: Callable[[str], str]
) -> None:
    """Mail `link_for(owner)` to the address, for each owner who has confirmed it as their own.

    `link_for` may block, and raises for an owner who gets no link. Failures are only logged.
    The time that this takes tells whether the address is known, so answer first.
    """
    database, settings = service.database, service.settings
    for owner, confirmed in (await in_thread(database.read, _confirmed_by, address)).items():
        try:
            await in_thread(database.write, invitations.count, owner, confirmed, "sign in")
            link = await asyncio.to_thread(link_for, owner)
            message_id = f"msg_{secrets.token_hex(16)}"
            mail = smtp.new_mail(settings, confirmed, SUBJECT, message_id, datetime.now(UTC))
            mail.set_content(templates.get_template("sign_in.txt").render(owner=owner, link=link))
            await smtp.send(settings, confirmed, mail.as_bytes())
        except FilterServiceError as error:
            log.warning("a link to sign in was not sent: %s", error)


def _confirmed_by(connection: Connection, address: str) -> dict[str, str]:
    """Map each owner to the address as they confirmed it. Mail never goes to the typed one."""
    d = destinations.c
    query = select(owners.c.name, d.address).join_from(destinations, owners, owners.c.id == d.owner)
    same = func.lower(d.address) == func.lower(storable(address.strip()))
    # Alerts also go to colleagues and lists, whose readers must not become the owner.
    return dict(connection.execute(query.where(d.sign_in, d.confirmed, same)).all())
