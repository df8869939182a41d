"""Files as people save them."""

import gzip
import json
import os
import threading
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filter_service.settings.records import RecordSettings
from filter_service.sources import batches, json_values, lines
from filter_service.sources.files import Reader

RECORDS = [
    {"id": "1", "title": "Café, reopened", "text": 'A "new" start.\nSoon.', "tags": ["a", "b"]},
    {"id": "2", "title": "Tides", "text": "They turn."},
]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
CSV = 'id,title,text,tags\n1,"Café, reopened","A ""new"" start.\nSoon.",a|b\n2,Tides,They turn.,\n'
SEMICOLONS = (
    "Export of March;;\n\n ID ; Title ;Body;Tags\n"
    '1;Café, reopened;"A ""new"" start.\nSoon.";"[\'a\', \'b\']"\n;;;\n2;Tides;They turn.;NULL\n'
)


@pytest.fixture
def read(tmp_path):
    """Saves a file, and gives its documents and the messages about it."""

    def read(name, content, encoding="utf-8", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        refused = []
        reader = Reader(lambda place, cause: refused.append(f"{place}: {cause}"), encoding)
        found = reader.documents([str(path)], RecordSettings(**options))
        return [json.loads(document.to_json()) for document, _ in found], refused

    return read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", LINES),
        ("a.jsonl", "\ufeff" + LINES.replace("\n", "\r\n\r\n")),
        ("a.jsonl", LINES.replace("\n", "\r").rstrip()),
        ("a.jsonl", json.dumps(RECORDS)),
        ("a.json", LINES),
        ("a.txt", LINES),
        ("a.JSON", "\ufeff" + json.dumps(RECORDS, indent=2)),
        ("a.json", "".join(json.dumps(record, indent=2) + "\n" for record in RECORDS)),
        ("a.json", LINES.replace(', "text"', ',\n "text"')),
        ("a.jsonl.gz", gzip.compress(LINES.encode())),
        ("a.json.gz", gzip.compress(json.dumps(RECORDS).encode())),
        ("a.csv.gz", gzip.compress(CSV.encode())),
        ("a.csv", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("a.csv", SEMICOLONS),
        ("a.csv", CSV + "id,title,text,tags\n"),
        ("unnamed", CSV),
        ("unnamed", gzip.compress(LINES.encode())),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_each_form_gives_the_same_documents(read, name, content):
    assert read(name, content) == (RECORDS, [])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"id":1,"text":"a"}\n{"id":\n{"id":3,"text":"a"}', "line 2: not valid JSON"),
        ("a.jsonl", '{"id":2,\n{"id":1,"text":"a"}\n{"id":3,"text":"a"}', "line 1: not valid"),
        ("a.jsonl", '{"id":1,"text":"a"}\n7\n{"id":3,"text":"a"}', "line 2: expected an object"),
        (
            "a.jsonl",
            b'{"id":1,"text":"a"}\n{"text":"\xe9"}\n{"id":3,"text":"a"}',
            "2: the byte 0xe9",
        ),
        (
            "a.json",
            '[\n {"id":1,"text":"a"},\n {"id" 2},\n {"id":3,"text":"a"}]',
            "line 3: not val",
        ),
        ("a.json", '[{"id":1,"text":"a"}, null, {"id":3,"text":"a"}]', "found null"),
        ("a.json", '[{"id":1,"text":"a"}, {"id":3,"text":"a"},', "may be cut short"),
        ("a.json", '// mine\n[{"id":1,"text":"a"},\n {"id":3,"text":"a"}]', "line 1: not valid"),
        ("a.csv", "id,text\n1,a\n2,b,c\n3,a\n", "line 3: 3 cells under 2 columns"),
        ("a.csv", 'id,text\n2,"open\n1,a\n3,"a"\n', "line 2: a quote is not closed"),
        ("a.csv", 'id,text\n2,"open\n1,a\n3,a\n', "line 2: a quote is not closed"),
        ("a.csv", "id,text,published\n1,a,\n2,a,01/02/2026\n3,a,\n", "line 3: published"),
    ],
)
def test_a_bad_record_is_placed_and_its_neighbours_go_through(read, name, content, message):
    documents, refused = read(name, content)
    assert [document["id"] for document in documents] == ["1", "3"]
    assert len(refused) == 1
    assert message in refused[0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CSV.encode("utf-16"), "--encoding utf-16"),
        ("a.xlsx", b"PK\x03\x04rest", "save it as CSV"),
        ("a.csv", "1,no header\n", "no header names one of the columns"),
        ("a.csv", "text,Text\na,b\n", "the column 'text' twice"),
        ("a.jsonl.gz", gzip.compress(LINES.encode())[:15], "damaged or cut short"),
        ("a.json", '{"articles": [{"title": "a"}]}', "its other fields: articles"),
    ],
)
def test_a_file_that_cannot_be_read_is_told_the_cause(read, name, content, message):
    documents, (refusal,) = read(name, content)
    assert not documents
    assert message in refusal


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize("content", [CSV, LINES, json.dumps(RECORDS, ensure_ascii=False)])
def test_a_named_encoding(read, encoding, content):
    assert read("a", content.encode(encoding), encoding) == (RECORDS, [])


