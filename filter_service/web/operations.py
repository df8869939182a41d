"""Health, readiness, metrics and the API's reference. They need no token and name no user."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, Gauge, generate_latest

from filter_service.web.access import Service
from filter_service.web.problems import overloaded
from filter_service.web.rendering import render

router = APIRouter(tags=["operations"])

READY = Gauge("filter_service_http_ready", "1 once the index is loaded")


@router.get("/healthz")
async def health() -> dict[str, str]:
    """200 while the process answers."""
    return {"status": "ok"}


@router.get("/readyz")
def readiness(request: Request, service: Service) -> dict[str, str]:
    """200 once the index is loaded and while the database answers; else 503."""
    if not request.app.state.warm:
        raise overloaded(503, "the index is loading")
    service.last_alert_id()
    return {"status": "ready"}


@router.get("/metrics", response_class=PlainTextResponse)
def metrics() -> Response:
    """Prometheus metrics."""
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


@router.get("/docs", include_in_schema=False)
def reference(request: Request) -> Response:
    return render(request, "reference.html", schema=request.app.openapi())
