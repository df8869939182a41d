"""The JSON API under /v1."""

from fastapi import APIRouter

from filter_service.web.api import (
    accounts,
    alerts,
    destinations,
    documents,
    feeds,
    insight,
    profiles,
)

router = APIRouter()
for _part in documents, alerts, profiles, insight, accounts, destinations, feeds:
    router.include_router(_part.router)
