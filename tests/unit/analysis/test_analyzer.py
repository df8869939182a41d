"""Which texts share terms, and that the cached path changes nothing."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import Stemmer
from hypothesis import given, settings
from hypothesis import strategies as st

from filter_service.engine.analysis import Analyzer, chunks, extract, language_name
from filter_service.errors import InputError
from filter_service.model.document import Document

ENGLISH = Analyzer("english")


def counts(vectors, row=0):
    terms, values = vectors.row(row)
    assert terms.tolist() == sorted(set(terms.tolist()))
    return dict(zip(terms.tolist(), values.tolist(), strict=True))


def query(text, language=None, analyzer=ENGLISH):
    return counts(analyzer.queries([text], [language])).keys()


def document(text, language=None, analyzer=ENGLISH):
    return counts(analyzer.documents(extract([Document(text=text, language=language)]))).keys()


@pytest.mark.parametrize(
    ("wanted", "hit", "miss"),
    [
        ("the mergers", "A merger", "the"),
        ("Nestle", "Nestlé's", "nest"),
        ("C++", "in C++.", "Vitamin C"),
        (".NET", "C#/.NET", "net loss"),
        ("AT&T", "AT&T's", "at T"),
        ("Disney", "Disney+", "Disneyland"),
        ("IT", "An IT outage", "It is safe, is it?"),
        ("IT", "IT outage", "ACME SAYS IT WILL CLOSE"),
        ("US", "U.S. exports", "tell us"),
        ("U.S.", "US TO CUT TARIFFS", "Us"),
        ("BANK OF ENGLAND", "Bank of England", "OF"),
        ("US IT JOBS", "IT jobs in the US", "tell us about it"),
        ("地震", "昨晚四川发生地震造成停电", "当地居民感到震惊"),
        ("猫", "黑猫警长", "狗"),
        ("แผ่นดินไหว", "เกิดแผ่นดินไหวที่เชียงราย", "เชียงราย"),
        ("삼성", "삼성이 발표했다", "성삼"),
    ],
)
def test_a_query_finds_its_terms(wanted, hit, miss):
    assert query(wanted)
    assert query(wanted) <= document(hit)
    assert not query(wanted) & document(miss)


def test_terms_are_the_same_in_every_release():
    assert set(query("IT oils")) == {-3283888868905225207, 7049876829367805706}


def test_title_and_body_are_counted_together():
    vectors = ENGLISH.documents(
        extract([Document(title="Oil", text="oils and oil"), Document(text="the")])
    )
    assert list(counts(vectors).values()) == [3]
    assert counts(vectors, 1) == {}


def test_none_keeps_stop_words_and_endings():
    assert len(query("the oil oils Oil", analyzer=Analyzer("none"))) == 3


def test_a_documents_own_language_decides():
    assert query("haus", "de") <= document("die Häuser", "de-AT")
    assert document("die oil", "de") == document("oil")
    assert document("mergers", "klingon") == document("mergers", "zh") == document("merger")


@pytest.mark.parametrize("name", ["Siemens", "Mercedes", "Nokia", "Müller", "IT"])
def test_a_name_matches_across_languages(name):
    languages = [None, "de", "fr", "es", "none"]
    for asked in languages:
        for written in languages:
            assert query(name, asked) & document(name, written), (asked, written)


@pytest.mark.parametrize("language", Stemmer.algorithms())
def test_every_snowball_language_works(language):
    analyzer = Analyzer(language)
    assert query("zebra", analyzer=analyzer) & document("Zebra, ü", analyzer=analyzer)


def test_language_names():
    assert {language_name(name) for name in ("de", "de-AT", "DE_ch", " German")} == {"german"}
    assert language_name("zh-Hans") == "none"
    with pytest.raises(InputError, match="unknown language 'englsh'"):
        Analyzer("englsh")


PIECES = [*" \n\x00\xa0.,:!()<>\"'’&+#/-aCsO1é\u0301地震ー", "IT", "NET", "n't", "\ud800", "😀"]


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.lists(st.sampled_from(PIECES)).map("".join) | st.text(), max_size=4))
def test_counts_agree_with_reading_word_by_word(texts):
    vectors = ENGLISH.documents(extract(Document.model_construct(text=text) for text in texts))
    for row, text in enumerate(texts):
        assert counts(vectors, row) == Counter(term for _, _, term in ENGLISH.words(text))


def test_words_point_into_the_text():
    text = "The café’s U.S. mergers"
    assert [text[a:b] for a, b, _ in ENGLISH.words(text)] == ["café", "U.S", "mergers"]


def test_the_cache_is_bounded_and_shared_safely(monkeypatch):
    monkeypatch.setattr(chunks, "MOST_CHUNKS", 5000)
    analyzer = Analyzer("english")
    texts = [" ".join(f"w{n}x{i}" for i in range(3000)) + " oil" for n in range(8)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda text: query(text, analyzer=analyzer), texts))
    assert found == [{term for _, _, term in analyzer.words(text)} for text in texts]
    assert len(analyzer._cache._chunks) <= 5000
