"""The core tables. Times are Unix seconds; vectors are in the form of `Vectors.pack`."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    literal_column,
    text,
)

metadata = MetaData()

Serial = BigInteger().with_variant(Integer, "sqlite")
"""A 64-bit key. On SQLite only INTEGER makes it the row id."""

Name = Text().with_variant(Text(collation="C"), "postgresql")
"""Text that sorts the same way on both databases."""

counters = Table(
    "counters",  # one row, which is also the lock that puts commits in order
    metadata,
    Column("documents", BigInteger, nullable=False),
    Column("alerts", BigInteger, nullable=False),
    Column("profiles", BigInteger, nullable=False),
    Column("changes", BigInteger, nullable=False),
    Column("epoch", BigInteger, nullable=False),
    Column("checkpoint", BigInteger, nullable=False),
    Column("scoring", Text),  # the settings that shape this database's vectors, as JSON
)

owners = Table(
    "owners",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("name", Name, nullable=False, unique=True),
    sqlite_autoincrement=True,
)

profiles = Table(
    "profiles",  # a row outlives its profile, so that other processes learn of the removal
    metadata,
    Column("number", Serial, primary_key=True, autoincrement=False),
    Column("owner", BigInteger, nullable=False),
    Column("name", Name),  # null once erased
    Column("change", BigInteger, nullable=False),
    Column("active", Boolean, nullable=False),
    Column("voted", Boolean, nullable=False),
    Column("since", BigInteger, nullable=False),  # the last document before it was subscribed
    Column("threshold", Double),  # null is automatic; -1 lets the rule alone decide
    Column("sensitivity", Double, nullable=False),
    Column("pseudo_feedback", Boolean, nullable=False),
    Column("metadata", Text),
    Column("query", LargeBinary),
    Column("rule", LargeBinary),
    Column("examples", LargeBinary),
    Column("definition", Text),  # null once unsubscribed
    Index("profiles_by_name", "owner", "name", unique=True),
    Index("profiles_by_change", "change"),
)

documents = Table(
    "documents",  # one row a version
    metadata,
    Column("seq", Serial, primary_key=True, autoincrement=False),
    Column("key", BigInteger, nullable=False),  # a hash of the id
    Column("content", BigInteger, nullable=False),  # a hash of the body
    Column("origin", BigInteger, nullable=False),  # the seq of the id's first version
    Column("story", BigInteger, nullable=False),  # the seq of the story's first document
    Column("first_alert", BigInteger, nullable=False),  # a version's alerts have consecutive ids
    Column("alerts", Integer, nullable=False),
    Column("fresh_alerts", Integer, nullable=False),  # those that are no duplicates
    Column("created", Double, nullable=False),
    Column("id", Text, nullable=False),
    # The content. Withdrawal sets all of it to null.
    Column("sketch", LargeBinary),
    Column("title", Text),
    Column("url", Text),
    Column("source", Text),
    Column("published", Text),
    Column("terms", LargeBinary),
    Column("body", LargeBinary),
    Index("documents_by_key", "key"),
)

CONTENT = ("sketch", "title", "url", "source", "published", "terms", "body")

has_content = documents.c.sketch.is_not(None)
"""Tests the first column of the content, which SQLite reaches without reading the others."""

retells = text("story <> seq AND fresh_alerts > 0")
Index("documents_by_story", documents.c.story, sqlite_where=retells, postgresql_where=retells)

alerts = Table(
    "alerts",  # ids are consecutive in commit order, so followers need only a cursor
    metadata,
    Column("id", Serial, primary_key=True, autoincrement=False),
    Column("owner", BigInteger, nullable=False),
    Column("profile", BigInteger, nullable=False),
    Column("document", BigInteger, nullable=False),
    Column("score", Double, nullable=False),
    Column("confidence", Double),
    Column("duplicate_of", BigInteger),  # a document's seq
    Index("alerts_by_owner", "owner", "id"),
)

# An index led by the profile would scatter each commit over the whole table. Led by a bucket of
# ids, a commit touches only the last bucket, and a listing seeks once in each.
BUCKET_BITS = 16
bucket = alerts.c.id.op(">>", return_type=BigInteger)(literal_column(str(BUCKET_BITS)))
Index("alerts_by_profile", bucket, alerts.c.profile, alerts.c.id)

votes = Table(
    "votes",
    metadata,
    Column("profile", BigInteger, primary_key=True),
    Column("origin", BigInteger, primary_key=True),
    Column("document", BigInteger, nullable=False),  # the version that the vote was cast on
    Column("relevant", Boolean, nullable=False),
    Column("created", Double, nullable=False),
    Index("votes_by_origin", "origin"),
    sqlite_with_rowid=False,
)

epochs = Table(
    "epochs",  # only the current one is kept
    metadata,
    Column("number", Serial, primary_key=True, autoincrement=False),
    Column("sample", LargeBinary, nullable=False),  # documents' seqs, as little-endian int64
    Column("statistics", LargeBinary, nullable=False),
)

checkpoints = Table(
    "checkpoints",  # the running statistics as of one document; only the latest is kept
    metadata,
    Column("seq", Serial, primary_key=True, autoincrement=False),
    Column("statistics", LargeBinary, nullable=False),
)
