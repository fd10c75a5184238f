"""Ctrl-C and SIGTERM as a request to stop at the next safe moment."""

import signal
import sys
import threading
from collections.abc import Callable
from typing import Any, Self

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
