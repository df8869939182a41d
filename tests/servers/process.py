"""What the servers have in common: a port, a cache, a log and a process to stop."""

import fcntl
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import platformdirs


class Missing(Exception):
    """A server cannot run on this machine. The message says what to install."""


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for one in sockets:
            one.bind(("127.0.0.1", 0))
        return [one.getsockname()[1] for one in sockets]


def wait_until(condition, what, seconds=120, interval=0.1):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(interval)
    return value


def fetched(name, command, advice):
    """A cache folder that `command(folder)` has filled, once for all checkouts."""
    # Root's home is closed to the user that PostgreSQL runs as.
    root = Path("/var/cache") if os.geteuid() == 0 else platformdirs.user_cache_path()
    cache = root / "filter-service-tests"
    cache.mkdir(parents=True, exist_ok=True)
    folder, done = cache / name, cache / f"{name}.done"
    with (cache / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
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
