import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from filter_service.store.copy import all_tables
from filter_service.store.migrations import VERSION_TABLE
from filter_service.store.schema import metadata


@pytest.mark.filterwarnings("ignore:.*expression-based index")
def test_the_migrations_build_the_declared_tables(service):
    assert set(all_tables()) == set(metadata.tables.values())
    with service.database.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []
