"""The process of one run in a sweep: `disent train resume=FOLDER`, which stops when its worker releases a lock.

Its arguments are the folder and the lock, or only the sweep's lock for a server that forks such processes.
"""

import signal
import sys

from disent.cli import main
from disent.training.launch.processes import serve
from disent.training.launch.stopping import stop_with

if __name__ == "__main__":
    folder, lock = sys.argv[1:] if len(sys.argv) == 3 else serve(sys.argv[1])
    stop_with(lock)
    if sys.platform != "win32":  # Slurm may send its warnings to all of a job's processes, but they are for the worker
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    raise SystemExit(main(["train", f"resume={folder}"]))
