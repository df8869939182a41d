from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from selectolax.lexbor import LexborHTMLParser

from filter_service import FilterService, Profile, Settings
from filter_service.delivery import readers
from filter_service.errors import InputError
from tests.delivery.office import Office, document, sqlite_only

WIRE = (
    "The cartel agreed on Sunday to cut oil output by two million barrels a day from November,"
    " defying calls from importers to keep pumping. Ministers said that the decision would steady"
    " a market shaken by fears of recession, and they will meet again in December to review it."
)


def texts(mail, selector):
    return [node.text().strip() for node in LexborHTMLParser(mail.html).css(selector)]


def test_three_alerts_in_one_burst_are_one_mail(office, mailbox, clock):
    office.to_reader()
    office.service.settings.delivery_burst_seconds = 300
    titles = ["oil is up", "oil and gas are down", "gas is flat"]
    for title in titles:
        office.publish(title)
        office.send()
        clock.shift(30)
    assert mailbox.mails == []
    clock.shift(600)
    office.send()
    (mail,) = mailbox.mails
    for title in titles:
        assert (mail.text.count(title), mail.html.count(title)) == (1, 1)
    assert mail.subject.startswith("3 new alerts for ")
    assert "also matches" in mail.html


@sqlite_only
def test_a_large_burst_is_one_mail_with_nothing_dropped(office, mailbox):
    office.to_reader()
    office.publish(*(f"oil report {number}." for number in range(300)))
    office.send()
    (mail,) = mailbox.mails
    for body in (mail.text, mail.html):
        assert {body.count(f"oil report {number}.") for number in range(300)} == {1}


def test_an_alert_is_in_one_digest_only_across_restarts(office, mailbox, database, clock):
    office.to_reader(schedule="hourly")
    settings = office.service.settings
    for titles in (["oil 1", "oil 2"], [], ["oil 3"]):
        office.publish(*titles)
        clock.shift(3600)
        for _ in range(2):
            with FilterService.open(database, settings) as restarted:
                Office(restarted, mailbox).send()
    assert [sorted(texts(mail, "h3")) for mail in mailbox.mails] == [["oil 1", "oil 2"], ["oil 3"]]


@sqlite_only
@pytest.mark.parametrize("first", [datetime(2027, 3, 27), datetime(2027, 10, 30)])
def test_daily_digests_go_once_a_local_day_when_the_clocks_change(office, mailbox, clock, first):
    berlin = ZoneInfo("Europe/Berlin")
    now = first.replace(tzinfo=berlin).astimezone(UTC)
    clock.move_to(now)
    for name, at in [("eight", "08:00"), ("night", "02:30")]:
        office.to_reader(f"{name}@example.org", schedule="daily", at=at, timezone=berlin.key)
    sent = Counter()
    while (now := now + timedelta(minutes=30)) < first.replace(tzinfo=berlin) + timedelta(3):
        clock.move_to(now + timedelta(seconds=1))
        office.publish("oil again")
        office.send()
        local = now.astimezone(berlin)
        sent.update(
            (mail.recipients[0][:5], local.date(), f"{local:%H:%M}") for mail in mailbox.mails
        )
        mailbox.mails.clear()
    days = [first.date() + timedelta(ahead) for ahead in range(3)]
    expected = [("eight", day, "08:00") for day in days]
    expected += [("night", day, "03:30" if day.day == 28 else "02:30") for day in days]
    assert sent == Counter(expected)


def test_a_digest_is_grouped_by_profile_with_the_best_first(office, mailbox, clock):
    office.service.unsubscribe(["oil", "gas"])
    for name in ("tidal power", "solar panels"):
        office.service.subscribe(Profile(id=name, query=name, threshold=0.01))
    office.to_reader(schedule="weekly")
    late = "Nothing happened here. " * 40 + "Engineers back tidal power in the estuary."
    alerts = office.publish(
        document("Council notes", text=late),
        document("Solar panels"),
        document("Tidal power", text="Tidal power is tidal power."),
    )
    assert len(alerts) == 3
    clock.shift(7 * 24 * 3600)
    office.send()
    (mail,) = mailbox.mails
    assert mail.subject == "Weekly digest: 3 alerts for tidal power, solar panels"
    order = ["tidal power 2", "Tidal power", "Council notes", "solar panels 1", "Solar panels"]
    assert texts(mail, "h2, h3") == order
    assert "Engineers back <b>tidal</b> <b>power</b> in the estuary." in mail.html


