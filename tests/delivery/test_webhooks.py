import base64

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from filter_service import Profile
from filter_service.errors import InputError, NotFoundError
from tests.delivery.office import Office, sqlite_only


def titles(requests):
    return sorted(request.json["data"]["title"] for request in requests)


def test_each_alert_arrives_once_with_a_valid_signature(office, receiver):
    hook = office.to("webhook", receiver.url + "/alerts?key=1")
    office.service.subscribe(Profile(id="oil", rule="oil", metadata={"client": "acme"}))
    (alert,) = office.publish("Öl: oil is up")
    office.send()
    office.send()
    (request,) = receiver.requests
    event = Webhook(hook.secret).verify(request.body, request.headers)
    assert (event["type"], request.path) == ("alert.created", "/alerts?key=1")
    assert event["data"]["id"] == alert.id
    assert event["data"]["title"] == "Öl: oil is up"
    assert event["data"]["metadata"] == {"client": "acme"}
    (logged,) = office.log(hook.id)
    assert (logged.state, logged.message_id) == ("sent", request.headers["webhook-id"])
    with pytest.raises(WebhookVerificationError):
        Webhook(base64.b64encode(bytes(32)).decode()).verify(request.body, request.headers)


def test_a_destination_gets_only_later_alerts_of_its_owner_and_profiles(office, receiver):
    office.service.subscribe(Profile(id="oil", rule="oil"), owner="other")
    office.publish("old oil")
    office.to("webhook", receiver.url, profiles=["oil"])
    office.publish("new oil", "new gas")
    office.send()
    assert titles(receiver.requests) == ["new oil"]
    assert receiver.requests[0].json["data"]["owner"] == "admin"


def test_another_owner_can_neither_see_nor_touch_it(office, receiver):
    hook = office.to("webhook", receiver.url)
    other = Office(office.service, None, "other")
    assert other.all() == []
    for action in (other.get, other.change, other.remove, other.rotate, other.test, other.log):
        with pytest.raises(NotFoundError):
            action(hook.id)
    with pytest.raises(NotFoundError, match="no profile"):
        other.to("webhook", receiver.url, profiles=["oil"])


def test_a_failing_webhook_neither_delays_nor_repeats_mail(office, receiver, mailbox, clock):
    office.to_reader()
    hook = office.to("webhook", receiver.url)
    receiver.status = 500
    office.publish("oil is up")
    for _ in range(3):
        office.send()
        assert len(mailbox.mails) == 1
        clock.shift(20)
    assert office.get(hook.id).status == "failing"
    receiver.status = 204
    office.send()
    assert (len(receiver.requests), len(receiver.accepted), len(mailbox.mails)) == (4, 1, 1)
    assert len({request.headers["webhook-id"] for request in receiver.requests}) == 1
    assert office.get(hook.id).status == "active"


@pytest.mark.parametrize(("status", "cause"), [(404, "404 Not Found"), (302, "not followed")])
def test_a_refusal_is_shown_as_a_failure_and_can_be_replayed(
    office, receiver, clock, status, cause
):
    hook = office.to("webhook", receiver.url)
    receiver.answer = lambda request: (receiver.status, {"location": "/elsewhere"}, b"")
    receiver.status = status
    office.publish("oil 1", "oil 2")
    office.send()
    assert office.states(hook) == ["retrying"] * 2
    clock.shift(73 * 3600)
    office.send()
    assert office.states(hook) == ["failed"] * 2
    assert all(cause in delivery.cause for delivery in office.log(hook.id))
    ids = {request.headers["webhook-id"] for request in receiver.requests}
    receiver.status = 200
    assert office.replay(hook.id) == 2
    office.send()
    assert office.states(hook) == ["sent"] * 2
    assert {request.headers["webhook-id"] for request in receiver.accepted} == ids
    assert {request.path for request in receiver.requests} == {"/"}


def test_a_receiver_that_is_down_is_probed_and_then_gets_everything(office, receiver, clock):
    office.to("webhook", receiver.url)
    receiver.status = 503
    office.publish(*(f"oil {number}" for number in range(100)))
    office.send()
    tried = len(receiver.requests)
    assert tried < 40
    for _ in range(5):
        clock.shift(61)
        office.send()
    assert len(receiver.requests) == tried + 5
    receiver.status = 200
    clock.shift(61)
    office.send()
    assert titles(receiver.accepted) == sorted(f"oil {number}" for number in range(100))


def test_alerts_that_the_receiver_rejects_hold_up_no_others(office, receiver, clock):
    hook = office.to("webhook", receiver.url)
    receiver.answer = lambda request: (400 if b"bad oil" in request.body else 200, {}, b"")
    office.publish("bad oil")
    for number in range(6):
        office.send()
        clock.shift(61)
        office.publish(f"good oil {number}")
    for _ in range(2):
        office.send()
        clock.shift(61)
    assert len(receiver.accepted) == 6
    assert office.get(hook.id).status == "active"
    assert office.states(hook) == ["retrying"] + ["sent"] * 6
    clock.shift(73 * 3600)
    office.send()
    assert office.states(hook)[0] == "failed"
    assert "HTTP 400" in office.notices()[0].text


def test_retry_after_is_heeded(office, receiver, clock):
    office.to("webhook", receiver.url)
    receiver.answer = lambda request: (429, {"retry-after": "900"}, b"")
    office.publish("oil 1")
    office.send()
    office.publish("oil 2")
    receiver.answer = lambda request: (200, {}, b"")
    clock.shift(600)
    office.send()
    assert len(receiver.requests) == 1
    clock.shift(301)
    office.send()
    assert titles(receiver.accepted) == ["oil 1", "oil 2"]


def test_gone_pauses_it_and_a_new_address_loses_nothing(office, receiver):
    hook = office.to("webhook", receiver.url + "/old")
    receiver.answer = lambda request: (410 if request.path == "/old" else 200, {}, b"")
    office.publish("oil 1")
    office.send()
    office.publish("oil 2")
    office.send()
    assert (office.get(hook.id).status, len(receiver.requests)) == ("paused", 1)
    assert "410" in office.notices()[0].text
    office.change(hook.id, address=receiver.url + "/new", paused=False)
    office.replay(hook.id)
    office.send()
    assert (titles(receiver.accepted), office.notices()) == (["oil 1", "oil 2"], [])


@sqlite_only
def test_both_secrets_sign_for_a_day_after_rotation(office, receiver, clock):
    old = office.to("webhook", receiver.url)
    new = office.rotate(old.id)
    assert office.test(old.id).state == "sent"
    for secret in {old.secret, new.secret}:
        request = receiver.requests[0]
        assert Webhook(secret).verify(request.body, request.headers)["type"] == "test"
    clock.shift(25 * 3600)
    office.test(old.id)
    counts = [request.headers["webhook-signature"].count("v1,") for request in receiver.requests]
    assert counts == [2, 1]


@sqlite_only
def test_a_private_address_is_refused_when_added_and_when_dialled(office, receiver):
    hook = office.to("webhook", receiver.url)
    office.service.settings.allowed_networks = ()
    with pytest.raises(InputError, match="private address"):
        office.to("webhook", receiver.url + "/other")
    assert "private address" in office.test(hook.id).cause
    assert receiver.connections == 0


@sqlite_only
def test_a_password_in_the_address_is_used_but_never_shown(office, receiver):
    hook = office.to("webhook", f"http://name:hunter2@{receiver.host}/")
    office.test(hook.id)
    assert "hunter2" not in hook.address
    assert receiver.requests[0].headers["authorization"].startswith("Basic ")
