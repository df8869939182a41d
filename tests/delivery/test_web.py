import io
import re
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import feedparser
import pytest

from filter_service import Profile
from filter_service.delivery import run
from tests.delivery.office import document, sqlite_only
from tests.web.running import eventually, running

pytestmark = sqlite_only


@pytest.fixture
def server(service):
    with running(service) as started:
        yield started


def test_from_adding_an_address_to_a_vote_in_a_real_browser(service, mailbox, chromium):
    service.subscribe(Profile(id="tidal", query="tidal power", threshold=0.05))
    with running(service, [run]) as server, chromium.page(timezone_id="Asia/Tokyo") as page:
        page.goto(server.link())
        page.goto(server.url + "/destinations")
        page.get_by_role("link", name="E-mail").click()
        assert "work only on this machine" in page.inner_text("main")
        page.get_by_label("E-mail address").fill("reader@straße.example")
        page.get_by_label("Only some").check()
        page.get_by_label("tidal").check()
        page.get_by_role("button", name="Add").click()
        page.get_by_text("Times in Asia/Tokyo").wait_for()
        page.context.clear_cookies()

        def open_mail(number, link):
            eventually(lambda: len(mailbox.mails) > number)
            page.goto("about:blank")
            page.set_content(mailbox.mails[number].html)
            page.get_by_role("link", name=link).click()

        open_mail(0, "Confirm this address")
        page.get_by_role("button", name="Confirm").click()
        page.get_by_role("heading", name="Confirmed").wait_for()
        assert mailbox.mails[0].recipients == ["reader@xn--strae-oqa.example"]

        service.publish(document("Tidal power turbines in the estuary", id="d"))
        before = service.explain("tidal", "d").score
        open_mail(1, "More like this")
        page.get_by_text("Press the button").wait_for()
        assert list(service.votes()) == []
        page.get_by_role("button", name="More like this").click()
        page.get_by_text("Noted: more like this").wait_for()
        assert service.explain("tidal", "d").score > before
        page.get_by_role("button", name="Undo").click()
        page.get_by_text("Your vote is undone").wait_for()
        assert list(service.votes()) == []


def test_no_get_changes_anything(server, office, mailbox):
    stranger = server.client(None)
    reader = office.to_reader()
    waiting = office.to("email", "waiting@example.org")
    office.publish("oil is up")
    office.send()
    links = [link for mail in mailbox.mails for link in mail.links("") if "/n/" in link]
    assert {link.split("/")[4] for link in links} == {"confirm", "vote", "message", "unsubscribe"}
    for link in links:
        assert stranger.get(link).status_code == stranger.head(link).status_code == 200
    assert [office.get(one.id).status for one in (reader, waiting)] == ["active", "unconfirmed"]
    assert list(office.service.votes()) == []


def test_one_click_unsubscribes_until_the_reader_confirms_again(server, office, mailbox):
    stranger = server.client(None)
    reader = office.to_reader()
    office.test(reader.id)
    link = mailbox.mails.pop().message["list-unsubscribe"].strip("<>")
    for body in (
        {"data": {"List-Unsubscribe": "One-Click"}},
        {"files": {"List-Unsubscribe": b"x"}},
    ):
        assert stranger.post(link, **body).status_code == 200
    assert office.get(reader.id).status == "unsubscribed"
    office.publish("oil while unsubscribed")
    office.change(reader.id, paused=False)
    office.send()
    assert mailbox.mails == []
    office.test(reader.id)
    stranger.post(mailbox.mails.pop().links("Confirm")[0])
    office.publish("oil again")
    office.send()
    assert [mail.subject for mail in mailbox.mails] == ["oil: oil again"]


def test_a_link_is_good_for_one_action_and_item_and_while_they_exist(server, office, mailbox):
    stranger = server.client(None)
    reader = office.to_reader()
    first, second = office.publish("oil 1", "oil 2")
    office.send()
    votes = {link.split("-")[1]: link for link in mailbox.mails[0].links("More like")}
    link, other = votes[str(first.id)], votes[str(second.id)]
    altered = [link.replace(f"-{first.id}-", f"-{second.id}-"), link[:-12]]
    altered += [link.replace("/vote/", f"/{action}/") for action in ("unsubscribe", "confirm")]
    assert {stranger.post(wrong, data={"vote": "up"}).status_code for wrong in altered} == {404}
    office.service.withdraw(first.document_id)
    assert "withdrawn" in stranger.get(link).json()["detail"]
    assert "oil 1" not in stranger.get(mailbox.mails[0].links("browser")[0]).text
    assert stranger.get(other).status_code == 200
    office.rotate(reader.id)
    assert stranger.get(other).status_code == 404


def test_the_private_feed(server, office):
    stranger = server.client(None)
    office.publish("old oil")
    feed = office.to("atom")
    office.publish(*(f"oil {number}" for number in range(250)))
    office.publish(document("oil & gas <b>\x01\uffff", text="oil \x02 <i>", source="a\x03"))
    first = stranger.get(feed.address)
    ElementTree.fromstring(first.content)
    pages = [feedparser.parse(io.BytesIO(first.content))]
    (older,) = (link.href for link in pages[0].feed.links if link.rel == "next")
    pages.append(feedparser.parse(io.BytesIO(stranger.get(older).content)))
    entries = [entry for page in pages for entry in page.entries]
    assert entries[0].title == "oil & gas <b>"
    assert {tag.term for tag in entries[0].tags} == {"oil", "gas"}
    assert [entry.title for entry in entries[1:]] == [f"oil {n}" for n in reversed(range(250))]
    unchanged = stranger.get(feed.address, headers={"If-None-Match": first.headers["etag"]})
    assert unchanged.status_code == 304
    renewed = office.rotate(feed.id)
    assert [stranger.get(one.address).status_code for one in (feed, renewed)] == [404, 200]


