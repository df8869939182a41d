"""A reader's alerts as stories: listed, ranked, counted and marked as read."""

from filter_service.inbox.inbox import Inbox
from filter_service.inbox.listing import Choice

__all__ = ["Choice", "Inbox"]
