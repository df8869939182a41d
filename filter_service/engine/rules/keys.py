"""Keys: the hashed tokens of rules and documents. Stored programs hold them, so they are fixed.

A document's word has several keys at one position: its folded spelling and, where some rule needs
them, its exact case, its stem and its prefixes. A field's keys are mixed with the field's salt.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from itertools import chain, pairwise
from urllib.parse import urlsplit

from filter_service.engine.analysis.chunks import one_by_one
from filter_service.engine.analysis.folding import folded, unaccented, without_umlauts
from filter_service.engine.analysis.languages import language_of
from filter_service.engine.analysis.words import (
    characters,
    is_one_word,
    rejoined,
    scan,
    stable_hash,
    without_symbols,
)
from filter_service.engine.vectors import Ints

_NUMBER = re.compile(r"[-+]?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?+\d++)?+")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def key(kind: str, text: str) -> int:
    """The lowest bit is left free, to mark the first key of each position."""
    return stable_hash(f"{kind} {text}") & ~1


@lru_cache(maxsize=4096)
def salt(field: str) -> int:
    return key("field", field) if field else 0


def field_name(written: str) -> str:
    """Letter case does not matter, and an underscore stands for a space or hyphen."""
    return written.strip().lower().replace(" ", "_").replace("-", "_")


def bigrams(run: str) -> Iterator[tuple[int, int, str, str]]:
    """Each character of an unspaced run: start, end, itself, and itself with the next."""
    spans = chain(characters(run), [(0, 0, "")])
    return ((start, end, own, own + after) for (start, end, own), (_, _, after) in pairwise(spans))


def _marked(keys: list[int]) -> list[int]:
    """The keys of one position, with the first marked as such."""
    keys[0] |= 1
    return keys


class KeyReader:
    """Gives words the keys that a set of rules needs, and no others."""

    def __init__(self, needs: frozenset[str]) -> None:
        self.needs = needs
        self._cased = "=" in needs
        self._languages = [language_of(need[1:]) for need in needs if need[0] == "~"]
        self._lengths = [int(need[1:]) for need in needs if need[0] == "*"]

    def __call__(self, chunks: Sequence[str]) -> tuple[Ints, Ints]:
        return one_by_one(self._of_chunk, chunks)

    def _of_chunk(self, chunk: str) -> list[int]:
        if is_one_word(chunk):
            return _marked(self._of_word(chunk))
        return [key for _, _, keys in self.positions(chunk) for key in _marked(keys)]

    def positions(self, text: str) -> Iterator[tuple[int, int, list[int]]]:
        """Start, end and keys. Each half of a hyphenated word also stands for the whole."""
        wholes = {half: each for each in rejoined(text) for half in each[:2]}
        for start, end, spelling, unspaced in scan(text):
            if unspaced:
                for first, last, own, pair in bigrams(spelling):
                    yield start + first, start + last, [key("word", own), key("word", pair)]
            elif start in wholes:
                first, _, last, whole = wholes[start]
                yield first, last, self._of_word(spelling) + self._of_word(whole)
            else:
                yield start, end, self._of_word(spelling)

    def _of_word(self, spelling: str) -> list[int]:
        word = folded(spelling)
        keys = [key("word", word)]
        if self._cased:
            keys.append(key("cased", unaccented(spelling)))
        for language in self._languages:
            keys.append(key(language.name, language.stem(spelling)))
        for length in self._lengths:
            if length <= len(word):
                keys.append(key("prefix", word[:length]))
        if (bare := without_symbols(spelling)) != spelling:
            keys += self._of_word(bare)
        elif not spelling.isascii() and (spelled_out := without_umlauts(spelling)) != spelling:
            keys += self._of_word(spelled_out)
        return keys


def host(address: str) -> str:
    """The host of an address with or without a scheme, in ASCII; empty if there is none."""
    name = ""
    with suppress(ValueError):
        address = address.strip()
        parts = urlsplit(address if "//" in address.partition(".")[0] else f"//{address}")
        name = (parts.hostname or "").strip(".")[-255:]
        if not name.isascii():
            name = name.encode("idna").decode()
    return name


def quantity(text: str) -> tuple[str, float] | None:
    """`number` and its value, or `date` and its Unix time. A date without a zone is in UTC."""
    text = text.strip()
    if _NUMBER.fullmatch(text):
        return "number", float(text)
    if _DATE.match(text):
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            return "date", moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None
