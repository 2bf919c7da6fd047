"""Sends the events that the soak's jobs wait for, and rolls some of them back."""

import json
import random
import secrets
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from django.db import Error, connection, transaction

from jobs import send_event
from tests.faults.looking import sql


class Sender:
    """A context manager, which sends events until it ends.

    Some go out when their job is enqueued. The others wait until the ledger shows that the job is
    about to wait, however long it was in the queue. Each transaction also writes a row of the
    soak's own, with what `send_event` returned.
    """

    def __init__(self, ledger):
        self._ledger = ledger
        self._threads, self._futures = ThreadPoolExecutor(24), []
        self._stop = threading.Event()
        self._lock = threading.Lock()
        self._reached, self._held_back = set(), defaultdict(list)  # Both by job and name.

    def __enter__(self):
        self._ledger.touch()
        self._futures.append(self._threads.submit(self._watch_ledger))
        return self

    def __exit__(self, *exception):
        self._stop.set()
        for future in self._futures:
            future.result()
        self._threads.shutdown()

    def plan(self, job, name, has_timeout, seed):
        """Some waits get two events that race, and some of those with a timeout get none."""
        dice = random.Random(seed)
        for _ in range(dice.choice([1, 1, 1, 2, 0 if has_timeout else 1])):
            send = partial(self._send, job, name, dice.random())
            with self._lock:
                if dice.random() < 0.25 or (job, name) in self._reached:
                    self._futures.append(self._threads.submit(send))
                else:
                    self._held_back[job, name].append(send)

    def _watch_ledger(self):
        with self._ledger.open() as ledger:
            rest = ""
            while not self._stop.wait(0.01):
                *lines, rest = (rest + ledger.read()).split("\n")
                for note in (json.loads(line) for line in lines if '"wait"' in line):
                    wait = note["job"], note["name"]
                    with self._lock:
                        self._reached.add(wait)
                        self._futures += map(self._threads.submit, self._held_back.pop(wait, ()))

    def _send(self, job, name, seed):
        dice = random.Random(seed)
        while not self._stop.wait(dice.choice([0, dice.uniform(0, 1.5)])):
            commit, seconds = dice.random() > 0.2, dice.choice([0, 0.1, dice.uniform(0, 1.5)])
            try:
                with transaction.atomic():
                    payload = secrets.token_hex(6)
                    is_accepted = send_event(job, name, payload)
                    self._stop.wait(seconds)
                    sql(
                        "INSERT INTO soak_event VALUES (%s, %s, %s, %s, now(), clock_timestamp())",
                        [job, name, payload, is_accepted],
                    )
                    transaction.set_rollback(not commit)
            except Error:
                commit = False  # If it did commit, the next event is a second one.
                self._stop.wait(0.1)
            finally:
                connection.close()
            if commit:
                return
