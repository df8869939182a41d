"""Group commit: publishes that arrive while one is being written share the next transaction."""

import asyncio
from collections import defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from prometheus_client import Counter

from filter_service.core import FilterService
from filter_service.errors import InputError, StoreError
from filter_service.model import Alert, Document

GROUP_SIZE = 2000
"""Requests join a group up to this many documents. A larger request goes alone."""

DOCUMENTS = Counter("filter_service_http_documents", "Documents accepted over HTTP")
ALERTS = Counter("filter_service_http_alerts", "Alerts that those documents raised")
GROUPS = Counter("filter_service_http_publish_groups", "Groups of requests published together")


@dataclass(slots=True)
class Outcome:
    alerts: list[Alert] = field(default_factory=list)
    refused: dict[int, InputError] = field(default_factory=dict)
    """By the document's position in its request."""


@dataclass(slots=True)
class _Request:
    documents: list[Document]
    history: bool
    done: asyncio.Future[Outcome]


class GroupCommit:
    def __init__(self, service: FilterService) -> None:
        self._service = service
        self._waiting: deque[_Request] = deque()
        self._thread = ThreadPoolExecutor(1, "publish")

    async def publish(self, documents: list[Document], *, history: bool = False) -> Outcome:
        """Publish the documents, and return their alerts once these are durable."""
        request = _Request(documents, history, asyncio.get_running_loop().create_future())
        self._waiting.append(request)
        # One job for each request. A job takes all that wait, so the next ones may find none.
        self._thread.submit(self._commit_group)
        return await request.done

    def close(self) -> None:
        self._thread.shutdown()

    def _commit_group(self) -> None:
        if not self._waiting:
            return
        group = [self._waiting.popleft()]
        size = len(group[0].documents)
        while self._waiting and self._waiting[0].history == group[0].history:
            size += len(self._waiting[0].documents)
            if size > GROUP_SIZE:
                break
            group.append(self._waiting.popleft())
        outcomes = self._publish(group)
        group[0].done.get_loop().call_soon_threadsafe(_answer, group, outcomes)

    def _publish(self, group: list[_Request]) -> list[Outcome | Exception]:
        documents = [document for request in group for document in request.documents]
        errors: dict[int, InputError] = {}
        try:
            alerts = self._service.publish(
                documents,
                history=group[0].history,
                on_refused=lambda document, error: errors.update({id(document): error}),
            )
        except Exception as error:
            if len(group) == 1 or isinstance(error, StoreError):
                return [error] * len(group)
            # One request is at fault. Publishing again is harmless, and spares the others.
            return [self._publish([request])[0] for request in group]
        DOCUMENTS.inc(len(documents) - len(errors))
        ALERTS.inc(len(alerts))
        GROUPS.inc()
        if len(group) == 1 and not errors:
            return [Outcome(alerts)]
        raised = defaultdict(list)
        for alert in alerts:
            raised[alert.document_id].append(alert)
        return [
            Outcome(
                [alert for document in request.documents for alert in raised.pop(document.id, ())],
                {at: errors[id(d)] for at, d in enumerate(request.documents) if id(d) in errors},
            )
            for request in group
        ]


def _answer(group: list[_Request], outcomes: list[Outcome | Exception]) -> None:
    for request, outcome in zip(group, outcomes, strict=True):
        if request.done.cancelled():
            continue
        if isinstance(outcome, Exception):
            request.done.set_exception(outcome)
        else:
            request.done.set_result(outcome)
