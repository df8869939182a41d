"""Alerts and votes."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

ADMIN = "admin"
"""The owner that Python and the command line act as."""

Order = Literal["oldest", "newest", "score"]
VoteName = Literal["up", "down", "undo"]
VOTES: dict[VoteName, bool | None] = {"up": True, "down": False, "undo": None}


# A publish builds alerts by the million, and the garbage collector would spend a third of its time
# on them. A Struct can stay out of its sight, and still be a dataclass to `asdict` and orjson.
@dataclass(init=False, repr=False, eq=False, match_args=False)
class Alert(Struct, gc=False):
    id: int
    owner: str
    profile_id: str
    document_id: str
    score: float
    """The cosine between the document and the profile's Rocchio vector."""
    confidence: float | None
    """The estimated chance of an up vote; None unless the threshold is automatic."""
    title: str | None
    url: str | None
    source: str | None
    published: datetime | None
    created: datetime
    metadata: dict[str, Any]
    duplicate_of: str | None
    """The id of a near-identical document that this profile was already alerted to."""


@dataclass(slots=True)
class Vote:
    profile_id: str
    document_id: str
    relevant: bool
    created: datetime