def test_fields_name_csv_columns(read):
    documents, _ = read("a.csv", "No,Abstract\n1,a\n", fields={"id": "no", "Text": "abstract"})
    assert documents == [{"id": "1", "text": "a"}]


def test_a_line_past_the_limit_is_skipped(read, monkeypatch):
    monkeypatch.setattr(lines, "MAX_RECORD_CHARACTERS", 200)
    documents, (refusal,) = read("a.jsonl", "x" * 1000 + "\n" + LINES)
    assert documents == RECORDS
    assert "line 1: the record is longer" in refusal


@settings(derandomize=True, deadline=None)
@given(
    st.lists(
        st.dictionaries(st.text(max_size=4), st.text() | st.integers() | st.none()), max_size=4
    ),
    st.sampled_from([None, 0, 2]),
    st.integers(1, 30),
)
def test_an_array_reads_alike_however_it_arrives(records, indent, size):
    text = json.dumps(records, indent=indent)
    chunks = (text[start : start + size] for start in range(0, len(text), size))
    assert [record for _, _, record in json_values._values(chunks)] == records


@pytest.mark.parametrize(
    ("name", "start", "record"),
    [
        ("a.jsonl", "", '{"text": "%s"}\n'),
        ("a.json", "[", '{"text": "%s"},'),
        ("a.csv", "text\n", "%s\n"),
    ],
)
def test_memory_does_not_grow_with_the_file(tmp_path, name, start, record):
    path = tmp_path / name
    path.write_text(start + record % ("word " * 4000) * 2000)
    reader = Reader(lambda *_: None)
    tracemalloc.start()
    count = sum(1 for _ in reader.documents([str(path)], RecordSettings()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 2000
    assert reader.bytes_read == path.stat().st_size > 4 * peak


def test_a_folder_of_pages(tmp_path, monkeypatch):
    (tmp_path / "more").mkdir()
    (tmp_path / "a.txt").write_text("Plain.")
    (tmp_path / "b.md").write_text("# Tides\n\nSee [power](https://walrus.example/).")
    (tmp_path / "more/c.html").write_text("<title>AT&amp;T</title><p>Prices")
    (tmp_path / ".hidden.txt").write_text("No.")
    (tmp_path / "picture.png").write_bytes(b"\x89PNG")
    monkeypatch.chdir(tmp_path)
    reader = Reader(pytest.fail)
    a, b, c = (document for document, _ in reader.documents(["."], RecordSettings()))
    assert (a.id, a.text) == (str(tmp_path / "a.txt"), "Plain.")
    assert (b.title, c.title) == ("Tides", "AT&T")
    assert '<a href="https://walrus.example/">power</a>' in b.html


def test_a_folder_of_profiles(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "oil.toml").write_bytes(b'\xef\xbb\xbfQuery = "crude"\r\n')
    (tmp_path / "sub/oil.toml").write_text('query = "olive"')
    (tmp_path / "bad.toml").write_text("query = crude")
    (tmp_path / "many.csv").write_text("id;query;threshold;metadata.client\n1;tides;0,2;acme\n")
    refused = []
    reader = Reader(lambda place, cause: refused.append(f"{place}: {cause}"))
    tides, oil = (profile for profile, _ in reader.profiles([str(tmp_path)]))
    assert (tides.threshold, tides.metadata) == (0.2, {"client": "acme"})
    assert (oil.id, oil.query) == ("oil", "crude")
    assert "bad.toml: not valid TOML" in refused[0]
    assert "the id 'oil' is taken" in refused[1]


def test_batches_are_bounded_by_count_and_size():
    assert [len(b) for b in batches.full_batches((n, 1) for n in range(2500))] == [1000, 1000, 500]
    assert [len(b) for b in batches.full_batches((n, 10**7) for n in range(3))] == [2, 1]
    arrived = list(batches.available_batches((n, 1) for n in range(5000)))
    assert [n for batch in arrived for n in batch] == list(range(5000))
    assert max(map(len, arrived)) <= 1000


@pytest.mark.parametrize(
    "first",
    ['{"text": "a"}\n{"te', '[{"text": "a"}, {"te', '{\n "text": "a"\n}\n', "text\na\nhalf"],
)
def test_a_batch_does_not_wait_for_a_half_written_record(tmp_path, first):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    done = threading.Event()

    def write():
        with pipe.open("w") as writer:
            print(first, end="", file=writer, flush=True)
            done.wait(60)

    writer = threading.Thread(target=write)
    writer.start()
    reader = Reader(lambda *_: None)
    (document,) = next(batches.available_batches(reader.documents([str(pipe)], RecordSettings())))
    assert writer.is_alive()
    done.set()
    assert document.text == "a"
