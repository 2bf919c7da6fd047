"""Enqueues the soak's jobs in small transactions, and rolls some of them back."""

import random
import time
from dataclasses import dataclass, field

from django.db import Error, connection, transaction

from jobs import enqueue_many, prepare
from tests.faults.soak import step_tasks, tasks
from tests.faults.soak.plan import ACCOUNTS
from tests.faults.soak.sender import Sender


@dataclass
class Producer:
    seed: str
    quota: int
    sender: Sender
    committed: set[str] = field(default_factory=set)
    rolled_back: set[str] = field(default_factory=set)

    def run(self, progress):
        """Keeps pace with `progress()`, from 0 to 1, so that every fault meets jobs."""
        self._random = random.Random(self.seed)
        while (left := self.quota - len(self.committed)) > 0:
            if len(self.committed) >= self.quota * progress():
                time.sleep(0.01)
                continue
            calls = self._calls(min(left, self._random.randint(1, 12)))
            jobs = [prepare(*call) for call in calls]
            if len(jobs) > 2 and self._random.random() < 0.2:
                jobs[-1].after(*jobs[:2], always=True)
            ids, took = self._enqueue(jobs, commit=self._random.random() > 0.1)
            (self.committed if took else self.rolled_back).update(ids)
            if took:
                self._send_events(ids, calls)
        connection.close()

    def _calls(self, count):
        """Jobs under a shared limit come in bursts for one key, so that they press against it."""
        dice = self._random
        if dice.random() > 0.1:
            return [self._call() for _ in range(count)]
        sharing = dice.choice([(tasks.charge, tasks.refund), (tasks.letter, tasks.parcel)])
        account = dice.randrange(6)
        return [(dice.choice(sharing), account, dice.randrange(3)) for _ in range(count)]

    def _call(self):
        if self._random.random() < 0.1:
            return self._call_that_moves_money()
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
        return self._random.choices(list(choices), list(choices.values()))[0]

    def _call_that_moves_money(self):
        dice = self._random
        if dice.random() < 0.25:
            return step_tasks.pay, self._move()
        arguments = {
            "transfer": self._move,
            "sleep": lambda: dice.choice([0, 0.1, 0.5, 2]),
            "children": lambda: [self._move() for _ in range(dice.randint(1, 3))],
            "event": lambda: dice.choice([None, None, 0.1, 1]),  # its timeout
        }
        kinds = [*dice.choices(list(arguments), [4, 2, 1, 3], k=dice.randint(1, 4)), "transfer"]
        script = [(kind, f"{kind} {n}", arguments[kind]()) for n, kind in enumerate(kinds)]
        return dice.choice([step_tasks.follow, step_tasks.follow, step_tasks.follow_async]), script

    def _move(self):
        return [*self._random.sample(range(ACCOUNTS), 2), self._random.randint(1, 1000)]

    def _send_events(self, ids, calls):
        for id, (task, *arguments) in zip(ids, calls, strict=True):
            has_script = task in (step_tasks.follow, step_tasks.follow_async)
            for kind, name, timeout in arguments[0] if has_script else ():
                if kind == "event":
                    self.sender.plan(id, name, timeout is not None, self._random.random())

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
