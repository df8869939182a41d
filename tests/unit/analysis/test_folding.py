"""Which spellings are one word, in rules, in queries and in highlighting."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filter_service.engine.analysis import Analyzer, extract
from filter_service.engine.rules import rule_spans
from filter_service.inbox.excerpts import Highlighter
from filter_service.model import Document
from tests.unit.analysis.test_analyzer import ENGLISH, counts, document, query
from tests.unit.rules.test_language import matches

SAME = {
    "english": [
        ("AT&T", "ＡＴ＆Ｔ"),
        ("C++", "Ｃ＋＋"),
        ("3.5", "３．５"),
        *(("injunction", f"injunc{gap}tion") for gap in ("-\n", "- \r\n  ", "\u00ad\n", "‐\n")),
        ("injunction", "INJUNC-\nTION"),
        *(("zeppelin", f"zep{each}pelin") for each in "\u200b\u200e\u2062\u034f\u3164\U000e0041"),
        *(("Schrödinger", f"Schr{o}dinger") for o in (r"\"o", r"\"{o}", r"{\"o}", r"{\"{o}}")),
        ("Erdős", r"Erd\H{o}s"),
        ("García", r"Garc\'{\i}a"),
        ("Ångström", r"{\AA}ngstr\"om"),
        ("Łukasiewicz", r"\L{}ukasiewicz"),
        ("Poincaré", r"Poincar\'e"),
        ("Muñoz", r"Mu\~noz"),
        ("final", "ﬁnal"),
        ("Thor", "Þór"),
        ("Hawaii", "Hawaiʻi"),
        ("Buhari", "Ɓuhari"),
        ("apple", "ᴀᴘᴘʟᴇ"),
        *(("2027", year) for year in ("٢٠٢٧", "۲۰۲۷", "२०२७", "๒๐๒๗", "２０２７")),
        ("3.5", "٣٫٥"),
    ],
    "german": [
        ("Muenster", "Münster"),
        ("Münster", "Muenster"),
        ("Munster", "Münster"),
        ("Oesterreich", "ÖSTERREICH"),
        ("Größe", "Groesse"),
    ],
    "arabic": [
        *(("الكتاب", each) for each in ("ٱلكتاب", "الكـــتاب", "الْكِتَاب", "الکتاب", "ﭐﻟﻜﺘﺎﺏ")),
        ("احمد", "أحمد"),
        ("مدرسه", "مدرسة"),
        ("العربي", "العربی"),
    ],
    "persian": [("کتاب‌های", "كتابهاي"), ("خانه", "خانۀ"), ("ایران", "ايران")],
    "greek": [("οδός", "ΟΔΟΣ"), ("οδός", "οδοσ")],
    "turkish": [("ışıklar", "IŞIKLAR"), ("kızları", "KIZLARI"), ("istanbul", "İSTANBUL")],
    "russian": [("елками", "ёлками"), ("замок", "за\u0301мок"), ("замок", "замо\u0300к")],
    "hindi": [("जमीन", "ज़मीन"), ("पांच", "पाँच")],
    "none": [("שלום", "שָׁלוֹם"), ("ガス", "ｶﾞｽ"), ("地震", "地\u200b震"), ("葛城", "葛\U000e0100城")],
}


@pytest.mark.parametrize(
    ("language", "asked", "written"), [(name, *pair) for name in SAME for pair in SAME[name]]
)
def test_a_spelling_is_found_and_highlighted(language, asked, written):
    analyzer, text = Analyzer(language), f"1, ({written}) 2"
    assert matches(asked, text, language)
    terms = query(asked, analyzer=analyzer)
    assert terms and terms <= document(text, analyzer=analyzer)
    assert [text[a:b] for a, b in rule_spans(asked, language, text)] == [written]
    assert {text[a:b] for a, b, term in analyzer.words(text) if term in terms} == {written}


@pytest.mark.parametrize(
    ("rule", "hit", "miss"),
    [
        ("S&P", "the S&P500 fell", "S and P"),
        ('"S&P 500"', "the S&P500 fell", "S&P400"),
        ("S&P500", "the S&P 500 fell", "S&P"),
        ('"a state-owned mill"', "a state-\nowned mill", "a state mill"),
        ('"an injunction" "injunction was"', "an injunc-\ntion was", "an injunc- tion was"),
        ("therapist", "thera-\npist", "the-\n\nrapist"),
        ("1990", "19\u200b90", "19-\n90"),
        ("Poet", "ein Poet", "ein Pot"),
        ("Muenst*", "Münsterland", "Munster"),
        ('"Müller in Köln"', "Mueller in Köln", "Mueller in Kiel"),
        ("Müller NEAR/2 Bonn", "Bonn: Mueller", "Mueller"),
        ("McDonald", r"McDonald\'s", r"McDonalds"),
        ("oil", r"said \"oil is up\"", r"\boil"),
        ("йод", "Йод", "иод"),
    ],
)
def test_folding_joins_no_more_than_it_should(rule, hit, miss):
    assert matches(rule, hit, "german")
    assert not matches(rule, miss, "german")


@pytest.mark.parametrize(("language", "word"), [("ar", "فِي"), ("fa", "كه"), ("tr", "İçin")])
def test_a_stop_word_is_known_in_any_spelling(language, word):
    assert not query(word, language)


def test_an_excerpt_highlights_a_word_that_a_line_broke():
    for profile in ({"query": "injunctions"}, {"rule": "injunction"}):
        found = Highlighter([profile], ENGLISH, "english").excerpt(
            Document(title="Court", text="An injunc-\n  tion\nwas lifted")
        )
        assert found == [("An ", False), ("injunc-\u200btion", True), (" was lifted", False)]


PIECES = [*' \n\r-‐\u00ad\u200b\\"{}&.(aoS5ü地ٱ٢', "-\n", "ss", r"\"o", r"{\o}"]


@settings(derandomize=True, max_examples=800, deadline=None)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), max_size=3))
def test_chunks_give_the_terms_that_whole_texts_give(texts):
    vectors = ENGLISH.documents(extract(Document.model_construct(text=text) for text in texts))
    for row, text in enumerate(texts):
        words = list(ENGLISH.words(text))
        assert counts(vectors, row) == Counter(term for *_, term in words)
        assert all(0 <= start < end <= len(text) for start, end, _ in words)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.text("abéñжλאب地震ก7", min_size=2, max_size=8),
    st.integers(0, 8),
    st.sampled_from("\u00ad\u200b\u200c\u200f\u202c\u2060\ufe0f\ufeff"),
)
def test_an_ignorable_character_changes_no_term(word, place, ignorable):
    assert document(word[:place] + ignorable + word[place:]) == document(word)
