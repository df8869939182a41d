"""Records the outcomes of attempts: the log, retries with back-off, and notices to the owner."""

import logging
import time
from collections.abc import Sequence

from prometheus_client import Counter
from sqlalchemy import Connection

from filter_service.db.database import Database
from filter_service.db.schema import moment
from filter_service.delivery import channels, notices, outbox, stored
from filter_service.delivery.channels import Prepared
from filter_service.delivery.message import SendError
from filter_service.delivery.schedule import HOUR, back_off
from filter_service.delivery.stored import StoredDestination
from filter_service.delivery.stories import mark_delivered
from filter_service.model.destination import Delivery
from filter_service.settings import Settings

Outcome = tuple[Prepared, SendError | None]

MAX_BACK_OFF = 60
"""However long a destination has been down, a new alert tries it within this many seconds."""

log = logging.getLogger(__name__)
ATTEMPTS = Counter("filter_service_delivery_attempts", "Attempts to deliver", ["kind", "outcome"])


def record_attempts(
    database: Database, settings: Settings, number: int, outcomes: Sequence[Outcome]
) -> None:
    sent = [message for message, error in outcomes if not error]
    failed = [(message.delivery, error) for message, error in outcomes if error]
    ended_well = outcomes[-1][1] is None
    with database.write() as connection:
        destination, faults = stored.get(connection, number), []
        if sent:
            _succeeded(connection, destination, sent)
        for delivery, error in failed:
            wait = back_off(delivery.attempts + 1, settings.delivery_retry_seconds)
            is_last = error.final or delivery.purpose == "test"
            retry = None if is_last else max(wait, error.retry_after)
            outbox.mark_attempt(connection, delivery.id, str(error), retry)
            if _is_down(settings, destination, delivery, error, ended_well):
                faults.append(error)
        if faults:
            worst = max(faults, key=lambda error: (error.gone, error.retry_after))
            _failed(connection, settings, stored.get(connection, number), worst)
    ATTEMPTS.labels(destination.definition.kind, "sent").inc(len(sent))
    ATTEMPTS.labels(destination.definition.kind, "failed").inc(len(failed))


def forget_failures(connection: Connection, destination: StoredDestination) -> None:
    healthy = {"failures": 0, "failing_since": None, "last_error": None, "rest_until": 0}
    stored.update(connection, destination.id, **healthy)
    outbox.retry_now(connection, destination.id)
    notices.clear_notice(connection, destination.owner, _notice_key(destination))


def _is_down(
    settings: Settings,
    destination: StoredDestination,
    delivery: Delivery,
    error: SendError,
    ended_well: bool,
) -> bool:
    """Whether a failure counts against the destination, and not just against this message.

    A receiver that rejects one alert and takes the others should not be slowed down for it.
    """
    created = delivery.created.timestamp()
    expired = time.time() - created > settings.delivery_give_up_hours * HOUR
    succeeded_since = delivery.attempts > 0 and (destination.last_success or 0) > created
    takes_others = ended_well or succeeded_since
    return bool(error.final or error.retry_after or expired or not takes_others)


def _succeeded(
    connection: Connection, destination: StoredDestination, sent: Sequence[Prepared]
) -> None:
    outbox.mark_sent(connection, (message.delivery.id for message in sent))
    for message in sent:
        mark_delivered(connection, destination.id, message.delivery.id, message.stories)
    stored.update(connection, destination.id, last_success=time.time())
    if destination.failures:
        forget_failures(connection, destination)


def _failed(
    connection: Connection, settings: Settings, destination: StoredDestination, error: SendError
) -> None:
    now, number, failures = time.time(), destination.id, destination.failures + 1
    since = destination.failing_since or now
    wait = max(back_off(failures, settings.delivery_retry_seconds, MAX_BACK_OFF), error.retry_after)
    health = {"failures": failures, "failing_since": since, "last_error": str(error)}
    stored.update(connection, number, rest_until=now + wait, **health)
    log.warning("delivery to destination %d failed: %s", number, error)

    max_age = 0 if error.gone else settings.delivery_give_up_hours * HOUR
    given_up = outbox.end_waiting(connection, number, "failed", str(error), max_age)
    if error.gone:
        stored.update(connection, number, paused=True)
    if error.final or given_up or now - since >= settings.delivery_warn_minutes * 60:
        _notify_owner(connection, settings, destination, error)


def _notify_owner(
    connection: Connection, settings: Settings, destination: StoredDestination, error: SendError
) -> None:
    worked = moment(destination.last_success)
    lines = [
        f"Cause: {error}.",
        f"It last worked on {worked:%Y-%m-%d at %H:%M} UTC." if worked else "It has never worked.",
        "It is now paused." if error.gone else "",
        "No alert is lost: what could not be sent can be replayed at",
        f"{settings.base_url}/destinations/{destination.id}",
    ]
    notices.raise_notice(
        connection,
        destination.owner,
        _notice_key(destination),
        f"Alerts are not reaching {channels.short_name(destination.definition)}",
        " ".join(filter(None, lines)),
        except_to=destination.id,
    )


def _notice_key(destination: StoredDestination) -> str:
    return f"destination {destination.id}"
