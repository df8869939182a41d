"""The filtering loop, case by case, on each kind of database."""

import pytest

from filter_service import Document, FilterService, Profile, Settings
from filter_service.errors import InputError, NotFoundError, RuleError

INSURANCE = {
    "d1": "car insurance rate",
    "d2": "auto best best car car car car car",
    "d3": "auto auto auto best insurance insurance",
    "d4": "best best car car car loan loan loan loan rate rate rate",
}


def texts(**by_id):
    return [Document(id=key, text=text) for key, text in by_id.items()]


def pairs(alerts):
    return [(alert.profile_id, alert.document_id) for alert in alerts]


def scores(service, profile_id="p"):
    return [service.explain(profile_id, key).score for key in INSURANCE]


def test_cosines_before_and_after_feedback(database):
    with FilterService.open(database, Settings(weighting="ntc.ntc", language="none")) as service:
        service.publish(texts(**INSURANCE))
        service.subscribe(Profile(id="p", query="best car insurance", threshold=0.5))
        assert scores(service) == pytest.approx([0.686, 0.425, 0.516, 0.086], abs=6e-4)
        for key, relevant in [("d1", True), ("d3", True), ("d2", False)]:
            service.feedback("p", key, relevant)
        assert scores(service) == pytest.approx([0.802, 0.348, 0.671, 0.117], abs=6e-4)


def test_the_very_first_document_alerts(service):
    service.subscribe(Profile(id="oil", query="crude oil", metadata={"client": "acme"}))
    document = Document(id=1, title="Crude oil prices rise", published="2026-03-01T08:00:00Z")
    (alert,) = service.publish(document)
    assert (alert.id, alert.owner, alert.profile_id, alert.document_id) == (1, "admin", "oil", "1")
    assert (alert.metadata, alert.published) == ({"client": "acme"}, document.published)
    assert 0 < alert.score <= 1 and 0 < alert.confidence < 1
    assert list(service.alerts("oil")) == [alert]


def test_a_long_article_alerts_though_its_cosine_is_low(service):
    service.subscribe(Profile(id="tide", query="tidal power"))
    words = [f"word{n % 900}x" for n in range(1990)] + ["tidal", "power"] * 5
    (alert,) = service.publish(Document(text=" ".join(words)))
    assert alert.score < 0.15


@pytest.mark.parametrize("threshold", ["auto", 0.2])
def test_only_the_current_votes_count(database, threshold):
    histories = {
        "up": [True],
        "twice": [True, True],
        "wavering": [True, False, True],
        "undone": [False, None],
        "silent": [],
    }

    def views(service):
        explained = {name: [service.explain(name, key) for key in INSURANCE] for name in histories}
        return {name: [(e.score, e.strength, e.cut) for e in es] for name, es in explained.items()}

    with FilterService.open(database) as service:
        service.subscribe(Profile(id=name, query="car", threshold=threshold) for name in histories)
        service.publish(texts(**INSURANCE))
        for name, votes in histories.items():
            for relevant in votes:
                service.feedback(name, "d2", relevant)
        before = views(service)
    assert before["up"] == before["twice"] == before["wavering"] != before["silent"]
    assert before["undone"] == before["silent"]
    with FilterService.open(database) as service:
        assert views(service) == before


@pytest.mark.parametrize("together", [False, True])
def test_an_edit_alerts_once(service, together):
    service.subscribe(Profile(id="m", rule="merger"))
    wordings = ["Board meeting: details to follow", "merger aproved", "merger approved"]
    versions = [Document(id="d", text=text) for text in wordings]
    if together:
        service.publish(versions)
    else:
        assert [len(service.publish(version)) for version in versions] == [0, 1, 0]
    assert pairs(service.alerts()) == [("m", "d")]
    assert service.publish(versions) == []
    assert service.document("d").text == "merger approved"


