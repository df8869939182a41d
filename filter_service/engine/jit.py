"""Kernels: functions that Numba compiles. Any kernel may call any other."""

import logging
import pickle
import re
from collections.abc import Callable
from functools import cache, cached_property, update_wrapper
from importlib import import_module
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

from xxhash import xxh3_64_hexdigest

P = ParamSpec("P")
R = TypeVar("R")

_IMPORT = re.compile(r"^from (filter_service\.engine\S*) import", re.MULTILINE)


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first call, release the GIL, and cache the machine code where a folder allows."""
    return cast(Callable[P, R], update_wrapper(_Kernel(function), function))


class _Kernel:
    """Puts off importing Numba, which commands that only read or vote never need."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.py_func = function
        _kernels.append(self)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        try:
            return self.dispatcher(*arguments, **named)
        except (EOFError, pickle.UnpicklingError):  # from a cache file that a power cut damaged
            _clear_cache()
            return self.dispatcher(*arguments, **named)

    @cached_property
    def dispatcher(self) -> Any:
        # Numba caches by name and watches only a function's own file, although it compiles in the
        # kernels and constants of other files. So the name changes with those files.
        digest = _source_digest(self.py_func.__module__)
        self.py_func.__qualname__ = f"{self.py_func.__name__}_{digest}"
        try:
            return _njit("This happens only on first use.", cached=True)(self.py_func)
        except RuntimeError:  # a read-only install and no writable home
            advice = "Set NUMBA_CACHE_DIR to a writable folder, or it happens at every start."
            return _njit(advice, cached=False)(self.py_func)


_kernels: list[_Kernel] = []


def _clear_cache() -> None:
    """Of every kernel, since the damaged file may be that of any which the failed one calls."""
    for folder in {each.dispatcher.stats.cache_path for each in _kernels} - {None}:
        for index in Path(folder).glob("*.nbi"):
            index.unlink(missing_ok=True)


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
def _njit(advice: str, cached: bool) -> Any:
    from numba import njit
    from numba.core.compiler import Compiler
    from numba.extending import typeof_impl

    class AnnouncingCompiler(Compiler):  # type: ignore[misc]
        """Numba turns to it only for a kernel that is not in the cache."""

        def define_pipelines(self) -> Any:
            _announce(advice)
            return super().define_pipelines()

    # Where one kernel calls another, Numba is to see the dispatcher behind our wrapper.
    typeof_impl.register(_Kernel, lambda callee, context: typeof_impl(callee.dispatcher, context))
    return njit(nogil=True, error_model="numpy", cache=cached, pipeline_class=AnnouncingCompiler)


@cache
def _announce(advice: str) -> None:
    message = "Compiling the engine for this machine, which can take half a minute. %s"
    logging.getLogger(__name__).warning(message, advice)
