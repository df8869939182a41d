"""Users, their roles and quotas, and the credentials that prove who they are."""

from filter_service.accounts.overruns import run
from filter_service.accounts.users import Accounts

__all__ = ["Accounts", "run"]
