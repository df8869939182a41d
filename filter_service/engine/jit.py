"""Kernels: functions that Numba compiles. Any kernel may call any other.

Loading Numba takes half a second, and compiling takes far longer. So a process runs its kernels
as Python (`interpreted`), with the same results, until that would cost more than it saves.
"""

import inspect
import logging
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, update_wrapper
from importlib import import_module
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

from xxhash import xxh3_64_hexdigest

from filter_service.engine import interpreted
from filter_service.preemption import preemption_point

P = ParamSpec("P")
R = TypeVar("R")

STEPS_BEFORE_LOADING = 200_000
"""A process interprets so many operations, for about 0.1 s, before it loads cached machine code."""
STEPS_BEFORE_COMPILING = 5_000_000
"""And so many more if nothing is cached."""
RUNS_BEFORE_COMPILING = 8
"""After so many processes have needed those, compiling would have cost no more."""

_IMPORT = re.compile(r"^from (filter_service\.engine\S*) import", re.MULTILINE)


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Once compiled, it releases the GIL. Its machine code is cached where a folder allows."""
    return cast(Callable[P, R], update_wrapper(_Kernel(function), function))


def stop_interpreting() -> None:
    """From now on, each kernel is loaded or compiled at its first call."""
    interpreted.budget.steps = _process.reserve = 0


def compile_ahead(rehearsal: Callable[[], None]) -> None:
    """Load or compile the kernels that a small piece of work calls, and stop interpreting.

    While they compile, other threads go on interpreting, and preemption can end the wait.
    """
    if _has_cache():
        stop_interpreting()
    calls: set[_Call] = set()
    _process.calls = calls
    try:
        rehearsal()
        for each, types in list(calls):
            preemption_point()
            _mending_cache(each.dispatcher.compile, types)
    except BaseException:
        _forget_compiling()
        raise
    finally:
        _process.calls = None
    stop_interpreting()


_Call = tuple["_Kernel", tuple[Any, ...]]
"""A kernel, and Numba's types of its arguments."""


class _Process:
    reserve = STEPS_BEFORE_COMPILING
    calls: set[_Call] | None = None
    """Those interpreted during `compile_ahead`."""


_process = _Process()
interpreted.budget.steps = STEPS_BEFORE_LOADING
_kernels: list["_Kernel"] = []


class _Kernel:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.py_func = function
        _kernels.append(self)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        if named:
            arguments = inspect.signature(self.py_func).bind(*arguments, **named).args
        while _may_interpret():
            if (calls := _process.calls) is not None:
                calls.add((self, tuple(map(import_module("numba").typeof, arguments))))
            with suppress(interpreted.OutOfStepsError):
                return interpreted.run(self.translated, *arguments)
        return _mending_cache(self.dispatcher, *arguments)

    @cached_property
    def translated(self) -> Callable[..., Any]:
        names, used = self.py_func.__globals__, self.py_func.__code__.co_names
        callees = {n: names[n].translated for n in used if isinstance(names.get(n), _Kernel)}
        return interpreted.translate(self.py_func, callees)

    @cached_property
    def dispatcher(self) -> Any:
        # Numba caches by name and watches only a function's own file, although it compiles in the
        # kernels and constants of other files. So the name changes with those files.
        digest = _source_digest(self.py_func.__module__)
        self.py_func.__qualname__ = f"{self.py_func.__name__}_{digest}"
        return _njit()(self.py_func)


def _may_interpret() -> bool:
    if interpreted.budget.steps <= 0 and _process.reserve:
        if not _has_cache() and _count_run() <= RUNS_BEFORE_COMPILING:
            interpreted.budget.steps = _process.reserve
        _process.reserve = 0
    return interpreted.budget.steps > 0


def _count_run() -> int:
    """Add a byte for this process to a file beside the marker, and give the file's length."""
    if marker := _marker():
        with suppress(OSError), marker.with_name(f"runs-until-{marker.name}").open("ab") as tally:
            tally.write(b".")
            return tally.tell()
    return 0


def _mending_cache(call: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return call(*arguments)
    except (EOFError, pickle.UnpicklingError):  # from a cache file that a power cut damaged
        # The file may be that of any kernel which the failed one calls.
        for folder in {each.dispatcher.stats.cache_path for each in _kernels} - {None}:
            for index in Path(folder).glob("*.nbi"):
                index.unlink(missing_ok=True)
        _forget_compiling()
        return call(*arguments)


@cache
def _source_digest(module: str) -> str:
    """Of a module, and of the engine's modules that it imports, directly or not."""
    modules = [module]
    for each in modules:
        modules += (name for name in _IMPORT.findall(_source(each)) if name not in modules)
    return xxh3_64_hexdigest("".join(map(_source, modules)).encode())


@cache
def _source(module: str) -> str:
    return Path(str(import_module(module).__file__)).read_text("utf-8")


@cache
def _njit() -> Any:
    from numba import njit
    from numba.core.compiler import Compiler
    from numba.extending import typeof_impl

    class AnnouncingCompiler(Compiler):  # type: ignore[misc]
        """Numba turns to it only for a kernel that is not in the cache."""

        def define_pipelines(self) -> Any:
            if not _has_cache():
                _announce()
            return super().define_pipelines()

    # Where one kernel calls another, Numba is to see the dispatcher behind our wrapper.
    typeof_impl.register(_Kernel, lambda callee, context: typeof_impl(callee.dispatcher, context))
    if not _has_cache() and (marker := _marker()):
        with suppress(OSError):
            marker.touch()
    cached = _marker() is not None
    return njit(nogil=True, error_model="numpy", cache=cached, pipeline_class=AnnouncingCompiler)


@cache
def _marker() -> Path | None:
    """A file in the cache, which says that this installation has turned to machine code before."""
    import numba

    try:
        folder = numba.njit(cache=True)(stop_interpreting).stats.cache_path
    except RuntimeError:  # a read-only install and no writable home
        return None
    installed = Path(__file__).stat().st_mtime_ns
    return Path(folder, f"compiled-{sys.implementation.cache_tag}-{numba.__version__}-{installed}")


@cache
def _has_cache() -> bool:
    """As the process first found it."""
    return (marker := _marker()) is not None and marker.exists()


@cache
def _announce() -> None:
    advice = "Set NUMBA_CACHE_DIR to a writable folder, or it happens at every start."
    if _marker():
        advice = "Later runs use the result."
    message = "Compiling the engine for this machine, which can take half a minute. %s"
    logging.getLogger(__name__).warning(message, advice)


def _forget_compiling() -> None:
    if marker := _marker():
        marker.unlink(missing_ok=True)
    _has_cache.cache_clear()
