"""Self-hosted topic alerts that learn."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from filter_service.core import FilterService
    from filter_service.errors import FilterServiceError
    from filter_service.model import Alert, Document, Profile
    from filter_service.settings import Settings

__all__ = ["Alert", "Document", "FilterService", "FilterServiceError", "Profile", "Settings"]

_HOMES = {"FilterService": "core", "FilterServiceError": "errors", "Settings": "settings"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `filter-service --help` loads neither NumPy nor SQLAlchemy.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'model')}"), name)
