"""A short round of votes on stored documents, each chosen after the vote before it."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response
from pydantic import BaseModel, Field

from filter_service.model.insight import ROUND
from filter_service.web.access import MyInbox, Service, User
from filter_service.web.rendering import address, redirect, render

router = APIRouter(prefix="/profiles/teach")


class Round(BaseModel):
    """The answer to one question, and how far the round had come before it."""

    document: str = ""
    answer: Literal["up", "down", "skip"] = "skip"
    voted: int = Field(default=0, ge=0)
    skipped: list[str] = Field(default=[], max_length=100)


@router.get("")
def first_question(
    request: Request, user: User, service: Service, inbox: MyInbox, profile: str
) -> Response:
    return next_question(request, user, service, inbox, profile, Round())


@router.post("")
def next_question(
    request: Request,
    user: User,
    service: Service,
    inbox: MyInbox,
    profile: str,
    round: Annotated[Round, Form()],
) -> Response:
    if round.answer != "skip":
        service.feedback(profile, round.document, round.answer == "up", owner=user.name)
        round.voted += 1
    elif round.document:
        round.skipped.append(round.document)
    shown = service.profile(profile, owner=user.name)
    hits = service.near_misses(profile, owner=user.name, limit=len(round.skipped) + 1)
    unseen = [hit.document_id for hit in hits if hit.document_id not in round.skipped]
    cards = inbox.cards(unseen[:1], shown)
    if not cards or round.voted >= ROUND or len(round.skipped) >= 2 * ROUND:
        return redirect(address("/profiles/view", profile=profile))
    context = {"profile": shown, "cards": cards, "round": round, "length": ROUND}
    return render(request, "profiles/teach.html", 200, **context)
