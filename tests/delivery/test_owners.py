"""Signing in by mail, quotas, and what is left of an owner or a destination once it is gone."""

import asyncio

import pytest
import sqlalchemy as sa

from filter_service import Profile
from filter_service.accounts import Accounts
from filter_service.db import schema
from filter_service.delivery import erase_owner, mail_sign_in_links, notices
from filter_service.errors import InputError, NotFoundError, QuotaError
from tests.delivery.office import Office, sqlite_only

TABLES = ["destinations", "deliveries", "told", "notices", "invitations"]


def rows(service):
    with service.database.read() as connection:
        tables = schema.metadata.tables.items()
        return {name: connection.execute(sa.select(table)).all() for name, table in tables}


def ask(service, address, link_for=lambda owner: f"https://alerts.example/sign-in/key-of-{owner}"):
    asyncio.run(mail_sign_in_links(service, address, link_for))


def test_each_owner_who_confirmed_an_address_as_their_own_is_mailed_a_link(service, mailbox):
    ann, bob, eve = (Office(service, mailbox, name) for name in ("ann", "bob", "eve"))
    ann.to_reader("Desk@example.org", sign_in=True)
    ann.to_reader("desk@example.org", schedule="daily", sign_in=True)
    bob.to_reader("desk@example.org", sign_in=True)
    eve.to_reader("desk@example.org", schedule="daily")  # a list that her alerts go to
    eve.to("email", "desk@example.org", sign_in=True)
    for address in "nobody@example.org", "", "\0\ud800", " DESK@example.org ":
        ask(service, address)
    assert [mail.recipients for mail in mailbox.mails] == [["desk@example.org"]] * 2
    assert sorted(mail.text.split("key-of-")[1][:3] for mail in mailbox.mails) == ["ann", "bob"]
    assert "key-of" not in repr(rows(service))


@sqlite_only
def test_links_are_rate_limited_and_no_failure_reaches_the_caller(office, mailbox, clock):
    def refuse(owner):
        raise InputError("not for this user")

    office.to_reader(sign_in=True)
    for _ in range(8):
        ask(office.service, "reader@example.org")
    assert len(mailbox.mails) == 5
    clock.shift(3601)
    ask(office.service, "reader@example.org", refuse)
    mailbox.reply = "451 Later"
    ask(office.service, "reader@example.org")
    assert (len(mailbox.mails), len(mailbox.refused)) == (5, 1)


def test_erasing_an_owner_leaves_only_the_others(office, service, mailbox, receiver):
    office.to_reader()
    before = rows(service)
    ann = Office(service, mailbox, "ann")
    service.subscribe(Profile(id="tin", rule="tin"), owner="ann")
    ann.to_reader("ann@example.org"), ann.to("webhook", receiver.url)
    receiver.status = 410
    ann.publish("tin")
    ann.send()
    assert all(rows(service)[name] != before[name] for name in TABLES)
    with service.database.write() as connection:
        erase_owner(connection, "ann")
    assert all(rows(service)[name] == before[name] for name in TABLES)


def test_a_removed_destination_leaves_its_address_nowhere(office, mailbox, tmp_path):
    office.to_reader()
    leaver = office.to_reader("leaver@example.org", profiles=["gas"])
    mailbox.recipient_reply = "550 5.1.1 <leaver@example.org>: no such user"
    office.publish("gas")
    office.send()
    assert any("leaver@" in notice.subject for notice in office.notices())
    office.remove(office.all()[0].id), office.remove(leaver.id)
    assert "leaver" not in repr(rows(office.service))
    assert not any(b"leaver" in path.read_bytes() for path in tmp_path.glob("test.db*"))


def test_nothing_is_stored_for_a_removed_user(service, mailbox):
    accounts, ann = Accounts(service), Office(service, mailbox, "ann")
    accounts.add_user("ann"), accounts.remove_user("ann")
    with pytest.raises(NotFoundError, match="removed"):
        ann.to("email", "ann@example.org")
    with pytest.raises(NotFoundError, match="removed"), service.database.write() as connection:
        notices.raise_notice(connection, "ann", "key", "Subject", "Text")
    assert not any(rows(service)[name] for name in TABLES)


@sqlite_only
def test_a_readers_destinations_have_a_quota(service, mailbox):
    Accounts(service).add_user("ann")
    with service.database.write() as connection:
        connection.execute(schema.users.update().values(quotas='{"destinations": 2}'))
    ann = Office(service, mailbox, "ann")
    ann.to("atom"), ann.to("atom")
    with pytest.raises(QuotaError, match="quota of 2"):
        ann.to("atom")
