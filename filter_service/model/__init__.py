"""What users hand in and get back."""

from filter_service.model.alert import ADMIN, Alert, Vote
from filter_service.model.document import Document
from filter_service.model.insight import Clause, Explanation, Hit, Preview, Term
from filter_service.model.profile import Profile
from filter_service.model.topic import Topic

__all__ = [
    "ADMIN",
    "Alert",
    "Clause",
    "Document",
    "Explanation",
    "Hit",
    "Preview",
    "Profile",
    "Term",
    "Topic",
    "Vote",
]
