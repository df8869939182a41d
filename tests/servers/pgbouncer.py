"""PgBouncer in transaction mode: the machine's own, or else unpacked from Debian's package."""

import os
import shutil
import subprocess

import psycopg

from tests.servers.process import Server, fetched, free_ports

ADVICE = "PgBouncer is needed: install it (apt install pgbouncer, brew install pgbouncer)"

# Installing the package would start a service.
UNPACK = """
    mkdir -p "$1/partial" && cd "$1" || exit
    apt-get update
    apt-get install --yes --download-only --reinstall --no-install-recommends \
        -o Debug::NoLocking=1 -o Dir::Cache::Archives="$1" pgbouncer || exit
    for package in *.deb; do dpkg-deb --extract "$package" .; done
"""


def program():
    """Its path, and the variables that it needs."""
    if own := shutil.which("pgbouncer"):
        return own, {}
    root = fetched("pgbouncer", lambda to: ["sh", "-c", UNPACK, "sh", to], ADVICE)
    libraries = ":".join(map(str, root.glob("usr/lib/*-linux-*")))
    return root / "usr/sbin/pgbouncer", {"LD_LIBRARY_PATH": libraries}


class PgBouncer(Server):
    """Its few sessions take turns, so that a client's next transaction gets another."""

    def __init__(self, postgres):
        self._program, self._variables = program()
        super().__init__()
        self._postgres = postgres
        [self.port] = free_ports(1)

    def url(self, direct):
        return direct.replace(f":{self._postgres.port}/", f":{self.port}/")

    def prepare(self):
        (self.folder / "users").write_text('"filter" ""\n')
        lines = [
            *("[databases]", f"* = host=127.0.0.1 port={self._postgres.port}", "[pgbouncer]"),
            *("listen_addr = 127.0.0.1", f"listen_port = {self.port}", "unix_socket_dir ="),
            *("auth_type = trust", "auth_file = users", "pool_mode = transaction"),
            *("default_pool_size = 5", "server_round_robin = 1"),
        ]
        (self.folder / "pgbouncer.ini").write_text("\n".join([*lines, ""]))

    def spawn(self, **streams):
        command, variables = [self._program, "pgbouncer.ini"], os.environ | self._variables
        return subprocess.Popen(command, env=variables, **streams, **self.unprivileged())

    def answers(self):
        try:
            psycopg.connect(self.url(self._postgres.url("postgres"))).close()
        except psycopg.OperationalError:
            return False
        return True
