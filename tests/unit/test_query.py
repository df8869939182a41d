"""How typed queries are read."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filter_service.engine.query import ParsedQuery, Part, parse_query
from filter_service.engine.rules import compile_rule
from filter_service.errors import RuleError


def read(query, language="english"):
    return parse_query(query, language).reading()


@pytest.mark.parametrize(
    ("query", "alternatives"),
    [
        ("coffee, cocoa, sugar", "coffee|cocoa|sugar"),
        ("Coffee, Cocoa, and Sugar.", "Coffee|Cocoa|Sugar"),
        ("coffee, cocoa and sugar etc.", "coffee|cocoa|sugar"),
        ("coffee\ncocoa; sugar", "coffee|cocoa|sugar"),
        ("gold or silver", "gold|silver"),
        ("gold | silver", "gold|silver"),
        ("C++ or C#", "C++|C#"),
        ("crude oil OR natural gas", "crude oil|natural gas"),
        ("(oil OR gas) prices", "oil prices|gas prices"),
        ("strikes in France or Spain", "strikes in France|strikes in Spain"),
        ("coffee or cocoa from Brazil", "coffee from Brazil|cocoa from Brazil"),
        ("strikes in France or floods in Spain", "strikes in France|floods in Spain"),
        ("cost of living or gold", "cost of living|gold"),
        ("Bank of England, the Fed", "Bank of England|the Fed"),
        ("Norvik, Inc., Tessaly", "Norvik, Inc.|Tessaly"),
        ("U.S. trade, St. Louis", "U.S. trade|St. Louis"),
        ('27" monitor or 32" TV', '27" monitor|32" TV'),
        ("地震、台风", "地震|台风"),
        ("I want news about gold or silver", "gold|silver"),
        ("Please tell me when a ferry sinks", "a ferry sinks"),
        ("latest tidal power news", "tidal power"),
        ("what's happening with Norvik?", "Norvik"),
        ("news from Kenya", "Kenya"),
        ("either gold or silver", "gold|silver"),
        ("(red or white) wine", "red wine|white wine"),
        ("- coffee\n- cocoa", "coffee|cocoa"),
        ("1. coffee\n2) cocoa • sugar", "coffee|cocoa|sugar"),
        ("Topics: coffee, cocoa", "coffee|cocoa"),
        ("Norvik: jobs, lawsuits", "Norvik: jobs|Norvik: lawsuits"),
        ("Paris, Texas or Rome, Georgia", "Paris, Texas|Rome, Georgia"),
        ("London, Paris", "London|Paris"),
        ("France, Germany", "France|Germany"),
        ("coffee, Brazil", "coffee|Brazil"),
        ("Norvik, China, tariffs", "Norvik|China|tariffs"),
        ("2026,2027", "2026|2027"),
        ("optimi* compilers OR linkers", "compilers optimi*|linkers"),
    ],
)
def test_alternatives(query, alternatives):
    assert read(query).alternatives == alternatives.split("|")


@pytest.mark.parametrize(
    ("query", "subject", "excluded"),
    [
        ("oil but not palm oil", "oil", "palm oil"),
        ("oil -palm", "oil", "palm"),
        ("oil NOT palm", "oil", "palm"),
        ('oil -"olive oil" -site:example.org', "oil", '"olive oil"|site:example.org'),
        ("oil -(palm OR olive)", "oil", "palm|olive"),
        ("oil (not palm) prices", "oil prices", "palm"),
        ("stories not about football", "stories", "football"),
        ("jaguar (the animal, not the car)", "jaguar the animal", "the car"),
        ("metals other than gold", "metals", "gold"),
        ("which metals, except gold, are mined", "which metals, are mined", "gold"),
        ("oil without palm or soy", "oil", "palm|soy"),
        ("trains instead of planes", "trains", "planes"),
        ("metals, neither gold nor silver", "metals", "gold|silver"),
        ("layoffs, ignore tech", "layoffs", "tech"),
        ("sports besides football", "sports", "football"),
        ("climate — no opinion", "climate", "opinion"),
        ("oil !palm", "oil", "palm"),
        ("coffee not Brazil", "coffee", "Brazil|Brazilian"),
        ("wine -france", "wine", "france|French"),
        ("wheat not corn", "wheat", "corn"),
        ("grain except wheat and corn", "grain", "wheat|corn"),
        ("vegetable oils, not crude oil or petroleum", "vegetable oils", "crude oil|petroleum"),
        ("Bank news. I don't want anything about rates.", "Bank", "rates"),
        (
            "anything that could disrupt coffee exports, but not routine price tables",
            "could disrupt coffee exports",
            "routine price tables",
        ),
    ],
)
def test_exclusions(query, subject, excluded):
    assert (read(query).alternatives, read(query).excluded) == ([subject], excluded.split("|"))


@pytest.mark.parametrize(
    "query",
    [
        "mergers and acquisitions",
        "fake news",
        "news",
        "information retrieval",
        "not for profit hospitals",
        "drugs not approved by regulators",
        "1,000 jobs cut",
        "1,5 million",
        "January 6, 2021 hearings",
        "Norvik, Inc. earnings",
        "Paris, Texas",
        "paris, texas",
        "jobs in Cambridge, MA",
        "Washington, D.C.",
        "Perth, Western Australia weather",
        "Doctors Without Borders",
        "asthma with or without eczema",
        "weight loss without dieting",
        "can it be solved without iteration",
        "frost at minus 5 degrees",
        "covid-19 e-mail",
        "frost at -5 degrees",
        "why is the boundary layer not stable, or is it?",
        "the retina in vertebrates, including humans",
        "yeast genetics, with particular reference to transduction",
        "blood or urinary hormones in breast or prostate cancer",
        "the long-term effect of street lighting on urban moth populations, bats, owls",
        'All groups except controls had "mild" signs. ' + "They were seen again weekly. " * 9,
    ],
)
def test_plain_words_and_sentences_stay_as_they_are(query):
    assert parse_query(query, "english") == ParsedQuery([Part(query)])


def test_each_language_has_its_own_words():
    german = read("Nachrichten über Fußball oder Tennis, aber nicht Bundesliga", "german")
    assert (german.alternatives, german.excluded) == (["Fußball", "Tennis"], ["Bundesliga"])
    assert read("or et argent", "french").alternatives == ["or et argent"]
    assert read("kulta OR hopea -koru", "finnish").alternatives == ["kulta", "hopea"]


PIECES = (
    'oil Gas not NOT or OR AND but except , ; ( ) . - -x " “ * ~ = : site:a.example title:t é 東 _'
)


@given(
    st.lists(st.sampled_from([*PIECES.split(), " ", " ", "\n"]), max_size=14),
    st.sampled_from(["", " "]),
)
def test_any_query_is_read_and_gives_rules_that_can_be_read(pieces, between):
    parsed = parse_query(between.join(pieces), "english")
    assert parsed.alternatives
    for rule in filter(None, map(parsed.rule, parsed.alternatives)):
        try:
            compile_rule(rule, "english")
        except RuleError as error:
            assert "never match" in error.cause or ":" in rule, rule


@pytest.mark.parametrize(
    "piece", ["a , ", "not ", "( ", '"a ', "x", "(a OR b) ", "( OR ) ", "oil not "]
)
@pytest.mark.timeout(20)
def test_a_long_odd_query_is_read_in_bounded_time(piece):
    assert parse_query(piece * (9990 // len(piece)), "english").alternatives


@pytest.mark.parametrize(
    "query", ["tax site: a.example intitle:vat", "tax site:a.example title:vat"]
)
def test_prefixes(query):
    assert read(query).filters == ["site:a.example", "title:vat"]


def test_a_plus_asks_for_its_word():
    (part,) = parse_query("+coffee +Brazil frost C++", "english").alternatives
    assert part.rule == '~"coffee" ~"Brazil"'


@pytest.mark.parametrize("query", ["anything but golf", "no news about golf", "not about golf"])
def test_what_is_unwanted_never_becomes_the_subject(query):
    assert (read(query).alternatives, read(query).excluded) == ([], ["golf"])
