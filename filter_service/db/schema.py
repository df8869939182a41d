"""Every table. Times are Unix seconds; vectors are in the form of `Vectors.pack`."""

from datetime import UTC, datetime
from enum import IntEnum
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
    false,
    literal_column,
    text,
)

metadata = MetaData()

Serial = BigInteger().with_variant(Integer, "sqlite")
"""A 64-bit key. On SQLite only INTEGER makes it the row id."""

Name = Text().with_variant(Text(collation="C"), "postgresql")
"""Text that sorts the same way on both databases."""


def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


class DocumentState(IntEnum):
    """An erased version keeps its id and hashes, so that a replay cannot bring it back."""

    STORED = 0
    WITHDRAWN = 1
    EXPIRED = 2


class Arrival(IntEnum):
    """Only a live version is matched. An imported one stands in until its source sends it."""

    LIVE = 0
    HISTORY = 1
    IMPORTED = 2


# Profiles, documents, alerts and votes


def _partial_index(name: str, column: Column[Any], condition: str) -> Any:
    """Declare the index and return its condition, which a query must repeat to use it."""
    Index(name, column, sqlite_where=text(condition), postgresql_where=text(condition))
    return text(condition)


counters = Table(
    "counters",  # one row
    metadata,
    Column("documents", BigInteger, nullable=False),
    Column("alerts", BigInteger, nullable=False),
    Column("profiles", BigInteger, nullable=False),
    Column("changes", BigInteger, nullable=False),
    Column("epoch", BigInteger, nullable=False),
    Column("checkpoint", BigInteger, nullable=False),
    Column("scoring", Text),  # the settings that shape this database's vectors, as JSON
    Column("erasures", BigInteger, nullable=False, server_default="0"),
    Column("syntax", Integer, nullable=False, server_default="0"),  # that queries were read by
    Column("mutes", BigInteger, nullable=False, server_default="0"),
    Column("due", Double),
)

owners = Table(
    "owners",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("name", Name, nullable=False, unique=True),
    Column("last_alert", BigInteger, nullable=False, server_default="0"),  # or a later id
    sqlite_autoincrement=True,
)

profiles = Table(
    "profiles",  # a row outlives its profile, so that other processes learn of the removal
    metadata,
    Column("number", Serial, primary_key=True, autoincrement=False),
    Column("owner", BigInteger, nullable=False),
    Column("name", Name),  # null once erased
    Column("change", BigInteger, nullable=False),  # counters.changes when it last changed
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
    Column("alternatives", Text),  # of a query that has several; see core/alternatives.py
    Column("timeline", Text),  # see core/timeline.py
    Column("former_name", Text),  # what its alerts call it, once another profile has that name
    Index("profiles_by_name", "owner", "name", unique=True),
    Index("profiles_by_change", "change"),
)

has_extras = _partial_index(
    "profiles_with_extras",
    profiles.c.number,
    "(pseudo_feedback OR examples IS NOT NULL OR alternatives IS NOT NULL)",
)

profile_metadata = Table(
    "profile_metadata",  # an index; see core/metadata_index.py
    metadata,
    Column("entry", BigInteger, primary_key=True),  # a hash of the owner, a key and its value
    Column("profile", BigInteger, primary_key=True, index=True),
    sqlite_with_rowid=False,
)

alert_options = Table(
    "alert_options",  # of the profiles that have any; see core/alert_options.py
    metadata,
    Column("profile", Serial, primary_key=True, autoincrement=False),
    Column("options", Text, nullable=False),
)

documents = Table(
    "documents",  # one row a version
    metadata,
    Column("seq", Serial, primary_key=True, autoincrement=False),
    Column("key", BigInteger, nullable=False),  # a hash of the id
    Column("content", BigInteger, nullable=False),  # a hash of the body
    Column("origin", BigInteger, nullable=False),  # the seq of the id's first version
    Column("story", BigInteger, nullable=False),  # the seq of the story's first document
    Column("first_alert", BigInteger, nullable=False),  # all but late alerts follow on from it
    Column("alerts", Integer, nullable=False),
    Column("fresh_alerts", Integer, nullable=False),  # how many of them are leads of the story
    Column("created", Double, nullable=False),
    Column("id", Text, nullable=False),
    # The content. Erasure sets all of it to null.
    Column("sketch", LargeBinary),
    Column("title", Text),
    Column("url", Text),
    Column("source", Text),
    Column("published", Text),
    Column("terms", LargeBinary),
    Column("body", LargeBinary),
    # SQLite keeps a 0 in the row's header, so testing it reads none of the content before it.
    Column("state", SmallInteger, nullable=False, server_default="0"),
    Column("arrival", SmallInteger),  # null if an earlier release stored it
    Column("audience", BigInteger, nullable=False, server_default="0"),  # see core/audiences.py
    Index("documents_by_key", "key"),
)

