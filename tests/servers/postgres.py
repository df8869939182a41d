"""PostgreSQL: the machine's own, or else conda-forge's."""

import itertools
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.servers.process import Server, free_ports, from_conda_forge

ADVICE = (
    "PostgreSQL 15 or later is needed: install it (apt install postgresql, brew install "
    "postgresql), or install micromamba and it will be fetched from conda-forge"
)


def programs():
    """The folder that holds initdb, postgres and pg_dump."""
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    if debian := sorted(Path("/usr/lib/postgresql").glob("[1-9][0-9]/bin/initdb")):
        return debian[-1].parent
    return from_conda_forge("postgresql", ADVICE) / "bin"


class Postgres(Server):
    """With `durable` it keeps PostgreSQL's own defaults; without, it never waits for the disk."""

    stop_signal = signal.SIGQUIT

    def __init__(self, *, durable=False):
        self.programs = programs()
        super().__init__()
        [self.port] = free_ports(1)
        self.durable = durable
        self._numbers = itertools.count(1)
        self._run_as = self.unprivileged()

    def url(self, database):
        return f"postgresql://filter@127.0.0.1:{self.port}/{database}"

    @contextmanager
    def database(self, template="template1", options=""):
        """The URL of a new database: empty, or a clone of the one at the URL `template`."""
        name = f"test_{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template.rpartition('/')[2]} {options}")
        try:
            yield self.url(name)
        finally:
            self.execute(f"DROP DATABASE {name} WITH (FORCE)")

    def prepare(self):
        # Text sorts as in English, like most installations and unlike SQLite.
        locale = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US"]
        command = [self.programs / "initdb", "data", "--username=filter", "--auth=trust", *locale]
        subprocess.run([*command, "--no-sync"], check=True, capture_output=True, **self._run_as)

    def spawn(self, **streams):
        settings = [f"port={self.port}", "listen_addresses=127.0.0.1"]
        settings += [f"unix_socket_directories={self.folder}"]
        if not self.durable:
            settings += ["fsync=off", "full_page_writes=off"]
        command = [self.programs / "postgres", "-D", "data", *(f"--{one}" for one in settings)]
        return subprocess.Popen(command, **streams, **self._run_as)

    def answers(self):
        try:
            self.execute("SELECT 1")
        except psycopg.OperationalError:
            return False
        return True

    def execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)
