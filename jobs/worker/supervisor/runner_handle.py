"""One runner as the supervisor sees it: the jobs that it has, and how each of them ends."""

import logging
import math
import selectors
import sys
import time
from collections.abc import Callable
from dataclasses import asdict

from django.conf import settings

from jobs.attempt import outcomes
from jobs.attempt.outcomes import StopReason
from jobs.attempt.policy import AttemptPolicy
from jobs.conf.logs import REPEATS_A_FAILURE
from jobs.conf.options import Options
from jobs.definition.options import NO_OPTIONS
from jobs.store.rows import ClaimKey, JobRow, Outcome
from jobs.worker import protocol
from jobs.worker.supervisor import stopping
from jobs.worker.supervisor.claimed_job import ClaimedJob
from jobs.worker.supervisor.launch import Launch
from jobs.worker.supervisor.programs import Programs
from jobs.worker.supervisor.runner_process import RunnerProcess

logger = logging.getLogger("jobs.worker")

START_WITHIN = 300.0  # A runner that has not set Django up in so many seconds is killed.

# These are passed to the runner, because a test runner changes them after the settings are read.
ADDRESS_SETTINGS = ("NAME", "HOST", "PORT", "USER", "PASSWORD")


class RunnerHandle:
    """Owns one runner process and the jobs that are running in it.

    It enforces their timeouts and carries out their stops. Every job leaves through `on_job_ended`
    with an outcome: the one that the runner sent or, if the process died, one that is made here.
    """

    def __init__(
        self,
        selector: selectors.BaseSelector,
        options: Options,
        launch: Launch,
        slots: int,
        on_job_ended: Callable[[ClaimedJob], None],
        *,
        keep_connections: bool,
    ) -> None:
        self.jobs: dict[ClaimKey, ClaimedJob] = {}
        self.ready = False
        self.retiring = False  # It takes no more jobs, and exits once it is idle.
        self.idle_since = time.monotonic()
        self._options, self._on_job_ended = options, on_job_ended
        self._is_shared = slots > 1
        self._policies: dict[str, AttemptPolicy] = {}
        self._default_policy = AttemptPolicy.of(NO_OPTIONS, options)
        self._forced: set[ClaimKey] = set()  # Kept so that `takes_jobs` need not look at each job.
        self._exit_by = math.inf
        self._was_killed = False
        self._has_timeouts = not launch.debug
        self._programs: Programs | None = None  # Those of a forced job that has no neighbours.
        self._process = RunnerProcess(selector, self._on_message, reads_terminal=launch.debug)
        addresses = {
            alias: {key: str(database[key] or "") for key in ADDRESS_SETTINGS if key in database}
            for alias, database in settings.DATABASES.items()
        }
        setup = protocol.Setup(
            slots,
            keep_connections,
            asdict(options),
            launch.verbosity,
            launch.script[:] if launch.script else None,
            addresses,
            getattr(sys.modules.get("configurations.importer"), "installed", False),
        )
        self._process.send(setup)

    @property
    def takes_jobs(self) -> bool:
        """It takes none while a job is being forced to stop, because that may end in a kill."""
        return self.ready and not self.retiring and not self._forced

    def run(self, rows: list[JobRow]) -> None:
        now = time.monotonic()
        for row in rows:
            job = ClaimedJob(row, now)
            self.jobs[job.key] = job
        self._process.send(protocol.RunJobs([tuple(row) for row in rows]))

    def retire(self) -> None:
        self.retiring = True

    def close_idle_connections(self) -> None:
        self._process.send(protocol.CloseIdleConnections(for_good=self.retiring))

    def ask_to_stop(self, job: ClaimedJob, reason: StopReason) -> None:
        if job.stop.ask(reason):
            self._send_stop(job)

    def force_to_stop(
        self, job: ClaimedJob, reason: StopReason, kill_after: float = stopping.KILL_AFTER
    ) -> None:
        if job.stop.force(reason, time.monotonic(), kill_after):
            self._forced.add(job.key)
            if not self._is_shared:
                self._programs = self._process.programs_since(job.began_at)
                self._programs.look()
            self._send_stop(job)

    def cancel(self, job: ClaimedJob) -> None:
        if job.stop.cancelled:
            return
        # Force may end in a kill. One job's cancel is no reason to interrupt the jobs beside it.
        if self._is_shared:
            self.ask_to_stop(job, "cancel")
        else:
            self.force_to_stop(job, "cancel")

    def enforce_deadlines(self, now: float) -> None:
        """Apply timeouts, take the next step of each stop, and kill the process if it is late."""
        if self.retiring and not self.jobs and self._exit_by == math.inf:
            self._process.hang_up()
            self._exit_by = now + stopping.KILL_AFTER
        self._process.check_silence(now)
        for job in self.jobs.values():
            if (
                self._has_timeouts
                and self.ready
                and now - job.began_at >= self._policy(job).timeout
            ):
                self.force_to_stop(job, "timeout")
            if job.stop.advance(now):
                self._send_stop(job)
            if job.stop.needs_kill(now):
                self._kill_because(f"job {job.row.id} did not stop in time ({job.stop.reason})")
        if now >= self._exit_by:
            self._kill_because("it did not exit in time")
        if self._has_timeouts and not self.ready and now > self.idle_since + START_WITHIN:
            self._kill_because(f"it has not set Django up in {START_WITHIN:g} s")

    def kill(self) -> None:
        self._was_killed = self.retiring = True
        if self._programs:
            self._programs.look()
        self._process.kill()

    def reap(self, *, wait: bool = False) -> bool:
        """Return whether the process has exited. If it has, give each of its jobs an outcome."""
        if (how := self._process.reap(wait=wait)) is None:
            return False
        ended = [self._outcome_after_exit(job, how) for job in self.jobs.values()]
        if not self._was_killed and (self.jobs or not self.retiring):
            when = "" if self.ready else " before it was ready"
            extra = {REPEATS_A_FAILURE: any(map(outcomes.has_own_report, ended))}
            logger.error("Runner %d died%s (%s).", self._process.pid, when, how, extra=extra)
        self.retiring = True
        self._end(ended)
        return True

    def _kill_because(self, why: str) -> None:
        if not self._was_killed:
            logger.warning("Runner %d is killed, because %s.", self._process.pid, why)
            self.kill()

    def _outcome_after_exit(self, job: ClaimedJob, how: str) -> Outcome:
        if not self.ready:
            return outcomes.postponed(job.row)
        if job.stop.is_forced and (reason := job.stop.reason):
            return outcomes.killed(job.row, reason, self._policy(job), is_shared=self._is_shared)
        if self._was_killed:
            why = "The process that it shared was killed to stop another job."
            return outcomes.interrupted(job.row, why)
        if self._is_shared:
            return outcomes.shared_process_died(job.row, how)
        return outcomes.abandoned(job.row, f"Its process died ({how}).", self._options)

    def _policy(self, job: ClaimedJob) -> AttemptPolicy:
        return self._policies.get(job.row.task, self._default_policy)

    def _send_stop(self, job: ClaimedJob) -> None:
        stop = job.stop
        assert stop.reason
        throw = stop.phase is stopping.StopPhase.THROWN
        self._process.send(protocol.StopJob(*job.key, stop.reason, throw, stop.cancelled))

    def _on_message(self, message: protocol.Message) -> None:
        match message:
            case protocol.JobsEnded():
                self._end(message.outcomes)
                if self._options.max_memory_mb and not self.retiring:
                    self._retire_if_larger_than(self._options.max_memory_mb)
            case protocol.Progress():
                # A thread that a task started may go on reporting after the job has ended.
                if job := self.jobs.get((message.job_id, message.claim)):
                    job.progress = message.progress
            case protocol.LogLine():
                if job := self.jobs.get((message.job_id, message.claim)):
                    job.keep_log_line(message.line)
            case protocol.CountsRestarted():
                if job := self.jobs.get((message.job_id, message.claim)):
                    job.row = job.row._replace(failures=0, abandons=0)
            case protocol.TaskPolicy():
                self._policies[message.task] = AttemptPolicy(message.timeout, message.max_attempts)
            case protocol.Retire() if not self.retiring:
                line = "Runner %d is replaced, because %s %s."
                logger.warning(line, self._process.pid, message.task, message.why)
                self.retiring = True
            case protocol.Ready():
                self.ready = True
                for job in self.jobs.values():  # The runner's start does not count as their time.
                    job.began_at = time.monotonic()

    def _end(self, ended: list[Outcome]) -> None:
        now = self.idle_since = time.monotonic()
        for outcome in ended:
            try:
                job = self.jobs.pop((outcome["id"], outcome["claim"]))
            except KeyError:
                raise protocol.BadMessage("it ends a job that the runner does not have") from None
            job.end(outcome, now)
            if self._forced:
                self._forced.discard(job.key)
                self._end_programs(job)
            self._on_job_ended(job)

    def _end_programs(self, job: ClaimedJob) -> None:
        """Kill what a stopped attempt has left running, before its job can be tried again."""
        programs, self._programs = self._programs, None
        if programs and job.outcome["state"] != "completed" and programs.kill():
            # The task's modules may have kept one of them, such as a browser, for later jobs.
            self.retiring = True

    def _retire_if_larger_than(self, megabytes: int) -> None:
        import psutil  # Most workers set no limit, and are spared the memory that this takes.

        pid = self._process.pid
        try:
            used = psutil.Process(pid).memory_info().rss / 2**20
        except psutil.Error:
            return
        if used > megabytes:
            logger.info("Runner %d has grown to %d MB, so it is replaced.", pid, used)
            self.retiring = True
