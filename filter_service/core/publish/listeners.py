"""Callbacks for new alerts. They run outside the publisher's lock, in commit order."""

import logging
import threading
from collections import deque
from collections.abc import Callable

from filter_service.model import Alert

Listener = Callable[[list[Alert]], None]

log = logging.getLogger(__name__)


class Listeners(list[Listener]):
    """A listener may fail, or publish, without harm to the publish that called it."""

    def __init__(self) -> None:
        self.waiting: deque[list[Alert]] = deque()
        """Each commit's alerts, added under the publisher's lock."""
        self._lock = threading.RLock()
        self._calling = False

    def call(self) -> None:
        with self._lock:
            if self._calling:  # a listener has published; its alerts wait their turn
                return
            self._calling = True
            try:
                while self.waiting:
                    self._call_each(self.waiting.popleft())
            finally:
                self._calling = False

    def _call_each(self, alerts: list[Alert]) -> None:
        for listener in self:
            try:
                listener(alerts)
            except Exception:
                log.exception("a listener failed; its alerts are stored, from id %d", alerts[0].id)
