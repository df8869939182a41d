"""Prints the alerts of a publish as they commit. A second run would not print them again."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from filter_service.cli.alerts import ALERT_COLUMNS
from filter_service.cli.output import Listing

if TYPE_CHECKING:
    from filter_service.core import FilterService
    from filter_service.model import Alert, Document

_MAX_UNPRINTED_BATCHES = 4


class Printer:
    def __init__(self) -> None:
        self.documents = self.alerts = 0
        self._listing = Listing(ALERT_COLUMNS)
        self._recent: deque[list[Document]] = deque(maxlen=_MAX_UNPRINTED_BATCHES)
        self._last = 0

    def track(self, batch: list["Document"]) -> list["Document"]:
        self.documents += len(batch)
        self._recent.append(batch)
        return batch

    def write(self, alerts: list["Alert"]) -> None:
        self.alerts += self._listing.write(alerts)
        self._last = alerts[-1].id if alerts else self._last

    @contextmanager
    def following(self, service: "FilterService") -> Iterator[None]:
        """On an interrupt, print the alerts that were committed but not yet shown."""
        self._last = service.last_alert_id()
        try:
            yield
        except (KeyboardInterrupt, SystemExit):
            ids = {document.id for batch in self._recent for document in batch}
            stored = service.alerts(owner=None, after=self._last, imported=False)
            self._listing.write(alert for alert in stored if alert.document_id in ids)
            raise
