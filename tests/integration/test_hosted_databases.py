"""Databases as hosts and administrators set them up: poolers, roles, encodings and addresses."""

import os
import re
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import Double, cast, select

from filter_service import Document, FilterService, Profile, Settings
from filter_service.db import migrations, postgresql
from filter_service.db.database import Database
from filter_service.errors import FilterServiceError, InputError, StoreError
from filter_service.feeds import Feeds, run
from filter_service.feeds.opml import write_opml
from tests.feeds.site import Site
from tests.servers.plugin import found
from tests.servers.process import free_ports, from_conda_forge
from tests.web.running import eventually, running

WORLDLY = Document(id="石油-é", title="Ölpreis 石油 🛢", text="oil نفط")


def configure(url, setting):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"ALTER DATABASE {connection.info.dbname} SET {setting}")


def assert_works(location):
    with FilterService.open(location) as service:
        service.subscribe(Profile(id="öl", rule="oil", metadata={"名": "é"}))
        service.publish(WORLDLY)
        (alert,) = service.alerts()
        assert (alert.profile_id, alert.title, alert.metadata) == ("öl", WORLDLY.title, {"名": "é"})
        assert service.document(WORLDLY.id) == WORLDLY


def test_a_server_that_rounds_floats(postgres_url, pgbouncer):
    configure(postgres_url, "extra_float_digits = 0")
    settings = Settings(allowed_networks=["127.0.0.0/8"])
    with FilterService.open(pgbouncer.url(postgres_url), settings) as service, Site() as site:
        for transaction in (service.database.read, service.database.write):
            with transaction() as connection:
                assert connection.scalar(select(cast(0.1 + 0.2, Double))) == 0.1 + 0.2
        Feeds(service).import_opml(write_opml([(site.feed, "News")]))
        with running(service, [run]):
            eventually(lambda: Feeds(service).get(1).entries)


@pytest.mark.parametrize("isolation", ["read committed", "serializable"])
def test_racing_publishers_behind_a_pooler(postgres_url, pgbouncer, isolation):
    configure(postgres_url, f"default_transaction_isolation = '{isolation}'")
    url = f"{pgbouncer.url(postgres_url)}?pgbouncer=true"
    documents = [Document(id=n, text=f"oil w{n} n{n % 7}") for n in range(150)]

    def race(size):
        with FilterService.open(url) as service:
            service.subscribe(Profile(id="p", rule="oil"))
            batches = [documents[at : at + size] for at in range(0, len(documents), size)]
            return [alert.id for batch in batches for alert in service.publish(batch)]

    with ThreadPoolExecutor() as pool:
        ids = [number for raised in pool.map(race, [3, 5, 7]) for number in raised]
    assert sorted(ids) == list(range(1, 151))
    with FilterService.open(url) as service:
        service.feedback("p", "7", True)
        service.rebuild()
        assert sorted(int(alert.document_id) for alert in service.alerts()) == list(range(150))
        assert service.copy_to(":memory:")[1]["alerts"] == 150


def test_a_role_that_does_not_own_the_schema(postgres, postgres_url):
    postgres.execute("CREATE ROLE guest LOGIN")
    as_guest = postgres_url.replace("filter@", "guest@")
    with psycopg.connect(postgres_url, autocommit=True) as owner:
        for change in ("SELECT", "REVOKE ALL ON SCHEMA public FROM public"):
            owner.execute(change)
            with pytest.raises(StoreError, match=r"^[^\n]* schema[^\n]*\. Make this role the"):
                FilterService.open(as_guest)
        owner.execute("CREATE SCHEMA AUTHORIZATION guest; GRANT USAGE ON SCHEMA public TO guest")
        owner.execute("CREATE TABLE public.users (of_another_program text)")
    assert_works(as_guest)
    with FilterService.open(as_guest) as service:
        assert service.copy_to(":memory:")[1]["alerts"] == 1


def test_sql_ascii_holds_any_text(postgres):
    with postgres.database("template0", "ENCODING SQL_ASCII LOCALE_PROVIDER libc") as url:
        assert_works(url)


