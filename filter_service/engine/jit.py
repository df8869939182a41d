"""The one way that kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, update_wrapper
from typing import Any, ParamSpec, TypeVar, cast

P = ParamSpec("P")
R = TypeVar("R")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first call, release the GIL, and keep the machine code where a folder allows.

    Numba's cache watches only a kernel's own file, so a kernel calls no kernel of another file.
    """
    return cast(Callable[P, R], update_wrapper(_Kernel(function), function))


class _Kernel:
    """Puts off importing Numba, which commands that only read or vote never need."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.py_func = function

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self._compiled(*arguments, **named)

    @property
    def _numba_type_(self) -> Any:
        """What Numba asks for when one kernel calls another."""
        return self._compiled._numba_type_

    @cached_property
    def _compiled(self) -> Any:
        import numba

        compiled = numba.njit(nogil=True, error_model="numpy")(self.py_func)
        with suppress(RuntimeError):  # a read-only install and no writable home
            compiled.enable_caching()
        return compiled