CONTENT = ("sketch", "title", "url", "source", "published", "terms", "body")


def is_stored(version: Any = documents) -> Any:
    """That a row of `documents`, or of an alias of it, is neither withdrawn nor expired."""
    return version.c.state == literal_column(f"{DocumentState.STORED:d}")


is_copy = _partial_index(
    "documents_by_copied_story", documents.c.story, "story <> seq AND alerts > 0"
)
is_leading_copy = _partial_index(
    "documents_by_story", documents.c.story, "story <> seq AND fresh_alerts > 0"
)
is_erased = _partial_index("documents_erased", documents.c.seq, "state <> 0")
is_private = _partial_index("documents_private", documents.c.audience, "audience <> 0")

readers = Table(
    "readers",  # the members of each audience
    metadata,
    Column("audience", BigInteger, primary_key=True),
    Column("name", Text, primary_key=True, index=True),
    Column("until", BigInteger),  # the last document before they left its group
    sqlite_with_rowid=False,
)

paper_ids = Table(
    "paper_ids",  # of stored versions; see core/publish/papers.py
    metadata,
    Column("identifier", Text, primary_key=True),  # as "doi:10.1000/x" or "arxiv:2401.01234"
    Column("seq", BigInteger, primary_key=True),
    Column("story", BigInteger, nullable=False, index=True),
    sqlite_with_rowid=False,
)

private_streams = Table(
    "private_streams",  # see core/private_epochs.py
    metadata,
    Column("name", Text, primary_key=True),  # as in `readers`
    Column("documents", BigInteger, nullable=False),
    Column("due", BigInteger, nullable=False),  # the count at which the next epoch begins
    Column("epoch", BigInteger, nullable=False),  # the last seq before it, or 0 without one
)

mutes = Table(
    "mutes",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("owner", BigInteger, nullable=False, index=True),
    Column("rule", Text, nullable=False),
    Column("language", Text, nullable=False),
    sqlite_autoincrement=True,
)

# The log of alerts. Only db/alert_log/ reads and writes it, and gives the formats.

alert_blocks = Table(
    "alert_blocks",
    metadata,
    Column("number", Serial, primary_key=True, autoincrement=False),
    Column("header", LargeBinary, nullable=False),
    Column("planes", LargeBinary, nullable=False),
)

alert_postings = Table(
    "alert_postings",
    metadata,
    Column("row", Serial, primary_key=True, autoincrement=False),
    Column("postings", LargeBinary, nullable=False),
)

