"""The versions whose alerts came from an import. Those have new ids, but they are no news."""

from sqlalchemy import BigInteger, Column, Connection, Table, exists, insert

from filter_service.store.schema import documents, metadata

imported = Table("imported", metadata, Column("document", BigInteger, primary_key=True))

is_news = ~exists().where(imported.c.document == documents.c.seq)
"""A condition for any query that joins the documents."""


def mark(connection: Connection, seq: int) -> None:
    connection.execute(insert(imported), {"document": seq})
