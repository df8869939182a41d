"""From a query as people type it to what it asks for. docs/queries.md has the cases."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import regex

from filter_service.engine.analysis.words import scan
from filter_service.engine.query.grammar import PROSE_CHARACTERS, PROSE_WORDS, Grammar, grammar_of
from filter_service.engine.rules.leaves import QUOTES
from filter_service.model import Reading

MAX_ALTERNATIVES = 250
ITEM_WORDS = 5
"""An item of a list has at most this many words beside stop words."""
PASSAGE = 25
"""An exclusion of several words applies where they stand within this many words."""

_PREFIX = "(?:site|source|tag|author|lang|title):"
_TOKEN = regex.compile(
    rf"""(?<![^\s(,;])[-–−]?(?:{_PREFIX})?[{QUOTES}][^\s{QUOTES}][^{QUOTES}]{{0,500}}+[{QUOTES}]
    | , \s*+ (?:inc|ltd|llc|corp|co|plc|jr)\b\.?+ (?=\s*+(?:[,;)\n]|or\b|$))   # part of a name
    | [^\s,;()|、，；]{{4,}}? (?=[.?!](?:\s|$)) (?<!\.\w)                      # ends a sentence
    | (?:[^\s,;()|、，；] | (?<=\d),(?=\d{{3}}))++
    | [,;()|、，；\n]""",
    regex.VERBOSE | regex.IGNORECASE,
)
_PUNCTUATION = {"、": ",", "，": ",", "；": ";", "\n": ";", "?": ".", "!": ".", "|": "OR"}
_MINUS = regex.compile(rf"[-–−](?=[\p{{L}}{QUOTES}])")
_FILTER = regex.compile(rf"({_PREFIX})(\S+)", regex.IGNORECASE)
_GROUP = regex.compile(r"\((?=[^()]* OR )([^()]*+)\)")
_GLUE = "\u2423"
"""Stands for the spaces inside a token, such as a quoted phrase."""


class Part(NamedTuple):
    text: str
    rule: str = ""
    """What a document must have for it to apply, in the rule language."""


@dataclass(slots=True)
class ParsedQuery:
    alternatives: list[Part]
    """At least one, which is empty if the query names no subject."""
    excluded: list[Part] = field(default_factory=list)
    filters: list[str] = field(default_factory=list)
    """Each is a rule."""
    ignored: list[str] = field(default_factory=list)

    def rule(self, alternative: Part) -> str:
        """All that the query asks of a document beside its score."""
        if not (self.filters or self.excluded):
            return alternative.rule
        excluded = (f"-({part.rule})" for part in self.excluded)
        return " ".join([alternative.rule, *self.filters, *excluded]).strip()

    def reading(self) -> Reading:
        subjects = [part.text for part in self.alternatives if part.text]
        excluded = list(dict.fromkeys(part.text for part in self.excluded))
        return Reading(subjects, excluded, self.filters, self.ignored)


def parse_query(query: str, language: str) -> ParsedQuery:
    """`language` is what `language_name` returns. Plain words come back exactly as they are."""
    grammar = grammar_of(language)
    if len(query) > PROSE_CHARACTERS or not grammar.may_have_structure(query):
        return ParsedQuery([Part(query)])
    parsed = ParsedQuery([])
    tokens = [_PUNCTUATION.get(token, _GLUE.join(token.split())) for token in _TOKEN.findall(query)]
    whole = _padded(tokens)
    text = _without_request(_take_operators(tokens, parsed), grammar, parsed.ignored)
    text = grammar.exclusion.sub(lambda found: _exclude(found[1], grammar, parsed), text)
    parsed.ignored += grammar.filler.findall(text := _trimmed(text))
    text = _trimmed(grammar.filler.sub("", text))

    alternatives = list(islice(_alternatives(text, grammar), MAX_ALTERNATIVES + 1))
    alternatives = [each for each in alternatives if _words(each)]
    parsed.alternatives = [_alternative(each, grammar) for each in alternatives or [""]]
    unchanged = alternatives == [_trimmed(whole)] and not parsed.alternatives[0].rule
    is_prose = len(alternatives) == 1 and len(_words(alternatives[0])) > PROSE_WORDS
    only_wording = not (alternatives or parsed.excluded or parsed.filters)
    return ParsedQuery([Part(query)]) if unchanged or is_prose or only_wording else parsed


def _take_operators(tokens: list[str], parsed: ParsedQuery) -> str:
    """Moves `-word` and prefixes such as `site:` into `parsed`, and gives the rest."""
    rest: list[str] = []
    filters: dict[str, list[str]] = {}
    for token in tokens:
        negated = bool(_MINUS.match(token)) and bool(_words(token))
        plain = token[negated:]
        prefixed = _FILTER.fullmatch(plain)
        rule = _shown(prefixed[1].lower() + prefixed[2]) if prefixed else ""
        if negated or (prefixed and rest[-1:] == ["NOT"]):
            parsed.excluded.append(Part(_shown(plain), rule or _word_rule(plain)))
            rest = rest[:-1] if rest[-1:] == ["NOT"] else rest
        elif prefixed:
            filters.setdefault(prefixed[1].lower(), []).append(rule)
            rest += [prefixed[2].strip(QUOTES)] if prefixed[1].lower() == "title:" else []
        else:
            rest.append(token)
    for prefix, rules in filters.items():  # a document has one site, but many words in its title
        either = prefix != "title:" and len(rules) > 1
        parsed.filters += [f"({' OR '.join(rules)})"] if either else rules
    return _padded(rest)


def _without_request(text: str, grammar: Grammar, ignored: list[str]) -> str:
    """ "I want news about gold" is about gold."""
    found = grammar.request.search(text)
    if found and _content(found[0], grammar) and _content(text[found.end() :], grammar):
        ignored.append(_shown(found[0]))
        return text[found.end() :]
    return text


def _exclude(scope: str, grammar: Grammar, parsed: ParsedQuery) -> str:
    for item in grammar.excluded_separator.split(f" {scope} "):
        item = _trimmed(grammar.filler.sub("", _without_request(item, grammar, [])))
        if words := _content(item, grammar):
            is_name = len(words) > 1 and all(word[0].isupper() for word in words)
            near = f" NEAR/{PASSAGE} ".join(map(_word_rule, words))
            rule = _word_rule(_GLUE.join(_words(item))) if is_name else near
            parsed.excluded.append(Part(_shown(item), rule))
    return ""


def _alternatives(text: str, grammar: Grammar) -> Iterator[str]:
    """Disjunctive normal form: `(oil OR gas) prices` is `oil prices` or `gas prices`."""
    waiting = [text]
    while waiting:
        text = waiting.pop()
        if group := _GROUP.search(text):
            before, after = text[: group.start()], text[group.end() :]
            waiting += [f"{before} {choice} {after}" for choice in reversed(group[1].split(" OR "))]
        elif " OR " in text:
            waiting += [f" {part} " for part in reversed(text.split(" OR "))]
        else:
            yield from _items(_trimmed(text), grammar) or [_trimmed(text)]


def _items(text: str, grammar: Grammar) -> list[str]:
    """The items of a list, or none if its commas and conjunctions belong to a sentence."""
    if " . " in text or " ( " in text or grammar.verb.search(text):
        return []
    parts = re.split("(?<= )[,;](?= )", grammar.conjunction.sub(",", text))
    items = [part.split() for part in parts if _content(part, grammar)]
    if len(items) < 2:
        return []
    head, tail = list[str](), list[str]()
    if grammar.conjunction.search(text):
        head, tail = _take_shared(items, grammar)
        if len({bool(_joints(item, grammar)) for item in items}) > 1:
            return []  # "blood or urinary steroids in cancer or ..." is not made of like parts
    for place, item in enumerate(items):
        opening = _padded(item[:1])
        continues = place and item[0] in grammar.stop_words and not grammar.article.search(opening)
        too_long = len(_content(_padded([*head, *item, *tail]), grammar)) > ITEM_WORDS
        if continues or too_long or grammar.aside.search(opening):
            return []
    return [_padded([*head, *item, *tail]) for item in items]


def _take_shared(items: list[list[str]], grammar: Grammar) -> tuple[list[str], list[str]]:
    """Cuts off the words that all items share: "strikes in" of "strikes in France or Spain".

    One word and "of" mostly start a fixed phrase, such as "cost of living", and are not shared.
    """
    first, last, head, tail = items[0], items[-1], [], []
    joints = [_joints(item, grammar) for item in items]
    ends = joints[0] or [at for at in range(2, len(first) - 1) if first[at] == "of"]
    if ends and not any(joints[1:]):
        head, items[0] = first[: ends[-1] + 1], first[ends[-1] + 1 :]
    elif joints[-1] and not any(joints[:-1]):
        items[-1], tail = last[: joints[-1][0]], last[joints[-1][0] :]
    return head, tail


def _joints(item: list[str], grammar: Grammar) -> list[int]:
    """Where a stop word, mostly a preposition, stands inside an item."""
    inner = (at for at in range(1, len(item) - 1) if item[at] not in ("of", "and", "the"))
    return [at for at in inner if item[at] in grammar.stop_words]


def _alternative(text: str, grammar: Grammar) -> Part:
    """Quotes ask for their phrase, a plus for its word, and a capital AND for every word."""
    tokens = [token for token in text.split() if token not in ("AND", "(", ")")]
    is_boolean = " AND " in text and not text.isupper()
    required = _content(_padded(tokens), grammar) if is_boolean else filter(_is_asked, tokens)
    return Part(
        _shown(text if is_boolean else _trimmed(" ".join(tokens))),
        " ".join(map(_word_rule, required)),
    )


def _word_rule(token: str) -> str:
    """A phrase as it is written, and anything else in any inflection."""
    words = re.sub(f"[{QUOTES}*]", " ", _shown(token)).strip().removeprefix("+")
    if token.endswith("*") and token[:-1].isalpha():
        return token
    return f'"{words}"' if _is_phrase(token) else f'~"{words}"'


def _is_asked(token: str) -> bool:
    return _is_phrase(token) or (token[0] == "+" and token[1:].isalpha())


def _is_phrase(token: str) -> bool:
    return len(token) > 2 and token[0] in QUOTES and token[-1] in QUOTES and bool(_words(token))


def _words(text: str) -> list[str]:
    return [token for token in text.split() if any(scan(token))]


def _content(text: str, grammar: Grammar) -> list[str]:
    """The words other than stop words. In capitals those are names, as IT is."""
    stop_words = grammar.stop_words
    return [w for w in _words(text) if w.lower() not in stop_words or (w.isupper() and len(w) > 1)]


def _padded(tokens: list[str]) -> str:
    return f" {' '.join(tokens)} "


def _trimmed(text: str) -> str:
    """Without the punctuation and empty brackets that a removed part leaves at the ends."""
    text = _padded(text.split()).replace(" ( ) ", " ").replace(" , , ", " , ")
    return _padded(re.sub(r"^( (?:[,;.:]|OR|AND)(?= ))+|( (?:[,;.:]|OR|AND))+ $", "", text).split())


def _shown(text: str) -> str:
    return re.sub(r" (?=[,;.](?: |$))", "", text.replace(_GLUE, " ")).strip()
