"""Run the benchmarks, most important first. `make benchmark` sets up the peers and calls this.

    python benchmarks/run.py [PART ...] [--fresh]

Each part's output is kept in benchmarks/.results. A part that has finished is shown again instead
of being run, whatever has changed since, unless --fresh is given.
"""

import argparse
import shutil
import subprocess
import sys
import time
from pathlib import Path

from timing import matrix_rate

RESULTS = Path(__file__).with_name(".results")
PARTS = {
    "peers": ["peers.py", "--keep", RESULTS / "peers", "-o", RESULTS / "peers.html"],
    "interfaces": ["interfaces.py"],
    **{
        f"service-{part}": ["service.py", RESULTS / "service", part]
        for part in ("week", "reads", "large", "waits")
    },
    "inner-loops": ["inner_loops.py"],
    "days-ahead": ["days_ahead.py", "metr-la", "--holidays", "US", "--pairs", "100"],
    "reading": ["reading.py"],
    **{f"scale-{sensors}": ["scale.py", str(sensors)] for sensors in (100, 1000, 10_000)},
}


def run(script, *arguments):
    """The lines that a script prints, as they come, between the machine's rate and the time."""
    yield f"{time.strftime('%Y-%m-%d %H:%M')}; float32 matrices at {matrix_rate():.0f} GFLOP/s\n"
    line = [sys.executable, "-u", Path(__file__).with_name(script), *arguments]
    began = time.perf_counter()
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        yield from process.stdout
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, script)
    yield f"Took {time.perf_counter() - began:.0f} s.\n"


def forget(part):
    """Its output, and the models or peers that its script keeps."""
    (RESULTS / f"{part}.txt").unlink(missing_ok=True)
    shutil.rmtree(RESULTS / Path(PARTS[part][0]).stem, ignore_errors=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--fresh", action="store_true")
    arguments = parser.parse_args()
    parts, failed = arguments.parts or list(PARTS), []
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}; choose from {', '.join(PARTS)}")
    RESULTS.mkdir(exist_ok=True)
    if arguments.fresh:
        for part in parts:
            forget(part)
    for part in parts:
        kept, unfinished = RESULTS / f"{part}.txt", RESULTS / f"{part}.unfinished"
        if kept.exists():
            print(f"\n== {part}, from an earlier run\n{kept.read_text()}", end="", flush=True)
            continue
        print(f"\n== {part}", flush=True)
        try:
            with unfinished.open("w", buffering=1) as output:
                for line in run(*PARTS[part]):
                    print(line, end="", flush=True)
                    output.write(line)
            unfinished.replace(kept)
        except subprocess.CalledProcessError:  # the other parts are still worth having
            failed.append(part)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