late_alerts = Table(
    "late_alerts",  # for alerts added after their version's commit, the last in each block
    metadata,
    Column("document", BigInteger, primary_key=True),
    Column("alert", BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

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

offers = Table(
    "offers",  # of a copy of a profile, until one is accepted
    metadata,
    Column("digest", LargeBinary, primary_key=True),  # of its code
    Column("profile", BigInteger, nullable=False, index=True),
    Column("expires", Double, nullable=False, index=True),
)

epochs = Table(
    "epochs",  # the current one, and the one before if it has a rollout
    metadata,
    Column("number", Serial, primary_key=True, autoincrement=False),
    Column("sample", LargeBinary, nullable=False),  # documents' seqs, as little-endian int64
    Column("statistics", LargeBinary, nullable=False),
    Column("rollout", LargeBinary),  # see engine/rollout.py; null if all profiles moved at once
)

learned_profiles = Table(
    "learned_profiles",  # a cache; see core/learned.py
    metadata,
    Column("profile", Serial, primary_key=True, autoincrement=False),
    Column("epoch", BigInteger, nullable=False, index=True),
    Column("learner", BigInteger, nullable=False),  # a hash of the release and the settings
    Column("rocchio", LargeBinary, nullable=False),
    # Little-endian arrays: four by row, then three by entry.
    Column("cuts", LargeBinary, nullable=False),
    Column("bonuses", LargeBinary, nullable=False),
    Column("lengths", LargeBinary, nullable=False),
    Column("dense", LargeBinary, nullable=False),
    Column("terms", LargeBinary, nullable=False),
    Column("weights", LargeBinary, nullable=False),
    Column("earning", LargeBinary, nullable=False),
)

calibrations = Table(
    "calibrations",  # a cache; see core/calibrations.py
    metadata,
    Column("digest", BigInteger, primary_key=True, autoincrement=False),  # of the key and entries
    Column("epoch", BigInteger, nullable=False),
    Column("learner", BigInteger, nullable=False),  # as in learned_profiles
    Column("changes", BigInteger, nullable=False),
    Column("first", BigInteger, nullable=False),  # the range of the profiles' numbers
    Column("last", BigInteger, nullable=False),
    Column("entries", LargeBinary, nullable=False),  # see engine/learning/plain.py
)

checkpoints = Table(
    "checkpoints",  # the running statistics as of one document; only the latest is kept
    metadata,
    Column("seq", Serial, primary_key=True, autoincrement=False),
    Column("statistics", LargeBinary, nullable=False),
)

# The judge

judged_profiles = Table(
    "judged_profiles",
    metadata,
    Column("profile", Serial, primary_key=True, autoincrement=False),
    Column("text", Text, nullable=False),  # what the judge is told that the reader wants
    Column("trusted", Boolean, nullable=False),  # see judge/agreement.py
    Column("lenient", Boolean, nullable=False),  # see judge/leniency.py
)


def _match() -> list[Column[Any]]:
    return [
        Column("profile", BigInteger, primary_key=True),
        Column("document", BigInteger, primary_key=True, index=True),
        Column("origin", BigInteger, nullable=False, index=True),
        Column("story", BigInteger, nullable=False),
        Column("margin", Double, nullable=False),
    ]


candidates = Table(
    "candidates",  # those that wait; see core/publish/candidates.py
    metadata,
    *_match(),
    Column("owner", BigInteger, nullable=False),
    Column("again", Boolean, nullable=False),
    Column("score", Double, nullable=False),
    Column("confidence", Double),
    Column("due", Double, nullable=False, index=True),  # when its profile decides alone
    Column("held", Double, nullable=False, server_default="0", index=True),  # for a question, until
    Column("attempts", Integer, nullable=False, server_default="0"),  # that have failed
    Column("retry", Double, nullable=False, server_default="0"),
    Column("fault", Text),
    Index("candidates_in_turn", "owner", "attempts", "document", "retry"),
)

verdicts = Table(
    "verdicts",
    metadata,
    *_match(),
    Column("outcome", Text, nullable=False),
    Column("asked", Boolean, nullable=False),  # about this very version
    Column("heeded", Boolean, nullable=False),  # or else the profile decided alone
    Column("alerted", Boolean, nullable=False),
    Column("retired", Boolean, nullable=False),
    Column("created", Double, nullable=False),
    Column("model", Text),
    Column("reason", Text),  # it may quote the document
    Index("verdicts_by_story", "profile", "story"),
)

judges = Table(
    "judges",  # the processes that ask one
    metadata,
    Column("holder", Text, primary_key=True),
    Column("server", Text, nullable=False),  # only its host
    Column("model", Text),
    Column("wait", Double, nullable=False),
    Column("seen", Double, nullable=False),
    Column("rest", Double, nullable=False),  # no question is asked before this time
)

judge_calls = Table(
    "judge_calls",
    metadata,
    Column("day", Integer, primary_key=True),  # in UTC, as an ordinal
    Column("owner", BigInteger, primary_key=True),
    Column("calls", BigInteger, nullable=False),
)

# Maintenance

expired_alerts = Table(
    "expired_alerts",  # a row for each expired version, in place of its alerts
    metadata,
    Column("document", Serial, primary_key=True, autoincrement=False),
    Column("profiles", LargeBinary, nullable=False),  # those alerted, as little-endian uint32
)

rebuilt = Table(
    "rebuilt",  # term counts that a rebuild has staged, until it switches over
    metadata,
    Column("seq", BigInteger, primary_key=True),
    Column("analysis", BigInteger, primary_key=True),  # a hash of the settings that made it
    Column("terms", LargeBinary, nullable=False),
)

# Accounts

users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),  # a hash, once all else of a removed user is erased
    Column("role", Text),  # null once removed: a name is never given out twice
    Column("created", BigInteger, nullable=False),
    Column("quotas", Text),  # those that an administrator has set, as JSON
)

