"""The rules of all profiles, held in arrays."""

from collections.abc import Sequence

import numpy as np

from filter_service.engine.analysis import Analyzer, Extracted
from filter_service.engine.rows import Matches
from filter_service.engine.rules import machine
from filter_service.engine.rules.fields import FieldExtractor
from filter_service.engine.rules.postings import anchored, extended, postings_of
from filter_service.engine.rules.program import HEADER, REJECT
from filter_service.engine.statistics import Statistics
from filter_service.engine.vectors import Flags, Ints, offsets_of

_NONE = np.zeros(0, np.int64)


class RuleIndex:
    """For one thread at a time."""

    def __init__(self, analyzer: Analyzer) -> None:
        self._reading = FieldExtractor(analyzer.language)
        self._code = np.zeros(1, np.int64)  # programs end to end; no program starts at 0
        self._used = 1
        self._dead = 0
        self._starts = self._sizes = _NONE  # by profile number; 0 without a rule
        self._postings = postings_of(_NONE, _NONE)
        self._unposted: list[tuple[Ints, Ints]] = []

    def put(
        self, profiles: Ints, programs: Sequence[bytes], alone: Flags, statistics: Statistics
    ) -> None:
        """Replace these profiles' rules. Where `alone`, `apply` finds the profile by itself."""
        if not len(profiles):
            return
        self.remove(profiles)
        needs, _, codes = zip(*[bytes(stored).partition(b"\n") for stored in programs], strict=True)
        self._reading.need(b" ".join(set(needs)).decode().split())
        code = np.frombuffer(b"".join(codes), "<i8").astype(np.int64)
        sizes = np.fromiter(map(len, codes), np.int64, len(codes)) // 8
        starts = offsets_of(sizes)[:-1]
        code[starts + 1] = profiles
        if alone.any():
            keys, entries = anchored(code, starts[alone], statistics)
            self._unposted.append((keys, entries + (self._used << 32)))
        self._starts = _grown(self._starts, int(profiles.max()) + 1)
        self._sizes = _grown(self._sizes, len(self._starts))
        self._starts[profiles], self._sizes[profiles] = starts + self._used, sizes
        self._code = _grown(self._code, self._used + len(code))
        self._code[self._used : self._used + len(code)] = code
        self._used += len(code)

    def remove(self, profiles: Ints) -> None:
        """Unknown numbers are ignored. A removed program rejects all until it is swept away."""
        ruled = np.unique(profiles[self._starts_of(profiles) != 0])
        self._code[self._starts[ruled]] = REJECT
        self._dead += int(self._sizes[ruled].sum())
        self._starts[ruled] = 0
        if 2 * self._dead >= self._used - 1 > 0:
            self._sweep()

    def apply(self, documents: Sequence[Extracted], matches: Matches) -> Matches:
        """Drop the pairs whose rule fails, and add those of `alone` profiles, at a margin of 0."""
        if self._used == 1:
            return matches
        self._post()
        starts = self._starts_of(matches.profiles)
        ruled = np.flatnonzero(starts)
        asking = matches.documents[ruled]
        read = np.arange(len(documents)) if len(self._postings.keys) else np.unique(asking)
        if not len(read):
            return matches
        holds, found = machine.run(
            self._code,
            self._code.view(HEADER),
            self._postings,
            self._reading.batch([documents[position] for position in read.tolist()]),
            np.append(np.searchsorted(asking, read), len(asking)),
            starts[ruled],
        )
        kept = np.ones(len(starts), np.bool_)
        kept[ruled] = holds
        passed = Matches(matches.documents[kept], matches.profiles[kept], matches.margins[kept])
        return _merged(passed, found) if len(found) else passed

    def _starts_of(self, profiles: Ints) -> Ints:
        starts = np.zeros(len(profiles), np.int64)
        known = profiles < len(self._starts)
        starts[known] = self._starts[profiles[known]]
        return starts

    def _post(self) -> None:
        if self._unposted:
            keys, entries = map(np.concatenate, zip(*self._unposted, strict=True))
            self._postings, self._unposted = extended(self._postings, keys, entries), []

    def _sweep(self) -> None:
        self._post()
        live = self._code[self._postings.entries >> 32] != REJECT
        keys, entries = self._postings.keys[live], self._postings.entries[live]
        owners = self._code[(entries >> 32) + 1]
        ruled = np.flatnonzero(self._starts)
        sizes = self._sizes[ruled]
        offsets = offsets_of(sizes)
        words = np.arange(offsets[-1]) + np.repeat(self._starts[ruled] - offsets[:-1], sizes)
        self._code = np.concatenate([[0], self._code[words]])
        self._used, self._dead = len(self._code), 0
        self._starts[ruled] = offsets[:-1] + 1
        self._postings = postings_of(keys, self._starts[owners] << 32 | entries & 0xFFFFFFFF)


def _grown(array: Ints, size: int) -> Ints:
    if size <= len(array):
        return array
    larger = np.zeros(max(size, len(array) * 3 // 2), np.int64)
    larger[: len(array)] = array
    return larger


def _merged(matches: Matches, found: Ints) -> Matches:
    scored = matches.documents.astype(np.int64) << 32 | matches.profiles
    pairs = np.sort(np.concatenate([scored, found]))
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    margins = np.zeros(len(pairs))
    margins[np.searchsorted(pairs, scored)] = matches.margins
    return Matches(pairs >> 32, pairs & 0xFFFFFFFF, margins)
