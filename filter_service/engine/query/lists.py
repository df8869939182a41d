"""Splits a query into its alternatives: at OR, and at the commas and conjunctions of a list."""

import re
from collections.abc import Iterator
from itertools import pairwise

from filter_service.engine.query import places
from filter_service.engine.query.grammar import Grammar
from filter_service.engine.query.tokens import content, padded, trimmed

ITEM_WORDS = 5
"""An item of a list has at most this many words beside stop words."""

_GROUP = re.compile(r"\((?=[^()]* OR )([^()]*+)\)")


def alternatives(text: str, grammar: Grammar) -> Iterator[str]:
    """Disjunctive normal form: `(oil OR gas) prices` is `oil prices` or `gas prices`."""
    if " ( " in text and len(content(text, grammar)) <= 2 * ITEM_WORDS:  # else it is an aside
        text = grammar.bracketed_or.sub("OR", text)
    waiting = [text]
    while waiting:
        text = waiting.pop()
        if group := _GROUP.search(text):
            before, after = text[: group.start()], text[group.end() :]
            waiting += [f"{before} {choice} {after}" for choice in reversed(group[1].split(" OR "))]
        elif " OR " in text:
            waiting += [f" {part} " for part in reversed(text.split(" OR "))]
        else:
            yield from _items(trimmed(text), grammar) or [trimmed(text)]


def _items(text: str, grammar: Grammar) -> list[str]:
    """The items of a list, or none if its commas and conjunctions belong to a sentence."""
    if " . " in text or " ( " in text or grammar.verb.search(text):
        return []
    separator = "(?<= );(?= )" if _are_addresses(text) else "(?<= )[,;](?= )"
    parts = re.split(separator, grammar.conjunction.sub(";", text))
    items = [part.split() for part in parts if content(part, grammar)]
    if len(items) < 2:
        return []
    head, tail = list[str](), list[str]()
    if labels := [at + 1 for at, token in enumerate(items[0][:-1]) if token.endswith(":")]:
        head, items[0] = items[0][: labels[-1]], items[0][labels[-1] :]  # "Acme: jobs, lawsuits"
    elif grammar.conjunction.search(text):
        head, tail = _take_shared(items, grammar)
        if len({bool(_joints(item, grammar)) for item in items}) > 1:
            return []  # "blood or urinary steroids in cancer or ..." is not made of like parts
    for place, item in enumerate(items):
        opening = padded(item[:1])
        continues = place and item[0] in grammar.stop_words and not grammar.article.search(opening)
        too_long = len(content(padded([*head, *item, *tail]), grammar)) > ITEM_WORDS
        if continues or too_long or grammar.aside.search(opening):
            return []
    return [padded([*head, *item, *tail]) for item in items]


def _are_addresses(text: str) -> bool:
    """Whether every comma is that of an address. In "Acme, China, tariffs" none is taken so."""
    parts = [part.split() for part in text.split(" , ")]
    return all(a and b and places.is_address(a, b) for a, b in pairwise(parts))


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
