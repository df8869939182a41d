"""What documents would alert, for `match`. It reads the publisher's index, and stores nothing."""

from functools import cache
from typing import Any

import numpy as np
from sqlalchemy import Connection

from filter_service.core import alert_options, audiences, owners, profiles
from filter_service.core.publish.matching import DocumentBatch
from filter_service.core.publish.profile_index import ProfileIndex
from filter_service.model import Match


def own_matches(
    connection: Connection, batch: DocumentBatch, index: ProfileIndex, owner: str
) -> list[Match]:
    """Those of the owner's profiles, for the documents that the owner may see."""
    documents, matches = [each.document for each in batch.documents], batch.matches
    kept = index.owners[matches.profiles] == owners.find(connection, owner)
    if index.has_judged:  # no judge is asked, so each profile decides alone
        kept &= index.own_margins(matches) >= 0
    if private := {each.audience for each in batch.documents if each.is_private}:
        members = audiences.members(connection, private)
        visible = [
            not each.is_private
            or audiences.includes(
                {*members[each.audience], *(each.document.visible_to or ())}, owner
            )
            for each in batch.documents
        ]
        kept &= np.array(visible)[matches.documents]
    positions, numbers = matches.documents[kept].tolist(), matches.profiles[kept]
    chances = index.confidences(numbers, matches.margins[kept])
    options = alert_options.of(connection, numbers)
    record = cache(lambda position: alert_options.as_record(documents[position]))

    @cache
    def chosen(position: int, own: alert_options.Options | None) -> dict[str, Any] | None:
        return alert_options.pick(record(position), own.fields) if own and own.fields else None

    columns: list[Any] = [
        index.names[numbers].tolist(),
        [documents[position].id for position in positions],
        batch.scores[kept].tolist(),
        np.where(index.automatic[numbers], chances, np.array(None)).tolist(),
        profiles.metadata_for_alerts(index.metadata[numbers].tolist()),
        map(chosen, positions, map(options.get, numbers.tolist())),
    ]
    return list(map(Match, *columns))
