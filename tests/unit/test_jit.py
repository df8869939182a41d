"""When kernels are compiled, and their cache."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

PROGRAM = """
import sys
import numpy as np
from filter_service.engine import interpreted, jit
from filter_service.engine.jit import kernel
from filter_service.preemption import scheduler

interpreted.budget.steps, jit._process.reserve = 1000, 50_000

@kernel
def inner(n):
    return 2 * n

@kernel
def outer(numbers):
    total = 1
    for at in range(len(numbers)):
        numbers[at] = inner(numbers[at])
        total += numbers[at]
    return total

@kernel
def other(n):
    return n

def work(size):
    numbers = np.ones(size, np.int64)
    assert outer(numbers) == 2 * size + 1
    assert (numbers == 2).all()  # each was doubled once, wherever interpreting ended

def state():
    print("compiled" if "dispatcher" in vars(outer) else "interpreted")
"""
SMALL, MEDIUM, LARGE = 20, 2000, 10**6


@pytest.fixture
def run(tmp_path):
    (tmp_path / "kernels.py").write_text(PROGRAM)

    def run(code):
        """How `outer` ran in the end, and whether compiling was announced."""
        command = [sys.executable, "-c", f"from kernels import *\n{code}\nstate()"]
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip(), done.stderr.count("Compiling")

    return run


def test_work_is_compiled_once_that_pays_and_is_announced_once(run):
    assert run(f"work({MEDIUM})") == ("interpreted", 0)
    assert run(f"work({LARGE})") == ("compiled", 1)
    assert run(f"work({MEDIUM}); other(1)") == ("compiled", 0)
    assert run(f"work({SMALL}); assert 'numba' not in sys.modules") == ("interpreted", 0)
    assert run(f"for _ in range(100): work({SMALL})") == ("compiled", 0)


def test_work_that_keeps_coming_is_compiled_in_the_end(run):
    code = f"jit.RUNS_BEFORE_COMPILING = 1; work({MEDIUM})"
    assert [run(code), run(code)] == [("interpreted", 0), ("compiled", 1)]


def test_a_full_cache_is_noticed_although_its_marker_was_lost(run, tmp_path):
    run(f"work({LARGE})")
    next(tmp_path.rglob("compiled-*")).unlink()
    assert run(f"work({LARGE})") == run(f"work({MEDIUM})") == ("compiled", 0)


def test_without_a_folder_for_the_cache_only_large_work_compiles_and_says_so(run):
    nowhere = "import os; os.environ['NUMBA_CACHE_LOCATOR_CLASSES'] = 'IPythonCacheLocator'"
    for _ in range(2):
        assert run(f"{nowhere}; work({LARGE})") == ("compiled", 1)
    assert run(f"{nowhere}; work({MEDIUM})") == ("interpreted", 0)


def test_everyday_work_on_a_few_documents_needs_no_numba(tmp_path):
    code = """
import sys
from filter_service import FilterService
from filter_service.core.rehearsal import rehearse
rehearse(FilterService.open(":memory:"))
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_compiling_ahead_can_be_ended_and_begun_again(run):
    ahead = f"jit.compile_ahead(lambda: (other(1), work({SMALL})))"
    ended = f"scheduler.set(iter([0]).__next__)\ntry: {ahead}\nexcept StopIteration: pass"
    assert run(ended)[1] == 1  # one of the two kernels is compiled
    assert run(ahead) == ("compiled", 1)
    assert run(ahead) == ("compiled", 0)


def test_kernels_whose_cache_is_damaged_are_compiled_again(run, tmp_path):
    def compiles():
        return run(f"work({LARGE})")[1]

    assert compiles()
    for path in tmp_path.rglob("*.nbc"):
        path.write_bytes(path.read_bytes()[:500])
    assert compiles()
    # The damage shows only while the caller is being compiled.
    next(tmp_path.rglob("*outer*.nbi")).unlink()
    next(tmp_path.rglob("*inner*.nbi")).write_bytes(b"")
    assert compiles()
    assert not compiles()
