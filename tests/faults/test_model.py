"""Random sequences of the store's transitions, compared with a model after each step."""

from collections import Counter
from dataclasses import replace
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import jobs
from jobs.attempt import outcomes
from jobs.conf.options import Options
from jobs.definition.options import TaskOptions
from jobs.definition.tasks_api import TaskResultDoesNotExist
from jobs.models import Attempt, Dependency, Job, Start, Worker
from jobs.store import claiming, finishing, workers, workflows
from jobs.store.connection import CallerConnection
from jobs.store.limits import admission
from jobs.worker.leader.cleaner import Cleaner
from jobs.worker.leader.releaser import Releaser
from jobs.worker.leader.rescuer import Rescuer
from jobs.worker.leader.scheduler import Scheduler
from tests.faults import model
from tests.faults.looking import sql
from tests.project import tasks

OPTIONS = Options(max_attempts=model.MAX_ATTEMPTS, max_auto_retries=model.MAX_AUTO_RETRIES)
SLOW_RETRIES = TaskOptions(backoff=lambda failures, error: timedelta(hours=1))
TASKS = {
    "plain": tasks.echo,
    "unique": tasks.unique,
    "running limit": tasks.two_per_key,
    "rate limit": tasks.two_an_hour,
}
ENDS = {
    "returns": lambda job: outcomes.completed(job, "null"),
    "raises": lambda job: outcomes.raised(job, ValueError(), SLOW_RETRIES, OPTIONS),
    "gives up": lambda job: outcomes.raised(job, jobs.PermanentError(), SLOW_RETRIES, OPTIONS),
    "snoozes": lambda job: outcomes.raised(job, jobs.Snooze(3600), SLOW_RETRIES, OPTIONS),
    "interrupted": lambda job: outcomes.interrupted(job, "A shutdown."),
}

WORKER = st.sampled_from(["one", "two"])
QUEUE = st.sampled_from(["default", "other"])
END = st.sampled_from(["gives up", *ENDS])
PICK = st.integers(0, 99)
NEW_JOB = st.fixed_dictionaries(
    {
        "kind": st.sampled_from(list(TASKS)),
        "key": st.sampled_from("aab"),
        "queue": QUEUE,
        "priority": st.integers(0, 1),
        "later": st.sampled_from([False, False, False, True]),
        "after": st.just([]) | st.lists(st.tuples(PICK, st.booleans()), max_size=2),
    }
)


def pick(items, number):
    return list(items)[-1 - number % len(items)]


