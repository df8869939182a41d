"""Notifications: destinations, the outbox, and one module a channel."""

from filter_service.delivery.destinations import Destinations
from filter_service.delivery.dispatcher import run, send_due
from filter_service.delivery.links import local_links_note
from filter_service.delivery.schedule import describe
from filter_service.model.destination import Destination

__all__ = ["Destination", "Destinations", "describe", "local_links_note", "run", "send_due"]
