"""A real server process, and readings in the form that it takes."""

import os
import subprocess
import sys
from contextlib import contextmanager

import httpx
import numpy as np

from roadcast.live.replay import slot_rows


@contextmanager
def running(*arguments):
    """A client of `roadcast ARGUMENTS`, with the process as `.process`. It ends by SIGKILL."""
    command = [sys.executable, "-m", "roadcast", *map(str, arguments), "--port", "0"]
    environment = {"OMP_NUM_THREADS": "1"} | os.environ
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            said = []
            for line in process.stderr:
                said.append(line)
                if line.startswith("Serving"):
                    break
            assert said[-1].startswith("Serving"), "".join(said)
            with httpx.Client(base_url=said[-1].split()[-1], trust_env=False, timeout=60) as client:
                client.process = process
                yield client
        finally:
            process.kill()


def rows_of(network, start=None, stop=None):
    """The readings of slots `start` to `stop`: by default all, or else the one at `start`."""
    if start is not None:
        network = network.between(start, stop or start + 1)
    ids = np.array(network.ids, object)
    return [
        row
        for time, values in zip(network.times, network.readings, strict=True)
        for row in slot_rows(ids, time.isoformat(), values)
    ]
