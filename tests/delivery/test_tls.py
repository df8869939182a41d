"""Feeds, webhooks, chat and mail trust what the system trusts, and nothing else."""

import ssl

import pytest
import trustme
from aiosmtpd.smtp import AuthResult
from pydantic import SecretStr

from filter_service.feeds import Feeds
from filter_service.outgoing import tls_context
from tests.delivery.office import sqlite_only
from tests.doubles.mailbox import Mailbox
from tests.doubles.receiver import Receiver

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data|Requiring AUTH")

UNTRUSTED = "certificate is not trusted"
FEED = b"<rss><channel><title>News</title><item><title>Tin</title></item></channel></rss>"


class Authority(trustme.CA):
    def __init__(self, monkeypatch, folder):
        super().__init__()
        self._monkeypatch, self._file = monkeypatch, folder / "authority.pem"
        self.served = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.issue_cert("127.0.0.1").configure_cert(self.served)

    def install(self):
        """As if the service were started again with SSL_CERT_FILE."""
        self.cert_pem.write_to_path(self._file)
        self._monkeypatch.setenv("SSL_CERT_FILE", str(self._file))
        tls_context.cache_clear()


@pytest.fixture
def authority(monkeypatch, tmp_path):
    yield Authority(monkeypatch, tmp_path)
    tls_context.cache_clear()


def test_without_variables_the_store_is_the_systems(authority, monkeypatch):
    for name in "SSL_CERT_FILE", "SSL_CERT_DIR":
        monkeypatch.delenv(name, raising=False)
    tls_context.cache_clear()
    assert tls_context("http").get_ca_certs() == ssl.create_default_context().get_ca_certs()


@sqlite_only
def test_feeds_webhooks_and_chat_trust_a_private_authority(office, authority):
    with Receiver(tls=authority.served) as site:
        site.answer = lambda request: (200, {}, FEED)
        added = [office.to("webhook", site.url), office.to("chat", f"gotifys://{site.host}/token")]
        assert all(UNTRUSTED in office.test(one.id).cause for one in added)
        authority.install()
        assert [office.test(one.id).state for one in added] == ["sent", "sent"]
        feeds = Feeds(office.service)
        feeds.add(site.url)
        feeds.poll()
        assert [feed.entries for feed in feeds.all()] == [1]
        other_name = office.to("webhook", f"https://localhost:{site.server_port}/")
        assert "mismatch" in office.test(other_name.id).cause


@pytest.mark.parametrize("security", ["starttls", "tls"])
@sqlite_only
def test_mail_checks_the_certificate_and_then_logs_in(office, authority, clock, security):
    reader, settings, passwords = office.to_reader(), office.service.settings, []

    def authenticate(server, session, envelope, mechanism, login):
        passwords.append(login.password)
        return AuthResult(success=(login.login, login.password) == (b"me", b"right"), handled=False)

    options = {"tls_context": authority.served}
    if security == "tls":  # aiosmtpd does not see that such a connection is encrypted
        options = {"ssl_context": authority.served, "auth_require_tls": False}
    with Mailbox(authenticator=authenticate, auth_required=True, **options) as secure:
        settings.smtp_security, settings.smtp_port = security, secure.settings["smtp_port"]
        settings.smtp_username, settings.smtp_password = "me", SecretStr("wrong")
        assert UNTRUSTED in office.test(reader.id).cause and passwords == []
        authority.install()
        office.publish("oil is up")
        clock.shift(61)
        office.send()
        assert office.states(reader) == ["retrying"] and "535" in office.get(reader.id).last_error
        settings.smtp_password = SecretStr("right")
        clock.shift(61)
        office.send()
    assert [mail.subject for mail in secure.mails] == ["oil: oil is up"]


@sqlite_only
def test_a_server_without_starttls_gets_nothing(office, mailbox):
    reader = office.to_reader()
    office.service.settings.smtp_security = "starttls"
    assert "STARTTLS" in office.test(reader.id).cause and mailbox.mails == []