def test_one_wire_story_from_three_sites_is_one_notification(office, mailbox, receiver):
    office.service.subscribe(Profile(id="second", rule="oil site:two.example"))
    office.to_reader()
    office.to_reader("second@example.org", profiles=["second"])
    office.to("webhook", receiver.url, profiles=["oil"])
    for site, title in [("one", "Output cut"), ("two", "Cartel cuts output"), ("three", "Cut")]:
        office.publish(
            document(title, text=WIRE, url=f"https://{site}.example/a?utm_source={site}")
        )
        office.send()
    assert [(mail.recipients, texts(mail, "h3")) for mail in mailbox.mails] == [
        (["reader@example.org"], ["Output cut"]),
        (["second@example.org"], ["Cartel cuts output"]),
    ]
    marked = [bool(request.json["data"]["duplicate_of"]) for request in receiver.requests]
    assert marked == [False, True, True]


def test_an_unconfirmed_address_gets_only_the_request_to_confirm(office, mailbox):
    reader = office.to("email", "reader@example.org")
    office.publish("oil is up")
    office.send()
    assert office.test(reader.id).purpose == "confirmation"
    assert [mail.subject for mail in mailbox.mails] == ["Confirm your address to get alerts"] * 2
    assert office.get(reader.id).status == "unconfirmed"


def test_requests_to_confirm_cannot_flood_an_address(office, clock):
    for _ in range(5):
        office.remove(office.to("email", "stranger@example.org").id)
    with pytest.raises(InputError, match="too many"):
        office.to("email", "Stranger@example.org")
    clock.shift(3601)
    assert office.to("email", "stranger@example.org").status == "unconfirmed"


@pytest.mark.parametrize("unsubscribed", [False, True])
def test_a_request_to_confirm_is_sent_once_the_server_recovers(
    office, mailbox, clock, unsubscribed
):
    if unsubscribed:
        reader = office.to_reader()
        office.test(reader.id)
        readers.unsubscribe(office.service, mailbox.mails.pop().token("Unsubscribe"))
    mailbox.reply = "451 4.3.0 Try later"
    if unsubscribed:
        office.test(reader.id)
    else:
        reader = office.send_now(office.to("email", "reader@example.org").id)
    assert office.log(reader.id)[0].state == "retrying" and office.get(reader.id).next_attempt
    mailbox.reply = "250 OK"
    clock.shift(61)
    office.send()
    readers.confirm(office.service, mailbox.mails.pop().token("Confirm"))
    assert office.get(reader.id).status == "active"


@sqlite_only
def test_the_headers_as_they_go_over_the_wire(office, mailbox):
    base = office.service.settings.public_url = f"https://{'long-name.' * 8}example.org"
    office.to_reader("reader@bücher.example")
    office.publish(document("oil " + "ü" * 3000, text="地震 " * 2000))
    office.send()
    (mail,) = mailbox.mails
    assert f"\r\nList-Unsubscribe: <{base}/n/unsubscribe/".encode() in mail.raw
    assert b"\r\nList-Unsubscribe-Post: List-Unsubscribe=One-Click\r\n" in mail.raw
    assert mail.recipients == ["reader@xn--bcher-kva.example"]
    assert mail.message["date"] and mail.message["message-id"].endswith("@example.org>")
    assert mail.raw.isascii()
    assert max(map(len, mail.raw.partition(b"\r\n\r\n")[2].splitlines())) <= 78


@sqlite_only
@pytest.mark.parametrize(
    "title",
    [
        "oil\r\nBcc: other@example.org\u2028\x0b\x85",
        "oil =?utf-8?q?=0D=0ABcc:_other@example.org?=",
        "oil <img src=x> {{ 1 + 1 }}",
    ],
)
def test_outside_text_stays_text(office, mailbox, title):
    office.to_reader()
    office.publish(document(title, text="<img src=y> oil", url="javascript:alert(1)"))
    office.send()
    (mail,) = mailbox.mails
    assert (mail.recipients, mail.message["bcc"]) == (["reader@example.org"], None)
    assert texts(mail, "img") == []
    assert "javascript:" not in mail.html
    assert texts(mail, "h3") == [" ".join(title.split())]


@sqlite_only
@pytest.mark.parametrize(
    "address", ["a", "a@x.org, b@x.org", "A <a@x.org>", "a@x..org", "a b@x.org"]
)
def test_only_one_plain_address_is_taken(office, address):
    with pytest.raises(InputError, match="one e-mail address"):
        office.to("email", address)


def test_a_busy_server_is_tried_again_and_a_refusal_is_final(office, mailbox, clock):
    reader = office.to_reader()
    mailbox.reply = "451 Try later"
    office.publish("oil is up")
    office.send()
    assert office.states(reader) == ["retrying"]
    mailbox.reply = "550 Mailbox full"
    clock.shift(60)
    office.send()
    assert office.states(reader) == ["failed"]
    assert office.log(reader.id)[0].cause == "the mail server answered 550 Mailbox full"
    mailbox.reply = "250 OK"
    office.replay(reader.id)
    office.send()
    ids = [mail.message["message-id"] for mail in mailbox.refused + mailbox.mails]
    assert (len(ids), len(set(ids)), office.states(reader)) == (3, 1, ["sent"])


