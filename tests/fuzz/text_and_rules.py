"""Fuzz the analyser and the rule language with Atheris, which is installed separately.

    python tests/fuzz/text_and_rules.py -max_total_time=120 -max_len=200

An input is a rule, a zero byte and a document.
"""

import sys
from collections import Counter

import atheris
import numpy as np

from filter_service.engine.analysis import Analyzer, extract, visible_text
from filter_service.engine.rows import Matches
from filter_service.engine.rules import RuleIndex, check_rule, compile_rule, rule_spans
from filter_service.engine.statistics import Statistics
from filter_service.errors import RuleError
from filter_service.model.document import Document

ANALYZER, STATISTICS = Analyzer("english"), Statistics()
NOTHING = Matches(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
# Bytes from 128 stand for pieces of syntax and of other scripts, which mutation seldom finds.
PIECES = [
    *(" OR ", " AND ", " NOT ", " NEAR/2 ", "title:", "site:", "lang:", "fields.x", "published"),
    *("2027-01-31", "<script>", "<p hidden>", "</p>", "<!--", "&#", "IT", "n't", "//", "de"),
    *"“’–地震ｶﾞー่ก삼İßéᾳﷺ²\u0301\u00ad\u00a0\u0640\u200d\ud800😀",
]


def one_input(data):
    written = "".join(chr(byte) if byte < 128 else PIECES[byte % len(PIECES)] for byte in data)
    rule, _, text = written.partition("\0")
    document = Document.model_construct(html=text or rule, url=text, x=text)
    shown = visible_text(document)
    terms, counts = ANALYZER.documents(extract([document])).row(0)
    assert dict(zip(terms, counts, strict=True)) == Counter(t for *_, t in ANALYZER.words(shown))
    try:
        program = compile_rule(rule, "english")
    except RuleError as error:
        assert 0 <= error.position <= len(rule)
        return
    index = RuleIndex(ANALYZER)
    index.put(np.array([1]), [program], np.array([True]), STATISTICS)
    found = len(index.apply(extract([document]), NOTHING).profiles)
    assert found == check_rule(rule, "english", document, ANALYZER).satisfied
    assert all(0 <= start < end <= len(shown) for start, end in rule_spans(rule, "english", shown))


def instrument():
    """Only plain functions of these two packages: Numba cannot compile instrumented code."""
    for name, module in list(sys.modules.items()):
        if name.startswith(("filter_service.engine.analysis", "filter_service.engine.rules")):
            for value in vars(module).values():
                if getattr(value, "__module__", "") == name and not hasattr(value, "py_func"):
                    for member in vars(value).values() if isinstance(value, type) else [value]:
                        function = getattr(member, "__wrapped__", member)
                        if hasattr(function, "__code__"):
                            atheris.instrument_func(function)


if __name__ == "__main__":
    one_input(b"a\0a")
    instrument()
    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()
