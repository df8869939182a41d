"""Analysing, storing and listing the profiles that people subscribe to."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

import orjson

from filter_service.core import profiles
from filter_service.core.profiles import RULE_ALONE, AnalysedProfile
from filter_service.core.scoring import ScoringConfig, StoredScoringConfig
from filter_service.db.counters import sequenced_write
from filter_service.db.database import Database
from filter_service.engine.analysis import extract, language_name
from filter_service.engine.rules import compile_rule
from filter_service.errors import InputError
from filter_service.interface import OnRefused
from filter_service.model import Document, Profile

BATCH = 5000
PAGE = 1000


def subscribe(
    database: Database,
    stored: StoredScoringConfig,
    owner: str,
    incoming: Iterable[Profile],
    on_refused: OnRefused,
) -> int:
    accepted = 0
    incoming = iter(incoming)
    while batch := list(islice(incoming, BATCH)):
        scoring = stored.latest
        outcomes = analyse(batch, scoring)
        with sequenced_write(database) as (connection, counters):
            if stored.at(counters) is not scoring:
                outcomes = analyse(batch, stored.at(counters))
            good = [outcome for outcome in outcomes if isinstance(outcome, AnalysedProfile)]
            if good:
                profiles.put(connection, counters, owner, good)
        accepted += len(good)
        for profile, outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, InputError):
                on_refused(profile, outcome)
    return accepted


def analyse(batch: Sequence[Profile], scoring: ScoringConfig) -> list[AnalysedProfile | InputError]:
    """Each profile's stored form, or why it has none."""
    languages: list[str | InputError] = []
    for profile in batch:
        try:
            languages.append(language_name(profile.language or scoring.settings.language))
        except InputError as error:
            languages.append(error)
    queries = scoring.model.analyzer.queries(
        [profile.query or "" for profile in batch],
        [language if isinstance(language, str) else None for language in languages],
    )
    outcomes: list[AnalysedProfile | InputError] = []
    for profile, language, query, terms in zip(
        batch, languages, queries.pack(), queries.lengths.tolist(), strict=True
    ):
        try:
            if isinstance(language, InputError):
                raise language
            outcomes.append(_analyse(profile, language, query, terms, scoring))
        except InputError as error:
            outcomes.append(error)
    return outcomes


def _analyse(
    profile: Profile, language: str, query: bytes, terms: int, scoring: ScoringConfig
) -> AnalysedProfile:
    examples = None
    if profile.examples:
        liked = [Document(text=text, language=language) for text in profile.examples]
        counts = scoring.model.analyzer.documents(extract(liked))
        examples, terms = counts.dump(), terms + len(counts.terms)

    threshold = None if isinstance(profile.threshold, str) else profile.threshold
    if profile.threshold == "all" or not (profile.query or profile.examples):
        threshold = RULE_ALONE if profile.rule else 0.0
    elif not terms:
        raise InputError(
            "it can never fire, since it has only stop words or punctuation; "
            "to look for such words, quote them in a rule"
        )
    return AnalysedProfile(
        profile.id,
        not profile.paused,
        threshold,
        profile.sensitivity,
        profile.pseudo_feedback,
        profiles.pack_metadata(profile.metadata),
        query,
        compile_rule(profile.rule, language) if profile.rule else None,
        examples,
        profile.model_dump_json(exclude_defaults=True),
    )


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
