"""The syntax of other search systems: translated where a rule can say the same, else refused.

Each form of the table is applied in turn to the text outside quotes, before the rule is parsed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import regex

from filter_service.engine.rules.leaves import QUOTES
from filter_service.errors import RuleError

Match = regex.Match[str]

_PARTS = {
    "<quotes>": QUOTES,
    "<phrase>": f"[{QUOTES}][^{QUOTES}]*+[{QUOTES}]",
    "<word>": rf"(?!(?i:and|or|not)\s|NEAR)[^\s()\[\]:{QUOTES}-][^\s()\[\]:{QUOTES}]{{0,80}}+",
    "<name>": r"[^\W\d][\w.-]{0,200}+",
    "<value>": r"[$€£]?[-+]?\d(?:[\w:+-]|\.(?!\.)){0,40}+",
    "<term>": r"(?<=(?:^|[\s(:])[-+!]?)",  # the start of a term, which may have a sign or prefix
    "<end>": rf"(?![^\s(){QUOTES}])",
    # An operator has an operand on each side.
    "<after>": rf"(?<=(?:[^\s(]\s{{1,40}}|[){QUOTES}])(?<!\b(?:AND|OR)\s{{1,40}}))",
    "<before>": rf"(?=\s++(?!(?:AND|OR)\b)[^\s)]|[({QUOTES}])",
}
_PLAIN = regex.compile(
    rf"""(?: [\s)] | (?<![^\s(])[-(] | (?<=:)\( | [{QUOTES}][^{QUOTES}?]*+[{QUOTES}]
    | (?:title|source|tag|author|lang): | (?:AND|OR|NOT|NEAR/\d++)(?=\s)
    | (?!(?i:or|not|and|adj\d*+|[nw]\d++)\b) \p{{Lu}}?[\p{{Ll}}\d]++\*? (?![^\s)])
    | (?!PUBYEAR) \p{{Lu}}++ (?=\)|$|\s(?:AND|OR)\s) )*+""",
    regex.VERBOSE,
)
"""Most rules are of ordinary words and this language's operators, and can skip the table."""


@dataclass(frozen=True)
class Form:
    pattern: str
    means: str | Callable[[Match], str] = ""
    refusal: str = ""
    """Says what to write. Like `means`, it may name the pattern's groups."""
    beside: str = ""
    """Text that could also be ordinary counts only in a rule that has this pattern too."""
    or_first: bool = False
    """Its system binds OR tighter than AND, or reads from left to right."""
    in_quotes: bool = False


@dataclass(frozen=True)
class Translation:
    text: str
    origins: list[int]
    """For each position in `text`, and its end, the position in the rule as it was written."""
    needs_brackets: bool = False
    """Whether its author may expect OR to bind otherwise than it does here."""


def _near(between: int) -> Callable[[Match], str]:
    """Some systems count the words between, where NEAR counts the steps."""
    return lambda found: f" NEAR/{int(found[1]) + between} "


def _interval(found: Match) -> str:
    name, opening, low, high, closing = found.groups()
    low = "" if low == "*" else low.strip(QUOTES) + "<" * (opening == "{")
    high = "" if high == "*" else "<" * (closing == "}") + high.strip(QUOTES)
    return f"{name}={low}..{high}"


def _dated(found: Match) -> str:
    side, year, month, day = found.groups("1")
    return f"published{'>=' if side.lower() == 'after' else '<'}{year}-{month:0>2}-{day:0>2}"


_TITLE_TAG = r"\s?\[(?i:ti|title)\]"
_TEXT_TAG = r"\s?\[(?i:tiab|title/abstract|tw|text words?|all|all fields)\]"
_FIELDS = "write the words alone, or after title:, author:, source:, tag: or fields.NAME:"
_RANGE = "a range needs a field of numbers or dates, as in fields.price:100..500"
_WILDCARD = "a wildcard can only end a word: write wom*, or (woman OR women)"

