"""Profiles mean what people type, and the answers about them are true."""

import gzip
import json
import random
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import text

from filter_service import Document, FilterService, Profile
from filter_service.errors import InputError

_random = random.Random(0)


def story(name, words, **fields):
    filler = " ".join(f"w{_random.randrange(400)}x" for _ in range(20))
    return Document(id=name, text=f"{words}. {filler}", **fields)


def others(prefix, count):
    return [story(f"{prefix}{number}", "report") for number in range(count)]


def alerted(alerts, profile="p"):
    return {alert.document_id for alert in alerts if alert.profile_id == profile}


@pytest.fixture
def service(service):
    service.publish(others("old", 128), history=True)
    return service


@pytest.fixture
def local():
    with FilterService.open(":memory:") as service:
        service.publish(others("old", 128), history=True)
        yield service


@pytest.mark.parametrize("threshold", ["auto", 0.15])
def test_a_list_gets_what_its_parts_get_through_votes_and_epochs(service, threshold):
    parts = ["coffee", "cocoa beans", "sugar"]
    service.subscribe(Profile(id=part, query=part, threshold=threshold) for part in parts)
    service.subscribe(Profile(id="p", query=", ".join(parts), threshold=threshold))
    for turn in range(3):
        stream = [story(f"{part}{turn}{n}", part) for part in parts for n in range(2)]
        alerts = service.publish(stream + others(f"other{turn}-", 60))
        best = {alert.document_id: alert.score for alert in alerts if alert.profile_id != "p"}
        assert {a.document_id: a.score for a in alerts if a.profile_id == "p"} == best != {}
        for profile in "p", "coffee":
            service.feedback(profile, f"coffee{turn}0", bool(turn))


def test_a_list_can_be_edited_paused_and_removed(service):
    def got(turn):
        found = service.publish([story(f"{word}{turn}", word) for word in ("tin", "zinc", "lead")])
        return {name[:-1] for name in alerted(found)}

    for turn, (query, paused, expected) in enumerate(
        [
            ("tin", False, {"tin"}),
            ("zinc or lead", False, {"zinc", "lead"}),
            ("zinc or lead", True, set()),
            ("tin, zinc, lead", False, {"tin", "zinc", "lead"}),
            ("lead", False, {"lead"}),
            ("tin or lead", False, {"tin", "lead"}),
        ]
    ):
        service.subscribe(Profile(id="p", query=query, paused=paused))
        assert got(turn) == expected
    service.unsubscribe("p")
    assert got(9) == set()


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("oil but not palm oil", {"crude", "olive"}),
        ("oil -palm -site:b.example", {"crude"}),
        ("oil site:b.example", {"olive"}),
        ("site:b.example", {"olive", "band"}),
        ('"interest rates" OR inflation', {"rates", "inflation"}),
        ('"the who" OR inflation', {"band", "inflation"}),
        ("oil AND olives", {"olive"}),
    ],
)
def test_operators(local, query, expected):
    local.subscribe(Profile(id="p", query=query))
    stream = [
        story("crude", "crude oil"),
        story("palm", "oil from palms"),
        story("olive", "olive oil", url="https://b.example/1"),
        story("rates", "interest rates"),
        story("loose", "rates of interest"),
        story("inflation", "inflation"),
        story("band", "The Who", url="https://b.example/2"),
    ]
    assert alerted(local.publish(stream)) == expected
    assert {one.id for one in stream if local.explain("p", one.id).matches} == expected
    assert {hit.document_id for hit in local.preview(query).hits} == expected


@pytest.mark.parametrize(
    ("query", "wanted", "unwanted"),
    [
        ("Paris, Texas", ["Paris in Texas"], ["Paris in France", "Texas"]),
        ("coffee not Brazil", ["Kenyan coffee"], ["Brazilian coffee", "Brazilians like coffee"]),
        ("surgery without pain", ["surgery", "surgery without any pain"], ["pain after surgery"]),
        ("optimi*", ["optimised", "optimizer"], ["options"]),
        ("optimi* linkers", ["optimised linkers"], ["linkers", "optimised"]),
    ],
)
def test_what_a_query_brings(local, query, wanted, unwanted):
    local.subscribe(Profile(id="p", query=query))
    assert alerted(local.publish(story(each, each) for each in wanted + unwanted)) == set(wanted)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("-cricket", "only what to leave out"),
        ("oil site:a.example/markets", "query: site takes a host name alone"),
        (", ".join(f"w{number}" for number in range(251)), "over 250 alternatives"),
    ],
)
def test_refusals(local, query, cause):
    with pytest.raises(InputError, match=cause):
        local.subscribe(Profile(id="p", query=query))


def test_stored_profiles_are_read_again(service, database):
    service.subscribe([Profile(id="p", query="tin zinc"), Profile(id="q", query="cricket")])
    with service.database.write() as connection:  # as release 1.0.0 left them
        for name, query in ("p", "tin or zinc, not ore"), ("q", "-cricket"):
            update = text("UPDATE profiles SET definition = :definition WHERE name = :name")
            definition = json.dumps({"id": name, "query": query})
            connection.execute(update, {"name": name, "definition": definition})
        connection.execute(text("UPDATE counters SET syntax = 0"))
    with FilterService.open(database) as upgraded:
        upgraded.subscribe([upgraded.profile("q")] * 200)  # as pausing or a bulk edit would
        upgraded.rebuild()
        found = upgraded.publish(
            [story("a", "zinc"), story("b", "tin zinc ore"), story("c", "cricket")]
        )
    assert (alerted(found), alerted(found, "q")) == ({"a"}, {"c"})


