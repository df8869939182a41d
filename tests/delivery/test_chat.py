import io
import itertools
import json
import re
import time
from urllib.parse import parse_qsl, unquote_plus

import apprise
import httpx
import pytest
import requests

from filter_service.delivery import readers, stored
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


OTHER_FORMS = f"""
    discord://bot@1234567890/secret1234?thread=77
    gchat://space/key/secret/thread1
    gotify://chat.test:8080/under/here/secret1234?priority=high
    matrix://ann:secret@chat.test:8008/#news
    matrix://ann:secret@chat.test:8008/other:elsewhere.test
    matrixs://chat.test/!room?token=secret
    matrixs://ann:secret@delegating.test/#news
    matrixs://ann:secret@chat.test?mode=matrix
    matrixs://ann:secret@chat.test?mode=slack
    matrixs://ann:secret@chat.test?mode=hookshot
    https://webhooks.t2bot.io/api/v1/matrix/hook/{"a" * 64}
    mmost://bot@chat.test:8065/under/secret1234?channel=news
    mmosts://team@chat.test/secret1234?mode=bot&to=%23news
    mmosts://team@chat.test/secret1234?mode=bot&to=id123
    ntfy://topic
    https://ntfy.sh/topic?priority=high
    ntfys://ann:secret@chat.test:8443/one
    ntfys://tk_secret@chat.test/topic
    pover://user@secret1234/phone/desk?priority=emergency&sound=bike
    pover://user@secret1234/#group1
    rockets://hook/secret1234@chat.test/@ann
    rockets://hook/secret1234@chat.test/room1
    rocket://ann:secret@chat.test:3000/#news
    rockets://ann:{"t" * 40}@chat.test/room1
    slack://bot@T000/B000/secret1234/news
    slack://bot@T000/B000/secret1234/+C123:17.5
    slack://xoxb-1234-1234-secret/#news
    slack://xoxb-1234-1234-secret/ann@chat.example
    slack://xoxb-1234-1234-secret
    https://hooks.slack-gov.com/services/T000/B000/secret1234
    https://hooks.slack.com/workflows/T000/A000/123/secret1234
    https://hooks.slack.com/triggers/T000/123/secret1234
    tgram://123456789:secret1234_abcdefgh/-100123:7?silent=yes
    tgram://123456789:secret1234_abcdefgh/@news?topic=3
    workflow://chat.test/abc123/secret
    https://a.b.environment.api.powerplatform.com:443/powerautomate/automations/direct/cu/7/workflows/abc123/triggers/manual/paths/invoke?api-version=1&sig=secret
    zulip://news-bot@org.chat.test/secret{"a" * 26}/ann@chat.example
""".split()


class ChatServices:
    """Stands in for every service, so that no request leaves."""

    def __init__(self):
        self.requests = []
        self.answers = {
            "delegating.test/.well-known": {"m.homeserver": {"base_url": "https://home.test/"}},
            "well-known|m.room.encryption": None,
            "_matrix": {"user_id": "@ann:chat.test", "access_token": "session"},
            "v1/login": {"status": "success", "data": {"userId": "u1", "authToken": "session"}},
            "channels/name": {"id": "c1"},
            "slack.com/api": {"ok": True, "user": {"id": "U1"}},
        }

    def answer(self, method, url, headers, body):
        body = body.decode() if isinstance(body, bytes) else body or ""
        self.requests.append(httpx.Request(method, url, headers=dict(headers), content=body))
        if joined := re.search("/join/(.*)", unquote_plus(url)):
            return 200, json.dumps({"room_id": joined[1].replace("#", "!")}).encode()
        for pattern, answer in self.answers.items():
            if re.search(pattern, url):
                return 404 if answer is None else 200, json.dumps(answer or {}).encode()
        return 200, b"ok"

    def take_posts(self, text):
        """Where each request that carried the text went, with which credentials and options."""
        posts = [request for request in self.requests if text in request.content.decode()]
        self.requests.clear()
        return sorted(map(routing, posts), key=repr)


def routing(request):
    body = request.content.decode()
    fields = json.loads(body) if body.startswith("{") else dict(parse_qsl(body))
    fields |= {**request.url.params, **request.headers}
    if "pushover" in request.url.host:  # its token is the one in the form
        fields.pop("authorization", None)
        fields.setdefault("device", "ALL_DEVICES")  # Apprise's word for naming none
    names = """api-version authorization channel channel_id chat_id device disable_notification
        displayName expire key message_thread_id messageReplyOption priority retry roomId sig sound
        sp sv thread thread_id thread_ts to token type user username x-auth-token x-gotify-key
        x-priority x-user-id""".split()  # noqa: SIM905
    path = re.sub("(m.room.message/).*", r"\1", request.url.path)
    where = (request.method, request.url.scheme, request.url.netloc, path)
    return where, {name: str(fields[name]) for name in names if name in fields}


