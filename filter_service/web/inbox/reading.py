"""The inbox, and what a reader does in it: vote and mark as read."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Query, Request, Response

from filter_service.delivery import Destinations
from filter_service.store import documents, inbox, overview
from filter_service.web.access import Service, User
from filter_service.web.inbox import listing
from filter_service.web.inbox.cards import story_cards
from filter_service.web.inbox.listing import Choice, Position
from filter_service.web.pages import redirect, render

router = APIRouter()

Back = Annotated[str, Form()]
_VOTES = {"up": True, "down": False, "undo": None}


@router.get("/")
def inbox_page(
    request: Request, user: User, service: Service, choice: Annotated[Choice, Query()]
) -> Response:
    with service.database.read() as connection:
        scope = inbox.scope_of(connection, user.name, choice.profile)
        heads, older = listing.page(connection, scope, choice)
        beside, complete = overview.some_profiles(connection, scope, listing.BESIDE)
        empty = not heads and not next(inbox.heads(connection, scope), None)
        context: dict[str, Any] = {
            "cards": story_cards(service, connection, scope, heads),
            "unread": len(inbox.unread_heads(connection, replace(scope, profile=None))),
            "folders": listing.folders(connection, scope, {*beside, scope.profile or 0}),
            "silence": overview.silence(connection, scope) if empty else None,
        }
    return render(
        request,
        "inbox/inbox.html",
        choice=choice,
        older=older,
        all_listed=complete,
        last=scope.last,
        notices=Destinations(service, user.name).notices(),
        **context,
    )


@router.post("/inbox/vote")
def vote_in_inbox(
    user: User,
    service: Service,
    profile: str,
    document: str,
    vote: Annotated[Literal["up", "down", "undo"], Form()] = "up",
    back: Back = "/",
) -> Response:
    service.feedback(profile, document, _VOTES[vote], owner=user.name)
    return mark_read(user, service, document, back)


@router.post("/inbox/read")
def mark_read(user: User, service: Service, document: str, back: Back = "/") -> Response:
    with service.database.write() as connection:
        story = documents.current(connection, document).story
        inbox.mark_story_read(connection, inbox.scope_of(connection, user.name), story)
    return redirect(back)


@router.post("/inbox/read-all")
def mark_all_read(
    user: User,
    service: Service,
    last: Annotated[Position, Form()],
    profile: str | None = None,
    back: Back = "/",
) -> Response:
    with service.database.write() as connection:
        inbox.mark_all_read(connection, inbox.scope_of(connection, user.name, profile), last)
    return redirect(back)
