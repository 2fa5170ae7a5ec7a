import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

LOG = Path.home() / "seen.jsonl"


def pytest_configure(config):
    """Starts the listener before the tests import their clients, some of which read the variables at once."""
    if "LISTENER" not in os.environ or has_route_out():
        raise pytest.UsageError("these tests name real hosts; start them with `run`, which cuts off the network")
    authority = Path.home() / "ca.pem"
    command = [os.environ["LISTENER"], authority, LOG, Path(sys.executable).parent]
    listener = subprocess.Popen(command, stdout=subprocess.PIPE)
    config.add_cleanup(listener.kill)
    ready = json.loads(listener.stdout.readline())
    os.environ.update(ready["variables"])
    for bundle in ready["bundles"]:
        subprocess.run(["mount", "--bind", authority, bundle], check=True)


def has_route_out():
    return bool(subprocess.check_output(["ip", "route", "show", "table", "main"]))


@pytest.fixture
def seen():
    """Gives what the network has seen of one kind since the test began."""
    with LOG.open() as log:
        log.read()
        start = log.tell()

        def of_kind(kind):
            log.seek(start)
            return [event for event in map(json.loads, log.readlines()) if event["kind"] == kind]

        yield of_kind