@sqlite_only
@pytest.mark.parametrize("step", ["recipient_reply", "reply"])
def test_only_a_refusal_of_the_recipient_or_the_message_is_final(office, mailbox, step):
    replies = {
        "550 5.4.5 Daily user sending limit exceeded": "retrying",
        "554 5.7.1 <reader@example.org>: Relay access denied": "retrying",
        "553 5.7.1 Sender address rejected: not owned by user": "retrying",
        "530 5.7.0 Authentication required": "retrying",
        "550 5.1.0 Sender address rejected: User unknown in virtual table": "retrying",
        "550 5.1.8 Access denied, bad outbound sender": "retrying",
        "554 5.2.0 SubmissionQuotaExceededException": "retrying",
        "550 relay not permitted": "retrying",
        "554 Message rejected: Email address is not verified": "retrying",
        "450 4.1.1 User unknown": "retrying",
        "550 5.1.1 The account does not exist": "failed",
        "550 5.1.10 Recipient not found": "failed",
        "552 5.3.4 Message size exceeds fixed limit": "failed",
        "550 No such user here": "failed",
    }
    reader, states = office.to_reader(), {}
    for reply in replies:
        setattr(mailbox, step, reply)
        office.publish("oil")
        office.send()
        states[reply] = office.states(reader)[-1]
        setattr(mailbox, step, "250 OK")
        office.replay(reader.id)
        office.send()
    assert states == replies
    assert len(mailbox.mails) == len(replies)


@sqlite_only
def test_a_digest_of_200_stories_fits_into_gmail(office, mailbox):
    office.to_reader()
    titles = [f"Traders weigh the oil outlook as report {n} lands" for n in range(200)]
    address = "https://news.example/markets/2027/01/02/traders-weigh-the-outlook-{}"
    office.publish(
        *(
            document(title, text=" ".join(f"w{n}x{i}" for i in range(60)), url=address.format(n))
            for n, title in enumerate(titles)
        )
    )
    office.send()
    (mail,) = mailbox.mails
    assert len(mail.raw) < 102_000 and mail.links("Unsubscribe") and mail.links("See all and vote")
    assert all(title in mail.text and title in mail.html for title in titles)
    assert len(mail.links("Traders")) == 200 and len(mail.links("More like this")) >= 5


@sqlite_only
@pytest.mark.parametrize(("count", "length"), [(250, 600), (20, 3000)])
def test_what_no_mail_can_hold_is_counted_and_linked_to(office, mailbox, count, length):
    office.to_reader()
    url = f"https://news.example/{'a' * length}"
    office.publish(*(document(f"oil {n} {'地震' * 90}", url=f"{url}{n}") for n in range(count)))
    office.send()
    (mail,) = mailbox.mails
    assert len(mail.raw) < 102_000 and mail.links("Unsubscribe")
    more = f"And {count - len(mail.links('地震'))} more."
    assert more in mail.text and more in mail.html
    assert len(readers.message(office.service, mail.token("See all")).stories) == count


@sqlite_only
def test_links_lead_to_a_public_url_outside_ascii(office, mailbox):
    office.service.settings.public_url = Settings(
        public_url="https://Straße.example:8443/"
    ).public_url
    office.to_reader()
    office.publish("oil is up")
    office.send()
    (mail,) = mailbox.mails
    assert b"List-Unsubscribe: <https://xn--strae-oqa.example:8443/n/" in mail.raw
    with pytest.raises(ValueError, match="not a domain name"):
        Settings(public_url="https://☃.example")


def test_domains_are_written_as_idna_2008_has_them(office, mailbox):
    office.service.settings.smtp_from = Settings(smtp_from="Büro <post@faß.example>").smtp_from
    for address in "info@straße.example", "info@ΣΟΦΊΑ.example", "info@हिन्दी.example":
        office.to("email", address)
        office.send()
    assert [mail.recipients[0] for mail in mailbox.mails] == [
        "info@xn--strae-oqa.example",
        f"info@xn--{'σοφία'.encode('punycode').decode()}.example",
        f"info@xn--{'हिन्दी'.encode('punycode').decode()}.example",
    ]
    mail = mailbox.mails[0]
    assert (mail.sender, mail.raw.isascii()) == ("post@xn--fa-hia.example", True)
    assert mail.message["from"] == "Büro <post@xn--fa-hia.example>"
