"""Token filters: from words to the terms of vectors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, compress
from operator import add

import numpy as np
import regex

from filter_service.engine.analysis.chunks import one_by_one
from filter_service.engine.analysis.languages import Language
from filter_service.engine.analysis.words import (
    SYMBOLS,
    characters,
    rejoined,
    scan,
    scan_together,
    sole_spelling,
    stable_hash,
    stable_hashes,
    without_symbols,
)
from filter_service.engine.vectors import Ints

_NAMES_IN_HEADLINES = ("US", "WHO")
NAMES_IN_REQUESTS = ("US", "WHO", "IT")
"""Stop words that are more often the name, in an all-capital headline and in a query or rule."""
_CAPITAL_WORDS = regex.compile(r"\p{Lu}[^\s\p{L}]{0,3}\s++\p{Lu}++\s++\S")
_LONGEST_KEPT = 40
_FIRST_IDEOGRAPH = "\u3400"
"""Han and Hangul start here. A lone kana or Thai letter, which come before, means nothing."""


def is_all_capitals(text: str) -> bool:
    """Three words or more, so that capitals say nothing about any one of them."""
    return text.isupper() and _CAPITAL_WORDS.search(text) is not None


@dataclass(frozen=True, slots=True, eq=False)
class TermReader:
    """Drops stop words, stems and hashes, for one kind of text in one language."""

    language: Language
    common: Language
    """The service's language. Names in other languages also get its stem, and so meet there."""
    all_capitals: bool = False
    query: bool = False

    def __call__(self, chunks: Sequence[str]) -> tuple[Ints, Ints]:
        """As a `chunks.Reader`. Most new chunks are one word each."""
        words = [
            each if each.isascii() and each.isalnum() else sole_spelling(each) for each in chunks
        ]
        is_sole = np.fromiter(map(bool, words), np.bool_, len(words))
        others = np.flatnonzero(~is_sole)
        more, runs = scan_together([chunks[at] for at in others.tolist()])
        owners = np.append(np.flatnonzero(is_sole), others[more.positions])
        at, terms = self._of_words([*filter(None, words), *more.spellings])
        grams = [self._grams(run)[2] for run in runs.spellings]
        of_grams = np.repeat(others[runs.positions], list(map(len, grams)))
        hashes = stable_hashes(chain.from_iterable(grams))
        return np.append(owners[at], of_grams), np.append(terms, hashes)

    def _of_words(self, words: list[str]) -> tuple[Ints, Ints]:
        """The position of each term's word, and the terms. Most words' one term is their stem."""
        language, lowered = self.language, list(map(self.language.lower, words))
        stop_words = language.stop_words
        plain = [word not in stop_words and word[-1:] not in SYMBOLS for word in lowered]
        if language is not self.common:
            plain = [a and word == word.lower() for a, word in zip(plain, words, strict=True)]
        hashes = stable_hashes(language.stems(list(compress(lowered, plain))))
        is_plain = np.array(plain, np.bool_)
        others = np.flatnonzero(~is_plain)
        at, terms = one_by_one(self._of_word, map(words.__getitem__, others.tolist()))
        return np.append(np.flatnonzero(is_plain), others[at]), np.append(hashes, terms)

    def spans(self, text: str) -> Iterator[tuple[int, int, int]]:
        """Start, end and term."""
        for start, end, spelling, unspaced in scan(text):
            if unspaced:
                yield from self._of_run(spelling, start)
            else:
                for term in self._of_word(spelling):
                    yield start, end, term
        for start, _, end, spelling in rejoined(text):
            yield from ((start, end, term) for term in self._of_word(spelling))

    def _of_word(self, spelling: str) -> Sequence[int]:
        return _recent(self, spelling) if len(spelling) <= _LONGEST_KEPT else self.terms(spelling)

    def terms(self, spelling: str) -> Sequence[int]:
        """Of one word."""
        spelling = without_symbols(spelling)
        own = self._stem(spelling, self.language)
        if not own:
            return ()
        if self.language is not self.common and spelling != spelling.lower():
            common = self._stem(spelling, self.common)
            if common and common != own:
                return stable_hash(own), stable_hash(common)
        return (stable_hash(own),)

    def _stem(self, spelling: str, language: Language) -> str:
        if language.lower(spelling) not in language.stop_words:
            return language.stem(spelling)
        if self.all_capitals:
            names = NAMES_IN_REQUESTS if self.query else _NAMES_IN_HEADLINES
            return spelling if spelling in names else ""
        return spelling if len(spelling) > 1 and spelling.isupper() else ""

    def _of_run(self, run: str, offset: int) -> Iterator[tuple[int, int, int]]:
        for end, start, gram in sorted(zip(*self._grams(run), strict=True)):
            yield offset + start, offset + end, stable_hash(gram)

    def _grams(self, run: str) -> tuple[list[int], list[int], list[str]]:
        """The ends, starts and spellings of a run's character bigrams.

        Documents add unigrams, for a query of one character to find.
        """
        starts, ends, spellings = characters(run)
        alone = [not self.query and each >= _FIRST_IDEOGRAPH for each in spellings]
        if len(alone) == 1 and ends[0] - starts[0] == len(run):
            alone = [True]
        return (
            [*ends[1:], *compress(ends, alone)],
            [*starts[:-1], *compress(starts, alone)],
            [*map(add, spellings, spellings[1:]), *compress(spellings, alone)],
        )


_recent = lru_cache(maxsize=1 << 14)(TermReader.terms)
"""Excerpts and explanations read whole texts, without the cache of chunks."""
