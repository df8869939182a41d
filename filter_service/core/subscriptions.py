"""Storing and listing the profiles that people subscribe to."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice

import orjson

from filter_service.core import profiles
from filter_service.core.analysis import analyse, is_unchanged
from filter_service.core.profiles import AnalysedProfile
from filter_service.core.scoring import StoredScoringConfig
from filter_service.db.counters import sequenced_write
from filter_service.db.database import Database
from filter_service.errors import InputError
from filter_service.interface import OnRefused
from filter_service.model import Profile

BATCH = 5000
PAGE = 1000


def subscribe(
    database: Database,
    stored: StoredScoringConfig,
    owner: str,
    incoming: Iterable[Profile],
    on_refused: OnRefused,
    imported: bool = False,
) -> int:
    """A query or rule that is `imported` or stored is kept even if a new one would be refused."""

    def had_it(profile: Profile, field: str) -> bool:
        if imported:
            return True
        with database.read() as connection:
            return is_unchanged(connection, owner, profile, field)

    accepted = 0
    incoming = iter(incoming)
    while batch := list(islice(incoming, BATCH)):
        scoring = stored.latest
        outcomes = analyse(batch, scoring, had_it)
        with sequenced_write(database) as (connection, counters):
            if stored.at(counters) is not scoring:  # a rebuild came between
                incoming = chain(batch, incoming)
                continue
            good = [outcome for outcome in outcomes if isinstance(outcome, AnalysedProfile)]
            if good:
                profiles.put(connection, counters, owner, good)
        accepted += len(good)
        for profile, outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, InputError):
                on_refused(profile, outcome)
    return accepted


def listing(
    database: Database,
    owner: str,
    after: str | None,
    metadata: Mapping[str, object],
    search: str,
) -> Iterator[Profile]:
    wanted = {key: _as_text(value) for key, value in metadata.items()}
    mentions = [*wanted, *(text for text in wanted.values() if '"' not in text)]
    words = search.casefold().split()
    while True:
        with database.read() as connection:
            page = profiles.page(connection, owner, after, PAGE, mentions)
        for profile in page:
            if has_metadata(profile.metadata, wanted):
                described = f"{profile.id} {profile.query or ''} {profile.rule or ''}".casefold()
                if all(word in described for word in words):
                    yield profile
        if len(page) < PAGE:
            return
        after = page[-1].id


def has_metadata(held: Mapping[str, object], wanted: Mapping[str, object]) -> bool:
    return all(key in held and _as_text(held[key]) == _as_text(wanted[key]) for key in wanted)


def _as_text(value: object) -> str:
    """So that 42 from Python and "42" from a URL find the same profiles."""
    return value if isinstance(value, str) else orjson.dumps(value).decode()
