"""Rules that cannot be read or can never match, and the limits."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filter_service.engine.rules import compile_rule
from filter_service.engine.rules.parser import DEEPEST_NESTING, LONGEST_RULE
from filter_service.errors import RuleError


@pytest.mark.parametrize(
    ("rule", "position", "cause"),
    [
        ("  ", 0, "empty"),
        ('oil "crude', 4, "quote is never closed"),
        ("a (b (c) d", 2, "bracket is never closed"),
        ("a b)", 3, "never opened"),
        ("a ()", 3, "expected a word"),
        ("a OR", 4, "after OR"),
        ("a AND OR b", 6, "before OR"),
        ("title:", 6, "after title:"),
        ("a - b", 2, "no word"),
        ('a ""', 2, "no word"),
        ("a colour:red", 2, "unknown prefix 'colour'"),
        ("price<500", 0, "unknown prefix 'price'"),
        ("https://example.org", 0, "quotes"),
        ("title:(a tag:b)", 9, "inside title"),
        ("fields.price<cheap", 13, "expected a number"),
        ("published>2027", 10, "expected a date"),
        ("published>2027-02-30", 10, "expected a date"),
        ("tag>5", 0, "can be compared"),
        ("site:example.org/news", 5, "host name alone"),
        ("lang:klingon", 5, "code or name"),
        ("a NEAR b", 2, "needs a distance"),
        ("a NEAR/0 b", 2, "needs a distance"),
        ("(a b) NEAR/3 c", 0, "NEAR joins"),
        ("title:a NEAR/3 c", 8, "one field"),
        ("a *ing", 2, "only end a word"),
        ("wom*n", 3, "only end a word"),
        ("~optim*", 6, "both ~ and"),
        ("oil|gas", 3, "write OR"),
        ("oil~2", 3, "leave it out"),
        ('"a b"~5', 0, "NEAR/5"),
        pytest.param("a" * (LONGEST_RULE + 1), LONGEST_RULE, "characters at most", id="long"),
        pytest.param("(" * 5000 + "a" + ")" * 5000, DEEPEST_NESTING, "nest", id="brackets"),
        pytest.param("-" * 5000 + "a", DEEPEST_NESTING, "nest", id="signs"),
        pytest.param('"' + "a " * 101 + '"', 0, "words at most", id="phrase"),
        pytest.param(" NEAR/1 ".join(["(" + "a OR " * 60 + "a)"] * 2), 304, "pairs", id="near"),
    ],
)
def test_an_error_gives_place_and_cause(rule, position, cause):
    with pytest.raises(RuleError) as raised:
        compile_rule(rule, "english")
    assert cause in raised.value.cause
    assert raised.value.position == position


@pytest.mark.parametrize(
    "rule",
    [
        "oil -OIL",
        '"crude oil" -oil',
        "(a OR b) -a -b",
        "NOT (a OR -a)",
        "title:oil -oil",
        "=Apple -apple",
        "optimize -optim*",
        "mergers -~merger",
        "a NEAR/3 b -b",
        "地震 -震",
        "site:news.example.org -site:example.org",
        "fields.price<5 -fields.price<10",
        "site:a.test site:b.test",
        "lang:de lang:fr",
        "published>2027-02-01 published<2027-01-01",
    ],
)
def test_a_rule_that_can_never_match_is_refused(rule):
    with pytest.raises(RuleError, match="never match"):
        compile_rule(rule, "english")


@pytest.mark.parametrize(
    "rule",
    [
        'oil -"olive oil"',
        "oil -title:oil",
        "apple -=Apple",
        "~merger -merger",
        "optim* -optimal",
        "site:example.org -site:news.example.org",
        "site:example.org site:news.example.org",
        "tag:a tag:b",
        "published>=2027-01-01 published<=2027-01-01",
        pytest.param(" OR ".join(f"name{n}" for n in range(1500)) + " -war", id="many names"),
        pytest.param("(a OR b) " * 500 + "-c", id="many choices"),
        pytest.param("(a OR (b " * 50 + ")" * 100, id="deep"),
    ],
)
def test_a_rule_that_can_match_is_accepted(rule):
    assert compile_rule(rule, "english")


PIECES = [*'()"-=~*:<> .a5地', " OR ", " NOT ", " NEAR/2 ", "title:", "site:", "fields.x", "\ud800"]


@settings(derandomize=True, max_examples=1000, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_any_text_compiles_or_gets_a_rule_error(rule):
    try:
        assert compile_rule(rule, "english")
    except RuleError as error:
        assert 0 <= error.position <= len(rule)
