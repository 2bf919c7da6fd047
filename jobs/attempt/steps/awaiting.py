"""`wait_for_jobs` in a running job.

The wait is recorded twice. The first record commits together with the jobs that it enqueues, so
they are enqueued once. The second keeps how those jobs ended, so that every later attempt gets the
same results.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jobs.attempt.steps import arguments, awaited_results
from jobs.attempt.steps.arguments import PreparedOrResult
from jobs.attempt.steps.exits import Suspend
from jobs.attempt.steps.journal import Journal
from jobs.definition import registry
from jobs.definition.tasks_api import TaskResult
from jobs.enqueuing.base_backend import BaseQueueBackend
from jobs.enqueuing.prepared import Prepared, enqueue_those_that_are_new, upstream_first
from jobs.exceptions import InvalidStep
from jobs.store import awaited_jobs, controlling, results, workflows
from jobs.store.awaited_jobs import AwaitedJobs, EndedJob
from jobs.store.connection import CallerConnection
from jobs.store.payload import decode, dumps
from jobs.store.states import StepKind
from jobs.store.steps import NewStep, StepRow


def wait_for_jobs(
    journal: Journal, name: str, given: object, always: bool
) -> list[TaskResult[Any, Any]]:
    jobs = arguments.list_jobs(name, given)
    if (wait := journal.find(StepKind.JOBS, name)) is None:
        journal.check_new_step(name)
        wait = journal.writer.atomically(lambda: _begin(journal, name, jobs, always))
    with journal.writer.own_errors():
        if not wait.is_over:
            wait = _end_or_suspend(journal, wait, always)
        db, value = CallerConnection(), _value_of(wait)
        ended = [EndedJob._make(job) for job in value["ended"]]
        found = awaited_results.as_recorded(db, value["ids"], ended)
        _mark_as_enqueued(jobs, found)
        _mark_as_enqueued(_only_upstream(jobs), results.load(db, value["upstream_ids"]))
    return found


def _begin(journal: Journal, name: str, jobs: list[PreparedOrResult], always: bool) -> StepRow:
    db = CallerConnection()
    for job in jobs:
        task = job._task if isinstance(job, Prepared) else job.task
        if not isinstance(task.get_backend(), BaseQueueBackend):
            raise InvalidStep(
                f"The wait {name!r} cannot wait for {task.module_path}, which uses the backend "
                f"{task.backend!r}. Enqueue it in a step, or move it to this backend."
            )
    new = enqueue_those_that_are_new([job for job in jobs if isinstance(job, Prepared)])
    ids = [_id_of(job) for job in jobs]
    # Others may count on a unique job, so neither it nor what it needs is cancelled with this one.
    unique = [job for job in new if registry.options_of(job._task).unique]
    shared = set(upstream_first(unique, past_enqueued=True))
    is_child = {_id_of(job): job not in shared for job in new}
    earlier = {id for id in ids if not is_child.setdefault(id, False)}
    if gone := earlier - workflows.protect_from_cleaner(db, list(earlier)):
        raise InvalidStep(
            f"The wait {name!r} cannot wait for job {min(gone)}: it no longer exists."
        )

    value = AwaitedJobs(ids=ids, upstream_ids=[_id_of(job) for job in _only_upstream(jobs)])
    wait = journal.record(NewStep(StepKind.JOBS, name, dumps(value)))
    journal.hand_back_if_cancelled()  # That cancel could not have seen these children.
    awaited_jobs.add(db, journal.job_id, wait.id, is_child, must_complete=not always)
    _refuse_cycle(db, journal, name)
    return wait


def _end_or_suspend(journal: Journal, wait: StepRow, always: bool) -> StepRow:
    db, value = CallerConnection(), _value_of(wait)
    size = awaited_jobs.size_of_results(db, value["ids"])
    with db.atomic():
        if owed := awaited_jobs.take_owed_retries(db, journal.job_id):
            controlling.retry(db, owed)
    awaited_jobs.update_dependencies(db, journal.job_id, wait.id)
    if size is not None:
        journal.check_room(wait.name, size)
        if (ended := awaited_jobs.read_endings(db, value["ids"])) is not None:
            if not always:
                awaited_results.check_all_completed(wait.name, value["ids"], ended)
            return journal.finish_wait(wait, dumps(value | {"ended": ended, "size": size}))
    # Two jobs that began to wait for each other at once have seen no cycle until now.
    _refuse_cycle(db, journal, wait.name)
    raise Suspend(StepKind.JOBS, wait.name)


def _refuse_cycle(db: CallerConnection, journal: Journal, name: str) -> None:
    if awaited_jobs.waits_for_itself(db, journal.job_id):
        raise InvalidStep(
            f"The wait {name!r} would never end, because it is a cycle: one of its jobs is this "
            "job, or waits for it. Leave that job out, or enqueue it in a step."
        )


def _only_upstream(jobs: list[PreparedOrResult]) -> list[Prepared[Any]]:
    """Return the prepared jobs that these wait for by way of `after`, and that are not listed."""
    listed = dict.fromkeys(job for job in jobs if isinstance(job, Prepared))
    return [job for job in upstream_first(list(listed), past_enqueued=True) if job not in listed]


def _mark_as_enqueued(jobs: Sequence[PreparedOrResult], found: list[TaskResult[Any, Any]]) -> None:
    """Each attempt prepares the jobs anew, and a later wait would enqueue them once more."""
    if len(jobs) == len(found):  # Otherwise a deploy has changed the list.
        for job, result in zip(jobs, found, strict=True):
            if isinstance(job, Prepared) and job._task.func is result.task.func:
                job._result = job._result or result


def _id_of(job: PreparedOrResult) -> str:
    if not (id := results.parse_job_id(arguments.result_of(job).id)):
        raise InvalidStep("wait_for_jobs cannot wait for a job of another backend.")
    return id


def _value_of(wait: StepRow) -> AwaitedJobs:
    assert wait.value
    value: AwaitedJobs = decode(wait.value)
    return value
