"""Keys: the hashed tokens of rules and documents. Stored programs hold them, so they are fixed.

A document's word has several keys at one position: its folded spelling and, where some rule needs
them, its exact case, its stem and its prefixes. A field's keys are mixed with the field's salt.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Context, Decimal
from functools import lru_cache, partial
from itertools import chain, pairwise, repeat
from urllib.parse import urlsplit

import numpy as np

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

LONG = 2.0**53
"""From here on, one float stands for several integers."""

_NUMBER = re.compile(r"[-+]?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?+\d++)?+")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")

_Form = tuple[str, Callable[[str], str], int]
"""A kind of key, its text from a word's spelling, and the shortest folded word that has one."""


def key(kind: str, text: str) -> int:
    """The lowest bit is left free, to mark the first key of each position."""
    return stable_hash(f"{kind} {text}") & ~1


def value_key(kind: str, field: str, text: str) -> int:
    return key(f"{kind} value", f"{field} {text}")


def number_key(field_key: int, number: float, rest: float) -> int:
    return key("equal", f"{field_key} {number + 0.0} {rest + 0.0}")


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


def _prefix(length: int, spelling: str) -> str:
    return folded(spelling)[:length]


class KeyReader:
    """Gives words the keys that a set of rules needs, and no others."""

    def __init__(self, needs: frozenset[str], key: Callable[[str, str], int] = key) -> None:
        """`key` hashes a kind and a text, and leaves the lowest bit free."""
        self.needs, self._key = needs, key
        self._forms: list[_Form] = [("word", folded, 0)]
        self._forms += [("cased", unaccented, 0)] * ("=" in needs)
        for need in needs:
            if need[0] == "~":
                language = language_of(need[1:])
                self._forms.append((language.name, language.stem, 0))
            elif need[0] == "*":
                self._forms.append(("prefix", partial(_prefix, int(need[1:])), int(need[1:])))

    def __call__(self, chunks: Sequence[str]) -> tuple[Ints, Ints]:
        """As a `chunks.Reader`. Most new chunks are plain words, which go a form at a time."""
        is_plain = np.fromiter(map(is_one_word, chunks), np.bool_)
        plain, others = np.flatnonzero(is_plain), np.flatnonzero(~is_plain)
        at, keys = one_by_one(self._of_chunk, map(chunks.__getitem__, others.tolist()))
        found, lengths = [(others[at], keys)], np.fromiter(map(len, chunks), np.int64)
        for kind, form, shortest in self._forms:
            own = plain[lengths[plain] >= shortest]
            words = map(form, map(chunks.__getitem__, own.tolist()))
            keys = np.fromiter(map(self._key, repeat(kind), words), np.int64)
            found.append((own, keys | (kind == "word")))  # which marks a position's first key
        at, keys = map(np.concatenate, zip(*found, strict=True))
        return at, keys

    def _of_chunk(self, chunk: str) -> list[int]:
        return [key for _, _, keys in self.positions(chunk) for key in _marked(keys)]

    def positions(self, text: str) -> Iterator[tuple[int, int, list[int]]]:
        """Start, end and keys. Each half of a hyphenated word also stands for the whole."""
        wholes = {half: each for each in rejoined(text) for half in each[:2]}
        for start, end, spelling, unspaced in scan(text):
            if unspaced:
                for first, last, own, pair in bigrams(spelling):
                    yield start + first, start + last, [self._key("word", t) for t in (own, pair)]
            elif start in wholes:
                first, _, last, whole = wholes[start]
                yield first, last, self._of_word(spelling) + self._of_word(whole)
            else:
                yield start, end, self._of_word(spelling)

    def _of_word(self, spelling: str) -> list[int]:
        length = len(folded(spelling))
        forms = (each for each in self._forms if length >= each[2])
        keys = [self._key(kind, form(spelling)) for kind, form, _ in forms]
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


def rest(text: str, number: float) -> float:
    """What a long number has beyond its float. The two together order integers exactly."""
    if not LONG <= abs(number) < math.inf:
        return 0.0
    return float(Context().subtract(Decimal(text), Decimal.from_float(number)))
