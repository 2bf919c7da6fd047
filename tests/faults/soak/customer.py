"""Edits documents and makes schedules while the faults go on, and rolls some of that back."""

import random
import threading
from contextlib import suppress
from datetime import timedelta
from itertools import count

from django.db import Error, connection, transaction
from django.db.models.functions import Now

from jobs import prepare, schedule, unschedule
from jobs.models import StoredSchedule
from tests.faults.looking import sql
from tests.faults.soak import tasks
from tests.faults.soak.plan import PERIOD, STEADY_SCHEDULES
from tests.support.waiting import wait_until

EDITS_A_DOCUMENT = 8


class Customer:
    """Each transaction also writes a row of the soak's own, which tells whether it committed.

    A daily schedule ticks when it is made and never again within a soak, so it must get one job.
    """

    def __init__(self, seed):
        self.stop = threading.Event()
        self._random = random.Random(seed)

    def begin_schedules(self):
        for name in STEADY_SCHEDULES:
            schedule(name, prepare(tasks.report, name), every=PERIOD)

    def run(self):
        for number in count(1):
            # The pauses lie on both sides of the debounce, so some edits meet a job as it starts.
            if self.stop.wait(self._random.uniform(0, 0.2)):
                break
            try:
                with transaction.atomic():
                    self._edit(number)
                    # Some are replaced before their tick, and some long after it.
                    age = self._random.choice([0, 0, self._random.randrange(number)])
                    self._make_or_replace_schedule(f"daily {(number - age) // 3}")
                    self.stop.wait(self._random.uniform(0, 0.05))  # Workers meet its locks.
                    transaction.set_rollback(self._random.random() < 0.2)
            except Error:
                connection.close()
        connection.close()

    def end_schedules(self):
        """Give each schedule that is due its tick, and yield a breach for any that has stalled."""
        [(now,)] = sql("SELECT now()")
        steady = StoredSchedule.objects.filter(name__in=STEADY_SCHEDULES)
        stalled = steady.exclude(last_at__gt=now)
        due = StoredSchedule.objects.exclude(name__in=STEADY_SCHEDULES).filter(next_at__lt=Now())
        with suppress(AssertionError):
            wait_until(lambda: not (stalled.exists() or due.exists()), timeout=60)
        yield from (f"The schedule {each.name} has stopped ticking." for each in stalled)
        for name in STEADY_SCHEDULES:
            unschedule(name)

    def _edit(self, number):
        result = tasks.reindex.enqueue(number // EDITS_A_DOCUMENT, number)
        sql("INSERT INTO soak_edit VALUES (%s, %s)", [number, result.id])

    def _make_or_replace_schedule(self, name):
        schedule(name, prepare(tasks.report, name), every=timedelta(days=1))
        sql("INSERT INTO soak_schedule VALUES (%s) ON CONFLICT DO NOTHING", [name])
