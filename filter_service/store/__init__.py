"""One SQLAlchemy Core store for SQLite and PostgreSQL."""