FORMS = [
    # Addresses are text.
    Form(r"(?<![^\s(])(?<!:\()(-?)(https?://[^\s/()]++/[^\s()<quotes>]++)", r'\1"\2"'),
    # Lucene and Elasticsearch
    Form(r"\\([-+&!/.\#])", r"\1"),
    Form(r"(?<=\S)&&|&&(?=[^\s(<quotes>])", " AND "),
    Form(r"\|\|", " OR "),
    Form(r"(?<=(?:^|[\s(:])[-!]?)!\s?(?=!?[\w(~{<quotes>])", "NOT "),
    Form(r"(?<![^\s(])\+(?=[({<quotes>]|<name>[:<>=])", ""),
    Form(r"(?<=\p{L}{3}\*?|[)<quotes>])\^\d++(?:\.\d++)?<end>", ""),  # a boost only ranks
    Form(r"<term>(<name>):\s?([\[{])\s*+(\S{1,40}) (?i:TO) (\S{1,40}?)\s*+([\]}])", _interval),
    Form(r"<term>(<name>):(<value>\.\.(?:<value>)?|\.\.<value>)<end>", r"\1=\2"),
    Form(r"[\[{]\s*+\S{1,40} TO \S{1,40}?\s*+[\]}]|<term><value>\.\.<value><end>", refusal=_RANGE),
    Form(r"(?<=fields\.[\w.-]{1,200}:)[\[{](?=[\d*])", refusal=_RANGE),
    Form(r"(?<=:\()[<>]", refusal="repeat the field, as in fields.price>=100 fields.price<500"),
    Form(r"(?<=:)\*<end>", refusal="a field needs a word or a comparison, as in fields.price>0"),
    Form(r"<term>/[^\s/]++/<end>", refusal="a pattern cannot be used: write optimi*, or (a OR b)"),
    # Google
    Form(r"<term>(?i:allintitle):\s*+([^:]++)$", r"title:(\1)", or_first=True),
    Form(r"<term>(?i:intitle):", "title:", or_first=True),
    Form(r"<term>(?i:(after|before)):(\d{4})(?:[-/](\d\d?)[-/](\d\d?))?<end>", _dated),
    Form(r"<after>(?i:AROUND)(?:\(|/|(?<=D) \()(\d{1,4})\)?<before>", _near(1), or_first=True),
    # Scopus and Web of Science
    Form(r"(?<![^\s(])\{([^{}<quotes>]++)\}<end>", r'"\1"', or_first=True),
    Form(r"<term>(?:(?i:TITLE-ABS(?:-KEY)?)\s?|ALL(?: (?=\( ))?|TEXT)(?=\()", "", or_first=True),
    Form(r"<term>(?:TITLE\s?|(?i:title)|TI|(?i:headline))(?=\()", "title:", or_first=True),
    Form(r"<term>(?i:TS|ALL)\s?=\s?", ""),
    Form(r"<term>(?i:TI)\s?=\s?", "title:"),
    Form(r"<term>PUBYEAR\b", refusal="compare the date, as in published>=2027-01-01"),
    Form(
        r"<term>(ABS|KEY|AUTH[A-Z-]*+|AFFIL[A-Z]*+|SRCTITLE|DOCTYPE|SUBJAREA|LANGUAGE|LIMIT-TO"
        r"|EXCLUDE|INDEXTERMS|TITLE-ABS-KEY-AUTH)\s?\(",
        refusal=rf"there is no field \1: {_FIELDS}",
    ),
    # Westlaw and Lexis
    Form(
        r"<term>(\p{L}{2,}+)!<end>",  # Negligen! is a stem here, but Yahoo! is a name elsewhere
        r"\1*",
        beside=r"\s(?i:w?/\d+)\s|(?<!\w)\p{Ll}{3,}+!",
    ),
    Form(r"<after>(?i:W)/(\d{1,4})<before>", _near(1), or_first=True),
    Form(r"<after>(?:(?i:N?/|ADJ)|near/|Near/|NEAR:?)(\d{1,4})<before>", _near(0), or_first=True),
    Form(
        r"<after>(?:(?<!\d\s)%|BUT NOT)\s++(?=(?:<phrase>|\([^()]*+\)|<word>)\s*+(?:\)|$))",
        " NOT ",
        or_first=True,
    ),
    Form(
        r"<after>(?:(?<!\d\s)%|BUT NOT|ANDNOT)<before>",
        refusal="write NOT before what to leave out, as in oil NOT (olive OR palm)",
    ),
    Form(
        r"<after>((?i:(?:w|pre)?/(?:s|p|sent|para|seg)|\+[sp]))<before>",
        refusal=r"\1 needs sentences or paragraphs, which rules do not know: write NEAR/15",
    ),
    Form(
        r"<after>((?i:(?:PRE|P|ONEAR|NEXT|BEFORE)/\d++|ADJ)|ONEAR|\+\d\d?(?!\s\d))<before>",
        refusal=r'\1 asks for an order: write "a phrase", or NEAR/5 for either order',
    ),
    Form(
        r"<after>(NEXT|SAME|AROUND|WITHIN|XOR|(?<=[)*<quotes>]\s)[NW]\d\d?)<before>",
        refusal=r'\1 is no operator here: write AND, OR, NEAR/5 or "a phrase", or put it in quotes',
        beside=r"\p{Ll}",
    ),
    # PubMed, Ovid and Embase
    Form(rf"(?<![^\s(])(-?)((?:<word> ){{1,9}}<word>)(?={_TITLE_TAG}|{_TEXT_TAG})", r'\1"\2"'),
    Form(rf"<term>(<phrase>|<word>){_TITLE_TAG}", r"title:\1", or_first=True, in_quotes=True),
    Form(rf"(?<=\S){_TEXT_TAG}", "", or_first=True),
    Form(
        r"(?<=[\w)*<quotes>])(\[\p{L}{2}[^\[\]]{0,40}\])<end>"
        r"|(?<=\S\s)(\[(?i:mesh|majr|mh|au|author|pt|dp|ta|journal|la|ab|ti)\b[^\[\]]{0,40}\])"
        r"|(?<=[\w)*$'<quotes>])([.:](?:ti|ab|kw|tw|mp|sh)(?:(?:,\w\w)++\.?|\.)|(?<=')/\w++)<end>",
        refusal=rf"there is no field \1\2\3: {_FIELDS}",
    ),
    Form(
        r"(?<![^\s(])\#\d++(?=\)*+\s++(?:AND|OR|NOT)\s++\(*+\#\d)",
        refusal="write the search itself in place of its number",
    ),
    # Several systems
    Form(
        r"(?<![^\s(:<quotes>])[-~]?\p{Cased}*+\K\?++\p{Cased}[\p{Cased}?*]*+<end>",
        refusal=_WILDCARD,
        in_quotes=True,
    ),
    Form(r"<term>\p{Ll}{2,}+\K(?:[$\#]\p{Ll}++\*?|\$\d?|\?\?++)<end>", refusal=_WILDCARD),
    Form(r"<term>\p{Ll}{3,}+\K\?<end>", refusal=_WILDCARD, beside=r"\b(?:AND|OR|NEAR)\b"),
    Form(
        r"<term>(?!(?:AND|OR|NOT|NEAR)\()"
        r"(?|((?=[A-Z-]{2,}+\d*+\(\w?[^)]{2}|\w{0,80}_|\w++\([^()]{0,200},)<name>)\("
        r"|(hlead|atl(?:east)?\d++|(?:all|no)?caps|plural|singular|da|date|near)\("
        r"|((?=\w{0,80}_)<name>) \((?=[^()]{0,200},))",
        refusal=rf"there is no function \1(): {_FIELDS}; compare, as in fields.lat>59.5;"
        " or put a space before the bracket",
    ),
    Form(
        r"(?<![^\s(])-?(fields\.[\w.-]++)(?!:|=|\s*+:?(?:[<>]|!=))",
        refusal=r"a field needs a word or a comparison, as in \1:WORD or \1<=5",
    ),
    Form(
        r"<after>(?:or|Or)<before>",
        refusal='the operator is OR, in capitals; for the word itself, write "or"',
    ),
    Form(
        r"(?<![^\s()])(?:not|Not)<before>",
        refusal='the operator is NOT, in capitals; for the word itself, write "not"',
    ),
    Form(r"<after>and<before>", " AND ", beside=r"[(*:<quotes>]|\b(?:AND|OR|NOT|NEAR)\b"),
]


