"""The rules of all profiles: their programs end to end in one array, and a presearcher."""

import sys
from collections import Counter
from collections.abc import Sequence
from itertools import chain, repeat

import numpy as np

from filter_service.engine.analysis import Analyzer, Extracted
from filter_service.engine.rows import Matches
from filter_service.engine.rules import interpreter
from filter_service.engine.rules.fields import FieldExtractor
from filter_service.engine.rules.presearcher import Presearcher
from filter_service.engine.rules.program import HEADER, REJECT
from filter_service.engine.statistics import CollectionStatistics, Statistics
from filter_service.engine.vectors import Flags, Ints, grown, offsets_of


class RuleIndex:
    """For one thread at a time."""

    def __init__(self, analyzer: Analyzer) -> None:
        self._extractor = FieldExtractor(analyzer.language)
        self._code = np.zeros(1, np.int64)  # no program starts at 0
        self._used, self._deleted = 1, 0
        # By profile number, and 0 without a rule. The last is always 0, and serves all beyond it.
        self._starts, self._sizes = np.zeros(1, np.int64), np.zeros(1, np.int64)
        self._rule_only = np.zeros(1, np.bool_)
        self._needs = np.zeros(1, object)
        """By profile number, the line of its program that says what it needs from documents."""
        self._needed = Counter[str]()
        """How many rules have each such line."""
        self._needs_changed = False
        self._presearcher = Presearcher()
        self._statistics: CollectionStatistics = Statistics(np.zeros(1, np.uint32))
        """The latest, by which anchors are chosen."""

    def put(
        self,
        profiles: Ints,
        programs: Sequence[bytes],
        rule_only: Flags,
        statistics: CollectionStatistics,
    ) -> None:
        """Replace these profiles' rules. Those that are `rule_only` go into the presearcher."""
        if not len(profiles):
            return
        self.remove(profiles)
        parts = list(chain.from_iterable(map(bytes.partition, programs, repeat(b"\n"))))
        lines, codes = parts[::3], parts[2::3]
        shared = {line: sys.intern(line.decode()) for line in set(lines)}
        needs = [shared[line] for line in lines]
        self._needs_changed |= not all(line in self._needed for line in shared.values())
        self._needed.update(needs)
        code = np.frombuffer(b"".join(codes), "<i8").astype(np.int64)
        sizes = np.fromiter(map(len, codes), np.int64, len(codes)) // 8
        starts = offsets_of(sizes)[:-1]
        code[starts + 1] = profiles
        if rule_only.any():
            self._presearcher.add(starts[rule_only] + self._used)
            self._statistics = statistics
        self._starts, self._sizes, self._rule_only, self._needs = (
            grown(column, int(profiles.max()) + 2)
            for column in (self._starts, self._sizes, self._rule_only, self._needs)
        )
        self._rule_only[profiles], self._needs[profiles] = rule_only, np.array(needs, object)
        self._starts[profiles], self._sizes[profiles] = starts + self._used, sizes
        self._code = grown(self._code, self._used + len(code))
        self._code[self._used : self._used + len(code)] = code
        self._used += len(code)

    def remove(self, profiles: Ints) -> None:
        """Unknown numbers are ignored. A removed program rejects all until the next compaction."""
        ruled = np.unique(profiles[self._starts.take(profiles, mode="clip") != 0])
        self._code[self._starts[ruled]] = REJECT
        self._deleted += int(self._sizes[ruled].sum())
        for line, count in Counter(self._needs[ruled]).items():
            self._needed[line] -= count
            if not self._needed[line]:
                del self._needed[line]
                self._needs_changed = True
        self._starts[ruled] = self._rule_only[ruled] = self._needs[ruled] = 0
        if 2 * self._deleted >= self._used - 1 > 0:
            self._compact()

    def apply(self, documents: Sequence[Extracted], matches: Matches) -> Matches:
        """Drop the pairs whose rule fails, and add those of rule-only profiles at a margin of 0."""
        if self._needs_changed:
            self._extractor.set_needs(frozenset(" ".join(self._needed).split()))
            self._needs_changed = False
        if not self._needed:
            return matches
        starts = self._starts.take(matches.profiles, mode="clip")
        ruled = np.flatnonzero(starts)
        asking = matches.documents[ruled]
        read = np.arange(len(documents)) if self._rule_only.any() else np.unique(asking)
        if not len(read):
            return matches
        holds, found = interpreter.run(
            self._code,
            self._code.view(HEADER),
            self._presearcher.segments(self._code, self._statistics),
            self._extractor.extract([documents[position] for position in read.tolist()]),
            np.append(np.searchsorted(asking, read), len(asking)),
            starts[ruled],
        )
        kept = np.ones(len(starts), np.bool_)
        kept[ruled] = holds
        passed = Matches(matches.documents[kept], matches.profiles[kept], matches.margins[kept])
        return _merged(passed, found) if len(found) else passed

    def satisfied(self, documents: Sequence[Extracted]) -> Matches:
        """The pairs of a document and a rule-only profile whose rule it satisfies."""
        none = np.empty(0, np.int64)
        return self.apply(documents, Matches(none, none, np.empty(0)))

    def _compact(self) -> None:
        """Drop the removed programs. The others move, so they are indexed again."""
        ruled = np.flatnonzero(self._starts)
        sizes = self._sizes[ruled]
        offsets = offsets_of(sizes)
        words = np.arange(offsets[-1]) + np.repeat(self._starts[ruled] - offsets[:-1], sizes)
        self._code = np.concatenate([[0], self._code[words]])
        self._used, self._deleted = len(self._code), 0
        self._starts[ruled] = offsets[:-1] + 1
        self._presearcher = Presearcher()
        self._presearcher.add(self._starts[self._rule_only])


def _merged(matches: Matches, found: Ints) -> Matches:
    """Sorts the packed pairs themselves, which is quicker than `Matches.best_of`."""
    scored = matches.documents.astype(np.int64) << 32 | matches.profiles
    pairs = np.sort(np.concatenate([scored, found]))
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    margins = np.zeros(len(pairs))
    margins[np.searchsorted(pairs, scored)] = matches.margins
    return Matches(pairs >> 32, pairs & 0xFFFFFFFF, margins)
