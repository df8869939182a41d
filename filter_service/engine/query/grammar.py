"""One language's patterns. They run on a query's tokens, joined and enclosed by single spaces.

`{name}` in a pattern stands for that entry of grammar.toml.
"""

import re
import tomllib
from functools import cache
from importlib.resources import files

import regex

from filter_service.engine.analysis.languages import language_of

_TABLE = tomllib.loads(files(__package__).joinpath("grammar.toml").read_text("utf-8"))
_NEVER = "(?!)"
_CAPITALS = ("OR", "AND", "NOT")
PROSE_WORDS, PROSE_CHARACTERS = 40, 10_000
"""A longer run of words, or a longer query, is a pasted text, in which nothing is an operator."""


class Grammar:
    """Capital operators and punctuation work in every language, also in one without a table."""

    def __init__(self, language: str) -> None:
        self._words = _TABLE.get("english" if language == "porter" else language, {})
        self.stop_words = language_of(language).stop_words
        stop = "|".join(map(regex.escape, sorted(self.stop_words))) or _NEVER
        self._cues = self._vocabulary("or", "exclude", "not", "without", "filler")
        self._openers = self._vocabulary("request", "link") | self.stop_words
        self._wording = self._tokens("{or}|{exclude}|{not}|{without}|{filler}")
        self.verb = self._tokens("{verb}")
        self.aside = self._tokens("{aside}")
        self.article = self._tokens("{article}")
        self.filler = self._tokens("{filler}")
        # "And" joins a list only after the last of its commas.
        self.conjunction = self._tokens("{or}|(?<=, [^,]{0,100}){and}(?![^,]{0,100},)")
        self.bracketed_or = self._tokens(r"(?<=\( (?:[^\s()]+ {or} )*[^\s()]+ ){or}")
        self.excluded_separator = self._tokens(
            r"[,|()]|{or}|{and}|{not}|{without}|(?-i:OR|AND|NOT)"
        )
        asking = rf"(?!{{exclude}} |{{not}} )(?:{{request}}|{stop}|[,:])"
        self.request = self._tokens(rf"(?<=^ )(?:{asking} ){{0,20}}{{link}}")
        no_verb = "(?<! {verb} .{0,200})"
        operator = (
            rf"(?-i:(?:AND )?NOT|-(?= \())|{{exclude}}|{no_verb}{{not}}"
            rf"|{no_verb}(?<=\S )(?<without>{{without}})"
        )
        # An exclusion reaches to the end of its sentence or bracket, or to where a clause goes on.
        word = r"(?![;.()] |, {verb} )\S+"
        self.exclusion = self._tokens(rf"(?:{operator}) (?<scope>\([^)]*\)|{word}(?: {word})*)")

    def may_have_structure(self, query: str) -> bool:
        """A quick test that most queries fail, which matters when a million are subscribed."""
        if not query.replace(" ", "").isalnum() or any(map(query.__contains__, _CAPITALS)):
            return True
        words = query.lower().split()
        if len(words) > PROSE_WORDS:
            return False
        text = f" {' '.join(words)} "
        has_cue = not self._cues.isdisjoint(words) and self._wording.search(text)
        return bool(has_cue or (words[0] in self._openers and self.request.match(text, 1)))

    def _vocabulary(self, *names: str) -> set[str]:
        return set(re.findall(r"\w+", " ".join(self._words.get(name, "") for name in names)))

    def _tokens(self, pattern: str) -> regex.Pattern[str]:
        """Matches whole tokens, in any letter case."""
        filled = regex.sub(
            r"\{([a-z]+)\}", lambda m: f"(?:{self._words.get(m[1], _NEVER)})", pattern
        )
        return regex.compile(rf"(?<= )(?:{filled})(?= )", regex.IGNORECASE)


grammar_of = cache(Grammar)
