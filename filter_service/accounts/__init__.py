"""Users, their roles, and the tokens, sessions and links that prove who they are."""

from filter_service.accounts.users import SESSION_SECONDS, Accounts

__all__ = ["SESSION_SECONDS", "Accounts"]
