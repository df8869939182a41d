"""Entries that release 1.0.0 delivered keep their ids and stay quiet, though they read anew."""

import pytest
from sqlalchemy import update

from filter_service import Profile
from filter_service.db.schema import feed_entries
from filter_service.engine.analysis import visible_text
from tests.delivery.office import sqlite_only
from tests.feeds.site import channel, item, rss

GUID, LINK = "<guid>1</guid>", "<link>https://www.google.com/url?url=https://shop.example/1</link>"
TITLE = "<title>Oil</title>"
MISREADINGS = {  # what the feed says, and what 1.0.0 made of it
    "caption": (
        f"{TITLE}<description>Bees</description><media:description>A hive</media:description>",
        f"{TITLE}<description>A hive</description>",
    ),
    "cut": (
        f"{TITLE}<description>Stars at 2&lt;z&lt;4 with outflows</description>",
        f"{TITLE}<description>Stars at 2</description>",
    ),
    "joined": (
        f"{TITLE}<description>Bees if a&lt;b and c&gt;d</description>",
        f"{TITLE}<description>Bees if ad</description>",
    ),
    "garbled": (
        "<title>Oil нефть</title><description>Порт</description>",
        "<title>Oil Ð½ÐµÑ„Ñ‚ÑŒ</title><description>ÐŸÐ¾Ñ€Ñ‚</description>",
    ),
}
DATES = [("", ""), ("2026/7/6 9:23:28", "2026-01-01"), ("2026-03-01", "2026-03-01")]


def deliver_as_release_1(service, feeds, site, body):
    site.items = []
    feeds.add(site.feed)
    site.pages["/news.xml"] = body
    feeds.poll()
    with service.database.write() as connection:
        connection.execute(update(feed_entries).values(since=None))
    (alert,) = service.alerts()
    return alert


@sqlite_only
@pytest.mark.parametrize("misreading", MISREADINGS)
@pytest.mark.parametrize(
    ("identity", "dates"),
    [(GUID + LINK, DATES[0]), (GUID, DATES[1]), (LINK, DATES[1]), ("", DATES[2])],
)
def test_a_new_reading_is_no_news(service, feeds, site, misreading, identity, dates):
    written, misread = (
        channel(f"{identity}{text}<pubDate>{date}</pubDate>").encode()
        for text, date in zip(MISREADINGS[misreading], dates, strict=True)
    )
    alert = deliver_as_release_1(service, feeds, site, misread)
    service.subscribe(Profile(id="fuller", rule="bees OR outflows OR порт OR site:shop.example"))
    site.pages["/news.xml"] = written
    feeds.poll()
    assert (feeds.poll()[0].entries, [each.id for each in service.alerts()]) == (1, [alert.id])
    text = visible_text(service.documents([alert.document_id])[alert.document_id])
    assert any(word in text for word in ("Bees", "outflows", "Порт"))


@sqlite_only
@pytest.mark.parametrize(
    "later",
    [
        item(2, guid="guid-1", link=item(1)["link"]),
        item(1, body="Brent closed at 79", date=item(2)["date"]),
        item(2, date=item(1)["date"]),
    ],
)
def test_news_at_the_first_poll_still_alerts(service, feeds, site, later):
    deliver_as_release_1(service, feeds, site, rss([item(1, body="Brent closed at 81")]))
    site.pages["/news.xml"] = rss([later])
    feeds.poll()
    assert len(list(service.alerts())) == 2
