"""Rethread as a library. The names in `__all__` are its public interface; see docs/library.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..storage.errors import BusyError, RethreadError

if TYPE_CHECKING:
    from .library import (
        Appended,
        BlockingRethread,
        Budget,
        HitView,
        Provider,
        Rethread,
        SearchView,
        Settings,
        Thread,
        ThreadView,
        Window,
    )

__all__ = [
    "Appended",
    "BlockingRethread",
    "Budget",
    "BusyError",
    "HitView",
    "Provider",
    "Rethread",
    "RethreadError",
    "SearchView",
    "Settings",
    "Thread",
    "ThreadView",
    "Window",
]


def __getattr__(name: str) -> Any:
    # Hooks and short commands import this package's modules, and cannot afford pydantic.
    if name in __all__:
        return getattr(import_module(".library", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
