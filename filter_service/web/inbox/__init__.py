"""The pages that people read: the inbox, documents, profiles and the export."""

from fastapi import APIRouter

from filter_service.web.inbox import documents, editor, export, profiles, reading

router = APIRouter(include_in_schema=False)
for _part in reading, documents, profiles, editor, export:
    router.include_router(_part.router)
