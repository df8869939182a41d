"""Notifications: destinations, the outbox, and one module a channel."""
