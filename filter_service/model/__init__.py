"""What users hand in and get back."""

from filter_service.model.alert import ADMIN, Alert, Vote
from filter_service.model.document import Document
from filter_service.model.profile import Profile

__all__ = ["ADMIN", "Alert", "Document", "Profile", "Vote"]
