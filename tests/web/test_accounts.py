import re
import time

import pytest
from pydantic import SecretStr
from sqlalchemy import select

from filter_service import Document, Profile
from filter_service.accounts import Accounts
from filter_service.db.schema import credentials
from filter_service.delivery import Destinations, notices

DOCUMENT = {"id": "d1", "text": "oil"}


def test_the_administrator_adds_a_user_and_gives_them_a_token(server, admin):
    link = admin.post("/v1/users", json={"name": "Desk@Example.org"}).json()["link"]
    assert admin.post("/v1/users", json={"name": "desk@example.org"}).status_code == 422
    assert admin.post("/v1/users", json={"name": "a/b"}).status_code == 422
    browser = server.client(None)
    browser.get(link)
    assert browser.get("/v1/me").json()["name"] == "desk@example.org"

    token = admin.post("/v1/tokens", json={"user": "desk@example.org", "name": "script"}).json()
    desk = server.client_with(token["secret"])
    assert desk.get("/v1/tokens").json()["tokens"] == [token | {"secret": None}]
    assert desk.post("/v1/tokens", json={"user": "admin"}).status_code == 403
    assert desk.get("/v1/tokens?user=admin").status_code == 403
    assert desk.delete(f"/v1/tokens/{token['id']}").status_code == 204
    assert desk.get("/v1/me").status_code == 401


def test_no_secret_is_stored(server, service):
    secrets = [server.token(), server.link().rpartition("/")[2], *server.browser().cookies.values()]
    with service.database.read() as connection:
        stored = repr(connection.execute(select(credentials)).all())
    assert len(secrets) == 3
    assert not any(secret[3:] in stored for secret in secrets)


def test_who_may_write_to_the_shared_stream(server, admin):
    reader, publisher = server.client("desk"), server.client("wire", role="publisher")
    limited = server.client("wire", scope="publish")
    assert reader.post("/v1/documents", json=DOCUMENT).status_code == 403
    assert limited.post("/v1/documents", json=DOCUMENT).status_code == 200
    withdrawals = [c.delete("/v1/documents/d1").status_code for c in (reader, limited, publisher)]
    assert withdrawals == [403, 403, 204]
    admin.patch("/v1/users/wire", json={"role": "reader"})
    assert limited.post("/v1/documents", json=DOCUMENT).status_code == 403


def test_a_publisher_learns_nothing_of_the_alerts_that_it_raises(server, service):
    service.subscribe(Profile(id="oil", rule="oil"))
    other = server.client("wire", role="publisher")
    assert other.post("/v1/documents?alerts=true", json=DOCUMENT).json()["alerts"] == []
    limited = server.client("admin", scope="publish")
    assert "alerts" not in limited.post("/v1/documents?alerts=true", json={"text": "oil"}).json()
    assert len(list(service.alerts())) == 2


def test_removing_a_user_erases_what_they_had(server, service, admin):
    desk, browser, link = server.client("desk"), server.browser("desk"), server.link("desk")
    desk.put("/v1/profiles/oil", json={"rule": "oil"})
    desk.put("/v1/profiles/gone", json={"rule": "oil"})
    service.publish(Document(**DOCUMENT))
    desk.delete("/v1/profiles/gone")
    assert desk.post("/v1/destinations", json={"kind": "atom"}).status_code == 201
    with service.database.write() as connection:
        notices.raise_notice(connection, "desk", "mail", "Not reaching desk@example.org", "Full.")
    assert admin.delete("/v1/users/desk").status_code == 204
    assert Destinations(service, "desk").notices() == []
    assert (desk.get("/v1/me").status_code, browser.get("/v1/me").status_code) == (401, 401)
    assert server.client(None).get(link).status_code == 401
    assert list(service.alerts(owner=None)) == list(service.profiles(owner="desk")) == []
    assert Destinations(service, "desk").all() == []
    assert "removed" in admin.post("/v1/users", json={"name": "desk"}).json()["detail"]
    assert admin.delete("/v1/users/admin").status_code == 422
    assert admin.patch("/v1/users/admin", json={"role": "reader"}).status_code == 422


def test_the_first_start_makes_a_token_once(service):
    accounts = Accounts(service)
    first, token = accounts.start()
    assert first
    assert accounts.identify(token, "token").is_admin
    assert accounts.start() == (False, None)


