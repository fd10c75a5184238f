"""The process of one run in a sweep: `disent train resume=FOLDER`, which stops when its worker is gone."""

import os
import signal
import sys
import threading

from disent.cli import main


def _stop_with_worker() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns once the worker's end of the pipe is closed, however it died
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_worker, daemon=True).start()
    raise SystemExit(main(["train", f"resume={sys.argv[1]}"]))
