"""Which of a feed's entries were seen before.

No part of an entry can be trusted alone: guids get reused or change with each fetch, links are
shared, and dates are the time of the fetch. So parts must agree with each other. An entry wrongly
taken for a known one would be lost, so doubt means that it is new.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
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
_DEVELOPING_SECONDS = 20 * 3600
"""So long a story may develop under one guid and link. A daily bulletin comes later than this."""
_MISDECODED = re.compile(r"[\x80-\u02ff\ufffd]")


def fingerprint_of(entry: Entry) -> Fingerprint:
    document = entry.document
    link = entry.link and same_page(entry.link)
    parts = (entry.guid, link, document.title, " ".join(entry.shown.split()))
    guid, page, title, body = (key_of(part) if part else None for part in parts)
    published = document.published.timestamp() if document.published else None
    return Fingerprint(guid, page, title, body, published)


def wording(fingerprint: Fingerprint) -> tuple[int | None, ...]:
    """What a reader sees of an entry. A change here is an edit."""
    return fingerprint.link, fingerprint.title, fingerprint.body


def recognise(
    shown: Mapping[Fingerprint, Document], known: Sequence[KnownEntry], stored: Lookup, now: float
) -> dict[Fingerprint, KnownEntry]:
    """Pair entries with known ones, each at most once: first the unchanged, then the edited."""
    pairs = _pair_unchanged(shown, known)
    taken = set(pairs.values())
    unpaired = [old for old in known if old not in taken]
    candidates = _sharing_a_part([new for new in shown if new not in pairs], unpaired)
    earlier = stored({old.document_id for _, old in candidates}) if candidates else {}
    uses = Counter(part for new in shown for part in _parts(new))

    def agreeing(new: Fingerprint, old: KnownEntry) -> set[str]:
        # A part that several of the shown entries have, such as a stock notice, identifies none.
        shared = set(_parts(new)) & set(_parts(old.fingerprint))
        return {name for name, value in shared if uses[name, value] == 1 or name == "published"}

    for new, old in sorted(candidates, key=lambda pair: -len(agreeing(*pair))):
        if new in pairs or old in taken:
            continue
        same, before = agreeing(new, old), earlier.get(old.document_id)
        if not (old.current or same & {"guid", "published"}):
            continue
        if (
            _is_edit(same, new, old, shown[new], before)
            or (_is_same_day_and_place(same, new, old, now) and _related(before, shown[new]))
            or (old.since is None and _is_reread(same, shown[new], before))
        ):
            pairs[new] = old
            taken.add(old)
    return pairs


def _pair_unchanged(
    shown: Collection[Fingerprint], known: Sequence[KnownEntry]
) -> dict[Fingerprint, KnownEntry]:
    """Pair by all parts, then by all but the date, then by the wording alone."""
    pairs: dict[Fingerprint, KnownEntry] = {}
    for identity in (lambda parts: parts, lambda parts: (parts.guid, wording(parts)), wording):
        taken, waiting = set(pairs.values()), defaultdict(list)
        for old in reversed(known):
            # The words of an entry that had left the feed, under a new guid, are a recurrence.
            if old not in taken and (old.current or identity is not wording):
                waiting[identity(old.fingerprint)].append(old)
        for new in shown:
            if new not in pairs and waiting[identity(new)]:
                pairs[new] = waiting[identity(new)].pop()
    return pairs


def _sharing_a_part(
    shown: Sequence[Fingerprint], known: Sequence[KnownEntry]
) -> list[tuple[Fingerprint, KnownEntry]]:
    having: dict[tuple[str, object], list[KnownEntry]] = defaultdict(list)
    for old in known:
        for part in _parts(old.fingerprint):
            if len(having[part]) < _SHARED_BY:
                having[part].append(old)
    found = ((new, old) for new in shown for part in _parts(new) for old in having[part])
    return list(dict.fromkeys(found))


def _parts(fingerprint: Fingerprint) -> list[tuple[str, object]]:
    named = zip(Fingerprint._fields, fingerprint, strict=True)
    return [(name, value) for name, value in named if value is not None]


def _is_edit(
    same: set[str], new: Fingerprint, old: KnownEntry, now: Document, before: Document | None
) -> bool:
    """`same` names the parts that agree. `before` is None once it is withdrawn or pruned."""
    if before is None:
        return len(same - {"published"}) >= 2
    same_body = new.body == old.fingerprint.body
    titled_alike = new.title == old.fingerprint.title or _corrected(before.title, now.title)
    if not same & {"guid", "link"}:  # a corrected headline may take guid and link with it
        return titled_alike and same_body and bool(same)
    if "body" in same:
        return True
    if new.published != old.fingerprint.published and not same_body:
        # A daily bulletin keeps its address and title, and is news each time its figures change.
        return titled_alike and _revised(visible_text(before), visible_text(now))
    return titled_alike or {"guid", "link", "published"} <= same


def _is_same_day_and_place(same: set[str], new: Fingerprint, old: KnownEntry, now: float) -> bool:
    """Whether an entry has the guid and link of a known one, within a day of its first date."""
    first, latest = old.since or old.fingerprint.published or 0, new.published or now
    same_day = abs(latest - first) < _DEVELOPING_SECONDS or latest // 86400 == first // 86400
    same_place = (new.guid, new.link) == (old.fingerprint.guid, old.fingerprint.link)
    return same_day and same_place and bool(same & {"guid", "link"})


def _related(before: Document | None, after: Document) -> bool:
    """Whether two versions share a quarter of the shorter one's words."""
    if before is None:
        return False
    old, new = _words(_text(before)), _words(_text(after))
    return 4 * len(old & new) >= max(1, min(len(old), len(new)))


def _is_reread(same: set[str], now: Document, before: Document | None) -> bool:
    """Whether this is an entry of which release 1.0.0 cut the text, or misread it or the date.

    Two of three must agree: a part that identifies it, the date, and the words that were read well.
    """
    if before is None:
        return bool(same & {"guid", "link"}) or len(same) >= 2
    old, new = (
        _words(" ".join(run for run in _text(each).split(" ") if not _MISDECODED.search(run)))
        for each in (before, now)
    )
    same_words = old <= new or set() < new <= old  # a full article holds its teaser
    return bool(same - {"published"}) + ("published" in same) + same_words >= 2


def _text(document: Document) -> str:
    return f"{document.title or ''} {visible_text(document)}"


def _words(text: str) -> set[str]:
    """The figures and the longer words, which say what a text is about."""
    return {word for word in re.findall(r"\w+", text.lower()) if len(word) > 3 or word.isdigit()}


def _corrected(before: str | None, after: str | None) -> bool:
    """Whether two titles differ by no more than a typo. "Week 41" and "week 42" differ by more."""
    before, after = before or "", after or ""
    alike = SequenceMatcher(None, before[:300].lower(), after[:300].lower()).ratio() >= 0.85
    return alike and re.findall(r"\d+", before) == re.findall(r"\d+", after)


def _revised(before: str, after: str) -> bool:
    """Whether the later text keeps most words of the earlier, and all of its figures."""
    old, new = (set(re.findall(r"\w+", text.lower())) for text in (before, after))
    dropped = old - new
    return 5 * len(dropped) <= len(old) and not any(word[0].isdigit() for word in dropped)
