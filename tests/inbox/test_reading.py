import random

import pytest
from sqlalchemy import select

from filter_service import Document, Profile
from filter_service.db.schema import read_marks, read_stories
from filter_service.delivery.notices import raise_notice
from filter_service.inbox import listing
from tests.inbox.reader import Reader, story

OIL, GAS = Profile(id="oil", rule="oil"), Profile(id="gas", rule="gas")


def test_a_story_appears_once_with_its_copies_and_profiles(service, reader):
    service.subscribe([OIL, GAS, Profile(id="second", rule="source:Second")])
    service.publish([story("a", "oil gas", source="First"), story("b", "oil")])
    service.publish([story("a", "oil gas", n, source=n) for n in ("Second", "Third")])
    assert reader.open("/").names() == ["b", "a"]
    assert reader.texts(".copies a") == ["Second", "Third"]
    assert set(reader.texts(".story:last-child .name")) == {"oil", "gas", "second"}
    assert reader.unread() == {"Everything": "2", "oil": "2", "gas": "1", "second": "1"}

    reader.press(".votes[action*=second] .up")
    assert [(vote.profile_id, vote.document_id) for vote in service.votes()] == [
        ("second", "aSecond")
    ]
    service.withdraw("a")
    assert reader.open("/").names() == ["a", "b"]
    assert reader.texts(".copies a") == ["Third"]


def test_words_of_queries_and_rules_are_marked_in_title_and_excerpt(service, reader):
    service.subscribe([Profile(id="a", query="crude price"), Profile(id="b", rule='"north sea"')])
    text = "Nothing here yet. " * 40 + "Crude from the North Sea rose."
    service.publish(Document(id="d", title="Crude prices jump", text=text))
    assert reader.open("/").texts("h3 mark") == ["Crude", "prices"]
    assert reader.texts(".excerpt mark") == ["Crude", "North Sea"]


def test_a_corrected_headline_replaces_the_first(service, reader):
    service.subscribe(OIL)
    service.publish([Document(id="d", title="Oil falls"), Document(id="d", title="Oil rises")])
    assert reader.open("/").texts(".story h3") == ["Oil rises"]


def test_one_press_votes_and_the_same_press_undoes(service, reader):
    service.subscribe(OIL)
    service.publish(story("a", "oil"))
    reader.open("/", order="best")
    for button, expected in [(".up", [True]), (".down", [False]), (".down", [])]:
        reader.press(button)
        assert [vote.relevant for vote in service.votes()] == expected
        assert len(reader.page.css("[aria-pressed=true]")) == len(expected)
    assert reader.url.params["order"] == "best"
    assert reader.unread() == {}


def test_mark_all_read_spares_what_came_after_the_page_was_drawn(service, reader):
    service.subscribe([OIL, GAS])
    service.publish([story("a", "oil"), story("b", "gas"), story("c", "oil gas")])
    reader.open("/", profile="oil")
    service.publish(story("d", "oil"))
    assert reader.press("#read-all").unread() == {"Everything": "2", "gas": "1", "oil": "1"}
    reader.open("/", show="unread")
    service.publish(story("e", "gas"))
    assert reader.press("#read-all").names() == ["e"]
    assert "You have read everything" in reader.press(".mark-read button").text()


def test_counts_stop_at_a_hundred_and_pages_reach_every_story(service, reader):
    service.subscribe(OIL)
    service.publish(story(f"s{n}", "oil") for n in range(130))
    assert reader.open("/").unread() == {"Everything": "99+", "oil": "99+"}
    assert reader.every_page() == [f"s{n}" for n in reversed(range(130))]


