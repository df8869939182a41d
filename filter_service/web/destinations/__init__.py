"""Destinations over HTTP: the API, the owner's pages, and the links in messages."""

from fastapi import APIRouter

from filter_service.web.destinations import api, links, pages

router = APIRouter()
for part in (api, pages, links):
    router.include_router(part.router)
