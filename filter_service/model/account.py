"""Users, their tokens, and who a request comes from."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Role = Literal["reader", "publisher", "admin"]
"""All keep profiles. A publisher also writes to the shared stream; an admin also manages users."""

Scope = Literal["full", "publish"]
"""A token does all that its user may, or only publishes."""


@dataclass(frozen=True, slots=True)
class Account:
    name: str
    role: Role
    created: datetime


@dataclass(frozen=True, slots=True)
class Token:
    id: int
    user: str
    name: str
    scope: Scope
    created: datetime
    secret: str | None = None
    """Known only at the moment the token is made."""


@dataclass(frozen=True, slots=True)
class Caller:
    name: str
    role: Role
    scope: Scope
    credential: int
    """The token or session that was shown."""

    @property
    def is_admin(self) -> bool:
        return self.role == "admin" and self.scope == "full"

    @property
    def may_publish(self) -> bool:
        return self.role != "reader"
