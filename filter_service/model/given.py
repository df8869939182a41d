"""What a program passes to `subscribe` and `publish`: one or many, as models or as plain dicts."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from filter_service.errors import InputError
from filter_service.model.dates import DateOrder
from filter_service.model.document import Document
from filter_service.model.paths import mapped
from filter_service.model.profile import Profile
from filter_service.model.values import kind, validated

Record = Mapping[str, Any]
Profiles = Profile | Record | Iterable[Profile | Record]
Documents = Document | Record | Iterable[Document | Record]
OnRefused = Callable[[Any, InputError], None]
"""Called with a profile or document, or with the dict that could not be read, and the cause."""

Model = TypeVar("Model", Profile, Document)


def is_one(given: object) -> bool:
    return isinstance(given, Profile | Document | Mapping | str | bytes)


def listed(given: Any) -> Iterable[Any]:
    return [given] if is_one(given) else given


def profiles_in(given: Profiles, refuse: OnRefused) -> Iterator[Profile]:
    return _each(given, Profile, lambda record: validated(Profile, record), refuse)


def documents_in(
    given: Documents, fields: Mapping[str, str], date_order: DateOrder | None, refuse: OnRefused
) -> Iterator[Document]:
    """`fields` and `date_order` are the settings of those names."""

    def read(record: Record) -> Document:
        return Document.from_record(mapped(dict(record), fields) if fields else record, date_order)

    return _each(given, Document, read, refuse)


class Refusals:
    """An `OnRefused` for a caller who gave none. A bad record never stops the others."""

    def __init__(self) -> None:
        self._refused: list[tuple[str, InputError]] = []

    def __call__(self, given: Any, error: InputError) -> None:
        self._refused.append((_id_of(given), error))

    def raise_any(self, given: object, outcome: str) -> None:
        """`outcome` says what became of the others."""
        if self._refused and is_one(given):
            raise self._refused[0][1]
        if self._refused:
            causes = "; ".join(f"{name}: {error}" for name, error in self._refused[:10])
            raise InputError(f"{outcome} and {len(self._refused)} refused: {causes}")


def _each(
    given: Any, model: type[Model], read: Callable[[Record], Model], refuse: OnRefused
) -> Iterator[Model]:
    for each in listed(given):
        try:
            if isinstance(each, model):
                found = each
            elif isinstance(each, Mapping):
                found = read(each)
            else:
                raise InputError(f"expected a {model.__name__} or a dict, found {kind(each)}")
        except InputError as error:
            refuse(each, error)
        else:
            yield found


def _id_of(given: Any) -> str:
    name = given.get("id") if isinstance(given, Mapping) else getattr(given, "id", None)
    return "one without an id" if name is None else f"{name!r:.200}"
