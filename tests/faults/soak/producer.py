"""Enqueues the soak's jobs in small transactions, and rolls some of them back."""

import random
import time
from dataclasses import dataclass, field

from django.db import Error, connection, transaction

from jobs import enqueue_many, prepare
from tests.faults.soak import tasks


@dataclass
class Producer:
    seed: str
    quota: int
    committed: set[str] = field(default_factory=set)
    rolled_back: set[str] = field(default_factory=set)

    def run(self, progress):
        """Keeps pace with `progress()`, from 0 to 1, so that every fault meets jobs."""
        self._random = random.Random(self.seed)
        while (left := self.quota - len(self.committed)) > 0:
            if len(self.committed) >= self.quota * progress():
                time.sleep(0.01)
                continue
            jobs = self._jobs(min(left, self._random.randint(1, 12)))
            if len(jobs) > 2 and self._random.random() < 0.2:
                jobs[-1].after(*jobs[:2], always=True)
            ids, took = self._enqueue(jobs, commit=self._random.random() > 0.1)
            (self.committed if took else self.rolled_back).update(ids)
        connection.close()

    def _jobs(self, count):
        """Jobs under a shared limit come in bursts for one key, so that they press against it."""
        dice = self._random
        if dice.random() > 0.1:
            return [self._job() for _ in range(count)]
        sharing = dice.choice([(tasks.charge, tasks.refund), (tasks.letter, tasks.parcel)])
        account = dice.randrange(6)
        return [prepare(dice.choice(sharing), account, dice.randrange(3)) for _ in range(count)]

    def _job(self):
        choices = {
            (tasks.quick,): 728,
            (tasks.for_tenant, self._random.randrange(20)): 100,
            (tasks.asynchronous,): 30,
            (tasks.querying,): 30,
            (tasks.flaky,): 30,
            (tasks.limited, self._random.randrange(5)): 30,
            (tasks.doomed,): 10,
            (tasks.slow, 0.3): 40,
            (tasks.slow, 7): 2,  # outlasts the stale period
        }
        return prepare(*self._random.choices(list(choices), list(choices.values()))[0])

    def _enqueue(self, jobs, commit):
        ids = []
        try:
            with transaction.atomic(), connection.cursor() as cursor:
                ids = [result.id for result in enqueue_many(jobs)]
                cursor.execute("INSERT INTO soak_receipt VALUES (%s)", [ids[0]])
                transaction.set_rollback(not commit)
        except Error:
            return ids, self._has_receipt(ids)
        return ids, commit

    def _has_receipt(self, ids):
        """When the server crashes, only the application's own row can say what was committed."""
        while True:
            connection.close()
            try:
                with connection.cursor() as cursor:
                    cursor.execute("SELECT 1 FROM soak_receipt WHERE id = ANY(%s::uuid[])", [ids])
                    return bool(cursor.fetchone())
            except Error:
                time.sleep(0.1)
