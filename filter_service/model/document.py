"""A document, as it is published and stored."""

from datetime import datetime
from typing import Self

import orjson
import xxhash
from pydantic import BaseModel, ConfigDict, model_validator


class Document(BaseModel):
    """Fields beyond the named ones are kept, in `model_extra`."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    id: str = ""
    title: str | None = None
    text: str | None = None
    html: str | None = None
    url: str | None = None
    source: str | None = None
    authors: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    language: str | None = None
    published: datetime | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.title or self.text or self.html):
            raise ValueError("a document needs a title, text or html")
        if not self.id:
            content = orjson.dumps([self.title, self.text, self.html, self.url])
            self.id = xxhash.xxh3_128_hexdigest(content)
        return self

    def to_json(self) -> bytes:
        """The stored form: equal documents give equal bytes, whatever their fields' order."""
        named = {name: value for name, value in self.__dict__.items() if value}
        return orjson.dumps(named | (self.model_extra or {}), option=orjson.OPT_SORT_KEYS)

    @classmethod
    def from_json(cls, stored: bytes) -> Self:
        return cls.model_validate_json(stored)
