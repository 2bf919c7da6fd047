"""Compares the jobs' ledger with the database. Each check yields a sentence for each breach."""

import json
from collections import Counter, defaultdict
from itertools import combinations, pairwise

from django.db import connection

from jobs.models import Attempt, Job
from jobs.store.hooks import HOOK_TASK
from tests.faults.soak import ledger
from tests.faults.soak.plan import MAX_AUTO_RETRIES, STALE
from tests.faults.soak.step_checks import StepEvidence

# The triggers only watch: a job's row shows its last state, and a worker's its last heartbeat.
SCHEMA = """
    CREATE TABLE soak_receipt (id uuid PRIMARY KEY);
    CREATE TABLE soak_edit (number int PRIMARY KEY, job uuid);
    CREATE TABLE soak_schedule (name text PRIMARY KEY);
    CREATE TABLE soak_ending (job uuid);
    CREATE TABLE soak_heartbeat (worker text, at timestamptz);
    CREATE FUNCTION soak_ending() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN INSERT INTO soak_ending VALUES (NEW.id); RETURN NULL; END';
    CREATE FUNCTION soak_heartbeat() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN INSERT INTO soak_heartbeat VALUES (NEW.id, NEW.heartbeat_at); RETURN NULL; END';
    CREATE TRIGGER soak AFTER UPDATE ON jobs_job FOR EACH ROW
        WHEN (NEW.finished_at IS NOT NULL) EXECUTE FUNCTION soak_ending();
    CREATE TRIGGER soak AFTER INSERT OR UPDATE ON jobs_worker FOR EACH ROW
        EXECUTE FUNCTION soak_heartbeat();
"""

# After a fault ends, a worker may still be waiting for a statement or a connection to time out.
RECOVERY = 6


