"""Erasing all that is known of someone: a user, or a customer named in profiles' metadata."""

from collections.abc import Mapping

from filter_service.service import FilterService
from filter_service.service.subscriptions import has_metadata
from filter_service.store.accounts import unsubscribed_profiles


def erase_profiles(service: FilterService, owner: str, metadata: Mapping[str, object]) -> int:
    """Erase the profiles that have this metadata, with their votes and alerts, and count them."""
    ids = [profile.id for profile in service.profiles(owner=owner, metadata=metadata)]
    # An unsubscribed profile is no longer listed, but its alerts and their metadata are.
    with service.database.read() as connection:
        for name, held in unsubscribed_profiles(connection, owner):
            if has_metadata(held, metadata):
                ids.append(name)
    return service.unsubscribe(ids, owner=owner, erase=True)
