"""Telling other processes to stop. Unlike a signal or a pipe, a file lock does that on Windows too."""

import signal
import tempfile
import threading
import time
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout


class KeepAlive:
    """A lock that other processes watch: they work while it is held. It goes with its holder, however that dies."""

    def __enter__(self) -> Self:
        self._folder = tempfile.TemporaryDirectory(prefix="disent-", ignore_cleanup_errors=True)
        self.path = str(Path(self._folder.name, "keep-alive"))
        self._lock = FileLock(self.path)
        self._lock.acquire()
        return self

    def release(self) -> None:
        self._lock.release()

    def __exit__(self, *_: Any) -> None:
        self.release()
        self._folder.cleanup()


def is_released(path: str) -> bool:
    if not Path(path).parent.exists():  # FileLock would make it again
        return True
    try:
        with FileLock(path, timeout=0):
            return True
    except Timeout:
        return False


def stop_with(path: str) -> None:
    """Have this process get a SIGTERM when the lock is released."""

    def watch() -> None:
        while not is_released(path):
            time.sleep(0.1)
        signal.raise_signal(signal.SIGTERM)  # on Windows, os.kill would end the process without calling its handler

    threading.Thread(target=watch, daemon=True).start()
