import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from filter_service.db.migrations import VERSION_TABLE
from filter_service.db.schema import metadata


@pytest.mark.filterwarnings("ignore:.*expression-based index")
def test_the_migrations_build_the_declared_tables(service):
    with service.database.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []
