"""The laser example's time and peak memory, with an empty compile cache and then a warm one."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "laser.py"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"NUMBA_CACHE_DIR": folder}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        for cache in ("empty", "warm"):
            began = time.perf_counter()
            child = subprocess.Popen(
                [sys.executable, EXAMPLE], cwd=folder, env=environment, **quiet
            )
            _, status, usage = os.wait4(child.pid, 0)
            if status:
                sys.exit(f"{EXAMPLE} failed. Run it alone to see why.")
            seconds = time.perf_counter() - began
            print(f"{cache} cache: {seconds:.1f} s, peak {usage.ru_maxrss * 1024 / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
