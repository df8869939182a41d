"""Signing in and out in a browser."""

from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Form, Request, Response

from filter_service.web.access import (
    AllAccounts,
    Service,
    User,
    cookie_name,
    is_loopback,
    require_same_origin,
)
from filter_service.web.rendering import FormText, redirect, render
from filter_service.web.sessions import set_cookie

router = APIRouter()


@router.get("/sign-in")
def sign_in_page(request: Request, mailed: bool = False) -> Response:
    return render(request, "accounts/sign_in.html", next="/", mailed=mailed)


@router.post("/sign-in")
def sign_in_with_token(
    request: Request, accounts: AllAccounts, token: FormText = "", next: FormText = "/"
) -> Response:
    _refuse_other_sites(request)
    if session := accounts.sign_in(token.strip(), "token"):
        return _signed_in(request, session, next)
    error = "That token is unknown, revoked, or limited to publishing."
    return render(request, "accounts/sign_in.html", status=401, next=next, error=error)


@router.post("/sign-in-by-mail")
def ask_for_link(
    request: Request, accounts: AllAccounts, afterwards: BackgroundTasks, address: FormText = ""
) -> Response:
    """The answer is the same, and as quick, whether or not anyone has this address."""
    _refuse_other_sites(request)
    afterwards.add_task(accounts.mail_link, address.strip())
    return redirect("/sign-in?mailed=true")


@router.get("/sign-in/{secret}")
def open_link(request: Request, secret: str, service: Service, accounts: AllAccounts) -> Response:
    invited, present = accounts.identify(secret, "link"), request.state.caller
    if invited is None:
        return _spent(request)
    # Mail filters and chat previews open links unasked, so it takes a click to spend one. They
    # cannot reach loopback, where it is enough that no other site has sent the browser here.
    proxied = service.settings.public_url or "x-forwarded-for" in request.headers
    asked = request.headers.get("sec-fetch-site", "none") == "none" and request.method == "GET"
    asked = asked and "sec-purpose" not in request.headers
    other = present if present and present.name != invited.name else None
    if is_loopback(request) and asked and not proxied and not other:
        return use_link(request, secret, accounts)
    return render(request, "accounts/link.html", invited=invited, other=other)


@router.post("/sign-in/{secret}")
def use_link(request: Request, secret: str, accounts: AllAccounts) -> Response:
    _refuse_other_sites(request)
    session = accounts.sign_in(secret, "link")
    return _signed_in(request, session, "/") if session else _spent(request)


@router.post("/sign-out")
def sign_out(
    request: Request, user: User, accounts: AllAccounts, everywhere: Annotated[bool, Form()] = False
) -> Response:
    if everywhere:
        accounts.sign_out_everywhere(user.name)
    accounts.sign_out(request.cookies.get(cookie_name(request), ""))
    response = redirect("/sign-in")
    response.delete_cookie(cookie_name(request))
    return response


def _refuse_other_sites(request: Request) -> None:
    """Prevent login CSRF: another site could sign its visitors in to an account that it reads."""
    if "origin" in request.headers:
        require_same_origin(request)


def _signed_in(request: Request, session: str, path: str) -> Response:
    set_cookie(request, response := redirect(path), session)
    return response


def _spent(request: Request) -> Response:
    """Whoever is signed in has most likely just used it."""
    if request.state.caller:
        return redirect("/")
    error = "This link has been used or has expired."
    return render(request, "accounts/sign_in.html", status=401, next="/", error=error)