def test_latin1_is_refused_and_one_in_use_can_be_left(postgres, tmp_path, monkeypatch):
    with postgres.database("template0", "ENCODING LATIN1 LOCALE_PROVIDER libc") as url:
        with pytest.raises(StoreError, match=r"LATIN1.*--encoding UTF8"):
            FilterService.open(url)
        with monkeypatch.context() as as_release_1:
            as_release_1.setattr(migrations, "_check_encoding", lambda _: None)
            FilterService.open(url).close()
        with FilterService.open(url) as service:
            service.publish(Document(id="é", text="café"))
            with pytest.raises(StoreError, match=r"^[^\n]*LATIN1[^\n]*filter-service copy`$"):
                service.publish(WORLDLY)
            assert service.copy_to(tmp_path / "new.db")[1]["documents"] == 1


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://filter:s3cret@127.0.0.1:{closed},127.0.0.1:{port}/{name}",
        "postgres://filter:s3cret@{escaped_folder}:{port}/{name}",
        "postgresql:///{name}?host={folder}&port={port}&user=filter&password=s3cret",
        "postgresql+psycopg2://filter@127.0.0.1:{port}/{name}?options=-c+search_path=public",
        "host=127.0.0.1 port={port} dbname={name} user=filter password='s3cret ://x'",
        " sslmode = disable host={folder} port={port} dbname={name} user=filter\n",
    ],
)
def test_every_form_of_address(postgres, postgres_url, form, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name, [closed] = postgres_url.rpartition("/")[2], free_ports(1)
    folders = {"folder": postgres.folder, "escaped_folder": quote(str(postgres.folder), safe="")}
    location = form.format(port=postgres.port, closed=closed, name=name, **folders)
    assert_works(location)
    with closing(Database(location)) as database:
        assert str(database).endswith(f":{postgres.port}/{name}")
        assert "s3cret" not in str(database)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://me:s3cret@127.0.0.1:{closed}/db",
        "postgresql://me:a@s3cret/%s3cret@127.0.0.1:{closed}/db",
        "postgresql://me:s3cret@[::1/db",
        "postgresql://127.0.0.1:{closed}/db?password=a&s3cret=b",
        "postgresql://127.0.0.1:{closed}/db?password=s3cret&connect_timeout=soon",
        "postgresql:/me:s3cret@127.0.0.1/db",
        "jdbc:postgresql://127.0.0.1/db?password=s3cret",
        "host=127.0.0.1 port={closed} password=s3cret",
        "host=127.0.0.1 password=my s3cret",
        "Server=127.0.0.1;User Id=me;Password=s3cret",
    ],
)
def test_a_bad_address_gives_one_line_without_its_password(form, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FilterServiceError) as refused:
        FilterService.open(form.format(closed=free_ports(1)[0]))
    assert "s3cret" not in str(refused.value) and "\n" not in str(refused.value)
    assert list(tmp_path.iterdir()) == []


def test_an_unknown_option_is_named():
    with pytest.raises(InputError, match="connection_limit"):
        postgresql.parse("postgresql://me:pw@127.0.0.1/db?connection_limit=1")


@given(st.text("a1:/@#?=&+ '\\é", min_size=1, max_size=20), st.booleans())
def test_a_password_is_read_escaped_or_not(password, escaped):
    written = quote(password, safe="") if escaped else password
    assert postgresql.parse(f"postgresql://me@org:{written}@db:6543/x?application_name=a@b") == {
        **{"user": "me@org", "password": password, "host": "db", "port": "6543"},
        **{"dbname": "x", "application_name": "a@b"},
    }


@pytest.mark.parametrize("name", ["run=3.db", "./host=a.db", "sqlite:///my%20file.db"])
def test_a_file_is_not_taken_for_a_server(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with closing(Database(name)) as database:
        assert list(tmp_path.iterdir()) == [database.path]


@pytest.mark.slow
def test_an_old_sqlite_is_refused(tmp_path):
    maps = Path("/proc/self/maps")
    if not (maps.exists() and (own := re.search(r"/\S*libsqlite3\S*", maps.read_text()))):
        pytest.skip("this Python's SQLite cannot be swapped")
    advice = "an old SQLite is fetched with micromamba"
    old = found(lambda: from_conda_forge("sqlite-3.34", advice, "--no-deps", "sqlite=3.34.0"))
    command = [sys.executable, "-c", "from filter_service.cli import main; main()", "subscribe"]
    ended = subprocess.run(
        [*command, "oil", "--db", tmp_path / "new.db"],
        # Python's own comes second, for the functions that the old one lacks.
        env=os.environ | {"LD_PRELOAD": f"{old}/lib/libsqlite3.so.0 {own[0]}"},
        capture_output=True,
        text=True,
    )
    assert ended.returncode and "SQLite 3.34.0, and 3.35 or later is needed" in ended.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("fill", [FilterService.copy_to, FilterService.back_up])
def test_an_empty_file_becomes_private(tmp_path, fill):
    target = tmp_path / "target.db"
    target.touch()
    target.chmod(0o666)
    with FilterService.open(":memory:") as service:
        fill(service, target)
    assert stat.S_IMODE(target.stat().st_mode) == 0o600
    FilterService.open(target, create=False).close()
