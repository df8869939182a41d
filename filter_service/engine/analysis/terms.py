"""Token filters: from words to the terms of vectors."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from operator import itemgetter

import numpy as np
import regex

from filter_service.engine.analysis.chunks import one_by_one
from filter_service.engine.analysis.languages import Language
from filter_service.engine.analysis.words import (
    characters,
    rejoined,
    scan,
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
        """As a `chunks.Reader`. Most new chunks are plain words, whose one term is their stem."""
        language = self.language
        words = [
            each if each.isascii() and each.isalnum() else sole_spelling(each) for each in chunks
        ]
        plain = np.fromiter(map(bool, words), np.bool_)
        plain &= ~np.fromiter(
            map(language.stop_words.__contains__, map(language.lower, words)), np.bool_
        )
        if language is not self.common:
            plain &= [word == word.lower() for word in words]
        hashes = stable_hashes(language.stems(list(compress(words, plain.tolist()))))
        others = np.flatnonzero(~plain)
        at, terms = one_by_one(self._of_chunk, map(chunks.__getitem__, others.tolist()))
        return np.append(np.flatnonzero(plain), others[at]), np.append(hashes, terms)

    def _of_chunk(self, chunk: str) -> Iterable[int]:
        return map(itemgetter(2), self.spans(chunk))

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
        """Character bigrams. Documents add unigrams, for a query of one character to find."""
        before, before_start = "", 0
        for start, end, character in characters(run):
            if before:
                yield offset + before_start, offset + end, stable_hash(before + character)
            if end - start == len(run) or (not self.query and character >= _FIRST_IDEOGRAPH):
                yield offset + start, offset + end, stable_hash(character)
            before, before_start = character, start


_recent = lru_cache(maxsize=1 << 14)(TermReader.terms)
"""Excerpts and explanations read whole texts, without the cache of chunks."""
