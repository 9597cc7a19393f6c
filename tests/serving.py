"""A real server process, and readings in the form that it takes."""

import os
import subprocess
import sys
import threading
from contextlib import contextmanager

import httpx
import numpy as np

from roadcast.live import server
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


@contextmanager
def in_this_process(service, token=None, listener=None):
    """A client of a service that a thread serves over loopback."""
    with listener or server.listen("127.0.0.1", 0, token) as listener:
        http = server.http_server(server.create_app(service, token))
        thread = threading.Thread(target=http.run, args=[[listener]])
        thread.start()
        try:
            with httpx.Client(
                base_url=server.address(listener), trust_env=False, timeout=60
            ) as client:
                yield client
        finally:
            http.should_exit = True
            thread.join()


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
