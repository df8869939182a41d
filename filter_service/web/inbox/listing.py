"""Which stories a page of the inbox holds, and the counts beside them."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from filter_service.store import inbox, overview
from filter_service.store.inbox import Head, Scope
from filter_service.web.pages import address

PAGE = 20
RANKED = 200
"""`best` orders this many stories at a time, so that an old favourite does not stay on top."""
BESIDE = 20
"""The most profiles listed beside the inbox."""

Position = Annotated[int, Field(ge=0, le=2**62)]


class Choice(BaseModel):
    profile: str | None = None
    show: Literal["all", "unread"] = "all"
    order: Literal["newest", "best"] = "newest"
    before: Position = 0
    skip: Position = 0

    def link(self, **changes: object) -> str:
        """To the first page of this choice, unless the changes name another."""
        changed = self.model_copy(update={"before": 0, "skip": 0} | changes)
        return address("/", **changed.model_dump(exclude_defaults=True))


@dataclass
class Folder:
    profile_id: str
    unread: int
    active: bool


def page(connection: Connection, scope: Scope, choice: Choice) -> tuple[list[Head], str | None]:
    """The stories, and the link to the next page."""
    if choice.order == "best":
        return _best(connection, scope, choice)
    newest = inbox.heads(connection, scope, choice.before, unread=choice.show == "unread")
    found = list(islice(newest, PAGE + 1))
    return found[:PAGE], choice.link(before=found[PAGE - 1].position) if found[PAGE:] else None


def _best(connection: Connection, scope: Scope, choice: Choice) -> tuple[list[Head], str | None]:
    # Read stories keep their places in the ranking, so that reading one page never shifts the next.
    before, skip = choice.before or scope.last + 1, choice.skip
    while True:
        window = list(islice(inbox.heads(connection, scope, before), RANKED + 1))
        window, older = window[:RANKED], window[RANKED:]
        ranks = dict.fromkeys((head.story for head in window), 0.0)
        for match in inbox.matches(connection, scope, list(ranks)):
            ranks[match.story] = max(ranks[match.story], match.rank)
        ranked = list(enumerate(sorted(window, key=lambda head: -ranks[head.story])))[skip:]
        wanted = [(place, head) for place, head in ranked if head.unread or choice.show == "all"]
        heads = [head for _, head in wanted[:PAGE]]
        if wanted[PAGE:]:
            return heads, choice.link(before=before, skip=wanted[PAGE][0])
        if not older or (choice.show == "unread" and window[-1].position <= scope.mark + 1):
            return heads, None
        before, skip = window[-1].position, 0
        if heads:
            return heads, choice.link(before=before)


def folders(connection: Connection, scope: Scope, numbers: Iterable[int]) -> list[Folder]:
    rows = overview.describe_profiles(connection, numbers)
    unread = inbox.unread_by_profile(connection, scope, rows)
    named = (Folder(row.name, unread[number], row.active) for number, row in rows.items())
    return sorted(named, key=lambda folder: folder.profile_id.casefold())
