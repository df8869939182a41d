"""Browsing profiles, and a profile's own page."""

import heapq
import time
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from filter_service.model import Profile
from filter_service.store import inbox, overview
from filter_service.store import profiles as profile_rows
from filter_service.web.access import Service, User
from filter_service.web.inbox import listing
from filter_service.web.inbox.cards import document_cards, story_cards
from filter_service.web.inbox.chart import DAYS, chart
from filter_service.web.pages import address, redirect, render

router = APIRouter(prefix="/profiles")

PAGE = 50
SHOWN = 5
"""The documents in each list of a profile's page."""


@router.get("")
def profiles_page(
    request: Request, user: User, service: Service, search: str = "", after: str | None = None
) -> Response:
    found = list(service.profiles(owner=user.name, search=search, after=after, limit=PAGE + 1))
    with service.database.read() as connection:
        numbers = profile_rows.numbers(connection, user.name, (each.id for each in found))
        scope = inbox.scope_of(connection, user.name)
        folders = listing.folders(connection, scope, numbers.values())
    return render(
        request,
        "profiles/list.html",
        profiles=found[:PAGE],
        unread={folder.profile_id: folder.unread for folder in folders},
        total=service.count_profiles(owner=user.name),
        search=search,
        after=after,
        more=len(found) > PAGE,
    )


@router.get("/topics")
def topics_page(request: Request, _: User, service: Service) -> Response:
    return render(request, "profiles/topics.html", topics=service.clusters())


@router.get("/view")
def profile_page(request: Request, user: User, service: Service, profile: str) -> Response:
    shown, now = service.profile(profile, owner=user.name), time.time()
    with service.database.read() as connection:
        scope = inbox.scope_of(connection, user.name, profile)
        heads = list(islice(inbox.heads(connection, scope), SHOWN))
        latest = story_cards(service, connection, scope, heads)
        hours = overview.hours(connection, scope, now - DAYS * 86_400)
    cast = list(service.votes(profile, owner=user.name))
    votes = {vote.document_id: vote.relevant for vote in cast}
    voted = heapq.nlargest(SHOWN, cast, key=lambda vote: vote.created)
    # A new profile has had no alerts yet, but can already learn from what it would have got.
    earlier = [] if latest else service.preview(shown, owner=user.name, limit=SHOWN).hits
    missed = service.near_misses(profile, owner=user.name, limit=SHOWN)
    return render(
        request,
        "profiles/profile.html",
        profile=shown,
        last=scope.last,
        chart=chart(hours, now),
        words=service.learned_words(profile, owner=user.name, limit=24),
        votes=list(votes.values()),
        latest=latest,
        earlier=document_cards(service, (hit.document_id for hit in earlier), shown, votes),
        missed=document_cards(service, (hit.document_id for hit in missed), shown, votes),
        voted=document_cards(service, (vote.document_id for vote in voted), shown, votes),
    )


@router.post("/tune")
def tune_profile(
    user: User,
    service: Service,
    profile: str,
    paused: Annotated[bool | None, Form()] = None,
    sensitivity: Annotated[float | None, Form(ge=-3, le=3, allow_inf_nan=False)] = None,
    back: Annotated[str, Form()] = "",
) -> Response:
    asked = {"paused": paused, "sensitivity": sensitivity}
    changes = {name: value for name, value in asked.items() if value is not None}
    changed: Profile = service.profile(profile, owner=user.name).model_copy(update=changes)
    service.subscribe(changed, owner=user.name)
    return redirect(back or address("/profiles/view", profile=profile))


@router.get("/remove")
def confirm_profile_removal(
    request: Request, user: User, service: Service, profile: str
) -> Response:
    shown = service.profile(profile, owner=user.name)
    return render(request, "profiles/remove.html", profile=shown)


@router.post("/remove")
def remove_profile(
    user: User, service: Service, profile: str, erase: Annotated[bool, Form()] = False
) -> Response:
    service.unsubscribe(profile, owner=user.name, erase=erase)
    return redirect("/profiles")
