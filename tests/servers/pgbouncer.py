"""PgBouncer in transaction mode."""

import subprocess

import psycopg

from tests.servers.debian import program
from tests.servers.process import Server, free_ports


class PgBouncer(Server):
    """Its few sessions take turns, so that a client's next transaction gets another."""

    def __init__(self, postgres):
        self._program, self._variables = program("pgbouncer")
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
        command = [self._program, "pgbouncer.ini"]
        return subprocess.Popen(command, env=self._variables, **streams, **self.unprivileged())

    def answers(self):
        try:
            psycopg.connect(self.url(self._postgres.url("postgres"))).close()
        except psycopg.OperationalError:
            return False
        return True
