"""Records to documents and profiles."""

from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filter_service.engine.analysis import visible_text
from filter_service.errors import InputError
from filter_service.model import Document, Profile
from filter_service.model.dates import read_date
from filter_service.model.document import MAX_DOCUMENT_BYTES
from filter_service.sources.records import parse_json, read_document, read_profile

CLEAN = {"id": "7", "title": "Oil", "text": "Prices rose.", "tags": ["energy"]}


def nested(depth):
    value = 1
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize(
    "record",
    [
        {"tags": ["energy"], "text": "Prices rose.", "title": "Oil", "id": "7"},
        {"ID": 7, "Title": "Oil", "TEXT": "Prices rose.", " Tags ": "energy"},
        {"id": 7.0, "title": " Oil ", "Body": "Prices rose.", "tags": [{"name": "energy"}, None]},
        {**CLEAN, "text": None, "content": "Prices rose."},
        {**CLEAN, "url": None, "authors": None, "html": "", "published": "", "source": " "},
        {**CLEAN, "text": "Prices\0rose."},
    ],
)
def test_spellings_of_one_document_are_stored_alike(record):
    assert read_document(record, {}).to_json() == Document(**CLEAN).to_json()
    assert Document(**record) == Document(**CLEAN)


def test_other_fields_are_kept_as_given():
    document = read_document({"text": "a", "body": "b", "City": {"n": [1, None]}, "x": 0}, {})
    assert document.text == "a"
    assert Document.from_json(document.to_json()).model_extra == {
        "body": "b",
        "City": {"n": [1, None]},
        "x": 0,
    }


def test_values_from_python_become_json():
    document = Document(
        id=np.int64(0),
        text="a",
        n=Decimal("1.5"),
        day=date(2026, 1, 2),
        nan=float("nan"),
        big=2**70,
    )
    assert document.id == "0"
    assert document.model_extra == {"n": 1.5, "day": "2026-01-02", "nan": None, "big": str(2**70)}


def test_the_default_id_follows_content_and_url():
    first = Document(text="a", url="https://example.org/")
    assert first.id == Document(body="a", url="https://example.org/", source="wire").id
    assert first.id != Document(text="b", url="https://example.org/").id
    assert first.id != Document(text="a").id


def test_half_an_emoji_is_replaced():
    document = read_document(parse_json(b'{"id": "\\ud83d", "text": "cut \\ud83d", "n": NaN}'), {})
    assert (document.id, document.text) == ("\ufffd", "cut \ufffd")


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ([CLEAN], "found a list"),
        ({"id": 1, "story": "Oil", "text": " "}, "needs a title, text or html .* text=story"),
        ({"text": {"a": 1}}, "text: expected text, found an object"),
        ({"text": "a", "id": True}, "id: expected text"),
        (parse_json(b'{"text": "a", "id": 123456789012345678901234}'), "put it in quotes"),
        ({"text": "a", "published": "soon"}, "published: cannot read 'soon'"),
        ({"text": "a", "id": "é" * 1025}, "id: longer than"),
        ({"title": "a" * 32_769}, "title: longer than"),
        ({"text": "a" * MAX_DOCUMENT_BYTES}, "larger than the limit of 10 MB"),
        ({"text": "a", "x": "é" * (MAX_DOCUMENT_BYTES // 2)}, "larger than the limit"),
        ({"text": "a", "x": nested(65)}, "nested more than 64"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refused_document_is_told_the_cause(record, cause):
    with pytest.raises(InputError, match=cause):
        read_document(record, {})


def test_documents_at_the_limits_are_taken():
    record = {"id": "é" * 1024, "text": "a" * (MAX_DOCUMENT_BYTES - 3000), "x": nested(64)}
    document = read_document(record, {})
    assert Document.from_json(document.to_json()) == document


@pytest.mark.parametrize("data", [b"{", b"[" * 100_000, b'{"a": "\xff"}', b"9" * 5000 + b"x", b""])
def test_bad_json_is_an_input_error(data):
    with pytest.raises(InputError):
        parse_json(data)


def test_fields_map_another_shape():
    record = {"Key": 5, "a": {"Body": "b", "by": [{"n": "X"}, {"n": "Y"}]}, "links": ["u", "v"]}
    fields = {"id": "key", "text": "a.body", "authors": "a.by.n", "url": "links.1", "title": "no.t"}
    document = read_document(record | {"title": "own", "TEXT": "replaced"}, fields)
    assert (document.id, document.text, document.authors) == ("5", "b", ("X", "Y"))
    assert (document.url, document.title) == ("v", "own")
    assert set(document.model_extra) == {"a", "links"}


@pytest.mark.parametrize(
    "written",
    [
        "2026-03-25T10:30:00Z",
        "2026-03-25 10:30",
        "2026-03-25T12:30:00+02:00",
        "2026/03/25 10:30",
        "25/03/2026 10:30",
        "3/25/2026 10:30 AM",
        "25.03.2026 10:30",
        "Wed, 25 Mar 2026 05:30:00 EST",
        "March 25, 2026 12:30 GMT+2",
        "20260325103000",
        1774434600,
        1774434600.0,
        "1774434600000",
        datetime(2026, 3, 25, 10, 30),
    ],
)
def test_dates(written):
    assert read_date(written) == datetime(2026, 3, 25, 10, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    "written", ["01/02/2026", "13/02/26", "March 3", 46113, "2026-01-02 10:00 IST", "2026-13-01"]
)
def test_a_doubtful_date_is_refused(written):
    with pytest.raises(InputError):
        read_date(written)


def test_the_date_order_settles_doubt():
    assert read_date("01/02/2026", "dmy").month == 2
    assert read_date("01/02/26", "mdy") == datetime(2026, 1, 2, tzinfo=UTC)
    with pytest.raises(InputError):
        read_date("25/03/2026", "mdy")


def test_spellings_of_one_profile():
    record = {"ID": 7, "Query": " oil ", "rule": None, "Examples": "x", "Threshold": "0,2"}
    assert read_profile(record) == Profile(id="7", query="oil", examples=("x",), threshold=0.2)
    assert read_profile({"Id": "", "rule": "a", "threshold": "ALL"}, "file").id == "file"
    assert read_profile({"Id": "own", "rule": "a"}, "file").id == "own"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"id": None}, "needs an id"),
        ({"id": "a\nb"}, "control character"),
        ({"id": "a" * 201}, "id: longer"),
        ({"query": " ", "examples": [""]}, "needs a query, examples or a rule"),
        ({"rules": "a"}, "unknown field 'rules'"),
        ({"Query": "b"}, "given twice"),
        ({"threshold": 20}, "cosine from 0 to 1"),
        ({"threshold": True}, "cosine from 0 to 1"),
        ({"threshold": float("nan")}, "cosine from 0 to 1"),
        ({"sensitivity": 4}, "sensitivity: should be less than or equal to 3"),
        ({"examples": ["a"] * 1001}, "examples: past the limit"),
        ({"metadata": {"a": "x" * 2**16}}, "metadata: larger"),
        ({"metadata": "x"}, "metadata: expected an object"),
    ],
)
def test_a_refused_profile_is_told_the_cause(changes, cause):
    with pytest.raises(InputError, match=cause):
        read_profile({"id": "a", "query": "a"} | changes)


