"""E-mail addresses, the headers that every mail has, and handing a mail to the SMTP server."""

import asyncio
import email.policy
import re
from contextlib import suppress
from datetime import datetime
from email.message import EmailMessage
from email.utils import format_datetime, formataddr, parseaddr

import aiosmtplib

from filter_service.delivery.links import is_this_machine
from filter_service.delivery.message import SendError
from filter_service.errors import InputError
from filter_service.hosts import ascii_host
from filter_service.outgoing import cause_of, tls_context
from filter_service.settings import Settings

NO_SERVER = "e-mail is not set up: the operator must set FILTER_SERVICE_SMTP_HOST"

_POLICY = email.policy.SMTP.clone(cte_type="7bit", refold_source="none")
_ATOM = r"[\w!#$&'*+/=?^`{|}~-]+"
_ADDRESS = re.compile(rf"{_ATOM}(\.{_ATOM})*@[\w-]+(\.[\w-]+)*")

_STATUS = re.compile(r"\b[45]\.\d{1,3}\.\d{1,3}\b")
_FINAL_STATUS = re.compile(r"5\.1\.([1236]|10)|5\.2\.[123]|5\.3\.4|5\.6\.\d+")
"""RFC 3463: no such recipient; their mailbox takes nothing; the message's size; its content."""
_FINAL_WORDS = re.compile(
    r"(no such|unknown) (user|recipient|mailbox)|(user|mailbox) (unknown|not found|full)", re.I
)


def ascii_address(address: str) -> str:
    """Return the address with its domain as DNS knows it, or raise InputError."""
    name, _, domain = address.rpartition("@")
    converted = f"{name}@{ascii_host(domain)}"
    if len(converted) > 254 or "=?" in converted or not _ADDRESS.fullmatch(converted):
        raise InputError("give one e-mail address, as in name@example.org")
    return converted


def new_mail(
    settings: Settings, address: str, subject: str, message_id: str, date: datetime
) -> EmailMessage:
    """Start a mail, which has no content yet."""
    name, sender = _sender(settings)
    recipient = ascii_address(address)
    mail = EmailMessage(_POLICY.clone(utf8=not recipient.isascii()))
    # A title that looks like an encoded word would be decoded, line breaks and all.
    mail["Subject"] = subject.replace("=?", "= ?")
    mail["From"] = formataddr((name, sender))
    mail["To"] = recipient
    mail["Date"] = format_datetime(date)
    mail["Message-ID"] = f"<{message_id}@{sender.rpartition('@')[2]}>"
    mail["Auto-Submitted"] = "auto-generated"
    return mail


async def send(settings: Settings, address: str, mail: bytes) -> None:
    if not settings.smtp_host:
        raise SendError(NO_SERVER)
    recipient, security = ascii_address(address), _security(settings)
    smtp = aiosmtplib.SMTP(
        hostname=ascii_host(settings.smtp_host),
        port=settings.smtp_port,
        username=settings.smtp_username,
        password=settings.smtp_password.get_secret_value() if settings.smtp_password else None,
        use_tls=security == "tls",
        start_tls=security == "starttls",
        tls_context=None if security == "none" else tls_context("smtp"),
        timeout=None,
    )
    options = [] if recipient.isascii() else ["SMTPUTF8"]
    # Giving up on a slow server that then accepts the message would send it twice.
    timeout = 3 * settings.delivery_timeout_seconds
    try:
        async with asyncio.timeout(timeout):
            await smtp.connect()
            await smtp.sendmail(_sender(settings)[1], recipient, mail, mail_options=options)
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
    cause = f"the mail server answered {error.code} {error.message}"
    return SendError(cause, final=_is_final(error))


def _is_final(reply: aiosmtplib.SMTPResponseException) -> bool:
    """Whether a reply blames the recipient or the message for good.

    Servers also answer 5xx for a daily cap, a missing login or a refusal to relay. Those are the
    operator's to mend and the message can wait, so a reply that is in doubt is not final.
    """
    after_sender = isinstance(reply, aiosmtplib.SMTPRecipientRefused | aiosmtplib.SMTPDataError)
    if reply.code < 500 or not after_sender:
        return False
    if status := _STATUS.search(reply.message):
        return bool(_FINAL_STATUS.fullmatch(status[0]))
    return reply.code == 552 or bool(_FINAL_WORDS.search(reply.message))


def _security(settings: Settings) -> str:
    if settings.smtp_security != "auto":
        return settings.smtp_security
    if settings.smtp_port == 465:
        return "tls"
    return "none" if is_this_machine(settings.smtp_host or "") else "starttls"


def _sender(settings: Settings) -> tuple[str, str]:
    """Return the sender's name and address."""
    if settings.smtp_from:
        name, address = parseaddr(settings.smtp_from)
    else:
        login = settings.smtp_username or ""
        name, address = "filter-service", login if _ADDRESS.fullmatch(login) else "alerts@localhost"
    local, _, domain = address.rpartition("@")
    return name, f"{local}@{ascii_host(domain)}"
