"""E-mail over SMTP, in HTML and text."""

import asyncio
import email.policy
import re
import ssl
from contextlib import suppress
from email.message import EmailMessage
from email.utils import format_datetime, parseaddr
from functools import cache
from zoneinfo import ZoneInfo

import aiosmtplib

from filter_service.delivery.links import is_this_machine
from filter_service.delivery.message import IN_FULL, TEST_TEXT, Message, SendError
from filter_service.delivery.rendering import templates
from filter_service.delivery.schedule import describe
from filter_service.errors import InputError
from filter_service.inbox.excerpts import one_line
from filter_service.outgoing import cause_of
from filter_service.settings import Settings

NO_SERVER = "e-mail is not set up: the operator must set FILTER_SERVICE_SMTP_HOST"

_POLICY = email.policy.SMTP.clone(cte_type="7bit", refold_source="none")
_ATOM = r"[\w!#$&'*+/=?^`{|}~-]+"
_ADDRESS = re.compile(rf"{_ATOM}(\.{_ATOM})*@[\w-]+(\.[\w-]+)*")


def check(address: str) -> None:
    if len(address) > 254 or "=?" in address or not _ADDRESS.fullmatch(address):
        raise InputError("give one e-mail address, as in name@example.org")
    try:
        _with_ascii_domain(address)
    except UnicodeError:
        raise InputError("the part of the address after the @ is not a domain name") from None


def build(message: Message, settings: Settings) -> bytes:
    delivery, definition = message.delivery, message.destination.definition
    sender, recipient = _sender(settings), _with_ascii_domain(definition.address)
    zone = ZoneInfo(definition.timezone)
    context = {
        "message": message,
        "links": message.links,
        "subject": one_line(message.subject, 150),
        "in_full": {story.alert.id for story in message.stories[:IN_FULL]},
        "schedule": describe(definition),
        "date": delivery.created.astimezone(zone),
        "test_text": TEST_TEXT,
    }
    mail = EmailMessage(_POLICY)
    mail.set_content(templates.get_template("mail.txt").render(context))
    mail.add_alternative(templates.get_template("mail.html").render(context), subtype="html")
    # A title that looks like an encoded word would be decoded, line breaks and all.
    mail["Subject"] = str(context["subject"]).replace("=?", "= ?")
    mail["From"] = sender
    mail["To"] = recipient
    mail["Date"] = format_datetime(delivery.created.astimezone(zone))
    mail["Message-ID"] = f"<{delivery.message_id}@{parseaddr(sender)[1].rpartition('@')[2]}>"
    mail["Auto-Submitted"] = "auto-generated"
    if delivery.purpose != "confirmation":
        # Raw, since folding at 78 columns would turn the link into encoded words.
        mail.set_raw("List-Unsubscribe", f"<{message.links.to('unsubscribe')}>")
        mail["List-Unsubscribe-Post"] = "List-Unsubscribe=One-Click"
    return mail.as_bytes(policy=_POLICY.clone(utf8=not recipient.isascii()))


async def send(message: Message, settings: Settings) -> None:
    if not settings.smtp_host:
        raise SendError(NO_SERVER)
    mail = await asyncio.to_thread(build, message, settings)
    recipient = _with_ascii_domain(message.destination.definition.address)
    options = [] if recipient.isascii() else ["SMTPUTF8"]
    security = _security(settings)
    smtp = aiosmtplib.SMTP(
        hostname=settings.smtp_host,
        port=settings.smtp_port,
        username=settings.smtp_username,
        password=settings.smtp_password.get_secret_value() if settings.smtp_password else None,
        use_tls=security == "tls",
        start_tls=security == "starttls",
        tls_context=None if security == "none" else _tls_context(),
        timeout=None,
    )
    # Giving up on a slow server that then accepts the message would send it twice.
    timeout = 3 * settings.delivery_timeout_seconds
    try:
        async with asyncio.timeout(timeout):
            await smtp.connect()
            await smtp.sendmail(
                parseaddr(_sender(settings))[1], recipient, mail, mail_options=options
            )
        with suppress(aiosmtplib.SMTPException, OSError):
            await smtp.quit(timeout=1)
    except TimeoutError as error:
        raise SendError(f"the mail server did not finish within {timeout:g} seconds") from error
    except (aiosmtplib.SMTPException, OSError) as error:
        raise _refusal(error) from error
    finally:
        smtp.close()


def _refusal(error: Exception) -> SendError:
    if isinstance(error, aiosmtplib.SMTPRecipientsRefused):
        error = error.recipients[0]
    if not isinstance(error, aiosmtplib.SMTPResponseException):
        return SendError(f"cannot use the mail server: {cause_of(error)}")
    # A refused login or sender is the operator's to mend, and the message can wait for that.
    about_message = isinstance(error, aiosmtplib.SMTPRecipientRefused | aiosmtplib.SMTPDataError)
    cause = f"the mail server answered {error.code} {error.message}"
    return SendError(cause, final=about_message and error.code >= 500)


def _security(settings: Settings) -> str:
    if settings.smtp_security != "auto":
        return settings.smtp_security
    if settings.smtp_port == 465:
        return "tls"
    return "none" if is_this_machine(settings.smtp_host or "") else "starttls"


def _sender(settings: Settings) -> str:
    if settings.smtp_from:
        return settings.smtp_from
    login = settings.smtp_username or ""
    return f"filter-service <{login if _ADDRESS.fullmatch(login) else 'alerts@localhost'}>"


def _with_ascii_domain(address: str) -> str:
    name, _, domain = address.rpartition("@")
    return f"{name}@{domain.encode('idna').decode()}"


@cache
def _tls_context() -> ssl.SSLContext:
    return ssl.create_default_context()