class Queue(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.transaction = transaction.atomic()
        self.transaction.__enter__()
        self.db, self.model = CallerConnection(), model.Model()
        self.results, self.held, self.spent = {}, {}, []
        self.beat("one")
        self.beat("two")

    def teardown(self):
        transaction.set_rollback(True)
        self.transaction.__exit__(None, None, None)

    def beat(self, worker):
        identity = workers.WorkerIdentity(worker, "host", 1, None, 1, 1)
        workers.heartbeat(self.db, identity, 3600, stopping=False)

    def release(self):
        list(Releaser(self.db, OPTIONS).run())
        self.model.settle()

    @rule(new=st.lists(NEW_JOB, min_size=1, max_size=4))
    def enqueue(self, new):
        for job in new:
            self.enqueue_one(**job)

    @rule(always=st.tuples(st.booleans(), st.booleans()), end=END, retry=st.booleans())
    def begin_a_workflow(self, always, end, retry):
        """Half-done fan-ins are too rare by chance alone."""
        for after in ([], [], list(enumerate(always))):
            self.enqueue_one("plain", "a", "default", 2, False, after)
        self.claim("one", 2)
        if self.held:
            self.finish([(0, end)], worker_lives=True)
            self.the_rows_match_the_model()
        if retry:
            self.retry([1])

    def enqueue_one(self, kind, key, queue, priority, later, after):
        after = {pick(self.results, n): always for n, always in after if self.results}
        when = timezone.now() + timedelta(hours=1) if later and not after else None
        job = jobs.prepare(
            TASKS[kind].using(queue_name=queue, priority=priority, run_after=when), key
        )
        for id, always in after.items():
            job.after(self.results[id], always=always)
        if existing := kind == "unique" and self.model.existing_job(key, after):
            assert job.enqueue().id == existing
        elif after.keys() - self.model.jobs.keys():
            with pytest.raises(TaskResultDoesNotExist):
                job.enqueue()
        else:
            result = job.enqueue()
            assert result.id not in self.results
            self.results[result.id] = result
            state = "waiting" if after else "scheduled" if when else "ready"
            self.model.enqueue(result.id, model.Job(queue, priority, state, kind, key, after))
            self.model.settle()

    @precondition(lambda self: self.results)
    @rule(worker=WORKER, slots=st.integers(1, 5))
    def claim(self, worker, slots):
        self.release()
        due = {str(id): (run_at, id) for id, run_at in Job.objects.values_list("id", "run_at")}
        expected = self.model.claim(worker, slots, due.get)
        request, claimed = claiming.ClaimRequest(worker, None, suspect_slots=1), []
        for _ in range(30):
            _, plain, heads = claiming.finish_and_claim(self.db, [], request, slots - len(claimed))
            claimed += plain
            if wanted := Counter(filter(None, heads)):
                claimed += admission.claim_and_rebalance(self.db, wanted, request).claimed
            if not heads:
                break
        assert not heads, "claiming comes to an end"
        assert sorted(job.id for job in claimed) == sorted(expected)
        self.held |= {job.id: job for job in sorted(claimed)}

    @precondition(lambda self: self.held)
    @rule(ends=st.lists(st.tuples(PICK, END), min_size=1, max_size=3), worker_lives=st.booleans())
    def finish(self, ends, worker_lives):
        ended = [(self.held.pop(pick(self.held, n)), how) for n, how in ends if self.held]
        written = finishing.finish(self.db, [ENDS[how](job) for job, how in ended])
        assert len(written) == len(ended)
        for job, how in ended:
            self.model.finish(job.id, how)
            self.spent.append(job)
        with_dependents = [id for id, _, _, has_dependents in written if has_dependents]
        if worker_lives:
            sum(workflows.release_dependents(self.db, with_dependents))
            self.model.settle()
        else:
            self.release()

    @precondition(lambda self: self.held)
    @rule(how=END)
    def finish_all(self, how):
        self.finish([(0, how)] * len(self.held), worker_lives=True)

    @precondition(lambda self: self.spent)
    @rule(how=END)
    def finish_with_claims_that_are_over(self, how):
        for job in self.spent[-4:]:
            assert finishing.finish(self.db, [ENDS[how](job)]) == []
            assert not finishing.write_progress(self.db, [(job.id, job.claim, "{}")])

    @precondition(lambda self: self.held)
    @rule(worker=WORKER)
    def rescue(self, worker):
        Worker.objects.filter(id=worker).update(expires_at=timezone.now() - timedelta(minutes=1))
        request = claiming.ClaimRequest(worker, None, suspect_slots=1)
        assert not claiming.finish_and_claim(self.db, [], request, 5).candidate_keys, "it is stale"
        list(Rescuer(self.db, OPTIONS).rescue(timezone.now().timestamp()))
        for job in [job for job in self.held.values() if job.worker == worker]:
            self.model.finish(job.id, "abandoned")
            self.spent.append(self.held.pop(job.id))
        self.beat(worker)
        self.release()

    @precondition(lambda self: self.results)
    @rule(number=PICK)
    def cancel(self, number):
        id = pick(self.results, number)
        assert jobs.cancel(id) == self.model.cancel(id)
        self.model.settle()

    @precondition(lambda self: self.results)
    @rule(numbers=st.lists(PICK, min_size=1, max_size=3))
    def retry(self, numbers):
        for id in [pick(self.results, number) for number in numbers]:
            job = self.model.jobs.get(id)
            # Once an upstream job is cleaned away, nothing may remember how it had ended.
            if not (job and job.blocked and job.upstream.keys() - self.model.jobs.keys()):
                assert jobs.retry(id) == self.model.retry(id)
                self.release()

    @rule(queue=QUEUE, paused=st.sampled_from([False, False, True]))
    def pause_or_resume(self, queue, paused):
        (jobs.pause if paused else jobs.resume)(queue)
        (self.model.paused.add if paused else self.model.paused.discard)(queue)

    @precondition(lambda self: self.results)
    @rule()
    def let_time_pass(self):
        sql("""
            UPDATE jobs_job SET run_at = statement_timestamp()
            WHERE state IN ('scheduled', 'retryable');
            UPDATE jobs_start SET expires_at = statement_timestamp()
        """)
        list(Scheduler(self.db, OPTIONS).run())
        self.model.let_time_pass()
        assert not Start.objects.exists()

    @precondition(lambda self: any(j.state in model.FINISHED for j in self.model.jobs.values()))
    @rule(states=st.sets(st.sampled_from(model.FINISHED), min_size=1))
    def clean(self, states):
        list(Cleaner(self.db, replace(OPTIONS, **{f"keep_{s}": 0.0 for s in states})).run())
        self.model.clean(states)
        self.release()
        assert {str(edge.job_id) for edge in Dependency.objects.all()} <= self.model.jobs.keys()

    @invariant()
    def the_rows_match_the_model(self):
        def state(job):
            is_ready = job.state == "available" or (job.state == "waiting" and not job.blocked)
            return "ready" if is_ready else job.state

        rows = {
            str(job.id): (state(job), job.attempt, job.failures, job.abandons)
            for job in Job.objects.all()
        }
        modelled = self.model.jobs.items()
        assert rows == {id: (j.state, j.attempt, j.failures, j.abandons) for id, j in modelled}
        kept = Attempt.objects.values_list("job", "number", "ending")
        assert sorted((str(id), number, ending) for id, number, ending in kept) == sorted(
            (id, *ending) for id, job in modelled for ending in enumerate(job.endings, 1)
        )


@pytest.mark.timeout(600)
@pytest.mark.slow
def test_the_store_does_what_the_model_does(db):
    run_state_machine_as_test(Queue, settings=settings(max_examples=40, stateful_step_count=40))
