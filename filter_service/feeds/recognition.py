"""Which of a feed's entries were seen before.

No part of an entry can be trusted alone: guids get reused or change with each fetch, links are
shared, and dates are the time of the fetch. So parts must agree with each other. An entry wrongly
taken for a known one would be lost, so doubt means that it is new.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import SequenceMatcher

from filter_service.core.documents import key_of
from filter_service.engine.analysis import visible_text
from filter_service.feeds.addresses import same_page
from filter_service.feeds.parsing import Entry
from filter_service.feeds.stored import Fingerprint, KnownEntry
from filter_service.model import Document

Lookup = Callable[[Iterable[str]], Mapping[str, Document]]

_SHARED_BY = 3
"""Of the known entries that share one part with an entry, the latest so many are candidates."""


def fingerprint_of(entry: Entry) -> Fingerprint:
    document = entry.document
    link = document.url and same_page(document.url)
    parts = (entry.guid, link, document.title, " ".join(visible_text(document).split()))
    guid, page, title, body = (key_of(part) if part else None for part in parts)
    published = document.published.timestamp() if document.published else None
    return Fingerprint(guid, page, title, body, published)


def wording(fingerprint: Fingerprint) -> tuple[int | None, ...]:
    """What a reader sees of an entry. A change here is an edit."""
    return fingerprint.link, fingerprint.title, fingerprint.body


def recognise(
    shown: Mapping[Fingerprint, Document], known: Sequence[KnownEntry], stored: Lookup
) -> dict[Fingerprint, KnownEntry]:
    """Pair entries with known ones, each at most once, the surest pairs first."""
    pairs: dict[Fingerprint, KnownEntry] = {}
    free = list(known)
    for identity in (lambda fingerprint: fingerprint, lambda fingerprint: fingerprint[:4], wording):
        waiting: dict[object, list[KnownEntry]] = defaultdict(list)
        for old in reversed(free):
            # The words of an entry that had left the feed, under a new guid, are a recurrence.
            if old.current or identity is not wording:
                waiting[identity(old.fingerprint)].append(old)
        for fingerprint in shown:
            if fingerprint not in pairs and waiting[identity(fingerprint)]:
                pairs[fingerprint] = waiting[identity(fingerprint)].pop()
        taken = set(pairs.values())
        free = [old for old in free if old not in taken]

    # A part that several of the shown entries have, such as a stock notice, identifies none.
    uses = Counter(part for fingerprint in shown for part in enumerate(fingerprint))
    sharing: dict[tuple[int, object], list[KnownEntry]] = defaultdict(list)
    for old in free:
        for part in enumerate(old.fingerprint):
            if part[1] is not None and len(sharing[part]) < _SHARED_BY:
                sharing[part].append(old)
    candidates = [
        (fingerprint, old)
        for fingerprint in shown
        if fingerprint not in pairs
        for old in dict.fromkeys(old for part in enumerate(fingerprint) for old in sharing[part])
    ]
    earlier = stored({old.document_id for _, old in candidates}) if candidates else {}

    def agreeing(fingerprint: Fingerprint, old: KnownEntry) -> set[str]:
        return {
            Fingerprint._fields[at]
            for at, part in enumerate(fingerprint)
            if part is not None and part == old.fingerprint[at] and (uses[at, part] == 1 or at == 4)
        }

    for fingerprint, old in sorted(candidates, key=lambda pair: -len(agreeing(*pair))):
        if fingerprint not in pairs and old not in taken:
            same = agreeing(fingerprint, old)
            if _is_edit(same, fingerprint, old, shown[fingerprint], earlier.get(old.document_id)):
                pairs[fingerprint] = old
                taken.add(old)
    return pairs


def _is_edit(
    same: set[str],
    fingerprint: Fingerprint,
    old: KnownEntry,
    now: Document,
    before: Document | None,
) -> bool:
    """`same` names the parts that agree. `before` is None once it is withdrawn or pruned."""
    if not (old.current or same & {"guid", "published"}):
        return False
    if before is None:
        return len(same - {"published"}) >= 2
    same_body = fingerprint.body == old.fingerprint.body
    titled_alike = fingerprint.title == old.fingerprint.title or _corrected(before.title, now.title)
    if not same & {"guid", "link"}:  # a corrected headline may take guid and link with it
        return titled_alike and same_body and bool(same)
    if "body" in same:
        return True
    if fingerprint.published != old.fingerprint.published and not same_body:
        # A daily bulletin keeps its address and title, and is news each time its figures change.
        return titled_alike and _revised(visible_text(before), visible_text(now))
    return titled_alike or {"guid", "link", "published"} <= same


def _corrected(before: str | None, after: str | None) -> bool:
    """A slip mended, where "week 41" and "week 42" are two titles."""
    before, after = before or "", after or ""
    alike = SequenceMatcher(None, before[:300].lower(), after[:300].lower()).ratio() >= 0.85
    return alike and re.findall(r"\d+", before) == re.findall(r"\d+", after)


def _revised(before: str, after: str) -> bool:
    """Whether the later text keeps most words of the earlier, and all of its figures."""
    old, new = (set(re.findall(r"\w+", text.lower())) for text in (before, after))
    dropped = old - new
    return 5 * len(dropped) <= len(old) and not any(word[0].isdigit() for word in dropped)
