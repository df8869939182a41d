"""The pages for one's own tokens and, for administrators, for users."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from filter_service.accounts import Accounts
from filter_service.errors import InputError
from filter_service.model.account import Role, Scope
from filter_service.web.access import Admin, AllAccounts, User, base_url
from filter_service.web.rendering import FormText, redirect, render

router = APIRouter()

FormRole = Annotated[Role, Form()]


@router.get("/account")
def account_page(request: Request, user: User, accounts: AllAccounts) -> Response:
    return _account(request, accounts, user.name)


@router.post("/account/tokens")
def create_token(
    request: Request,
    user: User,
    accounts: AllAccounts,
    name: FormText = "",
    scope: Annotated[Scope, Form()] = "full",
) -> Response:
    try:
        made = accounts.create_token(user.name, name, scope)
    except InputError as error:
        return _account(request, accounts, user.name, status=422, error=error)
    return _account(request, accounts, user.name, made=made)


@router.post("/account/tokens/{token_id}/revoke")
def revoke_token(token_id: int, user: User, accounts: AllAccounts) -> Response:
    accounts.revoke_token(token_id, user.name)
    return redirect("/account")


@router.post("/account/link")
def link_for_another_device(request: Request, user: User, accounts: AllAccounts) -> Response:
    link = accounts.create_link(user.name, base_url(request))
    return _account(request, accounts, user.name, link=link)


@router.get("/users")
def users_page(request: Request, _: Admin, accounts: AllAccounts) -> Response:
    return _users(request, accounts)


@router.post("/users")
def add_user(
    request: Request,
    admin: Admin,
    accounts: AllAccounts,
    name: FormText = "",
    role: FormRole = "reader",
) -> Response:
    try:
        added = accounts.add_user(name, role)
    except InputError as error:
        return _users(request, accounts, status=422, error=error, typed=name)
    return link_for_user(request, added.name, admin, accounts)


@router.post("/users/{name}/link")
def link_for_user(request: Request, name: str, _: Admin, accounts: AllAccounts) -> Response:
    link = accounts.create_link(name, base_url(request))
    return _users(request, accounts, link=link, invited=name)


@router.post("/users/{name}/role")
def set_role(name: str, _: Admin, accounts: AllAccounts, role: FormRole) -> Response:
    accounts.set_role(name, role)
    return redirect("/users")


@router.get("/users/{name}/remove")
def confirm_removal(request: Request, name: str, _: Admin) -> Response:
    return render(request, "accounts/remove.html", name=name)


@router.post("/users/{name}/remove")
def remove_user(name: str, _: Admin, accounts: AllAccounts) -> Response:
    accounts.remove_user(name)
    return redirect("/users")


def _account(request: Request, accounts: Accounts, name: str, **context: Any) -> Response:
    return render(request, "accounts/account.html", tokens=accounts.tokens(name), **context)


def _users(request: Request, accounts: Accounts, **context: Any) -> Response:
    return render(request, "accounts/users.html", users=accounts.users(), **context)
