"""Export and import of a user's profiles, votes and alerts, with the documents that they name.

An export is a run of records, each with a `type`: a heading, the profiles, each document followed
by its alerts and votes, and an end mark. An import only adds, so it can be run again.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pydantic import BaseModel, ValidationError

from filter_service.errors import InputError
from filter_service.model import ADMIN, Document, Profile
from filter_service.model.transfer import FORMAT, FormerProfile, SavedAlert, SavedVersion, SavedVote
from filter_service.model.values import causes
from filter_service.service.facade import FilterService
from filter_service.store import documents, profiles, transfer
from filter_service.store.counters import in_order, read_counters

_BATCH_RECORDS = 5000
_BATCH_CHARACTERS = 16 * 2**20

Refuse = Callable[[str, InputError], None]


def export(service: FilterService, *, owner: str = ADMIN) -> Iterator[dict[str, Any]]:
    yield {"type": "export", "format": FORMAT}
    # One transaction, so that every alert and vote has its profile above it.
    with service.database.read() as connection:
        after = None
        while page := profiles.page(connection, owner, after, _BATCH_RECORDS, ()):
            yield from (_record("profile", profile) for profile in page)
            after = page[-1].id
        for former in transfer.former_profiles(connection, owner):
            yield _record("former_profile", former)
        for saved in transfer.saved_versions(connection, owner):
            # Nested, since a document may have a `type` of its own.
            yield {"type": "document", "document": saved.document.model_dump(mode="json")}
            yield from (_record("alert", alert) for alert in saved.alerts)
            yield from (_record("vote", vote) for vote in saved.votes)
    yield {"type": "end"}


def _record(kind: str, model: BaseModel) -> dict[str, Any]:
    return {"type": kind, **model.model_dump(mode="json")}


def import_(
    service: FilterService,
    records: Iterable[tuple[str, Any]],
    refuse: Refuse,
    *,
    owner: str = ADMIN,
) -> Counter[str]:
    """Each record comes after its place. Counts what was added: profile, alert and vote."""
    records = iter(records)
    place, record = next(records, ("", None))
    if not isinstance(record, dict) or record.get("type") != "export":
        raise InputError("this is not a file that `filter-service export` wrote")
    if record.get("format") != FORMAT:
        raise InputError(f"this release reads exports of format {FORMAT} only; upgrade it")
    batch = _Batch(service, owner, refuse)
    for place, record in records:
        try:
            batch.add(place, record)
        except ValidationError as error:
            refuse(place, InputError(causes(error)))
        except InputError as error:
            refuse(place, error)
    batch.store()
    if record != {"type": "end"}:
        refuse(place, InputError("the export is cut short after this record"))
    return batch.added


class _Batch:
    def __init__(self, service: FilterService, owner: str, refuse: Refuse) -> None:
        self._service, self._owner, self._refuse = service, owner, refuse
        self.added: Counter[str] = Counter()
        self._clear()

    def _clear(self) -> None:
        self._profiles: dict[str, tuple[str, Profile, bool]] = {}
        self._versions: list[SavedVersion] = []
        self._mentions: dict[tuple[str, str], str] = {}
        self._records = self._characters = 0

    def add(self, place: str, record: object) -> None:
        fields = dict(record) if isinstance(record, dict) else {}
        kind = fields.pop("type", None)
        full = self._records >= _BATCH_RECORDS or self._characters >= _BATCH_CHARACTERS
        if full and kind not in ("alert", "vote"):
            self.store()
        self._records += 1
        if kind == "profile":
            profile = Profile.model_validate(fields)
            self._profiles[profile.id] = place, profile, False
        elif kind == "former_profile":
            former = FormerProfile.model_validate(fields)
            stand_in = Profile(id=former.id, rule="former", paused=True, metadata=former.metadata)
            self._profiles[stand_in.id] = place, stand_in, True
        elif kind == "document" and isinstance(fields.get("document"), dict):
            document = Document.from_record(fields["document"])
            self._versions.append(SavedVersion(document))
            self._characters += len(document.to_json())
        elif kind == "alert":
            alert = SavedAlert.model_validate(fields)
            self._version_of(place, kind, alert).alerts.append(alert)
        elif kind == "vote":
            vote = SavedVote.model_validate(fields)
            self._version_of(place, kind, vote).votes.append(vote)
        elif kind not in ("export", "end"):
            raise InputError("not a record of an export")

    def _version_of(self, place: str, kind: str, mention: SavedAlert | SavedVote) -> SavedVersion:
        if not self._versions or self._versions[-1].document.id != mention.document_id:
            raise InputError(f"the document {mention.document_id!r} does not stand above it")
        self._mentions.setdefault((kind, mention.profile_id), place)
        return self._versions[-1]

    def store(self) -> None:
        self._store_profiles()
        if self._versions:
            self._store_versions()
        self._clear()

    def _store_profiles(self) -> None:
        service, owner, given = self._service, self._owner, self._profiles
        with service.database.read() as connection:
            subscribed = profiles.numbers(connection, owner, given)
            known = profiles.numbers(connection, owner, given, unsubscribed=True)
        new, former = [], []
        for name, (place, profile, is_former) in given.items():
            if is_former:
                former += [] if name in known else [profile]
            elif name not in subscribed:
                new.append(profile)
            elif service.profile(name, owner=owner) != profile:
                self._refuse(
                    place, InputError(f"{name!r} has another definition here, which stays")
                )
        self.added["profile"] += service.subscribe(
            new, owner=owner, on_refused=lambda bad, error: self._refuse(given[bad.id][0], error)
        )
        service.subscribe(former, owner=owner)
        service.unsubscribe([profile.id for profile in former], owner=owner)

    def _store_versions(self) -> None:
        service, owner = self._service, self._owner
        with service.database.read() as connection:
            before = read_counters(connection).documents
            stored = documents.versions(connection, (one.document.id for one in self._versions))
        withdrawn = {name for name, versions in stored.items() if versions[-1].withdrawn}
        batch = [saved for saved in self._versions if saved.document.id not in withdrawn]
        service.publish([saved.document for saved in batch], history=True)

        with in_order(service.database) as (connection, counters):
            names = {name for _, name in self._mentions}
            numbers = profiles.numbers(connection, owner, names, unsubscribed=True)
            having = {"alert": numbers, "vote": profiles.numbers(connection, owner, names)}
            for saved in batch:
                saved.alerts = [one for one in saved.alerts if one.profile_id in having["alert"]]
                saved.votes = [one for one in saved.votes if one.profile_id in having["vote"]]
            alerts, votes = transfer.restore(connection, counters, owner, batch, numbers, before)
        self.added.update(alert=alerts, vote=votes)
        for (kind, name), place in self._mentions.items():
            if name not in having[kind]:
                self._refuse(place, InputError(f"no profile {name!r}, so its {kind}s are left out"))
