"""Each entry alerts once, whatever a feed does with its guids, links and dates."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filter_service import FilterService, Profile, Settings
from filter_service.feeds import Feeds
from tests.delivery.office import SETTINGS, sqlite_only
from tests.feeds.site import Site, item

NOTICE = "This oil report is for subscribers only. Sign in, or start a free trial, to read on."
LATER = "20 Apr 2026 09:00:00 GMT"


def told(service):
    return [alert.title for alert in service.alerts() if not alert.duplicate_of]


def test_the_back_catalogue_is_history_and_the_next_entry_alerts_once(service, feeds, site):
    site.items = [item(1), item(0)]
    assert feeds.add(site.feed).entries == service.preview("oil").documents == 2
    site.items = [item(2), item(1, body="An edit to an old oil story"), item(0)]
    feeds.poll()
    feeds.poll()
    assert [alert.title for alert in service.alerts()] == [item(2)["title"]]


@sqlite_only
@pytest.mark.parametrize(
    ("first", "second", "notifications"),
    [
        # One entry, changed:
        (
            {"title": "Oil deal aproved"},
            {"title": "Oil deal approved", "guid": "b", "link": "/b"},
            1,
        ),
        (
            {"title": "Oil deal aproved", "body": None},
            {"title": "Oil deal approved", "body": None, "guid": "b", "link": "/b"},
            1,
        ),
        ({"title": "Oil deal"}, {"title": "w1x1 and oil", "guid": "b", "link": "/b"}, 1),
        ({}, {"title": "Oil: a wholly new headline"}, 1),
        ({"body": "Details to follow"}, {}, 1),
        ({"guid": None}, {"guid": None, "date": LATER}, 1),
        ({}, {"guid": "b", "link": "http://www.news.example/1/?utm_source=x", "date": LATER}, 1),
        ({}, {"link": "https://moved.example/1", "body": item(1)["body"] + " Update."}, 1),
        # Two entries that look like one:
        ({}, item(2, guid="guid-1"), 2),
        ({}, item(2, guid="guid-1", link=item(1)["link"]), 2),
        ({"body": "Brent closed at 81"}, {"body": "Brent closed at 79", "date": LATER}, 2),
        ({"body": NOTICE}, item(2, body=NOTICE), 2),
        ({"body": None}, item(5, body=None, date=item(1)["date"]), 2),
    ],
)
def test_one_entry_or_two(service, feeds, site, first, second, notifications):
    feeds.add(site.feed)
    for changes in (first, second, second):
        site.items = [item(1, **changes)]
        feeds.poll()
    assert len(told(service)) == notifications


BOATS = [
    ("Oil spill: 2 boats sent", "The coastguard sent 2 boats to the slick off the point."),
    ("Oil spill: 3 boats sent", "The coastguard sent 3 boats to the slick off the point."),
    ("Beaches shut as oil nears", "Beaches closed while coastguard boats fought the slick."),
]
OTHER = ("Oil firm names chief", "The board chose its finance director to lead the company.")


@sqlite_only
@pytest.mark.parametrize("changes", [{}, {"guid": None}, {"link": None}])
@pytest.mark.parametrize(
    ("versions", "dates", "notifications"),
    [
        (BOATS, ["1 Mar 2026 08:00", "1 Mar 2026 11:00", "1 Mar 2026 17:00"], 1),
        (BOATS, ["1 Mar 2026 21:00", "1 Mar 2026 23:00", "2 Mar 2026 06:00"], 1),
        (BOATS, [None] * 3, 1),
        # The day counts from the first version, so a bulletin that never rests is not silenced.
        (BOATS, ["1 Mar 2026 08:00", "1 Mar 2026 20:00", "2 Mar 2026 08:00"], 2),
        ([BOATS[0], OTHER], ["1 Mar 2026 08:00", "1 Mar 2026 11:00"], 2),
    ],
)
def test_a_story_that_develops_in_a_day_is_told_once(
    service, feeds, site, changes, versions, dates, notifications
):
    feeds.add(site.feed)
    for (title, body), date in zip(versions, dates, strict=True):
        site.items = [item(1, title=title, body=body, date=date, **changes)]
        feeds.poll()
    alerts = list(service.alerts())
    assert len(alerts) == notifications
    latest = alerts[-1].document_id
    assert service.documents([latest])[latest].title == versions[-1][0]


@sqlite_only
def test_the_same_words_on_another_day_are_a_new_entry(service, feeds, site):
    feeds.add(site.feed)
    for shown in (item(1), item(2), item(1, guid="again", date=LATER), item(2)):
        site.items = [shown]
        feeds.poll()
    assert [alert.title[-1] for alert in service.alerts()] == ["1", "2", "1"]


habits = st.sampled_from(["sound", "missing", "constant", "changing"])


@settings(max_examples=40)
@given(habits, habits, habits, st.booleans(), st.lists(st.integers(0, 3), min_size=3, max_size=5))
def test_no_habit_of_a_feed_loses_or_repeats_an_entry(guid, link, date, stock_body, arrivals):
    def shown(n, fetch):
        changing = {"guid": f"{n}-{fetch}", "link": f"/{n}?s={fetch}", "date": item(fetch)["date"]}
        parts = item(n, body=NOTICE) if stock_body else item(n)
        for part, habit in [("guid", guid), ("link", link), ("date", date)]:
            options = {"missing": None, "constant": item(0)[part], "changing": changing[part]}
            parts[part] = options.get(habit, parts[part])
        return parts

    with Site() as site, FilterService.open(":memory:", Settings(**SETTINGS)) as service:
        service.subscribe(Profile(id="oil", rule="oil"))
        site.items, newest = [shown(0, 0)], 0
        Feeds(service).add(site.feed)
        for fetch, more in enumerate(arrivals, 1):
            newest += more
            site.items = [shown(n, fetch) for n in range(newest, max(newest - 4, -1), -1)]
            Feeds(service).poll()
        assert [a.title for a in service.alerts()] == [item(n + 1)["title"] for n in range(newest)]


ATOM = b"""<feed xmlns="http://www.w3.org/2005/Atom" xml:lang="de"><title>Hafen</title>
<entry><id>7</id><title type="html">Oil &amp;amp; &lt;b&gt;gas&lt;/b&gt;</title><link href="/a"/>
<author><name>Redaktion</name></author><category term="Energie"/>
<published>2026-03-01T09:00:00+01:00</published>
<content type="html">&lt;p&gt;Text&lt;/p&gt;</content>
</entry></feed>"""
RSS = b"""<rss version="2.0" xmlns:dc="http://purl.org/dc/elements/1.1/"><channel>
<title>Hafen</title><language>de</language><item><guid>7</guid><title>Oil &amp; gas</title>
<link>/a</link><dc:creator>Redaktion</dc:creator><category>Energie</category>
<pubDate>Sun, 01 Mar 2026 08:00:00 GMT</pubDate><description>Text</description></item>
</channel></rss>"""
ITEM = {"id": 7, "title": "Oil & gas", "url": "/a", "content_html": "Text", "tags": ["Energie"]}
JSON_FEED = {
    "title": "Hafen",
    "language": "de",
    "authors": [{"name": "Redaktion"}],
    "items": [{}, ITEM | {"date_published": "2026-03-01T08:00:00Z"}],
}


@sqlite_only
@pytest.mark.parametrize("body", [ATOM, RSS, json.dumps(JSON_FEED).encode()])
def test_every_format_fills_the_fields(service, feeds, site, body):
    rule = "Text source:Hafen author:Redaktion tag:Energie lang:de"
    service.subscribe(Profile(id="oil", rule=rule))
    site.pages["/news.xml"] = b"<rss><channel><title>Hafen</title></channel></rss>"
    feeds.add(site.feed.replace("//", "//name:secret@"))
    site.pages["/news.xml"] = body
    assert "secret" not in feeds.poll()[0].url
    (alert,) = service.alerts()
    assert (alert.title, alert.url) == ("Oil & gas", site.url + "/a")
    assert alert.published == datetime(2026, 3, 1, 8, tzinfo=UTC)


@sqlite_only
def test_a_bad_link_or_date_does_not_lose_the_entry(service, feeds, site):
    feeds.add(site.feed)
    site.items = [item(1, link="javascript:alert(1)", date="the other day")]
    feeds.poll()
    assert [(alert.url, alert.published) for alert in service.alerts()] == [(None, None)]


@sqlite_only
def test_teasers_can_be_replaced_by_their_articles(service, feeds, site):
    sentence = "The refinery at the estuary will close in spring, its owner said on Monday. "
    article = f"<html><nav>Cricket</nav><article><p>{sentence * 8}</p></article></html>"
    site.pages["/1"] = (200, {"content-type": "text/html"}, article.encode())
    service.subscribe(Profile(id="full", rule="refinery -cricket"))
    feeds.add(site.feed, full_text=True)
    site.items = [item(2, link="/missing"), item(1, link="/1")]
    feeds.poll()
    feeds.poll()
    assert [alert.profile_id for alert in service.alerts()] == ["oil", "full", "oil"]
    assert [request.path for request in site.requests].count("/1") == 1
