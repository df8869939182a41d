"""A real server on a free loopback port, in a thread of the test's own process."""

import json
import threading
import time
from contextlib import ExitStack, contextmanager

import httpx

from filter_service.web.app import create_app
from filter_service.web.server import Server, listen


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


def under_way(server, user):
    """How many of the user's requests run or wait for their turn."""
    share = server.app.state.shares._shares.get(user)
    return share.requests if share else 0


class Running:
    def __init__(self, service, app, url, resources):
        self.service, self.app, self.url = service, app, url
        self.port = service.settings.port
        self.accounts = app.state.accounts
        self._resources = resources

    def token(self, user="admin", *, role="reader", scope="full"):
        """A new token. The user is added, with `role`, if there is none of that name."""
        return self.accounts.create_token(self._ensure(user, role), scope=scope).secret

    def link(self, user="admin", *, role="reader"):
        """Opening this in a browser signs in and leads to /."""
        return self.accounts.create_link(self._ensure(user, role), self.url)

    def client(self, user="admin", **token):
        """An API client for the user, or for None one without a token."""
        return self.client_with(user and self.token(user, **token))

    def client_with(self, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        client = httpx.Client(
            base_url=self.url, headers=headers, timeout=120, trust_env=False, verify=False
        )
        return self._resources.enter_context(client)

    def browser(self, user="admin", *, role="reader"):
        """A client with a session cookie, and the headers that our own pages cause."""
        client = self.client(None)
        client.get(self.link(user, role=role))
        client.headers.update({"Origin": self.url, "Accept": "text/html"})
        return client

    def _ensure(self, user, role):
        if all(account.name != user for account in self.accounts.users()):
            self.accounts.add_user(user, role)
        return user


@contextmanager
def running(service, tasks=(), loop="auto"):
    """Nothing polls feeds or sends notifications unless its task is given."""
    with listen("127.0.0.1", 0) as listener:
        service.settings.port = listener.getsockname()[1]
        app = create_app(service, tasks)
        server = Server(app)
        server.config.loop = loop
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            eventually(lambda: server.started)
            with ExitStack() as resources:
                yield Running(service, app, f"http://127.0.0.1:{service.settings.port}", resources)
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def listening(client, headers=None, **params):
    """The alerts of an event stream that is known to be open, as an iterator."""
    with client.stream("GET", "/v1/alerts/stream", params=params, headers=headers) as response:
        assert response.status_code == 200
        lines = response.iter_lines()
        next(lines)
        yield (json.loads(line[6:]) for line in lines if line.startswith("data: "))