@pytest.fixture
def services(monkeypatch):
    services = ChatServices()

    async def request(self, method, url, *, headers, content, **_):
        status, body = services.answer(method, url, headers, content)
        return Response(status, httpx.Headers(), body, url)

    monkeypatch.setattr(Client, "request", request)
    monkeypatch.setattr("filter_service.delivery.chat.refuse_private", lambda *_: None)
    return services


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


@pytest.mark.slow
@pytest.mark.parametrize("address", [*ADDRESSES.values(), *OTHER_FORMS])
def test_a_message_goes_where_apprise_would_send_it(office, services, monkeypatch, address):
    office.to("chat", address)
    office.publish(document("oil", url="https://news.example/marker"))
    office.send()
    ours = services.take_posts("marker")

    def send(self, request, **_):
        response = requests.Response()
        status, body = services.answer(request.method, request.url, request.headers, request.body)
        response.status_code, response.raw = status, io.BytesIO(body)
        return response

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send)
    monkeypatch.setattr(apprise.URLBase, "throttle", lambda *_, **__: None)
    peer = apprise.Apprise.instantiate(address, asset=apprise.AppriseAsset(app_id="filter-service"))
    peer.e2ee = False
    try:
        assert peer.notify(body="marker", title="oil")
    finally:
        peer.access_token = None  # or Matrix logs out when the object is collected
    assert ours and ours == services.take_posts("marker")


def test_a_login_to_rocket_chat_ends_with_a_logout(office, services):
    chat = office.to("chat", "rockets://ann:secret@chat.test/#news")
    assert office.test(chat.id).state == "sent"
    logout = services.requests[-1]
    assert logout.url.path.endswith("/logout") and "session" in " ".join(logout.headers.values())


class Homeserver:
    """Answers as the client-server API does, for one account and any room."""

    def __init__(self):
        self.tokens, self.events, self.encrypted, self.loses_answers = {"lasting"}, {}, False, False

    def __call__(self, request):
        status, answer = self.answer(request, request.path.removeprefix("/_matrix/client/v3/"))
        return status, {}, json.dumps(answer).encode()

    def answer(self, request, path):
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if path == "login" and request.json["password"] == "right":
            self.tokens.add("session")
            return 200, {"access_token": "session"}
        if token not in self.tokens:
            return 403, {"errcode": "M_FORBIDDEN", "error": "Invalid username or password"}
        if path == "logout":
            self.tokens.remove(token)
        elif path.endswith("m.room.encryption"):
            return (200, {"algorithm": "m.megolm.v1.aes-sha2"}) if self.encrypted else (404, {})
        elif "/send/" in path:
            self.events.setdefault((token, path), request.json)
            return 502 if self.loses_answers else 200, {}
        return 200, {"user_id": "@ann:chat.test", "room_id": "!room:chat.test"}


@pytest.fixture
def homeserver(receiver):
    receiver.answer = Homeserver()
    return receiver.answer


def test_matrix_with_a_password_logs_in_and_out(office, receiver, homeserver):
    wrong = office.to("chat", f"matrix://ann:wrong@{receiver.host}/#news")
    assert office.test(wrong.id).cause == "HTTP 403 Forbidden: Invalid username or password"
    right = office.to("chat", f"matrix://ann:right@{receiver.host}/#news")
    assert office.test(right.id).state == "sent"
    assert (len(homeserver.events), homeserver.tokens) == (1, {"lasting"})


@pytest.mark.parametrize("login", ["lasting", "ann:right"])
def test_an_encrypted_matrix_room_gets_no_plain_text(office, receiver, homeserver, login):
    homeserver.encrypted = True
    chat = office.to("chat", f"matrix://{login}@{receiver.host}/#news")
    office.publish("oil is up")
    office.send()
    assert office.states(chat) == ["failed"] and "encrypted" in office.notices()[0].text
    assert (homeserver.events, homeserver.tokens) == ({}, {"lasting"})


def test_matrix_can_tell_a_repeat_and_a_room_id_needs_no_server(office, receiver, homeserver):
    room = "!" + "a" * 43
    chat = office.to("chat", f"matrix://lasting@{receiver.host}/{room}")
    office.publish("oil is up")
    for homeserver.loses_answers in True, False:
        office.replay(chat.id)
        office.send()
    assert office.log(chat.id)[0].attempts == 2
    assert [event["m.mentions"] for event in homeserver.events.values()] == [{}]
    assert unquote_plus(receiver.requests[0].path).endswith(f"/join/{room}")


