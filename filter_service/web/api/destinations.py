"""The caller's destinations and their delivery logs."""

from typing import Annotated, Any

from fastapi import APIRouter, Body
from pydantic import BaseModel

from filter_service.model.destination import Delivery, Destination, Notice, Registered, State
from filter_service.web.access import MyDestinations
from filter_service.web.api.shapes import Limit

router = APIRouter(prefix="/v1/destinations", tags=["destinations"])


class DestinationList(BaseModel):
    destinations: list[Registered]
    notices: list[Notice]


class DeliveryPage(BaseModel):
    deliveries: list[Delivery]
    next: int | None


class Replayed(BaseModel):
    replayed: int
    """How many alerts are tried again."""


@router.get("")
def list_destinations(owned: MyDestinations) -> DestinationList:
    """Your destinations with their health and backlog, and what stays broken."""
    return DestinationList(destinations=owned.all(), notices=owned.notices())


@router.post("", status_code=201)
def add_destination(owned: MyDestinations, destination: Destination) -> Registered:
    """It gets the alerts from now on. An e-mail address is first sent a link to confirm."""
    return owned.add(destination)


@router.get("/{id}")
def get_destination(owned: MyDestinations, id: int) -> Registered:
    return owned.get(id)


@router.patch("/{id}")
def change_destination(
    owned: MyDestinations,
    id: int,
    changes: Annotated[dict[str, Any], Body(examples=[{"paused": True}])],
) -> Registered:
    """Change the fields that are given: any that adding takes, but `kind`."""
    return owned.change(id, **changes)


@router.delete("/{id}", status_code=204)
def remove_destination(owned: MyDestinations, id: int) -> None:
    owned.remove(id)


@router.post("/{id}/test")
def test_destination(owned: MyDestinations, id: int) -> Delivery:
    """Send a test now; `state` and `cause` say how it went. An unconfirmed address is re-asked."""
    return owned.test(id)


@router.post("/{id}/secret")
def replace_secret(owned: MyDestinations, id: int) -> Registered:
    """A webhook's old secret signs as well for a day. Links and a feed's address stop at once."""
    return owned.rotate(id)


@router.post("/{id}/replay")
def replay_failures(owned: MyDestinations, id: int) -> Replayed:
    """Try the failed and waiting deliveries again now, under the same ids."""
    return Replayed(replayed=owned.replay(id))


@router.get("/{id}/deliveries")
def list_deliveries(
    owned: MyDestinations,
    id: int,
    state: State | None = None,
    before: int | None = None,
    limit: Limit = 100,
) -> DeliveryPage:
    """Newest first. Pass `next` as `before` for older ones."""
    found = owned.log(id, state=state, before=before, limit=limit + 1)
    older = found[limit - 1].id if len(found) > limit else None
    return DeliveryPage(deliveries=found[:limit], next=older)