def test_the_token_in_the_settings_rotates_and_stays_revoked(service):
    accounts = Accounts(service)
    for secret, first in [("old", True), ("new", False)]:
        service.settings.admin_token = SecretStr(secret)
        assert accounts.start() == (first, None)
    assert accounts.identify("old", "token") is None
    accounts.revoke_token(accounts.identify("new", "token").credential)
    accounts.start()
    assert accounts.identify("new", "token") is None


def test_a_link_works_once_and_is_no_token(server):
    link = server.link()
    assert server.client_with(link.rpartition("/")[2]).get("/v1/me").status_code == 401
    answer = server.client(None).get(link)
    assert (answer.status_code, answer.headers["location"]) == (303, "/")
    assert re.search("HttpOnly.*SameSite=lax", answer.headers["set-cookie"])
    assert server.client(None).get(link).status_code == 401


@pytest.mark.parametrize(
    "headers", [{"Host": "alerts.example"}, {"Sec-Fetch-Site": "cross-site"}, {"Sec-Purpose": "x"}]
)
def test_a_link_that_may_have_been_opened_unasked_waits_for_a_click(server, headers):
    link, visitor = server.link(), server.client(None)
    assert "Sign in as admin" in visitor.get(link, headers=headers).text
    assert not visitor.cookies
    assert visitor.post(link, headers={"Origin": "https://other.example"}).status_code == 403
    assert visitor.post(link, headers={"Origin": server.url}).status_code == 303


def test_links_and_sessions_expire(server, monkeypatch):
    link, browser, now = server.link(), server.browser(), time.time()
    cookie = "; ".join(f"{name}={value}" for name, value in browser.cookies.items())
    monkeypatch.setattr(time, "time", lambda: now + 8 * 86400)
    assert server.client(None).get(link).status_code == 401
    assert browser.get("/v1/me", headers={"Cookie": cookie}).status_code == 200
    monkeypatch.setattr(time, "time", lambda: now + 31 * 86400)
    assert browser.get("/v1/me", headers={"Cookie": cookie}).status_code == 401


def test_a_session_ends_with_the_token_that_opened_it(server):
    token, browser = server.accounts.create_token("admin"), server.client(None)
    limited = server.token(scope="publish")
    assert browser.post("/sign-in", data={"token": limited}).status_code == 401
    answer = browser.post("/sign-in", data={"token": token.secret, "next": "/account"})
    assert answer.headers["location"] == "/account"
    assert browser.get("/account").status_code == 200
    server.accounts.revoke_token(token.id)
    assert browser.get("/account").status_code == 401


def test_signing_in_never_leads_to_another_site(server):
    browser, token = server.browser(), server.token()
    for path in ["//other.example", "/\\other.example", "/\t/other.example", "https://a.example"]:
        answer = browser.post("/sign-in", data={"token": token, "next": path})
        assert answer.headers["location"] == "/"


def test_signing_out_ends_the_session_on_the_server(server):
    here, there, third = server.browser(), server.browser(), server.browser()
    copied = dict(here.cookies)
    here.post("/sign-out")
    here.cookies.update(copied)
    assert (here.get("/v1/me").status_code, there.get("/v1/me").status_code) == (401, 200)
    there.post("/sign-out", data={"everywhere": "true"})
    assert third.get("/v1/me").status_code == 401


def test_behind_a_proxy_the_public_address_counts(server, service):
    service.settings.public_url = "https://alerts.example"
    origin = {"Origin": "https://alerts.example"}
    answer = server.client(None).post("/sign-in", data={"token": server.token()}, headers=origin)
    assert "Secure" in answer.headers["set-cookie"]
    link = server.client().post("/v1/users/admin/links").json()["link"]
    assert link.startswith("https://alerts.example/sign-in/")


def test_the_pages_manage_tokens_and_users(server):
    browser = server.browser()
    page = browser.post("/account/tokens", data={"name": "<b>mine</b>", "scope": "publish"})
    assert "&lt;b&gt;mine" in page.text
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert page.headers["cache-control"] == "no-store"
    made = server.client_with(re.search(r"fs_[\w-]+", page.text)[0])
    token = made.get("/v1/me").json()
    assert token["scope"] == "publish"
    browser.post(f"/account/tokens/{token['credential']}/revoke")
    assert made.get("/v1/me").status_code == 401

    assert "/sign-in/fs_" in browser.post("/users", data={"name": "desk"}).text
    assert "exists already" in browser.post("/users", data={"name": "desk"}).text
    browser.post("/users/desk/role", data={"role": "publisher"})
    assert [user.role for user in server.accounts.users()] == ["admin", "publisher"]
    browser.post("/users/desk/remove")
    assert [user.name for user in server.accounts.users()] == ["admin"]