def test_a_refusal_is_given_in_the_services_words_but_without_the_token(office, receiver):
    chat = office.to("chat", f"mmost://{receiver.host}/secret1234")
    receiver.answer = lambda request: (400, {}, b'{"message": "No webhook secret1234 here"}')
    assert office.test(chat.id).cause == "HTTP 400 Bad Request: No webhook … here"


def test_a_refusal_with_status_200_is_a_failure(office, services):
    services.answers["slack.com/api"] = {"ok": False, "error": "not_in_channel"}
    chat = office.to("chat", "slack://xoxb-1234-1234-secret/news")
    assert "not_in_channel" in office.test(chat.id).cause


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("mmosts://chat.test/secret?to=@ann", "no valid channel"),
        ("ntfys://chat.test?mode=private", "no valid channel"),
        (f"rockets://ann:{'t' * 40}@chat.test", "no valid channel"),
        ("rockets://hook/secret@chat.test/#no.such", "no valid channel"),
        ("tgram://123456789:secret1234_abcdefgh/no.such", "no valid channel"),
        ("tgram://123456789:secret1234_abcdefgh", "no valid channel"),
        ("matrixs://ann:secret@chat.test", "no valid channel"),
        ("matrixs://secret@chat.test/@bob", "not a user"),
        ("matrixs://chat.test/#news", "token or a password"),
        ("ntfys://chat.test/one/two", "several channels"),
        ("pover://user@secret1234/phone/#group1", "several channels"),
        ("slack://T000/B000/secret1234/ann@chat.example", "only a Slack bot"),
    ],
)
def test_an_address_must_name_one_channel(office, services, address, cause):
    with pytest.raises(InputError, match=cause):
        office.to("chat", address)


def test_a_stored_address_that_is_now_refused_tells_its_owner(office, receiver, mailbox, clock):
    office.to_reader(profiles=["gas"])
    chat = office.to("chat", f"ntfy://{receiver.host}/one")
    with office.service.database.write() as connection:
        stored.update(connection, chat.id, address=f"ntfy://{receiver.host}/one/two")
    shown = office.get(chat.id)
    assert shown.status == "failing" and "several channels" in shown.last_error
    office.publish("oil is up")
    office.send()
    clock.shift(10)
    office.send()
    (notice,) = mailbox.mails
    assert "not reaching ntfy at" in notice.subject and "several channels" in notice.text
    office.change(chat.id, address=f"ntfy://{receiver.host}/two")
    assert office.replay(chat.id) == 1
    office.send()
    assert [request.json["topic"] for request in receiver.requests] == ["two"]


@pytest.mark.parametrize("api", ["discord.com/api", "canary.discord.com/api/v10"])
def test_discord_takes_its_own_spellings(office, services, api):
    office.test(office.to("chat", f"https://{api}/webhooks/123/secret?thread_id=77").id)
    sent_to = "https://discord.com/api/webhooks/123/secret?wait=true&thread_id=77"
    assert [request.url for request in services.requests] == [sent_to]


def test_teams_gets_a_paragraph_for_each_line_and_links_in_markdown(office, services):
    office.to("chat", ADDRESSES["workflow"])
    office.publish(document("oil is up", url="https://news.example/(a)"), "oil is down")
    office.send()
    card = json.loads(services.requests[0].content)["attachments"][0]["content"]
    text, link = card["body"][1]["text"], "https://news.example/%28a%29"
    assert text.count("\n\n• oil is") == 2
    assert f"\n\n[{link}]({link})\n\n" in text and "Vote: [http" in text


def test_retry_after_is_heeded(office, receiver):
    chat = office.to("chat", f"gotify://{receiver.host}/token")
    receiver.answer = lambda request: (429, {"retry-after": "600"}, b"")
    office.publish("oil is up")
    office.send()
    assert office.states(chat) == ["retrying"] and len(receiver.requests) == 1
    assert office.log(chat.id)[0].next_attempt.timestamp() > time.time() + 500


def test_the_time_limit_covers_all_requests_of_a_message(office, receiver):
    chat = office.to("chat", f"matrix://lasting@{receiver.host}/#news")
    office.service.settings.delivery_timeout_seconds = 0.5
    receiver.answer = lambda request: time.sleep(0.2) or Homeserver()(request)
    assert "within 0.5 seconds" in office.test(chat.id).cause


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
        f"pover://user@secret?key={'a' * 64}",
        "slack://T000/B000/XXXX?priority=high",
    ],
)
def test_addresses_outside_the_allow_list_are_refused(office, services, address):
    with pytest.raises(InputError):
        office.to("chat", address)
