"""The database, on SQLite or PostgreSQL: connections, the schema, migrations and backups."""
