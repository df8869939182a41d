import itertools
import json
from urllib.parse import unquote_plus

import httpx
import pytest
import requests

from filter_service.delivery import readers
from filter_service.delivery.chat import SERVICES
from filter_service.errors import InputError
from filter_service.outgoing import Client, Response
from tests.delivery.office import document, sqlite_only

pytestmark = sqlite_only

ADDRESSES = {
    "discord": "https://discord.com/api/webhooks/1234567890/secret1234",
    "gchat": "https://chat.googleapis.com/v1/spaces/space/messages?key=key&token=secret",
    "gotify": "gotifys://chat.test/secret1234",
    "matrix": "matrixs://secret1234@chat.test/!room:chat.test",
    "mmost": "mmosts://chat.test/secret1234",
    "ntfy": "ntfys://chat.test/secret1234",
    "pover": "pover://user@secret1234",
    "rocket": "rockets://hook/secret1234@chat.test",
    "slack": "https://hooks.slack.com/services/T000/B000/secret1234",
    "tgram": "tgram://123456789:secret1234_abcdefgh/12345",
    "workflow": "https://prod-1.westeurope.logic.azure.com:443/workflows/abc123/triggers/manual"
    "/paths/invoke?api-version=2016-06-01&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=secret",
    "zulip": f"zulip://bot@org/secret{'a' * 26}/general",
}


@pytest.fixture(autouse=True)
def no_way_round_the_guard(monkeypatch):
    def direct(*_, **__):
        raise AssertionError("a request went round the guarded client")

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", direct)


@pytest.mark.parametrize("scheme", SERVICES)
def test_every_service_sends_through_the_guarded_client(office, monkeypatch, scheme):
    """The client is replaced here, so that no request leaves."""
    bodies = []

    async def request(self, method, url, *, content, **_):
        bodies.append(unquote_plus((content or b"").decode()))
        fields = {"ok": True, "user_id": "@a:chat.test", "room_id": "!room:chat.test"}
        answer = b"ok" if scheme == "slack" else json.dumps(fields).encode()
        return Response(404 if "well-known" in url else 200, httpx.Headers(), answer, url)

    monkeypatch.setattr(Client, "request", request)
    monkeypatch.setattr("filter_service.delivery.chat.refuse_private", lambda *_: None)
    chat = office.to("chat", ADDRESSES[scheme])
    assert chat.address.startswith(SERVICES[scheme]) and "secret" not in chat.address
    office.publish(document("oil is up", url="https://news.example/a-b.html"))
    office.send()
    assert office.states(chat) == ["sent"]
    assert "oil is up" in bodies[-1]
    assert "https://news.example/a-b.html" in bodies[-1]


def test_one_message_names_every_profile_and_pings_nobody(office, receiver):
    office.to("chat", f"mmost://{receiver.host}/token")
    office.publish("oil and gas @channel <!here> [bank](https://other.example)", "more oil")
    office.send()
    (request,) = receiver.requests
    text = request.json["text"]
    assert text.startswith("2 new alerts") and text.count("oil and gas") == 1
    assert "(also " in text
    assert not any(markup in text for markup in ("@channel", "<!here>", "]("))


def test_a_burst_is_one_message_and_its_link_has_all_of_it(office, receiver):
    office.to("chat", f"ntfy://{receiver.host}/topic")
    office.publish(*(f"oil 地震 report number {number}" for number in range(300)))
    office.send()
    (request,) = receiver.requests
    text = request.json["message"]
    assert len(text.encode()) <= 4095
    assert f"And {300 - text.count('•')} more." in text
    assert len(readers.message(office.service, text.rpartition("/")[2]).stories) == 300


def test_chat_obeys_the_rules_of_every_outgoing_request(office, receiver):
    chat = office.to("chat", f"gotify://{receiver.host}/token")
    receiver.answer = lambda request: (302, {"location": "/elsewhere"}, b"")
    assert "302" in office.test(chat.id).cause
    receiver.answer = lambda request: (200, {}, itertools.repeat(b"x" * 65536))
    assert "larger than the limit" in office.test(chat.id).cause
    office.service.settings.allowed_networks = ()
    assert "private address" in office.test(chat.id).cause
    with pytest.raises(InputError, match="private address"):
        office.to("chat", f"ntfy://{receiver.host}/topic")
    assert receiver.connections == 2


@pytest.mark.parametrize(
    "address",
    [
        "json://chat.test/",
        "syslog://",
        "ntfy://chat.test/a, ntfy://chat.test/b",
        "ntfy://chat.test/a?optional=yes",
        "ntfy://chat.test/a?mode=private;optional=yes",
        "ntfy://chat.test/a?%6Fptional=yes",
        "ntfy://chat.test/a?attach=notes.txt",
        "slack://T000/B000/XXXX?template=notes.txt",
        "https://chat.test/anything",
        "slack://",
    ],
)
def test_addresses_outside_the_allow_list_are_refused(office, address):
    with pytest.raises(InputError):
        office.to("chat", address)
