"""The caller's destinations and their delivery logs."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends
from pydantic import BaseModel

from filter_service.delivery import Destinations
from filter_service.model.destination import Delivery, Destination, Notice, Registered, State
from filter_service.web.access import Service, User
from filter_service.web.api.shapes import Limit

router = APIRouter(prefix="/v1/destinations", tags=["destinations"])


async def _mine(service: Service, user: User) -> Destinations:
    return Destinations(service, user.name)


Mine = Annotated[Destinations, Depends(_mine)]


class DestinationList(BaseModel):
    destinations: list[Registered]
    notices: list[Notice]


class DeliveryPage(BaseModel):
    deliveries: list[Delivery]
    next: int | None


class Replayed(BaseModel):
    replayed: int


@router.get("")
def list_destinations(mine: Mine) -> DestinationList:
    """Your destinations with their health, and what stays broken."""
    return DestinationList(destinations=mine.all(), notices=mine.notices())


@router.post("", status_code=201)
def add_destination(mine: Mine, destination: Destination) -> Registered:
    """It gets the alerts from now on. An e-mail address is first sent a link to confirm."""
    return mine.add(destination)


@router.get("/{id}")
def get_destination(mine: Mine, id: int) -> Registered:
    return mine.get(id)


@router.patch("/{id}")
def change_destination(
    mine: Mine, id: int, changes: Annotated[dict[str, Any], Body(examples=[{"paused": True}])]
) -> Registered:
    """Change the fields that are given: any that adding takes, but `kind`."""
    return mine.change(id, **changes)


@router.delete("/{id}", status_code=204)
def remove_destination(mine: Mine, id: int) -> None:
    mine.remove(id)


@router.post("/{id}/test")
def test_destination(mine: Mine, id: int) -> Delivery:
    """Send a test now; `state` and `cause` say how it went. An unconfirmed address is re-asked."""
    return mine.test(id)


@router.post("/{id}/secret")
def replace_secret(mine: Mine, id: int) -> Registered:
    """A webhook's old secret signs as well for a day. Links and a feed's address stop at once."""
    return mine.rotate(id)


@router.post("/{id}/replay")
def replay_failures(mine: Mine, id: int) -> Replayed:
    """Try the failed and waiting deliveries again now, under the same ids."""
    return Replayed(replayed=mine.replay(id))


@router.get("/{id}/deliveries")
def list_deliveries(
    mine: Mine, id: int, state: State | None = None, before: int | None = None, limit: Limit = 100
) -> DeliveryPage:
    """Newest first. Pass `next` as `before` for older ones."""
    found = mine.log(id, state=state, before=before, limit=limit + 1)
    older = found[limit - 1].id if len(found) > limit else None
    return DeliveryPage(deliveries=found[:limit], next=older)
