import stat
from contextlib import closing

import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

from filter_service import Document, FilterService, Profile
from filter_service.cli import maintenance
from filter_service.db import schema
from filter_service.db.backup import back_up, copy_database
from filter_service.db.database import Database
from filter_service.db.migrations import migrate
from filter_service.errors import InputError, StoreError

SPECIMENS = {
    int: 2**31 - 2,
    float: 1 / 3,
    bool: True,
    str: 'Zoë\t"\\N\n',
    bytes: b"\0\xff\\",
    object: {"a": [1, None]},
}


def fill(service):
    service.subscribe(
        [Profile(id="oil", query="crude oil", threshold=0), Profile(id="rule", rule="oil")]
    )
    service.subscribe(Profile(id="oil", rule="crude", metadata={"é": 1}), owner="second")
    service.publish(Document(id=f"d{n}", text=f"crude oil w{n}") for n in range(40))
    service.feedback("oil", "d3", True)
    service.withdraw("d5")


def contents(database):
    with database.read() as connection:
        return {
            table.name: sorted(map(tuple, connection.execute(sa.select(table))), key=repr)
            for table in schema.metadata.sorted_tables
        }


def run(*arguments):
    return CliRunner().invoke(maintenance.app, list(map(str, arguments)), catch_exceptions=False)


def test_every_table_survives_the_way_to_postgresql_and_back(tmp_path, postgres_url):
    with FilterService.open(tmp_path / "a.db") as first, closing(Database(postgres_url)) as second:
        fill(first)
        with first.database.write() as connection:
            for table in schema.metadata.sorted_tables:
                if not connection.execute(sa.select(table)).first():
                    connection.execute(sa.insert(table), specimen(connection, table))
        copy_database(first.database, second)
        back_up(second, tmp_path / "c.db")
        with closing(Database(tmp_path / "c.db")) as third:
            assert contents(first.database) == contents(second) == contents(third)
            assert all(contents(third).values())


def specimen(connection, table):
    row = {column.name: SPECIMENS[column.type.python_type] for column in table.columns}
    for key in table.foreign_keys:
        row[key.parent.name] = connection.scalar(sa.select(key.column))
    return row


def test_a_copy_carries_on_as_its_source_would(tmp_path, postgres_url):
    def carry_on(service):
        service.subscribe(Profile(id="oil", rule="oil"), owner="third")
        news = [Document(id="d1", text="crude oil w1"), Document(id="new", text="crude oil w3")]
        with service.database.read() as connection:
            owners = connection.execute(sa.select(schema.owners).order_by("id")).all()
        return owners, [(a.id, a.owner, a.score, a.confidence) for a in service.publish(news)]

    with FilterService.open(tmp_path / "a.db") as source:
        fill(source)
        with source.database.write() as connection:  # its id must not be drawn again
            connection.execute(sa.insert(schema.owners).values(name="gone"))
            connection.execute(sa.delete(schema.owners).where(schema.owners.c.name == "gone"))
        run("copy", tmp_path / "a.db", postgres_url)
        run("backup", tmp_path / "c.db", "--db", postgres_url)
        expected = carry_on(source)
    assert len(expected[1]) == 4
    for location in (postgres_url, tmp_path / "c.db"):
        with FilterService.open(location) as copied:
            assert carry_on(copied) == expected


def test_a_backup_is_one_private_file_taken_beside_a_writer(service, database, tmp_path):
    fill(service)
    folder = tmp_path / "backups"
    folder.mkdir()
    with service.database.write() as connection:
        connection.execute(sa.delete(schema.votes))
        run("backup", folder / "monday.db", "--db", database)
    assert [path.name for path in folder.iterdir()] == ["monday.db"]
    assert stat.S_IMODE((folder / "monday.db").stat().st_mode) == 0o600
    with FilterService.open(folder / "monday.db") as restored:
        assert [vote.document_id for vote in restored.votes()] == ["d3"]


def test_nothing_is_overwritten_or_made_up(tmp_path, postgres_url):
    source, other = tmp_path / "a.db", tmp_path / "b.db"
    for location in (source, other):
        with FilterService.open(location) as service:
            fill(service)
    before = other.read_bytes()
    for arguments, message in [
        (("backup", other, "--db", source), "exists"),
        (("backup", source, "--replace", "--db", source), "itself"),
        (("backup", tmp_path / "no" / "c.db", "--db", source), "no folder"),
        (("backup", tmp_path / "c.db", "--db", tmp_path / "typo.db"), "no database"),
        (("backup", tmp_path / "c.db", "--db", postgres_url), "empty"),
        (("copy", source, other), "already in use"),
        (("copy", source, source), "already in use"),
    ]:
        with pytest.raises(InputError, match=message):
            run(*arguments)
    assert other.read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.db", "b.db"]


def test_a_failed_copy_can_be_run_again(tmp_path, postgres_url):
    def interrupt(rows):
        raise KeyboardInterrupt

    with FilterService.open(tmp_path / "a.db") as source, closing(Database(postgres_url)) as target:
        fill(source)
        with pytest.raises(KeyboardInterrupt):
            copy_database(source.database, target, interrupt)
        copy_database(source.database, target)
        assert contents(target) == contents(source.database)


def test_a_table_that_would_be_lost_stops_the_copy(tmp_path):
    with closing(Database(tmp_path / "a.db")) as source, closing(Database(":memory:")) as target:
        migrate(source)
        with source.write() as connection:
            connection.execute(sa.text("CREATE TABLE notes (line TEXT)"))
        with pytest.raises(StoreError, match="notes"):
            copy_database(source, target)
