"""One soak, from an empty database to the report."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from django.core.management import call_command
from django.db import connection

from jobs.models import Job
from tests.faults.proxy import Proxy
from tests.faults.soak import checks, faults, ledger, step_checks
from tests.faults.soak.customer import Customer
from tests.faults.soak.plan import WORKERS, plan
from tests.faults.soak.producer import Producer
from tests.faults.soak.sender import Sender
from tests.support.process import is_alive
from tests.support.waiting import wait_until
from tests.support.workers import Workers

GAP = 1.0  # between the starts of two faults, which may well overlap
SECONDS_A_FAULT = 2.2


class Soak:
    def __init__(self, cluster, folder, arguments):
        self._cluster, self._workers, self._arguments = cluster, Workers(folder), arguments
        self._dealt, self._missed, self._outages = Counter(), [], []
        self._progress, self._paced_at = 0.0, time.monotonic()
        halves = [arguments.jobs // 2, arguments.jobs - arguments.jobs // 2]
        self._sender = Sender(folder / "ledger")
        self._producers = [
            Producer(f"{arguments.seed}/{n}", halves[n], self._sender) for n in range(2)
        ]
        self._customer = Customer(f"{arguments.seed}/customer")

    def run(self):
        """Returns the figures and the breaches."""
        call_command("migrate", verbosity=0)
        with connection.cursor() as cursor:
            cursor.execute(checks.SCHEMA + step_checks.SCHEMA)
        self._customer.begin_schedules()
        connection.close()
        with self._workers, ExitStack() as stack:
            places = [
                faults.Place(
                    self._workers,
                    stack.enter_context(Proxy(self._cluster.port)),
                    flags,
                    self._arguments.settings,
                )
                for flags in WORKERS
            ]
            for place in places:
                place.wait_until_started()
            began = time.monotonic()
            with self._sender:
                self._produce_under_faults(places)
                finished = Job.objects.exclude(finished_at=None).values_list("id", flat=True)
                under_faults = {str(id) for id in finished}
                stalled = list(self._customer.end_schedules())
                self._wait_for_the_rest()
            seconds = time.monotonic() - began
            for place in places:
                place.wait_until_started()
                place.stop()
            left = list(self._leftovers(places))
        evidence = checks.Evidence(
            self._workers.notes(),
            set().union(*(producer.committed for producer in self._producers)),
            set().union(*(producer.rolled_back for producer in self._producers)),
            [*self._outages, *(absence for place in places for absence in place.absences)],
        )
        figures = self._figures(evidence)
        figures["finished before the last fault ended"] = len(under_faults & evidence.committed)
        return figures | {"seconds": round(seconds)}, [*evidence.breaches(), *stalled, *left]

    def _produce_under_faults(self, places):
        arguments = self._arguments
        pending = {}  # each worker, and the database, suffers one fault at a time
        with ThreadPoolExecutor(len(places) + 4) as threads:
            producing = [threads.submit(p.run, self._pace) for p in self._producers]
            producing.append(threads.submit(self._customer.run))
            try:
                for kind, index, seed in plan(arguments.seed, arguments.faults, arguments.only):
                    time.sleep(GAP)
                    place = None if kind == "crash_database" else places[index]
                    if place in pending:
                        pending[place].result()
                    pending[place] = threads.submit(self._inflict, kind, place, seed)
                    self._dealt[kind] += 1
                for fault in pending.values():
                    fault.result()
            except BaseException:
                for producer in self._producers:
                    producer.quota = 0
                raise
            finally:
                self._progress = 1.0
                self._customer.stop.set()
            for producer in producing:
                producer.result()

    def _pace(self):
        """Runs evenly with time, held near the faults' progress, and never out before they do."""
        now = time.monotonic()
        elapsed, self._paced_at = now - self._paced_at, now
        faults_left = self._arguments.faults - self._dealt.total()
        seconds_left = faults_left * SECONDS_A_FAULT + faults.PAST_STALE
        self._progress += (1 - self._progress) * min(elapsed, 1) / seconds_left
        return self._progress

    def _inflict(self, kind, place, seed):
        if place:
            place.wait_until_started()
            try:
                getattr(place, kind)(seed)
            except faults.Missed:
                self._missed.append(kind)
        else:
            self._outages.append(faults.crash_database(self._cluster, seed))

    def _wait_for_the_rest(self):
        """For as long as jobs keep finishing. Those that never do are reported by the checks."""
        unfinished = Job.objects.filter(finished_at=None)
        with suppress(AssertionError):
            while left := unfinished.count():
                wait_until(lambda: unfinished.count() < left, timeout=60, interval=1)

    def _leftovers(self, places):
        def processes():
            return [p.pid for place in places for p in place.processes if is_alive(p)]

        def connections():
            with connection.cursor() as cursor:
                cursor.execute(
                    "SELECT pid FROM pg_stat_activity "
                    "WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
                )
                return cursor.fetchall()

        with suppress(AssertionError):
            wait_until(lambda: not processes() and not connections(), timeout=10)
        yield from (f"Process {pid} is left." for pid in processes())
        yield from (f"Connection {pid} is left." for (pid,) in connections())
        yield from (complaint for place in places for complaint in place.complaints)

    def _figures(self, evidence):
        kept = [attempt for attempts in evidence.kept.values() for attempt in attempts.values()]
        runs = evidence.all_runs()
        produced = [job for id, job in evidence.jobs.items() if id in evidence.committed]
        at_once = ledger.most_at_once(evidence.runs_that_kept_their_place())
        return {
            "faults": dict(sorted((self._dealt - Counter(self._missed)).items())),
            "committed": len(evidence.committed),
            "rolled back": len(evidence.rolled_back),
            "final states": dict(Counter(job.state for job in produced)),
            "failed at the abandoned-retry limit": Job.objects.filter(
                state="failed", error_type="jobs.exceptions.Abandoned"
            ).count(),
            "jobs of failure hooks": sum(map(len, evidence.hook_jobs.values())),
            "runs": sum(map(len, evidence.runs.values())),
            "repeated runs": sum(len({r.attempt for r in rs}) - 1 for rs in evidence.runs.values()),
            "runs that gave up their slot": sum(run.is_suspended for run in runs),
            "lost transactions that were ended": sum(
                worker.output.count("was ended, as its attempt") for worker in self._workers.started
            ),
            "kept attempts": dict(Counter(attempt.ending for attempt in kept)),
            "overlaps": len(list(evidence.overlaps())),
            "most runs of a key at once": max(at_once.values(), default=0),
            "most starts of a key in a second": max(ledger.most_a_second(runs).values(), default=0),
            "edits": len(evidence.edits),
            "debounced jobs": len(set(evidence.edits.values())),
            "daily schedules": len(evidence.daily_schedules),
            "ticks": len(evidence.ticks),
            **evidence.steps.figures(),
        }
