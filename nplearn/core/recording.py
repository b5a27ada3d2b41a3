"""Record the warnings of a task, while other threads may be running tasks too.

``warnings.catch_warnings`` changes the whole process, and on leaving puts back what it found. Two
threads that use it at once record each other's warnings, and can leave warnings switched off for
good. So the first task to start makes the change, and the last to end undoes it.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

_RECORD: ContextVar[list[Warning] | None] = ContextVar("record", default=None)


class _WhileRecording(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return _RECORD.get() is not None


class _AnyRecordedWarning(Warning, metaclass=_WhileRecording):
    """A filter on this category matches every warning in a task, and none in another thread."""


def _record_or_show(show: Any, message: Warning, *where: Any) -> None:
    if (record := _RECORD.get()) is None:
        show(message, *where)
    else:
        record.append(message)


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class _ProcessSettings:
    """What tasks need of the whole process, held for as long as any of them is running."""

    def __init__(self) -> None:
        self._lock, self._users, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._undo.enter_context(warnings.catch_warnings())
                # Sums split over threads round differently, and small ones are slower too.
                self._undo.enter_context(_thread_pools().limit(limits=1))
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


TASK_SETTINGS = _ProcessSettings()


@contextmanager
def recorded_warnings() -> Iterator[list[Warning]]:
    """A list that gathers this thread's warnings, in place of their being shown or raised."""
    record: list[Warning] = []
    with TASK_SETTINGS:
        # These are renewed for each task, since the last one may have changed them.
        warnings.simplefilter("always", _AnyRecordedWarning)
        if getattr(warnings.showwarning, "func", None) is not _record_or_show:
            warnings.showwarning = partial(_record_or_show, warnings.showwarning)
        token = _RECORD.set(record)
        try:
            yield record
        finally:
            _RECORD.reset(token)