def test_why_a_story_did_not_come(service):
    def reason(name):
        return service.explain("p", name).reason

    service.publish(story("early", "tin"))
    service.subscribe(Profile(id="p", query="tin -can"))
    service.publish(story("history", "tin"), history=True)
    service.subscribe(Profile(id="p", query="tin -can", paused=True))
    service.publish(story("paused", "tin"))
    service.subscribe(Profile(id="p", query="tin -can"))
    service.publish([story("zinc", "zinc"), story("excluded", "tin can")])
    assert "before the profile" in reason("early")
    assert "stored as history" in reason("history")
    assert "paused when it arrived" in reason("paused")
    assert "too low for an alert, which needs" in reason("zinc")
    service.subscribe(Profile(id="p", query="tin or zinc -cans"))
    assert "edited since" in reason("zinc")
    assert "leaves out: cans" in reason("excluded")

    service.publish(story("short", "smelter furnace ingots"))
    service.publish([story(f"like{n}", "smelter furnace ingots") for n in range(4)])
    for n in range(4):
        service.feedback("p", f"like{n}", True)
    assert "fell short of the cut when it arrived. Your votes" in reason("short")


def test_the_words_against_a_story_are_named(local):
    local.subscribe(Profile(id="p", query="crane"))
    local.publish([story(f"d{n}", "crane tower hoist") for n in range(6)])
    for n in range(5):
        local.feedback("p", f"d{n}", False)
    why = local.explain("p", "d5")
    assert {"tower", "hoist"} <= {term.word for term in why.against if term.weight < 0}


def test_the_rate_counts_each_source_at_its_own_speed():
    now = datetime.now(UTC)
    wire = [
        story(
            f"w{n}",
            "bank" if n % 10 == 0 else "report",
            source="wire",
            published=now - timedelta(days=n / 100),
        )
        for n in range(100)
    ]
    blog = [
        story(f"b{n}", "garden", source="blog", published=now - timedelta(weeks=n))
        for n in range(20)
    ]
    with FilterService.open(":memory:") as service:
        service.publish(wire + blog, history=True)
        assert service.preview("bank").alerts_per_day == pytest.approx(10, rel=0.1)
        assert service.preview("garden").alerts_per_day == pytest.approx(1 / 7, rel=0.1)


def test_a_quiet_or_flooding_profile_says_so(service):
    names = {"quiet": "tin", "steady": "zinc", "flooding": "report", "paused": "tin"}
    service.subscribe(
        Profile(id=name, query=query, threshold=1e-4) for name, query in names.items()
    )
    service.publish([story(f"tin{n}", "tin zinc") for n in range(4)] + others("a", 20))
    assert service.profile_warnings(names) == []
    service.subscribe(Profile(id="paused", query="tin", paused=True))
    service.publish([*others("b", 600), story("zinc", "zinc")])
    warnings = service.profile_warnings(names)
    assert [(one.profile_id, one.kind) for one in warnings] == [("flooding",) * 2, ("quiet",) * 2]
    assert service.profile_warnings(names, owner="another") == []


@pytest.fixture(scope="module")
def reuters(collections):
    """A service that has had the stream, with each query's alerts as texts."""
    with gzip.open(collections / "reuters" / "docs.jsonl.gz") as lines:
        stream = [Document(**json.loads(line)) for line in lines]
    queries = "coffee|cocoa|sugar|coffee, cocoa, sugar|oil|oil but not palm oil|oil -palm"
    texts = {one.id: f"{one.title} {one.text}".lower() for one in stream}
    found = {query: set() for query in queries.split("|")}
    with FilterService.open(":memory:") as service:
        service.publish(stream[:1200], history=True)
        service.subscribe(Profile(id=query, query=query) for query in found)
        for alert in service.publish(stream[1200:]):
            found[alert.profile_id].add(texts[alert.document_id])
        yield service, found


def test_lists_and_exclusions_on_news(reuters):
    _, found = reuters
    assert found["coffee, cocoa, sugar"] == found["coffee"] | found["cocoa"] | found["sugar"]
    palm = {text for text in found["oil"] if "palm" in text}
    for query in "oil but not palm oil", "oil -palm":
        assert len(found[query] & palm) <= 0.05 * len(palm)
        assert found[query] >= found["oil"] - palm


def test_a_preview_shows_its_weakest_matches_and_each_sensitivity(reuters):
    service, _ = reuters
    preview = service.preview("trade", limit=8)
    assert max(hit.confidence for hit in preview.weakest) < preview.hits[-1].confidence
    forecast = {each.sensitivity: each.matches for each in preview.by_sensitivity}
    for sensitivity in -2, 1:
        moved = service.preview(Profile(id="t", query="trade", sensitivity=sensitivity))
        assert moved.matches == forecast[sensitivity] != preview.matches


def test_a_profile_from_a_story_names_its_subject(reuters):
    service, _ = reuters
    assert {"gold", "mine", "korea"} <= set(service.subscribe_like("6985").query.lower().split())
