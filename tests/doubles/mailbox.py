"""A real SMTP server on the loopback address that keeps what it is sent."""

import email
import email.policy

from aiosmtpd.controller import Controller
from selectolax.lexbor import LexborHTMLParser

from tests.servers.process import reserve_port


class Mail:
    def __init__(self, envelope):
        self.raw = envelope.content
        self.sender = envelope.mail_from
        self.recipients = envelope.rcpt_tos
        self.message = email.message_from_bytes(self.raw, policy=email.policy.default)
        self.subject = str(self.message["subject"])
        self.text = self.message.get_body(("plain",)).get_content()
        html = self.message.get_body(("html",))
        self.html = html.get_content() if html else ""

    def links(self, label):
        """The targets of the links whose text contains the label."""
        anchors = LexborHTMLParser(self.html).css("a")
        return [anchor.attributes["href"] for anchor in anchors if label in anchor.text()]

    def token(self, label):
        """The last part of the first such link."""
        return self.links(label)[0].rpartition("/")[2]


class Mailbox:
    """Set `reply` to refuse messages, or `recipient_reply`. Options go to aiosmtpd's controller."""

    def __init__(self, **options):
        self._reservation, port = reserve_port()
        self.mails = []
        self.refused = []
        self.reply = self.recipient_reply = "250 OK"
        self.on_mail = lambda mail: None
        self.settings = {
            "smtp_host": "127.0.0.1",
            "smtp_port": port,
            "smtp_from": "Alerts <alerts@example.org>",
        }
        self._controller = Controller(self, "127.0.0.1", port, ready_timeout=60, **options)

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()
        self._reservation.close()

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return self.recipient_reply

    async def handle_DATA(self, server, session, envelope):
        mail = Mail(envelope)
        (self.mails if self.reply.startswith("2") else self.refused).append(mail)
        self.on_mail(mail)
        return self.reply
