"""Each stated limit of files, profiles and feeds, at its value and just past it."""

import json
import random

import pytest

from filter_service.feeds.opml import write_opml
from filter_service.model import Document
from tests.feeds.site import Site, rss

MB = 2**20


def words(characters):
    """All different, which costs the most."""
    chance = random.Random(1)
    text = " ".join(f"{chance.getrandbits(32):x}" for _ in range(characters // 8 + 1))
    return text[: characters - 1] + "z"


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def document_of(size):
    frame = len(Document(id="d", text="oil").to_json())
    return {"id": "d", "text": "oil " + words(size - frame - 1)}


def padded(size):
    line = '{"title": "oil"}'
    return line[:-1] + " " * (size - len(line) - 1) + "}\n"


DOCUMENTS = {
    "size": (10 * MB, document_of),
    "id": (2048, lambda n: {"id": "x" * n, "title": "oil"}),
    "title": (32_768, lambda n: {"title": "oil " + words(n - 4)}),
    "url": (32_768, lambda n: {"title": "oil", "url": "x" * n}),
    "source": (32_768, lambda n: {"title": "oil", "source": "x" * n}),
    "nesting": (64, lambda n: {"title": "oil", "kept": nested(n)}),
    "record": (32 * MB, padded),
}
PROFILES = {
    "id": (200, lambda n: {"id": "x" * n}),
    "query": (100_000, lambda n: {"query": words(n)}),
    "examples": (1000, lambda n: {"examples": [f"oil {k}" for k in range(n)]}),
    "examples' length": (2_000_000, lambda n: {"examples": [words(n)]}),
    "metadata": (64 * 1024, lambda n: {"metadata": {"a": "x" * (n - 8)}}),
    "rule": (20_000, lambda n: {"rule": " OR ".join(words(n).split())[: n - 4] + "xxxx"}),
    "rule's nesting": (100, lambda n: {"rule": "(" * n + "oil" + ")" * n}),
    "phrase": (100, lambda n: {"rule": f'"{" ".join(["oil"] * n)}"'}),
    "prefix": (40, lambda n: {"rule": "x" * n + "*"}),
    "NEAR": (1000, lambda n: {"rule": f"oil NEAR/{n} gas"}),
}


def write(path, record):
    path.write_text(record if isinstance(record, str) else json.dumps(record))


def names_the_limit(message, limit):
    return any(
        str(shown) in message.replace(",", "")
        for shown in (limit, limit >> 10, limit >> 20)
        if shown
    )


@pytest.mark.parametrize(("limit", "make"), DOCUMENTS.values(), ids=DOCUMENTS)
def test_a_document(run, workspace, limit, make):
    run("subscribe", "--rule", "oil")
    write(workspace / "past.jsonl", make(limit + 1))
    assert names_the_limit(run("publish", "past.jsonl", status=1).err, limit)
    write(workspace / "at.jsonl", make(limit))
    assert len(run("publish", "at.jsonl").rows) == 1


@pytest.mark.parametrize(("limit", "make"), PROFILES.values(), ids=PROFILES)
def test_a_profile(run, workspace, limit, make):
    write(workspace / "past.jsonl", {"id": "p", "query": "oil"} | make(limit + 1))
    assert names_the_limit(run("subscribe", "--file", "past.jsonl", status=1).err, limit)
    write(workspace / "at.jsonl", {"id": "p", "query": "oil"} | make(limit))
    run("subscribe", "--file", "at.jsonl")
    write(workspace / "news.jsonl", {"title": "oil"})
    run("publish", "news.jsonl")
    assert len(run("profiles").rows) == 1


def test_lines_above_a_header(run, workspace):
    for lines, status in (19, 0), (20, 1):
        (workspace / "news.csv").write_text("A report\n" * lines + "id,title\n1,oil\n")
        assert ("header" in run("publish", "news.csv", status=status).err) == bool(status)


def test_an_opml_file(run, workspace):
    listed = write_opml([("http://127.0.0.1/feed", "Feed")])
    (workspace / "past.opml").write_bytes(listed.ljust(4_000_001))
    assert "4,000,000 bytes" in run("feeds", "import", "past.opml", status=1).err
    (workspace / "at.opml").write_bytes(listed.ljust(4_000_000))
    assert "Added 1 feed" in run("feeds", "import", "at.opml").err


def test_a_feeds_answer(run, monkeypatch):
    monkeypatch.setenv("FILTER_SERVICE_ALLOWED_NETWORKS", "127.0.0.1")
    with Site() as site:
        site.pages["/past"] = rss(site.items).ljust(10_000_001)
        site.pages["/at"] = rss(site.items).ljust(10_000_000)
        assert "10,000,000 bytes" in run("feeds", "add", site.url + "/past", status=1).err
        assert run("feeds", "add", site.url + "/at").column("entries") == [1]


def test_markup_of_any_depth(run, workspace, monkeypatch):
    deep = "<div>" * 100_000 + "oil"
    monkeypatch.setenv("FILTER_SERVICE_ALLOWED_NETWORKS", "127.0.0.1")
    run("subscribe", "--rule", "oil")
    (workspace / "page.html").write_text(f"<!-- <title>Old</title> --><title>R&amp;D</title>{deep}")
    assert run("publish", "page.html").column("title") == ["R&D"]
    with Site() as site:
        site.pages["/"] = f'<html>{deep}<link href=news.xml type="application/rss+xml">'.encode()
        run("feeds", "add", site.url)
        site.items = [{"title": deep.replace("oil", "</div>oil")}]
        assert run("feeds", "poll").column("title") == ["oil"]
