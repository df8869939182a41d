"""A running server behind the same everyday methods as a local service."""

from filter_service.client.remote import RemoteService

__all__ = ["RemoteService"]
