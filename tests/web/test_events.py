import socket
import threading
from itertools import islice

import pytest

from filter_service import Document, FilterService, Profile
from filter_service.accounts import Accounts
from filter_service.web import events
from tests.web.running import eventually, listening

OIL = Profile(id="oil", rule="oil")


def publish(service, *numbers, **fields):
    return service.publish([Document(id=f"d{n}", text=f"oil w{n}", **fields) for n in numbers])


def ids(stream, count):
    return [alert["id"] for alert in islice(stream, count)]


@pytest.fixture
def elsewhere(database, service):
    """A second service on the same database, as another process has."""
    with FilterService.open(database) as other:
        yield other


def test_a_stream_starts_from_now_and_says_where_that_is(service, admin):
    service.subscribe(OIL)
    publish(service, 1, 2)
    with admin.stream("GET", "/v1/alerts/stream") as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        assert next(response.iter_lines()) == "id: 2"
    with listening(admin) as stream:
        publish(service, 3)
        assert next(stream) == admin.get("/v1/alerts?after=2").json()["alerts"][0]


def test_the_header_resumes_and_wins_over_the_query(service, admin):
    service.subscribe(OIL)
    publish(service, 1, 2, 3)
    with listening(admin, after=0) as stream:
        assert ids(stream, 3) == [1, 2, 3]
    with listening(admin, {"Last-Event-ID": "2"}, after=0) as stream:
        publish(service, 4)
        assert ids(stream, 2) == [3, 4]


def test_a_stream_has_only_its_user_and_profile(server, service):
    service.subscribe(OIL)
    service.subscribe([OIL, Profile(id="other", rule="oil")], owner="desk")
    with listening(server.client("desk"), profile_id="oil") as stream:
        publish(service, 1)
        publish(service, 2)
        got = [(a["owner"], a["profile_id"], a["document_id"]) for a in islice(stream, 2)]
    assert got == [("desk", "oil", "d1"), ("desk", "oil", "d2")]


def test_an_alert_from_another_process_arrives(admin, elsewhere):
    elsewhere.subscribe(OIL)
    with listening(admin) as stream:
        for number in (1, 2):
            publish(elsewhere, number)
            assert ids(stream, 1) == [number]


def test_no_gap_or_repeat_across_two_writers_bursts_and_reconnections(
    service, admin, elsewhere, monkeypatch
):
    monkeypatch.setattr(events, "PAGE", 5)
    monkeypatch.setattr(events, "BURST", 8)
    service.subscribe(OIL)

    def write(through, number):
        for size in [1, 1, 12, 1, 3, 1, 6] * 6:
            publish(through, *range(number, number := number + size))

    writers = [threading.Thread(target=write, args=a) for a in [(service, 0), (elsewhere, 1000)]]
    for writer in writers:
        writer.start()
    seen = [0]
    for count in [1, 40, 9, 100, 150]:
        with listening(admin, {"Last-Event-ID": str(seen[-1])}) as stream:
            seen += ids(stream, count)
    for writer in writers:
        writer.join()
    assert seen == list(range(301))


def test_a_reader_that_stops_holds_nobody_up_and_loses_nothing(server, service, admin):
    # 30 MB of events: far more than the sockets between the two ends can hold.
    service.subscribe(Profile(id="oil", rule="oil", metadata={"padding": "x" * 20_000}))
    with socket.socket() as slow:
        slow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        slow.connect(("127.0.0.1", service.settings.port))
        slow.sendall(
            b"GET /v1/alerts/stream?after=0 HTTP/1.1\r\nHost: localhost\r\n"
            b"Authorization: Bearer %b\r\n\r\n" % server.token().encode()
        )
        eventually(lambda: server.app.state.events.count("admin") == 1)
        with listening(admin) as quick:
            for start in range(0, 1500, 100):
                publish(service, *range(start, start + 100))
                assert ids(quick, 100) == list(range(start + 1, start + 101))
        with slow.makefile("rb") as lines:
            late = (int(line[4:]) for line in lines if line.startswith(b"id: "))
            assert list(islice(late, 1500)) == list(range(1, 1501))
    eventually(lambda: server.app.state.events.count("admin") == 0)


def test_revoking_a_token_ends_its_stream_before_the_next_alert(server, service, admin):
    service.subscribe(OIL)
    token = server.accounts.create_token("admin")
    with listening(server.client_with(token.secret)) as revoked, listening(admin) as kept:
        admin.delete(f"/v1/tokens/{token.id}")
        publish(service, 1)
        assert list(revoked) == []
        assert ids(kept, 1) == [1]


def test_so_does_revoking_it_in_another_process(server, elsewhere):
    token = server.accounts.create_token("admin")
    with listening(server.client_with(token.secret)) as stream:
        Accounts(elsewhere).revoke_token(token.id)
        assert list(stream) == []


def test_streams_are_limited_for_each_user(server, service, admin):
    service.settings.max_streams = 1
    with listening(admin), listening(server.client("desk")):
        refused = admin.get("/v1/alerts/stream")
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
