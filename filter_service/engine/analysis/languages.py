"""Language names, stemmers and stop words."""

import tomllib
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from importlib.resources import files

import Stemmer

from filter_service.engine.analysis.folding import folded, normal, unaccented
from filter_service.errors import InputError

NONE = "none"

_TABLE = tomllib.loads(files(__package__).joinpath("languages.toml").read_text("utf-8"))
_STEMMED = frozenset(Stemmer.algorithms())
_NAMES: dict[str, str] = {name: name for name in (*_STEMMED, NONE)} | {
    alias: name for name, aliases in _TABLE["names"].items() for alias in (name, *aliases.split())
}
_LONGEST_STEMMED = 64


@lru_cache(maxsize=1024)
def canonical(language: str) -> str:
    """One name for all the ways to write a language, known or not: `de-AT` gives `german`."""
    written = language.strip().lower()
    primary = written.replace("_", "-").partition("-")[0]
    return _NAMES.get(written) or _NAMES.get(primary, primary)


def is_known(name: str) -> bool:
    return name in _NAMES


def language_name(language: str) -> str:
    """The Snowball language that a name or code stands for; `none` where Snowball lacks it."""
    name = canonical(language)
    if not is_known(name):
        choices = ", ".join(sorted(_STEMMED))
        raise InputError(f"unknown language {language[:40]!r}: use none, or one of {choices}")
    return name if name in _STEMMED else NONE


def _turkish_lower(spelling: str) -> str:
    return spelling.replace("I", "ı").replace("İ", "i").lower()


class Language:
    def __init__(self, name: str) -> None:
        self.name = name
        family = {"porter": "english", "dutch_porter": "dutch"}.get(name, name)
        listed = _TABLE["stop_words"].get(family, "").split()
        self.stop_words = frozenset([*listed, *map(normal, listed)])
        self.lower: Callable[[str], str] = _turkish_lower if name == "turkish" else str.lower
        # Without its own cache a stemmer keeps no state between calls, so threads may share it.
        stemmer = None if name == NONE else Stemmer.Stemmer(name, 0)
        self._stem: Callable[[str], str] = stemmer.stemWord if stemmer else str
        self._stems: Callable[[list[str]], list[str]] = stemmer.stemWords if stemmer else list
        self._reads_accents = family != "english"

    def stem(self, spelling: str) -> str:
        """The folded stem. Most stemmers need the accents to tell an ending."""
        word = self.lower(spelling)
        if len(word) > _LONGEST_STEMMED:
            return folded(word)
        if word.isascii():
            return unaccented(self._stem(word)) or word
        word = word.replace("i\u0307", "i") if self._reads_accents else folded(word)
        return folded(self._stem(word) or word)

    def stems(self, spellings: Sequence[str]) -> list[str]:
        """As `stem` of each. Those with nothing to fold go through the stemmer together."""
        plain = [
            word if word.isascii() and len(word) <= _LONGEST_STEMMED else ""
            for word in map(self.lower, spellings)
        ]
        return [
            stem if stem and stem.isascii() else self.stem(spelling)
            for stem, spelling in zip(self._stems(plain), spellings, strict=True)
        ]

    def is_capital_stop_word(self, spelling: str) -> bool:
        """As `IT` and `US` are: names, which must not be taken for `it` and `us`."""
        return spelling.isupper() and self.lower(spelling) in self.stop_words


@cache
def language_of(name: str) -> Language:
    """Takes what `language_name` returns."""
    return Language(name)


def language_or(default: Language, language: str | None) -> Language:
    """A record's own language where that has a stemmer or is `none`, else the default."""
    if not language:
        return default
    name = canonical(language[:40])
    return language_of(name) if name in _STEMMED or name == NONE else default