def test_a_vote_keeps_the_version_it_was_cast_on(service):
    service.publish(texts(a="jaguar cat forest", b="cat forest", c="engine", d="wheel"))
    service.subscribe(Profile(id="p", query="jaguar", threshold=0.3))
    service.feedback("p", "a", True)
    service.publish(texts(a="jaguar engine"))
    assert service.explain("p", "b").score > 0 == service.explain("p", "c").score


def test_votes_change_later_alerts_but_never_override_a_rule(service):
    service.publish(texts(a="jaguar cat forest prey", b="rain", c="bank", d="road"))
    service.subscribe(
        Profile(id=name, query="jaguar", threshold=0.2) for name in ("plain", "voted")
    )
    service.subscribe(Profile(id="ruled", query="jaguar", rule="-prey", threshold=0.2))
    service.feedback("voted", "a", True)
    service.feedback("ruled", "a", True)
    assert pairs(service.publish(texts(e="cat forest prey"))) == [("voted", "e")]


def test_examples_count_as_liked(service):
    service.subscribe(Profile(id="p", examples=["Tidal turbines in the strait"], threshold=0.3))
    alerts = service.publish(texts(a="Turbines for a tidal strait", b="Cocoa harvest"))
    assert pairs(alerts) == [("p", "a")]


def test_threshold_all_gets_whatever_satisfies_the_rule(service):
    service.subscribe(Profile(id="ruled", query="cocoa", rule="port", threshold="all"))
    service.subscribe(Profile(id="every", query="cocoa", threshold="all"))
    alerts = service.publish(texts(a="port strike", b="cocoa crop"))
    assert pairs(alerts) == [("ruled", "a"), ("every", "a"), ("every", "b")]


def test_history_and_earlier_documents_alert_nobody(service):
    service.publish(texts(a="oil"))
    service.subscribe(Profile(id="p", rule="oil"))
    assert service.publish(texts(b="more oil"), history=True) == []
    assert service.publish(texts(a="oil", b="more oil")) == []
    assert "before the profile" in service.explain("p", "a").reason


def test_subscribing_again_keeps_votes_and_alerts(service):
    service.subscribe(Profile(id="p", rule="oil"))
    service.publish(texts(a="oil"))
    service.feedback("p", "a", True)
    service.subscribe(Profile(id="p", rule="gas"))
    service.publish(texts(b="oil again", c="gas"))
    assert pairs(service.alerts("p")) == [("p", "a"), ("p", "c")]
    assert [(vote.document_id, vote.relevant) for vote in service.votes()] == [("a", True)]


def test_pausing_unsubscribing_and_erasing(service):
    service.subscribe(Profile(id=name, rule="oil") for name in ("paused", "gone", "erased"))
    service.publish(texts(a="oil"))
    service.feedback("gone", "a", True)
    service.subscribe(Profile(id="paused", rule="oil", paused=True))
    assert service.unsubscribe(["gone", "unknown"]) == 1
    assert service.unsubscribe("erased", erase=True) == 1
    assert service.publish(texts(b="more oil")) == []
    assert [profile.id for profile in service.profiles()] == ["paused"]
    assert pairs(service.alerts()) == [("paused", "a"), ("gone", "a")]
    assert list(service.votes()) == []
    service.subscribe(Profile(id="gone", rule="oil"))
    assert pairs(service.publish(texts(a="oil, edited"))) == [("gone", "a")]


def test_bad_profiles_do_not_sink_their_neighbours(service):
    batch = [
        Profile(id="stop", query="the of"),
        Profile(id="good", query="oil"),
        Profile(id="rule", rule="(oil"),
    ]
    with pytest.raises(InputError, match=r"1 profiles stored and 2 refused.*never fire.*column"):
        service.subscribe(batch)
    assert [profile.id for profile in service.profiles()] == ["good"]
    with pytest.raises(RuleError):
        service.subscribe(batch[2])


