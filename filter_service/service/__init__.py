"""Joins the engine and the store. Every entry point goes through `FilterService`."""

from filter_service.service.facade import FilterService

__all__ = ["FilterService"]
