"""A clock that jumps loses no notification, repeats none, and holds none up."""

import pytest

from filter_service.delivery import stored

HOUR, DAY, YEAR = 3600, 86_400, 365 * 86_400
jumps = pytest.mark.parametrize("jump", [-YEAR, -HOUR, HOUR, YEAR])


def titles(receiver):
    return [request.json["data"]["title"] for request in receiver.accepted]


@jumps
def test_alerts_on_either_side_of_a_jump_go_out(office, receiver, mailbox, clock, jump):
    office.to("webhook", receiver.url)
    office.to_reader()
    office.service.settings.delivery_burst_seconds = 5
    office.publish("oil before")
    office.send()
    clock.shift(jump)
    office.publish("oil after")
    for _ in range(2):
        office.send()
        clock.shift(30)
    assert titles(receiver) == ["oil before", "oil after"]
    sent = "".join(mail.text for mail in mailbox.mails)
    assert (sent.count("* oil before"), sent.count("* oil after")) == (1, 1)


@jumps
def test_a_retry_is_made_soon_after_a_jump(office, receiver, clock, jump):
    office.to("webhook", receiver.url)
    office.publish("oil")
    receiver.status = 500
    office.send()
    clock.shift(jump)
    receiver.status = 200
    office.send()
    assert titles(receiver) == ["oil"]


def test_a_dead_servers_lease_ends_though_the_clock_went_back(office, receiver, clock):
    hook = office.to("webhook", receiver.url)
    office.publish("oil")
    with office.service.database.write() as connection:
        stored.lease(connection, [hook.id], "dead", 15)
    clock.shift(-DAY)
    office.send()
    assert titles(receiver) == []
    clock.shift(16)
    office.send()
    assert titles(receiver) == ["oil"]


def test_digests_go_on_after_a_year_ahead_and_back(office, mailbox, clock):
    office.to_reader(schedule="daily")
    for title, jump in ("oil one", YEAR), ("oil two", -YEAR), ("oil three", DAY):
        office.publish(title)
        clock.shift(jump)
        office.send()
    first, second = (mail.text for mail in mailbox.mails)
    assert "oil one" in first and "oil one" not in second
    assert "oil two" in second and "oil three" in second


def test_a_request_to_confirm_from_the_future_is_sent(office, mailbox, clock):
    office.to("email", "reader@example.org")
    clock.shift(-DAY)
    office.send()
    assert mailbox.mails[0].links("Confirm")
