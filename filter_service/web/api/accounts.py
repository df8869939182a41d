"""Users, their quotas and their tokens."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request
from pydantic import BaseModel, ConfigDict

from filter_service.model.account import Account, Caller, Quota, Quotas, Role, Scope, Token
from filter_service.web.access import Admin, AllAccounts, AnyCaller, User, base_url

router = APIRouter(prefix="/v1", tags=["accounts"])

Other = Annotated[str | None, Query(description="Another user's, for administrators.")]


class RoleChange(BaseModel):
    model_config = ConfigDict(extra="forbid")
    role: Role


class NewUser(RoleChange):
    name: str
    role: Role = "reader"


class NewToken(BaseModel):
    model_config = ConfigDict(extra="forbid")
    name: str = ""
    scope: Scope = "full"
    user: str | None = None


@dataclass
class Invitation:
    name: str
    link: str


@router.get("/me")
async def who_am_i(caller: AnyCaller) -> Caller:
    """The user, role and scope behind your token."""
    return caller


@router.get("/users")
def list_users(_: Admin, accounts: AllAccounts) -> dict[str, list[Account]]:
    """Every user. For administrators, like all of /v1/users."""
    return {"users": accounts.users()}


@router.post("/users", status_code=201)
def add_user(request: Request, new: NewUser, admin: Admin, accounts: AllAccounts) -> Invitation:
    """Add a user, and get a link that signs them in once."""
    return create_link(request, accounts.add_user(new.name, new.role).name, admin, accounts)


@router.patch("/users/{name}")
def set_role(name: str, change: RoleChange, _: Admin, accounts: AllAccounts) -> Account:
    """Change a user's role."""
    return accounts.set_role(name, change.role)


@router.delete("/users/{name}", status_code=204)
def remove_user(name: str, _: Admin, accounts: AllAccounts) -> None:
    """End a user's access, and erase all that they had."""
    accounts.remove_user(name)


@router.post("/users/{name}/links", status_code=201)
def create_link(request: Request, name: str, _: Admin, accounts: AllAccounts) -> Invitation:
    """A new link that signs the user in once."""
    return Invitation(name, accounts.create_link(name, base_url(request)))


@router.get("/quotas")
def list_quotas(caller: User, accounts: AllAccounts, user: Other = None) -> dict[str, list[Quota]]:
    """What you have of each kind, and your limit. A null limit is none."""
    return {"quotas": accounts.quotas(_acting_for(caller, user))}


@router.patch("/users/{name}/quotas")
def set_quotas(
    name: str, limits: Quotas, _: Admin, accounts: AllAccounts
) -> dict[str, list[Quota]]:
    """Change the limits that the body names."""
    return {"quotas": accounts.set_quotas(name, limits)}


@router.get("/tokens")
def list_tokens(caller: User, accounts: AllAccounts, user: Other = None) -> dict[str, list[Token]]:
    """Your valid tokens, without their secrets."""
    return {"tokens": accounts.tokens(_acting_for(caller, user))}


@router.post("/tokens", status_code=201)
def create_token(new: NewToken, caller: User, accounts: AllAccounts) -> Token:
    """Make a token. Its secret is shown this once. An administrator may name another `user`."""
    return accounts.create_token(_acting_for(caller, new.user), new.name, new.scope)


@router.delete("/tokens/{token_id}", status_code=204)
def revoke_token(token_id: int, caller: User, accounts: AllAccounts) -> None:
    """End a token, with its streams and sessions. An administrator may end anyone's."""
    accounts.revoke_token(token_id, None if caller.is_admin else caller.name)


def _acting_for(caller: Caller, user: str | None) -> str:
    if user not in (None, caller.name) and not caller.is_admin:
        raise HTTPException(403, "only an administrator can act for another user")
    return user or caller.name