class Evidence:
    def __init__(self, notes, committed, rolled_back, absences):
        self.committed, self.rolled_back, self.absences = committed, rolled_back, absences
        self.runs = defaultdict(list)
        for run in ledger.read_runs(notes):
            self.runs[run.job].append(run)
        self.hook_calls = defaultdict(set)  # For each failed job, the jobs that called its hook.
        for note in notes:
            if note["event"] == "hook":
                self.hook_calls[note["failed"]].add((note["job"], note["status"]))
        columns = ("id", "task", "arguments", "state", "attempt", "result")
        enqueued = Job.objects.exclude(task=HOOK_TASK).values_list(*columns, named=True)
        self.jobs = {str(job.id): job for job in enqueued}
        self.hook_jobs = defaultdict(list)
        for hook in Job.objects.filter(task=HOOK_TASK):
            self.hook_jobs[json.loads(hook.arguments)[0][1]].append(hook)
        self.kept = defaultdict(dict)
        for attempt in Attempt.objects.defer("traceback"):
            self.kept[str(attempt.job_id)][attempt.number] = attempt
        self.heartbeats = defaultdict(list)
        with connection.cursor() as cursor:
            cursor.execute("SELECT job::text FROM soak_ending")
            self.endings = Counter(job for (job,) in cursor)
            cursor.execute("SELECT worker, at FROM soak_heartbeat ORDER BY at")
            for worker, at in cursor:
                self.heartbeats[worker].append(at.timestamp())
            cursor.execute("SELECT number, job::text FROM soak_edit")
            self.edits = dict(cursor.fetchall())
            cursor.execute("SELECT name FROM soak_schedule")
            self.daily_schedules = {name for (name,) in cursor}
        self.ticks = {id: job for id, job in self.jobs.items() if job.task.endswith(".report")}
        self.steps = StepEvidence(self.jobs, notes)

    def breaches(self):
        yield from self.steps.breaches()
        for id in self.rolled_back & (self.runs.keys() | self.jobs.keys()):
            yield f"Job {id} was rolled back, yet it exists or ran."
        enqueued = self.committed | set(self.edits.values())
        known = enqueued | self.rolled_back | self.ticks.keys() | self.steps.parents.keys()
        for id in (self.runs.keys() | self.jobs.keys()) - known:
            yield f"Job {id} was never enqueued."
        for id in enqueued - self.jobs.keys():
            yield f"Job {id} was committed, and is lost."
        for id, job in self.jobs.items():
            for check in (self._check_ending, self._check_runs, self._check_hook):
                yield from (f"Job {id} {breach}." for breach in check(id, job))
        for id, earlier in self.overlaps():
            if not self._was_away(earlier, self.kept[id].get(earlier.attempt)):
                yield f"Job {id} ran twice at once, though its worker was not away for long."

        runs = self.all_runs()
        failed = {id for id, job in self.jobs.items() if job.state == "failed"}
        yield from ledger.check_max_running(self.runs_that_kept_their_place())
        yield from ledger.check_rate(runs)
        yield from ledger.check_edits(runs, self.edits, failed)
        given_up = {
            id: json.loads(self.jobs[id].arguments)[0][0] for id in failed & set(self.ticks)
        }
        yield from ledger.check_ticks(runs, self.daily_schedules, given_up)

    def all_runs(self):
        return [run for runs in self.runs.values() for run in runs]

    def runs_that_kept_their_place(self):
        """The runs of a worker that was away until it went stale no longer count under a limit."""
        runs = self.all_runs()
        return [run for run in runs if not self._was_away(run, self.kept[run.job].get(run.attempt))]

    def overlaps(self):
        """The job and the earlier attempt, for each two runs that were alive at once."""
        for id, runs in self.runs.items():
            for one, other in combinations(sorted(runs, key=lambda run: run.attempt), 2):
                if one.began < other.last_seen and other.began < one.last_seen:
                    yield id, one

    def _check_ending(self, id, job):
        if self.endings[id] != 1:
            yield f"reached a final state {self.endings[id]} times, and is {job.state}"
        elif job.state == "completed":
            last = [run.id for run in self.runs.get(id, ()) if run.attempt == job.attempt]
            if json.loads(job.result) not in last:
                yield "has a result that its last attempt did not return"
        else:
            kept = self.kept[id].values()
            at_limit = sum(attempt.ending == "abandoned" for attempt in kept) > MAX_AUTO_RETRIES
            as_planned = job.task.endswith(".doomed") and id in self.runs
            with_child = id in self.steps.parents_of_failed_jobs()
            if not (job.state == "failed" and (at_limit or as_planned or with_child)):
                yield f"is {job.state} for no reason"

    def _check_runs(self, id, job):
        ran = [run.attempt for run in self.runs.get(id, ()) if not run.is_suspended]
        if len(set(ran)) < len(ran) or max(ran, default=0) > job.attempt:
            yield f"ran as attempts {ran}, but the queue counts {job.attempt}"
        kept = sorted(self.kept.get(id, ()))
        # A task with atomic=True completes once it has committed, even if its attempt then fails.
        keeps_last = job.state != "completed" or (job.task.endswith(".pay") and job.attempt in kept)
        if kept != list(range(1, job.attempt + keeps_last)):
            yield f"is {job.state} after {job.attempt} attempts, but {kept} are kept"

    def _check_hook(self, id, job):
        hooks, calls = self.hook_jobs.get(id, []), self.hook_calls.get(id, set())
        if len(hooks) != (job.state == "failed" and not job.task.endswith(".quick")):
            yield f"is {job.state}, and {len(hooks)} jobs were enqueued for its hook"
        # A hook's job can be abandoned too often like any other, and may then have made no call.
        for hook in hooks:
            if hook.state != "completed" and hook.error_type != "jobs.exceptions.Abandoned":
                yield f"has a hook whose job is {hook.state}"
            elif hook.state == "completed" and calls != {(str(hook.id), "FAILED")}:
                yield f"had its hook called as {calls}"

    def _was_away(self, run, attempt):
        """It takes both: a fault of the soak's making, and a gap in the heartbeats."""
        if not attempt or attempt.ending != "abandoned":
            return False
        rescued = attempt.finished_at.timestamp()
        beats = [*self.heartbeats[attempt.worker], float("inf")]
        return any(
            absence.supervisor in (None, run.supervisor)
            and absence.began < rescued < absence.ended + RECOVERY
            for absence in self.absences
        ) and any(a + STALE <= min(rescued, b) and rescued < b + 2 for a, b in pairwise(beats))