texts = st.text(st.characters(), max_size=12) | st.text("0123456789-/:. TZ+", max_size=25)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=4,
)


def records(model):
    names = st.sampled_from([*model.model_fields, "Body", "TITLE", "author"]) | texts
    return st.dictionaries(names, values, max_size=3)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(records(Document))
def test_any_record_is_refused_or_survives_storage(record):
    try:
        document = read_document({"title": "a"} | record, {})
    except InputError:
        return
    stored = document.to_json()
    assert b"\\u0000" not in stored.replace(b"\\\\", b"")
    assert Document.from_json(stored) == document
    assert read_document(parse_json(stored), {}).to_json() == stored


@settings(derandomize=True, max_examples=300, deadline=None)
@given(records(Profile))
def test_any_profile_is_refused_or_survives_storage(record):
    try:
        profile = read_profile({"id": "a", "query": "a"} | record)
    except InputError:
        return
    assert Profile.model_validate_json(profile.model_dump_json()) == profile


@pytest.mark.parametrize(
    ("abstract", "shown"),
    [
        ("Galaxies at 2<z<4 with outflows", "Galaxies at 2<z<4 with outflows"),
        (
            "Galaxies <i>in situ</i> at 2<z<4 with outflows",
            "Galaxies in situ at 2<z<4 with outflows",
        ),
        ("Profits at AT&amp;T", "Profits at AT&T"),
    ],
)
def test_an_abstract_may_be_html_as_in_a_feed(abstract, shown):
    document = read_document({"abstract": abstract}, {})
    assert visible_text(document) == shown
    assert Document.from_json(document.to_json()) == document


@pytest.mark.parametrize(
    "name", ["abstract", "Abstract Note", "abstractNote", "description", "SUMMARY", "full_text"]
)
def test_the_usual_names_of_a_text_are_its_text_and_stay_fields(name):
    document = read_document({"id": "a", "title": "Bees", name: "Hives in winter"}, {})
    assert (document.text, document.model_extra) == ("Hives in winter", {name: "Hives in winter"})
    stored = document.to_json()
    assert stored.count(b"Hives") == 1
    assert Document.from_json(stored) == document
    assert Document(**document.model_dump()).to_json() == stored


def test_every_stand_in_counts_unless_there_is_a_text():
    record = {"name": "Nurse", "summary": "Nights", "description": "<p>Ward <b>3</b></p>"}
    document = read_document(record, {})
    assert (document.title, document.text, document.html) == tuple(record.values())
    assert document.id != read_document(record | {"summary": "Days"}, {}).id
    own = read_document(record | {"text": "Apply"}, {})
    assert (own.text, own.html, Document.from_json(own.to_json())) == ("Apply", None, own)
