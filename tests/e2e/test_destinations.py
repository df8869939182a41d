import pytest
from standardwebhooks import Webhook

from tests.doubles.mailbox import Mailbox
from tests.doubles.receiver import Receiver


@pytest.fixture
def publish(run, workspace):
    run("subscribe", "--id", "oil", "--rule", "oil")

    def publish(title):
        (workspace / "news.jsonl").write_text(f'{{"title": "{title}"}}')
        run("publish", "news.jsonl")

    return publish


def test_mail_with_no_server_running(run, publish, monkeypatch):
    added = run("destinations", "add", "email", "reader@example.org", status=1)
    assert "FILTER_SERVICE_SMTP_HOST" in added.err and "only on this machine" in added.err
    with Mailbox() as mailbox:
        for name, value in mailbox.settings.items():
            monkeypatch.setenv(f"FILTER_SERVICE_{name.upper()}", str(value))
        run("destinations", "test", 1)
        run("destinations", "confirm", mailbox.mails.pop().links("Confirm")[0])
        publish("oil is up")
        run("destinations", "send")
        assert [mail.subject for mail in mailbox.mails] == ["oil: oil is up"]
    edited = run("destinations", "edit", 1, "--schedule", "daily", "--timezone", "Asia/Tokyo")
    assert "T23:00:00" in edited.rows[0]["next_digest"]


def test_a_webhook_that_fails_and_is_replayed(run, publish, monkeypatch):
    with Receiver() as receiver:
        refused = run("destinations", "add", "webhook", receiver.url, status=1)
        assert "FILTER_SERVICE_ALLOWED_NETWORKS" in refused.err
        monkeypatch.setenv("FILTER_SERVICE_ALLOWED_NETWORKS", "127.0.0.1")
        run("destinations", "add", "webhook", receiver.url, "--profile", "oil")
        publish("oil is up")
        receiver.status = 404
        assert "404" in run("destinations", "send", status=1).err
        assert run("destinations", "log", 1).column("cause") == ["HTTP 404 Not Found"]
        (listed,) = run("destinations", "list").rows
        assert (listed["status"], listed["waiting"]) == ("failing", 1) and listed["next_attempt"]
        receiver.status = 200
        assert "1 alert due again" in run("destinations", "replay", 1).err
        run("destinations", "send")
        (request,) = receiver.accepted
    event = Webhook(run("destinations", "secret", 1).out.strip()).verify(
        request.body, request.headers
    )
    assert event["data"]["title"] == "oil is up"
    run("destinations", "remove", 1)
    assert run("destinations", "list").rows == []
