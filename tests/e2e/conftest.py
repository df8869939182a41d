import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

from filter_service.cli import main

PROGRAM = str(Path(sys.executable).with_name("filter-service"))


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.split("\n") if line]

    def column(self, name):
        return [row[name] for row in self.rows]


@pytest.fixture
def workspace(tmp_path, monkeypatch, no_outside_settings):
    """An empty working folder, with the default database in it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FILTER_SERVICE_DB", str(tmp_path / "cli.db"))
    return tmp_path


@pytest.fixture
def run(workspace, capfd):
    """Runs a command in this process, which spares each the time to load, and checks its status."""

    def run(*arguments, status=0):
        capfd.readouterr()
        with (
            mock.patch.object(sys, "argv", ["filter-service", *map(str, arguments)]),
            mock.patch.dict(os.environ),
            pytest.raises(SystemExit) as ended,
        ):
            main()
        result = Result(ended.value.code, *capfd.readouterr())
        assert result.status == status, result.err
        return result

    return run


@pytest.fixture
def start(workspace):
    """Starts the installed program, with pipes unless told otherwise."""
    started = []

    def start(*arguments, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        started.append(subprocess.Popen([PROGRAM, *map(str, arguments)], **pipes | options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        for pipe in filter(None, (process.stdout, process.stderr)):
            pipe.close()