def test_owners_are_kept_apart(service):
    service.subscribe(Profile(id="p", rule="oil"), owner="first")
    service.subscribe(Profile(id="p", rule="gas"), owner="second")
    service.publish(texts(a="oil", b="gas"))
    assert pairs(service.alerts("p", owner="second")) == [("p", "b")]
    assert [alert.owner for alert in service.alerts(owner=None)] == ["first", "second"]
    assert list(service.alerts()) == list(service.profiles()) == []
    with pytest.raises(NotFoundError):
        service.feedback("p", "a", True)


@pytest.mark.parametrize("name", ["nul\0", "half\ud800", "%", "' OR 1=1 --"])
def test_odd_names_are_simply_not_found(service, name):
    service.subscribe(Profile(id="p", rule="oil", metadata={"a": "b"}))
    for lookup in (service.profile, service.document, service.withdraw):
        with pytest.raises(NotFoundError):
            lookup(name)
    assert list(service.alerts(name)) == list(service.profiles(metadata={"a": name})) == []


def test_profiles_are_found_by_metadata_and_words(service):
    service.subscribe(
        Profile(id=f"p{n}", query=f"topic{n % 2}", metadata={"user": n % 3, "note": 'a "b"'})
        for n in range(6)
    )

    def ids(**filters):
        return [profile.id for profile in service.profiles(**filters)]

    assert ids(metadata={"user": 1}) == ids(metadata={"user": "1", "note": 'a "b"'}) == ["p1", "p4"]
    assert ids(search="TOPIC1", after="p1", limit=1) == ["p3"]


def test_alerts_page_in_every_order(service, monkeypatch):
    monkeypatch.setattr("filter_service.core.service._PAGE", 3)
    service.subscribe(Profile(id=name, query="oil", threshold="all") for name in "pq")
    service.publish(Document(id=n, text="oil " + "gas " * (n % 3)) for n in range(8))
    for name in ("p", None):
        oldest = list(service.alerts(name))
        assert len(oldest) == (8 if name else 16)
        assert list(service.alerts(name, order="newest")) == oldest[::-1]
        assert list(service.alerts(name, order="score")) == sorted(oldest, key=lambda a: -a.score)
        assert list(service.alerts(name, after=oldest[1].id, before=oldest[7].id)) == oldest[2:7]


def test_explain_names_terms_cut_and_clauses(service):
    service.subscribe(Profile(id="p", query="crude oil prices", rule="OPEC -olive", threshold=0.2))
    service.publish(Document(id=n, text=f"crude weather w{n}") for n in range(8))
    service.publish(texts(a="OPEC lifts oil prices", b="Olive oil prices and OPEC"))
    yes, no = service.explain("p", "a"), service.explain("p", "b")
    assert (yes.matches, yes.alerted, yes.missing) == (True, True, ["crude"])
    assert yes.cut == pytest.approx(0.2)
    assert {term.word for term in yes.terms} == {"oil", "prices"}
    assert sum(term.weight for term in yes.terms) == pytest.approx(yes.score, abs=1e-5)
    assert (no.matches, no.alerted, no.rule_satisfied) == (False, False, False)
    assert not all(clause.holds for clause in no.clauses)


def test_preview_looks_back_and_estimates_a_rate(service):
    subjects = ["oil prices", "oil paint on canvas in a gallery", "cocoa crop", "rain"]
    service.publish(
        Document(id=n, text=f"{subjects[n % 4]} n{n}", published=f"2026-05-{n // 4 + 1:02}")
        for n in range(80)
    )
    preview = service.preview(Profile(id="x", query="prices", rule="oil", threshold=0.1), limit=5)
    assert (preview.documents, preview.matches, preview.below_cut) == (80, 20, 20)
    assert preview.alerts_per_day == pytest.approx(1, rel=0.15)
    assert len(preview.hits) == 5
    assert [hit.score for hit in preview.hits] == sorted(h.score for h in preview.hits)[::-1]
    assert list(service.profiles()) == list(service.alerts()) == []
