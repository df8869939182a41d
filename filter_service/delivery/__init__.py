"""Notifications: destinations, the outbox, and one module a channel."""

from filter_service.delivery.destinations import Destinations, erase_owner
from filter_service.delivery.dispatcher import run, send_due
from filter_service.delivery.links import local_links_note
from filter_service.delivery.schedule import describe
from filter_service.delivery.sign_in import mail_sign_in_links
from filter_service.model.destination import Destination

__all__ = [
    "Destination",
    "Destinations",
    "describe",
    "erase_owner",
    "local_links_note",
    "mail_sign_in_links",
    "run",
    "send_due",
]