def translate(rule: str) -> Translation:
    """The rule in this language alone. Raises RuleError for a form that has no equal here."""
    done = Translation(rule, list(range(len(rule) + 1)))
    if not _PLAIN.fullmatch(rule):
        for form in FORMS:
            if not form.beside or _compiled(form.beside, True).search(done.text):
                done = _apply(form, done)
    return done


def _apply(form: Form, before: Translation) -> Translation:
    text, origins, copied = "", list[int](), 0
    for found in _compiled(form.pattern, form.in_quotes).finditer(before.text):
        start, end = found.span()
        if form.refusal:
            raise RuleError(found.expand(form.refusal), before.origins[start])
        meant = form.means(found) if callable(form.means) else found.expand(form.means)
        meant = meant.lstrip() if before.text[start - 1 : start].isspace() else meant
        meant = meant.rstrip() if before.text[end : end + 1].isspace() else meant
        text += before.text[copied:start] + meant
        origins += before.origins[copied:start] + [before.origins[start]] * len(meant)
        copied = end
    if not copied:
        return before
    return Translation(
        text + before.text[copied:],
        origins + before.origins[copied:],
        before.needs_brackets or form.or_first,
    )


@cache
def _compiled(pattern: str, in_quotes: bool) -> regex.Pattern[str]:
    if not in_quotes:
        pattern = f"<phrase>(*SKIP)(*FAIL)|{pattern}"
    return regex.compile(regex.sub(r"<[a-z]+>", lambda name: _PARTS[name[0]], pattern))
