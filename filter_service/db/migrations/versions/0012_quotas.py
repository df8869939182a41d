"""Users' quotas, their daily counts of alerts, and the forms that have been sent."""

import json
from collections import defaultdict

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

_NEAR_THE_LIMIT = {
    "profiles": "SELECT owner FROM profiles WHERE definition IS NOT NULL"
    " GROUP BY owner HAVING count(*) > 500",
    "megabytes": "SELECT owner FROM profiles"
    " GROUP BY owner HAVING sum(length(coalesce(definition, metadata))) > 8000000",
    "destinations": "SELECT owner FROM destinations GROUP BY owner HAVING count(*) > 125",
}


def upgrade() -> None:
    op.add_column("users", sa.Column("quotas", sa.Text))
    op.create_table(
        "alert_counts",
        sa.Column("owner", sa.BigInteger, primary_key=True),
        sa.Column("day", sa.Integer, primary_key=True),
        sa.Column("raised", sa.BigInteger, nullable=False),
        sa.Column("withheld", sa.BigInteger, nullable=False),
        sa.Column("first_withheld", sa.BigInteger),
        sa.Column("last_withheld", sa.BigInteger),
    )
    op.create_table(
        "sent_forms",
        sa.Column("digest", sa.LargeBinary, primary_key=True),
        sa.Column("created", sa.Double, nullable=False, index=True),
    )

    # An account that already uses half of a quota is exempt from it, so that it goes on working.
    connection = op.get_bind()
    exempt: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for quota, owners in _NEAR_THE_LIMIT.items():
        for name in connection.scalars(sa.text(f"SELECT name FROM owners WHERE id IN ({owners})")):
            exempt[name] |= {quota: None, "alerts_per_day": None}
    for name, quotas in exempt.items():
        update = sa.text("UPDATE users SET quotas = :quotas WHERE name = :name")
        connection.execute(update, {"quotas": json.dumps(quotas), "name": name})
