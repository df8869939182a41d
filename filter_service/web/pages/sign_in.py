"""Signing in and out in a browser."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from filter_service.accounts import SESSION_SECONDS
from filter_service.web.access import AllAccounts, Service, User, cookie_name, require_same_origin
from filter_service.web.rendering import FormText, redirect, render

router = APIRouter()

_SPENT = "This link has been used or has expired."


@router.get("/sign-in")
def sign_in_page(request: Request) -> Response:
    return render(request, "accounts/sign_in.html", next="/")


@router.post("/sign-in")
def sign_in_with_token(
    request: Request, accounts: AllAccounts, token: FormText = "", next: FormText = "/"
) -> Response:
    _refuse_other_sites(request)
    if session := accounts.sign_in(token.strip(), "token"):
        return _signed_in(request, session, next)
    error = "That token is unknown, revoked, or limited to publishing."
    return render(request, "accounts/sign_in.html", status=401, next=next, error=error)


@router.get("/sign-in/{secret}")
def open_link(request: Request, secret: str, service: Service, accounts: AllAccounts) -> Response:
    invited = accounts.identify(secret, "link")
    if invited is None:
        if request.state.caller:
            return redirect("/")
        return render(request, "accounts/sign_in.html", status=401, next="/", error=_SPENT)
    # Mail filters and chat previews open links unasked, so it takes a click to spend one. They
    # cannot reach loopback, where it is enough that no other site has sent the browser here.
    local = request.url.hostname in ("127.0.0.1", "::1", "localhost")
    proxied = service.settings.public_url or "x-forwarded-for" in request.headers
    asked = request.headers.get("sec-fetch-site", "none") == "none" and request.method == "GET"
    if local and not proxied and asked and "sec-purpose" not in request.headers:
        return use_link(request, secret, accounts)
    return render(request, "accounts/link.html", invited=invited)


@router.post("/sign-in/{secret}")
def use_link(request: Request, secret: str, accounts: AllAccounts) -> Response:
    _refuse_other_sites(request)
    if session := accounts.sign_in(secret, "link"):
        return _signed_in(request, session, "/")
    return render(request, "accounts/sign_in.html", status=401, next="/", error=_SPENT)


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
    response = redirect(path)
    # A proxy may end TLS without saying so, but the browser's Origin tells.
    secure = request.headers.get("origin", request.url.scheme).startswith("https")
    response.set_cookie(
        cookie_name(request), session, SESSION_SECONDS, secure=secure, httponly=True, samesite="lax"
    )
    return response
