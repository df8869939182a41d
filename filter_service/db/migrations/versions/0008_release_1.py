"""The schema of release 1.0.0, the oldest that a database can have."""

revision = "0008"
down_revision = None