def test_the_api(server, office, receiver):
    api = server.client()
    added = api.post("/v1/destinations", json={"kind": "webhook", "address": receiver.url})
    assert (added.status_code, added.json()["secret"][:6]) == (201, "whsec_")
    path = f"/v1/destinations/{added.json()['id']}"
    assert api.patch(path, json={"profiles": ["oil"]}).json()["profiles"] == ["oil"]
    receiver.status = 404
    assert api.post(f"{path}/test").json()["cause"] == "HTTP 404 Not Found"
    assert api.get(path).json()["status"] == "failing"
    office.publish("oil")
    api.post(f"{path}/replay")
    office.send()
    page = api.get(f"{path}/deliveries", params={"limit": 1}).json()
    rest = api.get(f"{path}/deliveries", params={"before": page["next"]}).json()
    assert [one["state"] for one in page["deliveries"] + rest["deliveries"]] == [
        "retrying",
        "failed",
    ]
    assert api.post(f"{path}/replay").json() == {"replayed": 1}
    assert api.get("/v1/destinations").json()["destinations"][0]["status"] == "failing"
    assert server.client("other").get(path).status_code == 404
    assert api.get(f"/v1/destinations/{10**30}").status_code == 404
    for changes in ({"kind": "chat"}, {"number": 1}, {"schedule": "daily"}, {"profiles": []}):
        assert api.patch(path, json=changes).status_code == 422
    assert (api.delete(path).status_code, api.get(path).status_code) == (204, 404)


def test_bad_destinations_are_refused_with_the_cause(server):
    api, mail = server.client(), {"kind": "email", "address": "a@example.org"}
    for fields, cause in [
        (mail | {"timezone": "Berlin"}, "unknown time zone"),
        (mail | {"timezone": "../x"}, "unknown time zone"),
        (mail | {"at": "25:00"}, "08:00"),
        (mail | {"address": "a@example.org\nBcc: b@example.org"}, "line break"),
        (mail | {"profiles": ["tin\0"]}, "no profile has the id"),
        ({"kind": "webhook", "address": "ftp://example.org"}, "http://"),
        ({"kind": "webhook"}, "address is missing"),
    ]:
        assert cause in api.post("/v1/destinations", json=fields).json()["detail"]
    assert api.post("/v1/destinations", json=mail).status_code == 201
    assert "already" in api.post("/v1/destinations", json=mail).json()["detail"]


def test_the_pages(server, office, receiver):
    browser = server.browser()
    refused = browser.post("/destinations", data={"kind": "webhook", "address": "<b>nowhere"})
    assert refused.status_code == 422 and "&lt;b&gt;nowhere" in refused.text
    added = browser.post("/destinations", data={"kind": "webhook", "address": receiver.url})
    path = added.headers["location"]
    assert "The test was sent" in browser.post(f"{path}/test").text
    receiver.status = 404
    assert "Not sent: HTTP 404" in browser.post(f"{path}/test").text
    browser.post(path, data={"address": "", "scope": "some", "profile": "gas", "more": "oil\r\n"})
    browser.post(f"{path}/pause")
    (hook,) = office.all()
    assert (hook.address, hook.profiles, hook.status) == (receiver.url, ("gas", "oil"), "paused")
    assert hook.secret in browser.get(path).text
    assert server.browser("other").get(path).status_code == 404
    assert server.client(None).get("/destinations").status_code == 401
    browser.post(f"{path}/remove")
    assert office.all() == []


def test_the_page_and_the_api_tell_the_truth_in_an_outage(server, office, receiver, clock):
    browser, api, hook = server.browser(), server.client(), office.to("webhook", receiver.url)
    path, receiver.status = f"/destinations/{hook.id}", 503
    for count in 5, 7, 0, 0, 0, 0:
        office.publish(*["oil"] * count)
        clock.shift(61)
        office.send()
    assert len(office.log(hook.id)) == 5, "the other seven wait behind the cursor"
    assert "12 alerts waiting" in browser.get("/destinations").text
    page = browser.get(path).text
    assert "12 alerts waiting" in page and re.search(r"Next try <time.*>in \d+ seconds<", page)

    shown = api.get(f"/v1{path}").json()
    next_try, tried = datetime.fromisoformat(shown["next_attempt"]), len(receiver.requests)
    assert shown["waiting"] == 12
    assert min(one.next_attempt for one in office.log(hook.id)) == next_try
    for seconds, further in (-5, 0), (0.1, 1):
        clock.move_to(next_try + timedelta(seconds=seconds), tick=False)
        office.send()
        assert len(receiver.requests) == tried + further

    clock.shift(3600)
    assert re.search("Next try <time.*>now<", browser.get(path).text)
    assert all(one.next_attempt >= datetime.now(UTC) for one in office.log(hook.id))
    assert "Trying 12 alerts again." in browser.post(f"{path}/replay").text
    office.change(hook.id, paused=True)
    assert "Next try" not in browser.get(path).text
    assert {one.next_attempt for one in office.log(hook.id)} == {None}
    office.change(hook.id, paused=False)

    clock.shift(73 * 3600)
    office.send()
    page = browser.get(path).text
    assert "7 alerts waiting" in page and "5 alerts given up" in page
    receiver.status = 200
    assert api.post(f"/v1{path}/replay").json() == {"replayed": 12}
    office.send()
    assert len(receiver.accepted) == 12 and "backlog" not in browser.get(path).text


def test_removing_a_user_removes_their_destinations(server, office):
    feed = server.client("leaver").post("/v1/destinations", json={"kind": "atom"}).json()
    server.accounts.remove_user("leaver")
    assert server.client(None).get(feed["address"]).status_code == 404
