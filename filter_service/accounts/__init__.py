"""Users, their roles and quotas, and the credentials that prove who they are."""

from filter_service.accounts.overruns import run
from filter_service.accounts.users import SESSION_SECONDS, Accounts

__all__ = ["SESSION_SECONDS", "Accounts", "run"]
