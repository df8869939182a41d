"""Large, deep and too many requests."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from itertools import islice

import pytest

from filter_service import Document, Profile
from filter_service.errors import InputError, UnavailableError
from filter_service.web import guard
from tests.web.running import eventually, running, under_way

MB = 1 << 20
BODIES = [
    ("POST", "/v1/documents"),
    ("POST", "/v1/profiles"),
    ("PUT", "/v1/profiles/a"),
    ("POST", "/v1/feedback"),
    ("POST", "/v1/preview"),
    ("POST", "/v1/tokens"),
]

pytestmark = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


@pytest.fixture
def server(service):
    service.settings.max_upload_mb = 5
    with running(service) as started:
        yield started


@contextmanager
def stalled(service):
    """A real publish that stays in its transaction, holding every lock, for the whole block."""
    inside, release = threading.Event(), threading.Event()

    def stall(_connection):
        inside.set()
        release.wait()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(service.publish, Document(id="slow", text="slow"), also=stall)
        inside.wait()
        try:
            yield
        finally:
            release.set()


def waiting(server):
    return len(server.app.state.group_commit._waiting)


def test_oversized_bodies_are_refused_declared_or_not(server, admin):
    for method, path in BODIES:
        for body in [b" " * 6 * MB, (b" " * MB for _ in range(6))]:
            answer = admin.request(method, path, content=body)
            assert (answer.status_code, answer.json()["status"]) == (413, 413)
    assert server.client(None).post("/sign-in", content=b"x" * MB).status_code == 401
    assert admin.post("/v1/documents", headers={"Content-Encoding": "gzip"}).status_code == 415
    assert admin.get("/v1/alerts", params={"profile_id": "x" * 20_000}).status_code == 414
    assert admin.post("/v1/documents", json={"text": "oil " * MB}).json()["accepted"] == 1


@pytest.mark.parametrize("depth", [500, 200_000])
def test_deeply_nested_bodies_are_refused(admin, depth):
    for nest in ["[" * depth + "]" * depth, '{"a":' * depth + "1" + "}" * depth]:
        for method, path in BODIES:
            body = f'{{"id": "a", "query": "oil", "metadata": {nest}}}'
            if path == "/v1/documents":
                body = body.replace("query", "text")
            assert admin.request(method, path, content=body).status_code in (400, 422)


def test_a_body_of_countless_tiny_records_is_refused(admin):
    for body in ["[" + "0," * 200_000 + "0]", "{}\n" * 1_600_000]:
        assert admin.post("/v1/documents", content=body).status_code == 413


def test_a_body_that_never_ends_is_given_up(admin, monkeypatch):
    monkeypatch.setattr(guard, "UPLOAD_SECONDS", 0.05)

    def trickle():
        yield b"{"
        threading.Event().wait(1.5)

    assert admin.post("/v1/documents", content=trickle()).status_code == 408


def test_publishes_that_wait_together_share_a_commit_but_not_a_fault(
    server, service, admin, monkeypatch
):
    service.subscribe(Profile(id="oil", rule="oil"))
    groups, publish = [], service.publish

    def counted(documents, **options):
        if "also" not in options:
            groups.append(len(documents))
            if any(document.id == "poison" for document in documents):
                raise InputError("poison")
        return publish(documents, **options)

    def post(name):
        return admin.post("/v1/documents?alerts=true", json={"id": name, "text": f"oil {name}"})

    def together(names):
        groups.clear()
        with ThreadPoolExecutor(30) as pool, stalled(service):
            pool.submit(post, "first")
            eventually(lambda: groups)
            answers = [pool.submit(post, name) for name in names]
            eventually(lambda: waiting(server) == len(names))
        return [answer.result() for answer in answers]

    monkeypatch.setattr(service, "publish", counted)
    names = [f"d{n}" for n in range(20)]
    raised = [answer.json()["alerts"] for answer in together(names)]
    assert groups == [1, 20]
    assert [[alert["document_id"] for alert in own] for own in raised] == [[n] for n in names]
    assert [answer.status_code for answer in together(["a", "poison", "b"])] == [200, 422, 200]


def test_overload_is_turned_away_and_all_that_was_accepted_is_stored(server, service, admin):
    other, third = (server.client(name, role="publisher") for name in ("other", "third"))

    def post(client, name):
        body = json.dumps({"id": name, "text": "oil"}) + " " * 3 * MB
        return name, client.post("/v1/documents", content=body)

    with ThreadPoolExecutor(12) as pool, stalled(service):
        sent = [pool.submit(post, admin, f"a{n}") for n in range(8)]
        refused = [done.result()[1] for done in islice(as_completed(sent, 60), 5)]
        assert {(r.status_code, r.headers["Retry-After"]) for r in refused} == {(429, "1")}
        more = [pool.submit(post, client, f"b{n}") for n, client in enumerate([other, third])]
        assert next(as_completed(more, 60)).result()[1].status_code == 503
        assert admin.get("/v1/alerts").status_code == 200
    answers = dict(future.result() for future in sent + more)
    accepted = {name for name, answer in answers.items() if answer.status_code == 200}
    assert len(accepted) == 4
    assert service.documents(answers).keys() == accepted
    assert post(admin, "later")[1].status_code == 200


def test_reads_answer_while_a_publish_runs_and_writers_pile_up(server, service, admin):
    service.subscribe(Profile(id="oil", query="oil"))
    service.publish(Document(id="d1", text="oil"))
    vote = {"profile_id": "oil", "document_id": "d1", "relevant": True}
    with ThreadPoolExecutor(60) as pool, stalled(service):
        votes = [pool.submit(admin.post, "/v1/feedback", json=vote) for _ in range(60)]
        eventually(lambda: under_way(server, "admin") == len(votes))
        for path in [
            "/v1/alerts",
            "/v1/profiles",
            "/v1/documents/d1",
            "/v1/explain?profile_id=oil&document_id=d1",
            "/healthz",
            "/metrics",
        ]:
            assert admin.get(path, timeout=30).status_code == 200
    assert {future.result().status_code for future in votes} == {200}


def test_a_database_that_is_down_gives_503_and_keeps_its_name_private(service, admin, monkeypatch):
    def down():
        raise UnavailableError("cannot use the database postgresql://db.internal")

    monkeypatch.setattr(service.database, "read", down)
    for path in ["/v1/alerts", "/readyz"]:
        answer = admin.get(path)
        assert (answer.status_code, "internal" in answer.text) == (503, False)
        assert int(answer.headers["Retry-After"]) > 0
    assert admin.get("/healthz").status_code == 200
