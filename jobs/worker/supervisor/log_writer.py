"""The supervisor's writing of the lines that `KEEP_LOGS` keeps."""

import logging
import math
import time
from collections import OrderedDict
from contextlib import suppress

from jobs.conf.options import Options
from jobs.store import logs
from jobs.store.errors import DATABASE_ERRORS
from jobs.store.logs import RunLog
from jobs.store.rows import ClaimKey
from jobs.store.worker_connection import WorkerConnection
from jobs.worker.leader.bad_rows import BadRows, for_a_while
from jobs.worker.leader.duty import Duty
from jobs.worker.supervisor.pool import RunnerPool

logger = logging.getLogger("jobs.worker")

BATCH_INTERVAL = 0.05  # A busy worker gathers the logs of ended runs for so many seconds.
RUNNING_INTERVAL = 2.0  # A running job's log is written less often, as each write replaces it all.
# Outcomes wait while logs are written. So a timeout, an outage or a slow write leads to a pause.
SLOW_WRITE, PAUSE = 0.5, 5.0
LAST_WRITES_WITHIN = 2.0

OVERHEAD = 2000  # About the bytes of memory that a log takes beside its lines.
MOST_BATCH_BYTES = 2**20
MOST_WAITING_BYTES = 32 * 2**20


class LogWriter:
    """Owns the logs that have unwritten lines, and writes them apart from the outcomes.

    A log stays here through any error. But no job waits for a log, so if too many gather, the
    oldest are dropped.
    """

    def __init__(self, db: WorkerConnection, pool: RunnerPool, options: Options) -> None:
        self._db, self._pool = db, pool
        self._duty = Duty("keep the logs of jobs", "nothing")
        self._bad_rows = BadRows("keep the log of job {job}", "nothing")
        self.duties = [self._duty, self._bad_rows]
        # Each has the size that it had when it was added. The oldest comes first.
        self._waiting: OrderedDict[ClaimKey, tuple[RunLog, int]] = OrderedDict()
        self._waiting_bytes = 0
        self._has_dropped = False
        self._write_at = 0.0
        self._look_at = math.inf if options.keep_logs is None else 0.0

    @property
    def next_at(self) -> float:
        """When `step` next has something to do."""
        due_at = 0.0 if self._waiting or self._bad_rows.failures else self._look_at
        return max(due_at, self._write_at, self._duty.retry_at)

    def add(self, log: RunLog) -> None:
        if log.is_written:
            return
        key, size = (log.job_id, log.claim), log.lines.size + OVERHEAD
        self._waiting_bytes += size - self._waiting.get(key, (log, 0))[1]
        self._waiting[key] = log, size
        while self._waiting_bytes > MOST_WAITING_BYTES:
            self._remove(next(iter(self._waiting)))
            if not self._has_dropped:
                self._has_dropped = True
                logger.warning("Too many jobs' logs are unwritten, so the oldest are dropped.")

    def step(self, now: float) -> None:
        if now >= self._look_at:
            self._look_at = now + RUNNING_INTERVAL
            for _, job in self._pool.running_jobs():
                if job.kept_log:
                    self.add(job.kept_log)
        self._write_at = now + PAUSE  # This stays if the block below raises.
        has_more, began = False, time.monotonic()
        with self._duty:
            has_more = self._write_batch()
        if time.monotonic() < began + SLOW_WRITE:
            self._write_at = now if has_more else now + BATCH_INTERVAL

    def write_before_exit(self) -> None:
        give_up_at = time.monotonic() + LAST_WRITES_WITHIN
        with suppress(*DATABASE_ERRORS), self._duty:
            while self._db.is_open and self._next_batch() and time.monotonic() < give_up_at:
                self._write_batch()
        if self._waiting:
            logger.warning("The logs of %d attempts could not be written.", len(self._waiting))

    def _write_batch(self) -> bool:
        """Return whether it has got on, and has left other logs that could be written at once."""
        before = len(self._waiting)
        for_a_while(self._bad_rows.retry())
        for_a_while(self._bad_rows.write(self._next_batch(), self._write))
        if not self._waiting:
            self._has_dropped = False
        return len(self._waiting) < before and bool(self._next_batch())

    def _next_batch(self) -> list[str]:
        bad, room = set(self._bad_rows.ids), MOST_BATCH_BYTES
        job_ids: dict[str, None] = {}
        for log, size in self._waiting.values():
            if log.job_id not in bad and log.job_id not in job_ids:
                job_ids[log.job_id] = None
                if (room := room - size) <= 0:
                    break
        return list(job_ids)

    def _write(self, job_ids: list[str]) -> int:
        """Write the oldest run of each job. Its later runs wait, so its lines stay in order."""
        wanted, batch = set(job_ids), []
        for log, _ in self._waiting.values():
            if not wanted:
                break
            if log.job_id in wanted:
                wanted.remove(log.job_id)
                batch.append(log)
        logs.write_or_give_up(self._db, batch)
        written = [(log.job_id, log.claim) for log in batch if log.is_written]
        for key in written:
            self._remove(key)
        return len(written)

    def _remove(self, key: ClaimKey) -> None:
        self._waiting_bytes -= self._waiting.pop(key)[1]
