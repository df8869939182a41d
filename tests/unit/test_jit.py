"""The cache of compiled kernels."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
from filter_service.engine.jit import kernel

@kernel
def inner(n):
    return 2 * n

@kernel
def outer(n):
    return inner(n) + 1
"""


@pytest.mark.slow
def test_kernels_whose_cache_is_damaged_are_compiled_again(tmp_path):
    (tmp_path / "kernels.py").write_text(PROGRAM)

    def compiles():
        command = [sys.executable, "-c", "import kernels; print(kernels.outer(20))"]
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.stdout == "41\n", done.stderr
        return "Compiling" in done.stderr

    assert compiles()
    for path in tmp_path.rglob("*.nbc"):
        path.write_bytes(path.read_bytes()[:500])
    assert compiles()
    # The damage shows only while the caller is being compiled.
    next(tmp_path.rglob("*outer*.nbi")).unlink()
    next(tmp_path.rglob("*inner*.nbi")).write_bytes(b"")
    assert compiles()
    assert not compiles()
