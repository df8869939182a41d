"""Notifications: destinations, the outbox, and one module a channel."""

from filter_service.delivery.destinations import Destinations
from filter_service.delivery.dispatcher import run, send_due
from filter_service.model.destination import Destination

__all__ = ["Destination", "Destinations", "run", "send_due"]
