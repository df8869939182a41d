import json
from urllib.parse import quote

import pytest

OIL = {"rule": "oil"}


def documents(count, word="oil", start=0):
    return [{"id": f"d{n}", "text": f"{word} report w{n}"} for n in range(start, start + count)]


def test_the_whole_loop(admin):
    profile = {"query": "crude oil", "metadata": {"client": "acme"}}
    assert admin.put("/v1/profiles/oil", json=profile).json()["threshold"] == "auto"
    document = {"id": "d1", "title": "Crude oil prices rise", "city": "Oslo"}
    assert admin.post("/v1/documents", json=document).json() == {
        "accepted": 1,
        "refused": [],
        "ids": ["d1"],
    }
    page = admin.get("/v1/alerts", params={"profile_id": "oil"}).json()
    assert page["next"] is None
    [alert] = page["alerts"]
    assert (alert["document_id"], alert["metadata"]) == ("d1", {"client": "acme"})
    assert admin.get("/v1/documents/d1").json()["city"] == "Oslo"

    vote = {"profile_id": "oil", "document_id": "d1"}
    assert admin.post("/v1/feedback", json=vote | {"relevant": True}).status_code == 200
    assert [vote["relevant"] for vote in admin.get("/v1/feedback").json()["votes"]] == [True]
    admin.post("/v1/feedback", json=vote | {"relevant": None})
    assert admin.get("/v1/feedback").json()["votes"] == []

    assert admin.delete("/v1/documents/d1").status_code == 204
    assert admin.get("/v1/documents/d1").status_code == 404
    assert admin.get("/v1/alerts").json()["alerts"] == []
    assert admin.delete("/v1/profiles/oil").status_code == 204
    assert admin.delete("/v1/profiles/oil").status_code == 404


def test_ids_may_hold_slashes_and_any_script(admin):
    for name in ["a/b", "https://example.org/a?b=c#d", "a/", "/a", "%2F", "地震 ✓", "a+b c", "007"]:
        path = quote(name, safe="")
        assert admin.put(f"/v1/profiles/{path}", json=OIL).json()["id"] == name
        admin.post("/v1/documents", json={"id": name, "text": "oil"})
        assert admin.get(f"/v1/profiles/{quote(name)}").json()["id"] == name
        assert admin.get(f"/v1/documents/{path}").json()["id"] == name
        [alert] = admin.get("/v1/alerts", params={"profile_id": name}).json()["alerts"]
        assert alert["document_id"] == name
        assert admin.delete("/v1/documents", params={"id": name}).status_code == 204
        assert admin.delete(f"/v1/profiles/{path}").status_code == 204


def test_each_form_of_body_is_read_whatever_its_label(admin):
    two = documents(2)
    lines = "\r\n".join(map(json.dumps, two))
    for body, count in [
        (json.dumps(two[0], indent=2), 1),
        (json.dumps(two, indent=0), 2),
        (lines, 2),
        (f"\ufeff{lines}\n\n", 2),
        ("[]", 0),
    ]:
        for label in ["application/x-ndjson", "application/x-www-form-urlencoded"]:
            answer = admin.post("/v1/documents", content=body, headers={"Content-Type": label})
            assert (answer.json()["accepted"], answer.json()["refused"]) == (count, [])


def test_a_bad_record_is_named_and_spares_its_neighbours(admin):
    body = '{broken\n{"id": 1, "text": "a"}\n\n{"id": "empty"}\n7\n{"id": 2, "text": "b\\ud800"}'
    answer = admin.post("/v1/documents", content=body).json()
    assert answer["ids"] == ["1", "2"]
    assert [(r["record"], r["id"]) for r in answer["refused"]] == [
        (1, None),
        (4, "empty"),
        (5, None),
    ]
    assert "title, text or html" in answer["refused"][1]["cause"]


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("POST", "/v1/documents", "{}", 422, "title, text or html"),
        ("POST", "/v1/documents", '[{"text": "a"},\n{"text"', 422, "not valid JSON"),
        ("PUT", "/v1/profiles/a", '{"id": "b", "query": "oil"}', 422, "the path says"),
        ("POST", "/v1/feedback", '{"profile_id": "a", "document_id": 1}', 422, "relevant"),
        ("POST", "/v1/feedback", "{", 422, "not JSON"),
        ("GET", "/v1/profiles/a", None, 404, "no profile"),
        ("GET", "/v1/profiles/a%00", None, 422, "NUL"),
        ("GET", f"/v1/alerts?after={10**30}", None, 422, "after"),
        ("GET", "/v1/nowhere", None, 404, "Not Found"),
    ],
)
def test_errors_are_problem_details(admin, method, path, body, status, cause):
    answer = admin.request(method, path, content=body)
    assert answer.headers["content-type"] == "application/problem+json"
    assert answer.status_code == answer.json()["status"] == status
    assert cause in answer.json()["detail"]


def test_a_refused_rule_says_where(admin):
    answer = admin.put("/v1/profiles/a", json={"rule": "oil colour:red"})
    assert (answer.status_code, answer.json()["position"]) == (422, 4)


def test_history_alerts_nobody_and_alerts_come_back_on_request(admin):
    admin.put("/v1/profiles/oil", json=OIL)
    assert admin.post("/v1/documents?history=1&alerts=1", json=documents(2)).json()["alerts"] == []
    raised = admin.post("/v1/documents?alerts=1", json=documents(3)).json()["alerts"]
    assert [alert["document_id"] for alert in raised] == ["d2"]
    assert raised == admin.get("/v1/alerts").json()["alerts"]


@pytest.mark.parametrize(("order", "cursor"), [("oldest", "after"), ("newest", "before")])
def test_pages_of_alerts_join_up(admin, order, cursor):
    admin.put("/v1/profiles/oil", json=OIL)
    admin.post("/v1/documents", json=documents(9))
    params, pages = {"order": order, "limit": 3}, []
    while params.get(cursor, 0) is not None:
        page = admin.get("/v1/alerts", params=params).json()
        pages.append([alert["id"] for alert in page["alerts"]])
        params[cursor] = page["next"]
    assert sorted(map(sorted, pages)) == [[1, 2, 3], [4, 5, 6], [7, 8, 9]]


def test_an_application_keeps_its_customers_apart_by_metadata(admin):
    profiles = [OIL | {"id": f"p{n}", "metadata": {"user": n % 2, "app": "x"}} for n in range(6)]
    bad = [{"id": "bad", "rule": "(oil"}, {"query": "no id"}]
    answer = admin.post("/v1/profiles", json=[*bad, *profiles]).json()
    assert (answer["accepted"], [r["record"] for r in answer["refused"]]) == (6, [1, 2])
    admin.post("/v1/documents", json=documents(1))

    first = admin.get("/v1/profiles?metadata.user=1&metadata.app=x&limit=2").json()
    params = {"metadata": '{"user": 1}', "after": first["next"]}
    rest = admin.get("/v1/profiles", params=params).json()
    assert [p["id"] for p in first["profiles"] + rest["profiles"]] == ["p1", "p3", "p5"]

    for careless in ["", "?metadata={}", "?metdata.user=1&metadata.app=x"]:
        assert admin.delete(f"/v1/profiles{careless}").status_code == 422
    admin.delete("/v1/profiles/p1")  # its alert stays, and must be erased with the others
    assert admin.delete("/v1/profiles?metadata.user=1").json() == {"removed": 3}
    left = admin.get("/v1/alerts").json()["alerts"]
    assert [alert["profile_id"] for alert in left] == ["p0", "p2", "p4"]
