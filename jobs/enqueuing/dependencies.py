"""The pipeline's step that records which new jobs wait for which others."""

from collections.abc import Mapping, Sequence

from jobs.definition.tasks_api import TaskResultDoesNotExist
from jobs.enqueuing.new_job import NewJob
from jobs.store import reminders, workflows
from jobs.store.connection import Connection, run_all_batches


def link_to_upstream(db: Connection, jobs: Sequence[NewJob], duplicates: Mapping[str, str]) -> None:
    """Add the dependencies of jobs that were just inserted, in the same transaction.

    A duplicate adds none, because it leaves the existing job as it is. A job that waits for a
    duplicate waits for the existing job.
    """
    dependencies: dict[tuple[str, str], bool] = {}
    for job in jobs:
        for upstream_id, always in () if job.id in duplicates else job.upstream:
            if upstream_id is None:
                raise TaskResultDoesNotExist(
                    f"A job of {job.task.module_path} cannot wait for a job of another backend."
                )
            pair = job.id, duplicates.get(upstream_id, upstream_id)
            # If a job is named twice, with and without `always`, the stricter wait holds.
            dependencies[pair] = always and dependencies.get(pair, True)

    # Upstream jobs that were enqueued earlier may have finished or been deleted by now.
    earlier = {upstream_id for _, upstream_id in dependencies} - {job.id for job in jobs}
    earlier.update(duplicates.values())
    if gone := earlier - workflows.protect_from_cleaner(db, list(earlier)):
        raise TaskResultDoesNotExist(f"Cannot wait for job {min(gone)}: it no longer exists.")
    workflows.add_dependencies(db, dependencies)
    if maybe_ready := {job_id for job_id, upstream_id in dependencies if upstream_id in earlier}:
        run_all_batches(workflows.release_if_ready(db, list(maybe_ready)))
        # An upstream job may yet finish before this commits, and its worker would not see these.
        reminders.add(db, maybe_ready)
