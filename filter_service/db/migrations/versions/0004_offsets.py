"""What Kafka workers keep: offsets, the relay's cursor and waiting votes. Also expired alerts."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, Text, text

from filter_service.db.schema import Name, Serial

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        _compress_less()
    op.create_table(
        "kafka_offsets",
        Column("group", Name, primary_key=True),
        Column("topic", Name, primary_key=True),
        Column("partition", Integer, primary_key=True, autoincrement=False),
        Column("offset", BigInteger, nullable=False),
        Column("last_offset", BigInteger),
        Column("last_digest", BigInteger),
        Column("history", BigInteger),
    )
    op.create_table(
        "kafka_relays",
        Column("topic", Name, primary_key=True),
        Column("sent", BigInteger, nullable=False),
    )
    op.create_table(
        "kafka_waiting_votes",
        Column("subject", Serial, primary_key=True, autoincrement=False),
        Column("document_key", BigInteger, nullable=False),
        Column("received", Double, nullable=False),
        Column("topic", Text, nullable=False),
        Column("partition", Integer, nullable=False),
        Column("offset", BigInteger, nullable=False),
        Column("timestamp", BigInteger, nullable=False),
        Column("key", LargeBinary),
        Column("value", LargeBinary, nullable=False),
    )
    op.create_table(
        "expired_alerts",
        Column("document", Serial, primary_key=True, autoincrement=False),
        Column("profiles", LargeBinary, nullable=False),
    )


def _compress_less() -> None:
    """By default PostgreSQL compresses every row over 2 kB, slowly and under the write lock."""
    op.execute("ALTER TABLE documents SET (toast_tuple_target = 8160)")
    methods = text("SELECT enumvals FROM pg_settings WHERE name = 'default_toast_compression'")
    if "lz4" in (op.get_bind().scalar(methods) or ()):
        op.execute("ALTER TABLE documents ALTER body SET COMPRESSION lz4")
        op.execute("ALTER TABLE documents ALTER terms SET COMPRESSION lz4")
