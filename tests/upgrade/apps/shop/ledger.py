"""How the app's processes talk to the test: they append to a ledger, and it opens gates."""

import json
import os
import time
from pathlib import Path

import jobs
from shop.apps import root_of

FOLDER = Path(os.environ["DATA_DIR"])


def note(event, **details):
    """Append one line in one write, so that the file's order is the order of the events."""
    entry = {"event": event, "job": jobs.current_job().id, "root": root_of(jobs), **details}
    with (FOLDER / "ledger").open("ab", buffering=0) as ledger:
        ledger.write(json.dumps(entry).encode() + b"\n")


def is_open(gate):
    return (FOLDER / f"gate-{gate}").exists()


def wait_at(gate):
    while not is_open(gate):
        time.sleep(0.02)
