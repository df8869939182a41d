"""Alerts as CSV, for a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta
from itertools import islice
from typing import Annotated
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field, model_validator

from filter_service.errors import InputError
from filter_service.model import Alert
from filter_service.web.access import MyInbox, Service, User
from filter_service.web.pages.documents import SUGGESTED_PROFILES
from filter_service.web.parameters import refuse_ignored
from filter_service.web.rendering import render

router = APIRouter(prefix="/export")

COLUMNS = (
    *("id", "created", "profile_id", "document_id", "title", "url", "source", "published"),
    *("score", "confidence", "duplicate_of", "vote"),
)
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")

Day = Annotated[date, Field(ge=date(1970, 1, 1), lt=date(9999, 1, 1))]


class Range(BaseModel):
    profile: str | None = None
    first: Day | None = None
    last: Day | None = None
    zone: ZoneInfo = ZoneInfo("UTC")

    @model_validator(mode="before")
    @classmethod
    def _blank_is_left_out(cls, fields: dict[str, object]) -> dict[str, object]:
        return {name: value for name, value in fields.items() if value != ""}

    def start_of(self, day: date | None, days_later: int = 0) -> datetime | None:
        return datetime.combine(day + timedelta(days_later), time(), self.zone) if day else None


@router.get("")
def export_page(request: Request, user: User, service: Service, profile: str = "") -> Response:
    profiles = list(service.profiles(owner=user.name, limit=SUGGESTED_PROFILES))
    return render(request, "inbox/export.html", profiles=profiles, chosen=profile)


@router.get("/alerts.csv", dependencies=[Depends(refuse_ignored)])
def export_csv(
    user: User, service: Service, inbox: MyInbox, wanted: Annotated[Range, Query()]
) -> Response:
    if wanted.first and wanted.last and wanted.first > wanted.last:
        raise InputError("the first day comes after the last")
    inbox.check_profile(wanted.profile)
    alerts = service.alerts(
        wanted.profile,
        owner=user.name,
        since=wanted.start_of(wanted.first),
        until=wanted.start_of(wanted.last, days_later=1),
    )
    votes = {
        (vote.profile_id, vote.document_id): "up" if vote.relevant else "down"
        for vote in service.votes(wanted.profile, owner=user.name)
    }
    rows = (_row(alert, wanted.zone, votes) for alert in alerts)
    headers = {"Content-Disposition": 'attachment; filename="alerts.csv"'}
    return StreamingResponse(_chunks(rows), headers=headers, media_type="text/csv")


def _row(alert: Alert, zone: ZoneInfo, votes: dict[tuple[str, str], str]) -> list[object]:
    def local(moment: datetime | None) -> str:
        near = moment and 1 < moment.year < 9999  # another zone could put it off the calendar
        shown = moment.astimezone(zone) if moment and near else moment
        return shown.replace(tzinfo=None).isoformat(" ", "seconds") if shown else ""

    texts = alert.profile_id, alert.document_id, alert.title, alert.url, alert.source
    return [
        *(alert.id, local(alert.created), *map(_as_text, texts), local(alert.published)),
        round(alert.score, 4),
        alert.confidence and round(alert.confidence, 4),
        _as_text(alert.duplicate_of),
        votes.get((alert.profile_id, alert.document_id)),
    ]


def _as_text(cell: str | None) -> str | None:
    """An apostrophe keeps a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if cell and _FORMULA.match(cell) else cell


def _chunks(rows: Iterator[list[object]]) -> Iterator[str]:
    yield "\ufeff" + _lines([COLUMNS])  # without the mark, Excel misreads UTF-8
    while chunk := _lines(islice(rows, 1000)):
        yield chunk


def _lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue()
