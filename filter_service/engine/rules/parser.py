"""From the text of a rule to its tree."""

from functools import cache
from itertools import pairwise, product

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from filter_service.engine.rules import leaves
from filter_service.engine.rules.tree import And, Near, Node, Not, Or, Phrase
from filter_service.errors import RuleError

LONGEST_RULE = 20_000
DEEPEST_NESTING = 100
FARTHEST = 1000
MOST_NEAR_PAIRS = 2500

_Q = leaves.QUOTES
_END = rf"(?![^\s(){_Q}])"
_NAME = r"[^\W\d][\w.-]{0,200}+"
_GRAMMAR = rf"""
?either: both (OR both)*
?both: signed (AND? signed)*
?signed: near | NOT signed -> negation
?near: atom (NEAR atom)*
?atom: WORD | PHRASE | COMPARISON | OPEN either CLOSE -> group | FIELD atom -> scope

OR.4: /OR{_END}/
AND.4: /(?:AND|&&?){_END}/
NOT.4: /NOT{_END}|[-–−](?=\S)/
NEAR.4: /NEAR(?:\/[^\s(){_Q}]*+)?{_END}/
COMPARISON.3: /{_NAME}(?:\s*+:?(?:<=|>=|!=|<|>)\s*+|=)(?:[{_Q}][^{_Q}]*+[{_Q}]|[^\s(){_Q}]*+)/
FIELD.2: /{_NAME}:/
PHRASE.1: /[=~]?[{_Q}][^{_Q}]*+[{_Q}](?![~^*]\d*+(?:[\s)]|$))/
WORD: /[^\s(){_Q}]+/
OPEN: "("
CLOSE: ")"
%ignore /\s+/
"""

Parsed = Tree[Token] | Token


@cache
def _lark() -> Lark:
    return Lark(_GRAMMAR, start="either", parser="lalr", lexer="basic", maybe_placeholders=False)


def parse(rule: str, language: str) -> Node:
    """The language is one that `language_name` returns."""
    return _Builder(language).node(_parsed(rule), "", 0)


def refuse_unbracketed_or(rule: str) -> None:
    """For a rule from a system that reads `a OR b c` as `(a OR b) c`."""
    top = _parsed(rule)
    for either in top.find_data("either") if isinstance(top, Tree) else ():
        if any(getattr(part, "data", "") in ("both", "near") for part in either.children):
            cause = "search systems differ on what this OR joins: add brackets, as in (a OR b) c"
            raise RuleError(cause, _start(either.children[1]))


def clauses(rule: str, language: str) -> list[tuple[str, Node]]:
    """The parts that the outermost AND or OR joins, each with its text."""
    top = _parsed(rule)
    while isinstance(top, Tree) and top.data == "group":
        top = top.children[1]
    joined = isinstance(top, Tree) and top.data in ("both", "either")
    return [
        (rule[_start(part) : _edge(part, -1).end_pos], _Builder(language).node(part, "", 0))
        for part in (_operands(top) if joined else [top])
    ]


def check_length(rule: str) -> None:
    if len(rule) > LONGEST_RULE:
        raise RuleError(f"a rule may have {LONGEST_RULE:,} characters at most", LONGEST_RULE)


def _parsed(rule: str) -> Parsed:
    check_length(rule)
    try:
        return _lark().parse(rule.encode(errors="replace").decode())
    except UnexpectedCharacters as error:  # anything else is part of a word
        position = error.pos_in_stream or 0
        if any(quote in rule[position + 1 :] for quote in _Q):
            cause = "a phrase cannot end with ~, ^ or *: use NEAR/5, or put * inside the quotes"
            raise RuleError(cause, position) from None
        raise RuleError("this quote is never closed", position) from None
    except UnexpectedToken as error:
        raise _unexpected(rule, error.token) from None


