"""The one way that kernels are compiled."""

import logging
from collections.abc import Callable
from functools import cache, cached_property, update_wrapper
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
        try:
            compiled.enable_caching()
            _announce("This happens only on first use.")
        except RuntimeError:  # a read-only install and no writable home
            _announce("Set NUMBA_CACHE_DIR to a writable folder, or it happens at every start.")
        return compiled


@cache
def _announce(advice: str) -> None:
    """Say why the caller waits, once, and only if a kernel is not found ready made."""
    from numba.core import event

    class Notice(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, _: object) -> None:
            if not self.said:
                self.said = True
                message = "Compiling the engine for this machine, which can take half a minute. %s"
                logging.getLogger(__name__).warning(message, advice)

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Notice())
