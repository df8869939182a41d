"""Why, what if, and more like this."""

from fastapi import APIRouter, Response

from filter_service.model import Explanation, Preview
from filter_service.sources.records import parse_json, read_profile
from filter_service.web.access import Service, User
from filter_service.web.api.profiles import WITHOUT_ID
from filter_service.web.api.shapes import Id, Limit, RawBody, as_json, takes

router = APIRouter(prefix="/v1", tags=["insight"])


@router.get("/explain", response_model=Explanation)
def explain(profile_id: Id, document_id: Id, user: User, service: Service) -> Response:
    """How a profile sees a document now: score, words, cut and rule."""
    return as_json(service.explain(profile_id, document_id, owner=user.name))


@router.post("/preview", response_model=Preview, openapi_extra=takes(WITHOUT_ID))
def preview(user: User, service: Service, body: RawBody, limit: Limit = 20) -> Response:
    """What a profile would have got lately. With the id of one of yours, its votes count."""
    profile = read_profile(parse_json(body), "(preview)")
    return as_json(service.preview(profile, owner=user.name, limit=limit))
