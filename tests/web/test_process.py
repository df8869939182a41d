"""`filter-service serve` as a process: first start, logs, and stopping."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.web.running import eventually, listening

pytestmark = pytest.mark.slow

COMMAND = Path(sys.executable).with_name("filter-service")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, no_outside_settings):
    monkeypatch.setenv("FILTER_SERVICE_DB", str(tmp_path / "test.db"))
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return subprocess.run([COMMAND, *arguments], capture_output=True, text=True)


@contextmanager
def serving(**variables):
    with Path("out").open("w") as out, Path("log").open("w") as log:
        command = [COMMAND, "serve", "--port", "0"]
        process = subprocess.Popen(command, stdout=out, stderr=log, env=os.environ | variables)
    try:
        url = eventually(lambda: re.search(r"Serving (\S+)", Path("out").read_text()), 120)[1]
        with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
            eventually(lambda: client.get("/readyz").status_code == 200, 120)
            yield process, client
    finally:
        process.kill()
        process.wait()


def test_first_start_clean_stop_and_second_start():
    with serving(FILTER_SERVICE_LOG_LEVEL="DEBUG") as (process, client):
        link, token = re.findall(r": (\S*fs_\S+)", Path("out").read_text())
        assert client.get(link).status_code == 303
        session = client.cookies.popitem()[1]
        client.headers["Authorization"] = f"Bearer {token}"
        client.put("/v1/profiles/private-interest", json={"rule": "oil"})
        client.get("/unknown/secret-in-a-path?key=secret-in-a-query")
        with listening(client) as stream:
            client.post("/v1/documents", json={"text": "oil"})
            assert next(stream)["id"] == 1
            metrics = client.get("/metrics").text
            process.send_signal(signal.SIGTERM)
            assert list(stream) == []
        assert process.wait(60) == 0

    log = Path("log").read_text()
    entries = [json.loads(line) for line in log.splitlines()]
    assert {entry["level"] for entry in entries} <= {"debug", "info"}
    requests = [(e.get("route"), e.get("status"), e.get("user")) for e in entries]
    assert ("/v1/profiles/{profile_id}", 200, "admin") in requests
    assert ("/sign-in/{secret}", 303, None) in requests
    for secret in (link[-30:], token[-30:], session[-30:], "secret-in", "private-interest"):
        assert secret not in log + metrics
    assert "filter_service_http_documents_total 1.0" in metrics
    assert "filter_service_http_streams 1.0" in metrics
    assert not Path("test.db-wal").exists()

    with serving() as (process, client):
        assert "fs_" not in Path("out").read_text()
        page = client.get("/v1/alerts", headers={"Authorization": f"Bearer {token}"}).json()
        assert len(page["alerts"]) == 1
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0


def test_commands_manage_accounts_beside_a_running_server():
    with serving(FILTER_SERVICE_ADMIN_TOKEN="a long token from the settings") as (_, client):
        port = str(client.base_url.port)

        def me(token):
            return client.get("/v1/me", headers={"Authorization": f"Bearer {token}"}).json()

        assert me("a long token from the settings")["role"] == "admin"
        link = run("users", "add", "desk", "--role", "publisher", "--port", port).stdout.strip()
        assert client.get(link).status_code == 303
        token = run("tokens", "create", "desk", "--publish-only").stdout.strip()
        assert me(token)["scope"] == "publish"
        run("tokens", "revoke", str(json.loads(run("tokens", "list", "desk").stdout)["id"]))
        assert me(token)["status"] == 401

        second = run("serve", "--port", port)
        assert (second.returncode, "already in use" in second.stderr) == (1, True)


def test_with_a_given_token_no_secret_is_written_to_a_file():
    with serving(FILTER_SERVICE_ADMIN_TOKEN="a-token-that-is-long-enough"):
        assert "users link" in Path("out").read_text()
        assert "fs_" not in Path("out").read_text() + Path("log").read_text()
