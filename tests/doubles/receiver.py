"""A real HTTP server on the loopback address that records what it is sent."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Received:
    method: str
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Receiver(ThreadingHTTPServer):
    """Answers with `status`, or with `answer(request)`, which gives (status, headers, body).

    A body that is not bytes is an iterable of chunks, sent until it ends or the client leaves.
    """

    request_queue_size = 128

    def __init__(self, host="127.0.0.1", tls=None):
        super().__init__((host, 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.host = f"{host}:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        self.status = 200
        self.answer = lambda request: (self.status, {}, b"{}")
        self.requests = []
        self.accepted = []
        """The requests that were answered with success."""
        self.connections = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def verify_request(self, *_):
        self.connections += 1
        return True


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            super().handle()

    def respond(self):
        length = int(self.headers.get("content-length", 0))
        if len(sent := self.rfile.read(length)) < length:
            raise ConnectionError("the sender left in mid-request")
        names = {name.lower(): value for name, value in self.headers.items()}
        request = Received(self.command, self.path, names, sent)
        self.server.requests.append(request)
        status, headers, body = self.server.answer(request)
        if 200 <= status < 300:
            self.server.accepted.append(request)
        whole = isinstance(body, bytes)
        framing = {"content-length": str(len(body))} if whole else {"connection": "close"}
        self.send_response(status)
        for name, value in (framing | headers).items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in [body] if whole else body:
            self.wfile.write(chunk)

    do_GET = do_POST = do_PUT = respond

    def log_message(self, *_):
        pass