def test_best_puts_the_closest_first(service, reader):
    service.subscribe(Profile(id="oil", query="oil", threshold=0.001))
    service.publish((story(f"h{n}", "gas") for n in range(30)), history=True)
    service.publish([story("a", "oil"), story("b", "oil " * 40), story("c", "oil " * 6)])
    assert reader.open("/", order="best").names() == ["b", "c", "a"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_every_view_agrees_with_a_plain_reading_of_the_alerts(service, server, monkeypatch, seed):
    monkeypatch.setattr(listing, "PAGE", 4)
    monkeypatch.setattr(listing, "RANKED", 9)
    chance, reader, read, stored = random.Random(seed), Reader(server, "ann"), set(), []
    service.subscribe([OIL, GAS, Profile(id="far", rule="source:far")], owner="ann")
    service.subscribe(Profile(id="other", rule="oil OR gas OR coal"))
    words = [chance.choice(["oil", "gas", "oil gas", "coal"]) for _ in range(30)]
    for n in range(70):
        told, source = chance.randrange(30), chance.choice(["near", "near", "far"])
        stored.append(story(f"s{told}", words[told], f"-{n}", source=source))
    service.publish(stored)
    for withdrawn in chance.sample(stored, 8):
        service.withdraw(withdrawn.id)
    alerts = [(a.profile_id, a.document_id) for a in service.alerts(owner="ann")]
    for _, document in chance.sample(alerts, 12):
        reader.client.post("/inbox/read", params={"document": document})
        read.add(document.split("-")[0])

    for profile in None, "oil", "far":
        told = [name.split("-")[0] for owner, name in alerts if profile in (None, owner)]
        stories = list(dict.fromkeys(told))[::-1]
        unread = [name for name in stories if name not in read]
        chosen = {"profile": profile} if profile else {}
        assert reader.open("/", **chosen).every_page() == stories
        assert reader.unread().get(profile or "Everything", "0") == str(len(unread))
        for show, expected in ("all", stories), ("unread", unread):
            assert reader.open("/", **chosen, show=show).every_page() == expected
            best = reader.open("/", **chosen, show=show, order="best").every_page()
            assert sorted(best) == sorted(expected)


def test_an_empty_inbox_says_why(service, reader):
    def reason():
        return reader.open("/").text(".empty h2")

    assert reason() == "You have no profiles yet"
    service.subscribe(OIL.model_copy(update={"paused": True}))
    assert reason() == "All your profiles are paused"
    service.subscribe(OIL)
    assert reason() == "No documents have arrived yet"
    service.publish(story("a", "coal"))
    assert reason() == "Nothing has matched yet"
    service.unsubscribe("oil")
    service.subscribe(GAS)
    assert reason() == "Nothing has arrived since you subscribed"


def test_why_names_the_words_and_the_parts_of_the_rule(service, reader):
    service.subscribe(Profile(id="p", query="crude oil", rule="oil -olive", threshold=0.001))
    service.publish([story("a", "oil"), story("b", "olive oil")])
    reader.open("/").follow(".why")
    assert reader.texts(".weights bdi") == ["oil"]
    assert reader.text(".explanation h4 + p") == "crude"
    reader.open("/documents/why", profile="p", document="b")
    assert reader.text("h1") == "Why not?"
    assert reader.texts(".clauses li") == ["holds oil", "does not hold -olive"]


def test_a_document_leads_to_similar_ones_and_to_a_profile(service, reader):
    wrapped = "Tidal turbines spin in the\nestuary.\n    Output doubled."
    service.publish([Document(id="a", text=wrapped), Document(id="b", title="Tidal turbines fail")])
    service.publish(Document(id="c", title="Cocoa harvest"))
    reader.open("/documents/view", document="a")
    assert reader.texts(".text p") == ["Tidal turbines spin in the estuary.", "Output doubled."]
    assert reader.texts("#similar h3") == ["Tidal turbines fail"]
    reader.press("[action^='/documents/follow'] button")
    (made,) = service.profiles()
    assert "estuary" in made.query
    assert reader.text("h1") == made.id


def test_erasing_leaves_no_trace_of_reading(service, server):
    def rows(table):
        with service.database.read() as connection:
            return len(connection.execute(select(table)).all())

    ann = Reader(server, "ann")
    service.subscribe([OIL, GAS], owner="ann")
    service.publish([story("a", "oil"), story("b", "gas")])
    ann.open("/").press(".mark-read button").press(".mark-read button")
    assert (rows(read_stories), rows(read_marks)) == (2, 1)
    ann.open("/profiles/remove", profile="oil").press("button.danger", erase="on")
    assert rows(read_stories) == 1
    server.accounts.remove_user("ann")
    assert (rows(read_stories), rows(read_marks)) == (0, 0)


def test_one_users_reading_is_not_anothers(service, server, reader):
    ann = Reader(server, "ann")
    for owner in "admin", "ann":
        service.subscribe(OIL, owner=owner)
    service.publish(story("a", "oil"))
    assert ann.open("/").press(".up").unread() == {}
    assert reader.open("/").unread() == {"Everything": "1", "oil": "1"}
    assert not reader.page.css("[aria-pressed=true]")


def test_a_standing_fault_is_announced(service, reader):
    service.subscribe(OIL)
    assert not reader.open("/").page.css(".notice")
    with service.database.write() as connection:
        raise_notice(connection, "admin", "key", "A webhook is failing", "It answers 500.")
    assert reader.open("/").text(".notice").startswith("A webhook is failing")
    assert reader.follow(".notice a").url.path == "/destinations"
