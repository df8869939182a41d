"""A process's copy of the stored profiles, ready to match."""

import numpy as np
from sqlalchemy import Connection

from filter_service.service.corpus import Lens
from filter_service.store import evidence, owners, profiles
from filter_service.store.counters import Counters

CHUNK = 16_384


class Roster:
    """The profiles as one epoch sees them. For one thread at a time."""

    def __init__(self, lens: Lens) -> None:
        self.lens = lens
        self.matcher = lens.new_matcher()
        self.changes = 0
        self.owner_names: dict[int, str] = {}
        # What an alert says of its profile, by profile number:
        self.names: list[str] = []
        self.metadata: list[str | None] = []
        self.owners = np.zeros(0, np.int64)
        self.automatic = np.zeros(0, np.bool_)

    def catch_up(self, connection: Connection, counters: Counters) -> None:
        if self.changes == counters.changes:
            return
        self._make_room(counters.profiles + 1)
        for rows in profiles.changed(connection, self.changes, CHUNK):
            self.matcher.remove(np.array([row.number for row in rows if not row.active], np.int64))
            if active := [row for row in rows if row.active]:
                interests = evidence.interests(connection, active)
                self.matcher.put(interests, [row.rule for row in active])
                self.automatic[interests.profiles] = np.isnan(interests.thresholds)
                self.owners[interests.profiles] = [row.owner for row in active]
                for row in active:
                    self.names[row.number], self.metadata[row.number] = row.name, row.metadata
                if not self.owner_names.keys() >= {row.owner for row in active}:
                    self.owner_names = owners.names(connection)
        self.changes = counters.changes

    def _make_room(self, size: int) -> None:
        if size > len(self.names):
            more = size + size // 8 - len(self.names)
            self.names += [""] * more
            self.metadata += [None] * more
            self.owners = np.pad(self.owners, (0, more))
            self.automatic = np.pad(self.automatic, (0, more))
