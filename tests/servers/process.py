"""What the servers have in common: a port, a cache, a log and a process to stop."""

import fcntl
import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import platformdirs
import pytest

_reserved = []


class Missing(Exception):
    """A server cannot run on this machine. The message says what to install."""


def skip_unless_ci(reason):
    """For something that the machine lacks. In CI a skip would pass unnoticed, so it fails."""
    if os.environ.get("CI", "").lower() in ("true", "1"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def reserve_port():
    """A socket and its port, which no other test is given until the socket is closed.

    It does not listen, so on Linux a server with SO_REUSEADDR can still bind the port.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = holder.getsockname()[1]
    if sys.platform != "linux":
        holder.close()
    return holder, port


def free_ports(count):
    """Ports that stay reserved for the whole run, also while their server restarts."""
    _reserved.extend(reserve_port() for _ in range(count))
    return [port for _, port in _reserved[-count:]]


def wait_until(condition, what, seconds=120, interval=0.1):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(interval)
    return value


@contextmanager
def locked_cache(name):
    """The cache folder of all checkouts, while no other process installs `name`."""
    # Root's home is closed to the user that PostgreSQL runs as.
    root = Path("/var/cache") if os.geteuid() == 0 else platformdirs.user_cache_path()
    cache = root / "filter-service-tests"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield cache


def from_conda_forge(name, advice, *packages):
    client = next(filter(shutil.which, ["micromamba", "mamba", "conda"]), "micromamba")
    create = [client, "create", "--yes", "--override-channels", "--channel", "conda-forge"]
    return fetched(name, lambda to: [*create, "--prefix", to, *(packages or [name])], advice)


def fetched(name, command, advice):
    """A cache folder that `command(folder)` has filled, once for all checkouts."""
    with locked_cache(name) as cache:
        folder, done = cache / name, cache / f"{name}.done"
        if not (done.exists() and folder.exists()):
            shutil.rmtree(folder, ignore_errors=True)
            arguments = command(folder)
            if not shutil.which(arguments[0]):
                raise Missing(advice)
            result = subprocess.run(arguments, capture_output=True, text=True, cwd=cache)
            if result.returncode:
                raise Missing(f"{advice}\n{result.stdout[-1000:]}{result.stderr[-1000:]}")
            done.touch()
    return folder


class Server:
    """A server in a scratch folder, running inside `with`. It can be stopped and started again."""

    stop_signal = signal.SIGKILL

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix=f"filter-{type(self).__name__.lower()}-"))
        self.log = self.folder / "server.log"
        self.process = None

    def unprivileged(self):
        """Arguments for `Popen`, for a server that refuses to run as root."""
        if os.geteuid() != 0:
            return {"cwd": self.folder}
        nobody = pwd.getpwnam("nobody")
        user, group = nobody.pw_uid, nobody.pw_gid
        os.chown(self.folder, user, group)
        return {"cwd": self.folder, "user": user, "group": group, "extra_groups": []}

    def __enter__(self):
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        with self.log.open("ab") as log:
            self.process = self.spawn(stdin=subprocess.DEVNULL, stdout=log, stderr=log)

        def ready():
            if self.process.poll() is not None:
                raise RuntimeError(f"the server stopped:\n{self.log.read_text()[-3000:]}")
            return self.answers()

        wait_until(ready, type(self).__name__, seconds=300)

    def stop(self):
        """Stop as a crash would: the next start has to recover."""
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait()
            self.process = None