def _unexpected(rule: str, token: Token) -> RuleError:
    if token.type != "$END":
        position = token.start_pos or 0
        if token.type == "CLOSE" and rule.count("(", 0, position) <= rule.count(")", 0, position):
            return RuleError("this bracket was never opened", position)
        return RuleError(f"expected a word, a phrase or ( before {token[:40]}", position)
    tokens = list(_lark().lex(rule))
    if not tokens:
        return RuleError("the rule is empty", 0)
    if tokens[-1].type in ("OR", "AND", "NOT", "NEAR", "FIELD"):
        return RuleError(f"expected a word, a phrase or ( after {tokens[-1][:40]}", len(rule))
    opened = []
    for each in tokens:
        if each.type == "OPEN":
            opened.append(_start(each))
        elif each.type == "CLOSE":
            opened.pop()
    return RuleError("this bracket is never closed", opened[-1])


def _edge(parsed: Parsed, side: int) -> Token:
    while isinstance(parsed, Tree):
        parsed = parsed.children[side]
    return parsed


def _start(parsed: Parsed) -> int:
    return _edge(parsed, 0).start_pos or 0


def _operands(parsed: Parsed) -> list[Parsed]:
    assert isinstance(parsed, Tree)
    return [part for part in parsed.children if getattr(part, "type", "") not in ("AND", "OR")]


class _Builder:
    def __init__(self, language: str) -> None:
        self._language = language
        self._near_pairs = 0

    def node(self, parsed: Parsed, field: str, depth: int) -> Node:
        if isinstance(parsed, Token):
            return self._leaf(parsed, field)
        if parsed.data in ("both", "either"):
            parts = tuple([self.node(part, field, depth) for part in _operands(parsed)])
            return And(parts) if parsed.data == "both" else Or(parts)
        if parsed.data == "near":
            return self._near(parsed.children, field, depth)
        if depth == DEEPEST_NESTING:
            raise RuleError(f"a rule may nest {DEEPEST_NESTING} deep at most", _start(parsed))
        if parsed.data == "scope":
            field = self._field(_edge(parsed, 0), field)
        inner = self.node(parsed.children[1], field, depth + 1)
        return Not(inner) if parsed.data == "negation" else inner

    def _leaf(self, token: Token, field: str) -> Node:
        try:
            if token.type == "COMPARISON":
                return leaves.comparison(token.value)
            return leaves.words(token.value, field, self._language)
        except RuleError as error:
            raise RuleError(error.cause, _start(token) + error.position) from None

    def _field(self, token: Token, outer: str) -> str:
        if outer:
            cause = f"{token[:40]} cannot stand inside {outer}: (text with a colon needs quotes)"
            raise RuleError(cause, _start(token))
        try:
            return leaves.field(token[:-1])
        except RuleError as error:
            raise RuleError(error.cause, _start(token)) from None

    def _near(self, children: list[Parsed], field: str, depth: int) -> Node:
        """`a NEAR b NEAR c` asks for both pairs, and `(a OR b) NEAR c` for either."""
        sides = [_choices(self.node(side, field, depth), _start(side)) for side in children[::2]]
        links = []
        for operator, (lefts, rights) in zip(children[1::2], pairwise(sides), strict=True):
            position, digits = _start(operator), str(operator)[len("NEAR/") :]
            if not (digits.isdecimal() and len(digits) < 9 and 1 <= int(digits) <= FARTHEST):
                raise RuleError(f"NEAR needs a distance from 1 to {FARTHEST}: NEAR/5", position)
            if len({phrase.field for phrase in lefts + rights}) > 1:
                cause = "both sides of NEAR must be in one field, as in title:(a NEAR/5 b)"
                raise RuleError(cause, position)
            self._near_pairs += len(lefts) * len(rights)
            if self._near_pairs > MOST_NEAR_PAIRS:
                raise RuleError(f"NEAR may join {MOST_NEAR_PAIRS:,} pairs at most", position)
            links.append(Or(tuple(Near(a, b, int(digits)) for a, b in product(lefts, rights))))
        return And(tuple(links))


def _choices(node: Node, position: int) -> list[Phrase]:
    if isinstance(node, Or):
        return [phrase for part in node.parts for phrase in _choices(part, position)]
    if isinstance(node, Phrase) and node.slots[0].kind != "keyword":
        return [node]
    raise RuleError("NEAR joins words, phrases, or a choice of them with OR", position)