alert_counts = Table(
    "alert_counts",  # for users with quotas
    metadata,
    Column("owner", BigInteger, primary_key=True),
    Column("day", Integer, primary_key=True),  # in UTC, as an ordinal
    Column("raised", BigInteger, nullable=False),
    Column("withheld", BigInteger, nullable=False),
    Column("first_withheld", BigInteger),  # documents' seqs
    Column("last_withheld", BigInteger),
)

sent_forms = Table(
    "sent_forms",  # so that a form acts once, whichever server it is sent to
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("created", Double, nullable=False, index=True),
)

credentials = Table(
    "credentials",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("digest", LargeBinary, nullable=False, unique=True),
    Column("user_name", Text, ForeignKey("users.name"), nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("scope", Text, nullable=False),
    Column("parent", Integer),  # the token that opened this session, and ends it
    Column("created", BigInteger, nullable=False),
    Column("expires", BigInteger),  # revoking sets it to 0
    sqlite_autoincrement=True,
)

# The inbox

read_marks = Table(
    "read_marks",  # every alert up to this one is read
    metadata,
    Column("owner", Serial, primary_key=True, autoincrement=False),
    Column("alert", BigInteger, nullable=False),
    Column("undo", JSON(none_as_null=True)),  # of "Mark all read"; see inbox/read_state.py
)

read_stories = Table(
    "read_stories",  # and so are these stories beyond the mark
    metadata,
    Column("owner", BigInteger, primary_key=True),
    Column("story", BigInteger, primary_key=True),
    Column("profile", BigInteger, nullable=False),  # a profile that the story matched
    Index("read_stories_by_profile", "profile"),
    sqlite_with_rowid=False,
)

# Feeds

feeds = Table(
    "feeds",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("url", Text, nullable=False, unique=True),
    Column("first_url", Text, nullable=False, index=True),  # in document ids; 1.0.0 moved `url`
    Column("name", Text),  # its documents' source; null until a poll finds the feed's title
    Column("added", Double, nullable=False),
    Column("revision", BigInteger, nullable=False),  # rises with each poll that is stored
    Column("due", Double),  # null for a feed that is gone
    Column("scheduled", Double, nullable=False),  # when `due` was set
    Column("etag", Text),
    Column("modified", Text),
    Column("failures", Integer, nullable=False),
    Column("last_error", Text),
    Column("last_success", Double),
    Column("former_names", JSON(none_as_null=True)),  # which `source:` rules still match
    Column("moved_to", Text),  # by a permanent redirect
    sqlite_autoincrement=True,
)

follows = Table(
    "follows",  # see feeds/follows.py
    metadata,
    Column("id", Serial, primary_key=True),  # what its user knows the feed by
    Column("feed", BigInteger, nullable=False, index=True),
    Column("owner", BigInteger, index=True),  # null shares the feed with everyone
    Column("name", Text),  # only in its owner's list
    Column("full_text", Boolean, nullable=False),
    Column("added", Double, nullable=False),
    # Of the polls since then.
    Column("entries", BigInteger, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("last_success", Double),
    Column("last_entry", Double),
    sqlite_autoincrement=True,
)

feed_entries = Table(
    "feed_entries",  # hashes only, so that a withdrawn document leaves no text here
    metadata,
    Column("feed", BigInteger, primary_key=True),
    Column("document_id", Text, primary_key=True),
    *(Column(mark, BigInteger) for mark in ("guid", "link", "title", "body")),
    Column("published", Double),
    Column("history", Boolean, nullable=False),
    Column("revision", BigInteger, nullable=False),  # of the last poll that showed it
    Column("since", Double),  # its first date; null if release 1.0.0 read it last
    sqlite_with_rowid=False,
)

# Delivery

destinations = Table(
    "destinations",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("owner", BigInteger, nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("address", Text, nullable=False),
    Column("profiles", JSON(none_as_null=True)),  # by number, so that no erased name stays here
    Column("schedule", Text, nullable=False),
    Column("at", Text, nullable=False),
    Column("weekday", Text, nullable=False),
    Column("timezone", Text, nullable=False),
    Column("paused", Boolean, nullable=False),
    Column("confirmed", Boolean, nullable=False),
    Column("secret", LargeBinary, nullable=False),  # signs webhooks, or else links
    Column("old_secret", LargeBinary),
    Column("rotated", Double),
    Column("created", Double, nullable=False),
    Column("touched", Double, nullable=False),  # the latest time at which the row was written
    Column("cursor", BigInteger, nullable=False),  # the last alert put into the outbox
    Column("pack_after", Double, nullable=False),  # no alert is enqueued before this time
    Column("rest_until", Double, nullable=False),  # back-off for the whole destination
    Column("holder", Text),  # of the lease, which runs out at held_until
    Column("held_until", Double, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("failing_since", Double),
    Column("last_error", Text),
    Column("last_success", Double),
    # The ranges [after, last] of alert ids that pauses left out. `last` is null while paused.
    Column("skipped", JSON(none_as_null=True)),
    Column("sign_in", Boolean, nullable=False, server_default=false()),
    Column("limit", Integer),
    sqlite_autoincrement=True,
)

is_sendable = (destinations.c.kind != "atom") & ~destinations.c.paused

deliveries = Table(
    "deliveries",  # the transactional outbox, which is also the delivery log
    metadata,
    Column("id", Serial, primary_key=True),
    Column("destination", ForeignKey(destinations.c.id, ondelete="CASCADE"), nullable=False),
    Column("message_id", Text, nullable=False),
    Column("purpose", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("items", JSON, nullable=False),  # the ids of its alerts, or of its notices
    Column("attempts", Integer, nullable=False),
    Column("cause", Text),
    Column("created", Double, nullable=False),
    Column("next_attempt", Double),  # null once it is sent, failed or cancelled
    Column("finished", Double),
    Column("queued", Double, nullable=False),  # when it was created, or last replayed
    Index("deliveries_by_destination", "destination", "id"),
    Index("deliveries_by_due", "destination", "next_attempt"),
    Index("deliveries_by_age", "destination", "created"),
    sqlite_autoincrement=True,
)

delivered_stories = Table(
    "told",  # the stories that each e-mail or chat destination has been sent
    metadata,
    Column("destination", BigInteger, primary_key=True),
    Column("story", BigInteger, primary_key=True),
    Column("delivery", ForeignKey(deliveries.c.id, ondelete="CASCADE"), nullable=False, index=True),
)

notices = Table(
    "notices",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("owner", BigInteger, nullable=False),
    Column("key", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("created", Double, nullable=False),
    Index("notices_by_key", "owner", "key", unique=True),
    sqlite_autoincrement=True,
)

invitations = Table(
    "invitations",  # recent requests to confirm an address, for their rate limit
    metadata,
    Column("owner", Text, nullable=False),
    Column("address", LargeBinary, nullable=False),  # a hash
    Column("created", Double, nullable=False),
)

# Kafka

kafka_offsets = Table(
    "kafka_offsets",
    metadata,
    Column("group", Name, primary_key=True),
    Column("topic", Name, primary_key=True),
    Column("partition", Integer, primary_key=True, autoincrement=False),
    Column("offset", BigInteger, nullable=False),
    Column("last_offset", BigInteger),
    Column("last_digest", BigInteger),
    Column("history", BigInteger),
)

kafka_relays = Table(
    "kafka_relays",
    metadata,
    Column("topic", Name, primary_key=True),
    Column("sent", BigInteger, nullable=False),  # the broker has acknowledged all up to this alert
    Column("shards", JSON(none_as_null=True)),  # the same for each shard; null if all are at `sent`
)

kafka_waiting_votes = Table(
    "kafka_waiting_votes",
    metadata,
    Column("subject", Serial, primary_key=True, autoincrement=False),  # a hash of what is voted on
    Column("document_key", BigInteger, nullable=False),
    Column("received", Double, nullable=False),
    Column("topic", Text, nullable=False),  # the record, from here on
    Column("partition", Integer, nullable=False),
    Column("offset", BigInteger, nullable=False),
    Column("timestamp", BigInteger, nullable=False),
    Column("key", LargeBinary),
    Column("value", LargeBinary, nullable=False),
)
