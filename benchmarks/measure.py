"""Time a command in a fresh process."""

import os
import subprocess
import sys
import time


def measure_command(*arguments):
    """Return the seconds and the peak gigabytes of `python ARGUMENTS`."""
    # A child's peak counts its parent's memory at the fork, so a small intermediate process starts it.
    process = subprocess.run(
        [sys.executable, __file__, *map(str, arguments)], capture_output=True, text=True, check=True
    )
    return tuple(map(float, process.stdout.split()))


if __name__ == "__main__":
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL).pid, 0)
    print(time.perf_counter() - started, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6))
    sys.exit(status != 0)
