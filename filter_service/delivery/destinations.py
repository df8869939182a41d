"""What an owner does with destinations. The command line, the API and the pages all come here."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import aclosing, contextmanager
from typing import Any

from sqlalchemy import Connection

from filter_service.core import FilterService, alerts, owners, quotas
from filter_service.db import schema
from filter_service.db.schema import destinations, moment
from filter_service.delivery import (
    backlog,
    channels,
    invitations,
    notices,
    outbox,
    pausing,
    stored,
    webhook,
)
from filter_service.delivery.attempts import forget_failures, record_attempts
from filter_service.delivery.channels import Prepared
from filter_service.delivery.dispatcher import send_due
from filter_service.delivery.links import Links
from filter_service.delivery.message import Message, SendError
from filter_service.delivery.schedule import HOUR, first_enqueue
from filter_service.delivery.smtp import NO_SERVER
from filter_service.delivery.stored import StoredDestination
from filter_service.errors import InputError
from filter_service.model import ADMIN
from filter_service.model.destination import (
    Delivery,
    Destination,
    Notice,
    Purpose,
    Registered,
    State,
)
from filter_service.outgoing import Client

TESTS_AN_HOUR = 60

NO_PROFILES = "profiles: choose at least one, or all"


class Destinations:
    """One owner's destinations. Calls block, so keep them out of an event loop."""

    def __init__(self, service: FilterService, owner: str = ADMIN) -> None:
        self._database, self._settings, self._owner = service.database, service.settings, owner
        self._service = service

    def add(self, destination: Destination) -> Registered:
        """Add a destination for the alerts from now on. An e-mail address must first confirm."""
        channels.check(destination, self._settings)
        if destination.profiles == ():
            raise InputError(NO_PROFILES)
        with self._database.write() as connection:
            others = stored.of_owner(connection, self._owner)
            quotas.require(connection, self._owner, "destinations", len(others) + 1)
            for other in others:
                if destination.address and _identity(other.definition) == _identity(destination):
                    raise InputError(f"destination {other.id} already sends these alerts there")
            pack_after = first_enqueue(destination, time.time())
            number = stored.add(connection, self._owner, destination, pack_after)
            if destination.paused:
                pausing.pause(connection, stored.get(connection, number))
            if destination.kind == "email":
                invitations.count(connection, self._owner, destination.address, "confirm")
                outbox.queue(connection, number, "confirmation")
        return self.get(number)

    def get(self, number: int) -> Registered:
        with self._database.read() as connection:
            return self._shown(connection, stored.get(connection, number, self._owner))

    def all(self) -> list[Registered]:
        with self._database.read() as connection:
            return [
                self._shown(connection, row) for row in stored.of_owner(connection, self._owner)
            ]

    def change(self, number: int, /, **changes: Any) -> Registered:
        """Change the fields that are given."""
        with self._database.read() as connection:
            old = stored.get(connection, number, self._owner).definition
        new = old.changed(**changes)
        if new.kind != old.kind or (new.kind == "email" and new.address != old.address):
            raise InputError("for another kind or e-mail address, add a new destination")
        if new.address != old.address:
            channels.check(new, self._settings)
        if new.profiles == () != old.profiles:
            raise InputError(NO_PROFILES)
        with self._changing(number) as (connection, current):
            old, new = current.definition, current.definition.changed(**changes)
            values = stored.columns(connection, self._owner, new)
            if any(getattr(old, name) != getattr(new, name) for name in _TIMING):
                values["pack_after"] = first_enqueue(new, time.time())
            if new.address != old.address:
                forget_failures(connection, current)
            stored.update(connection, number, **values)
            if new.paused != old.paused:
                switch = pausing.pause if new.paused else pausing.resume
                switch(connection, stored.get(connection, number))
        return self.get(number)

    def remove(self, number: int) -> None:
        """Remove a destination with its deliveries and its notice."""
        with self._changing(number) as (connection, current):
            forget_failures(connection, current)
            connection.execute(destinations.delete().where(destinations.c.id == number))
        self._database.scrub()

    def rotate(self, number: int) -> Registered:
        """Replace the secret. A webhook is signed with both for a day; earlier links break."""
        with self._changing(number) as (connection, current):
            secrets = {"secret": stored.new_secret(), "old_secret": current.secret}
            stored.update(connection, number, rotated=time.time(), **secrets)
        return self.get(number)

    def test(self, number: int) -> Delivery:
        """Send a test now, or to an unconfirmed address the request to confirm."""
        with self._changing(number) as (connection, current):
            if current.definition.kind == "atom":
                raise InputError("an Atom feed is fetched by its reader; open its address to test")
            if current.definition.kind == "email" and not self._settings.smtp_host:
                raise InputError(NO_SERVER)
            if outbox.count_recent(connection, number, "test", HOUR) >= TESTS_AN_HOUR:
                raise InputError(f"a destination takes at most {TESTS_AN_HOUR} tests an hour")
            if not current.confirmed:
                invitations.count(connection, self._owner, current.definition.address, "confirm")
                outbox.end_waiting(connection, number, "cancelled", "a newer request replaced it")
            # This process sends it. The delay leaves it to a server only if this one dies first.
            purpose: Purpose = "test" if current.confirmed else "confirmation"
            delay = 4 * self._settings.delivery_timeout_seconds
            delivery = outbox.queue_one(connection, number, purpose, delay)
        links = Links(self._settings.base_url, current)
        message = channels.prepare(Message(delivery, current, links), self._settings)
        error = asyncio.run(self._send(message))
        record_attempts(self._database, self._settings, number, [(message, error)])
        with self._database.read() as connection:
            return outbox.get(connection, number, delivery.id) or delivery

    def send_now(self, number: int) -> Registered:
        """Send what is due to one destination, as a server would."""
        asyncio.run(send_due(self._service, only=self.get(number).id))
        return self.get(number)

    def replay(self, number: int) -> int:
        """Try the failed and waiting deliveries again now, under their ids. Count their alerts."""
        with self._changing(number) as (connection, current):
            if current.definition.paused:
                raise InputError("the destination is paused; resume it first")
            stored.update(connection, number, rest_until=0)
            outbox.retry_now(connection, number)
            if current.confirmed:  # a reader who has unsubscribed gets no earlier alert either
                outbox.replay(connection, number)
            count, _ = outbox.waiting(connection, number)
        if current.definition.schedule == "instant":  # those behind the cursor follow at once
            with self._database.read() as connection:
                count += backlog.count_unqueued(connection, current)
        return count

    def given_up(self, number: int) -> int:
        """Count the alerts that were given up, which `replay` sends again."""
        with self._database.read() as connection:
            return outbox.count_failed(connection, stored.get(connection, number, self._owner).id)

    def log(
        self, number: int, *, state: State | None = None, before: int | None = None, limit: int = 50
    ) -> list[Delivery]:
        with self._database.read() as connection:
            current = stored.get(connection, number, self._owner)
            found = outbox.log(connection, number, state=state, before=before, limit=limit)
        for one in found:
            if one.next_attempt:
                one.next_attempt = backlog.attempt_time(current, one.next_attempt.timestamp())
        return found

    def titles(self, log: Sequence[Delivery]) -> dict[int, str]:
        """For each delivery of alerts, the title of its first, unless that was withdrawn."""
        firsts = {one.items[0]: one.id for one in log if one.purpose == "alerts"}
        with self._database.read() as connection:
            found = alerts.load(connection, firsts).values()
        return {firsts[alert.id]: alert.title or alert.document_id for alert in found}

    def notices(self) -> list[Notice]:
        with self._database.read() as connection:
            return list(notices.active(connection, self._owner).values())

    async def _send(self, message: Prepared) -> SendError | None:
        async with aclosing(Client(self._settings.allowed_networks)) as client:
            return await channels.send(message, client)

    @contextmanager
    def _changing(self, number: int) -> Iterator[tuple[Connection, StoredDestination]]:
        with self._database.write() as connection:
            yield connection, stored.get(connection, number, self._owner)

    def _shown(self, connection: Connection, current: StoredDestination) -> Registered:
        definition = current.definition
        feed = Links(self._settings.base_url, current).to("feed")
        address = feed if definition.kind == "atom" else channels.shown_address(definition)
        digests = definition.schedule != "instant" and not definition.paused
        chosen: dict[str, Any] = definition.model_dump() | {"address": address}
        waiting, next_attempt = backlog.summary(connection, current)
        refusal = channels.refusal(definition)
        return Registered(
            **chosen,
            id=current.id,
            status="failing" if refusal and current.status == "active" else current.status,
            secret=webhook.shown_secret(current.secret) if definition.kind == "webhook" else None,
            next_digest=moment(max(current.pack_after, time.time()) if digests else None),
            last_success=moment(current.last_success),
            failing_since=moment(current.failing_since),
            last_error=refusal or current.last_error,
            waiting=waiting,
            next_attempt=next_attempt,
        )


def erase_owner(connection: Connection, owner: str) -> None:
    """Delete all that delivery keeps of an owner. Logs and sent stories go with destinations."""
    for table in destinations, schema.notices:
        connection.execute(table.delete().where(table.c.owner == owners.id_of(owner)))
    connection.execute(schema.invitations.delete().where(schema.invitations.c.owner == owner))


_TIMING = ("schedule", "at", "weekday", "timezone")


def _identity(destination: Destination) -> object:
    """Two destinations that agree in this would get the same messages."""
    timing = destination.schedule != "instant" and [getattr(destination, name) for name in _TIMING]
    return destination.address, set(destination.profiles or ()), timing
