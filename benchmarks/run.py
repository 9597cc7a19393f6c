"""Run every benchmark, one after another. `make benchmark` sets up the peers and calls this."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import matrix_rate


def main():
    print(f"This machine multiplies float32 matrices at {matrix_rate():.0f} GFLOP/s.")
    with TemporaryDirectory() as scratch:
        for script, *arguments in (
            ["interfaces.py"],
            ["reading.py"],
            *(["service.py", scratch, part] for part in ("week", "reads", "large")),
            ["inner_loops.py"],
            ["scale.py"],
            ["peers.py"],
            ["days_ahead.py", "metr-la", "--holidays", "US"],
        ):
            print(f"\n== {script}", *arguments[1:], flush=True)
            subprocess.run(
                [sys.executable, Path(__file__).with_name(script), *arguments], check=True
            )


if __name__ == "__main__":
    main()
