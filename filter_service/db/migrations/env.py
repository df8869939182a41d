"""Alembic runs this file, inside the transaction that `migrate` opened."""

from alembic import context

from filter_service.db.migrations import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
