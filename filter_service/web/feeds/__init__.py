"""Feeds over HTTP, for administrators: the API and the page."""

from fastapi import APIRouter

from filter_service.web.feeds import api, pages

router = APIRouter()
for part in (api, pages):
    router.include_router(part.router)
