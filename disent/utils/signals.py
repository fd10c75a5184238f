"""Ctrl-C and SIGTERM as a request to stop at the next safe moment, and passing that request to other processes."""

import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class StopSignal:
    """`number` is the first signal that arrived, or 0. A second Ctrl-C ends the process at once."""

    def __init__(self, on_signal: Callable[[], None] = lambda: None) -> None:
        self.number, self._on_signal = 0, on_signal
        self._before: dict[int, Any] = {}

    def listen(self) -> None:
        if threading.current_thread() is threading.main_thread():
            for number in _SIGNALS:
                self._before.setdefault(number, signal.signal(number, self._note))

    def _note(self, number: int, _: Any) -> None:
        self.number = self.number or number
        if number == signal.SIGINT:  # but a notebook's kernel must live
            signal.signal(signal.SIGINT, signal.default_int_handler if "ipykernel" in sys.modules else signal.SIG_DFL)
        self._on_signal()

    def __enter__(self) -> Self:
        self.listen()
        return self

    def __exit__(self, *_: Any) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)


class Lease:
    """A lock that other processes watch, to learn that their work is no longer wanted.

    It ends on request or with its holder, however that dies. Unlike a signal or a pipe, that holds on Windows too.
    """

    def __enter__(self) -> Self:
        self._folder = tempfile.TemporaryDirectory(prefix="disent-", ignore_cleanup_errors=True)
        self.path = str(Path(self._folder.name, "lease"))
        self._lock = FileLock(self.path)
        self._lock.acquire()
        return self

    def end(self) -> None:
        self._lock.release()

    def __exit__(self, *_: Any) -> None:
        self.end()
        self._folder.cleanup()


def has_ended(lease: str) -> bool:
    try:
        with FileLock(lease, timeout=0):
            return True
    except Timeout:
        return False


def stop_with(lease: str) -> None:
    """Have this process get a SIGTERM when the lease ends."""

    def watch() -> None:
        while not has_ended(lease):
            time.sleep(0.1)
        signal.raise_signal(signal.SIGTERM)  # on Windows, os.kill would end the process without calling its handler

    threading.Thread(target=watch, daemon=True).start()
