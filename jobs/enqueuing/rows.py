"""The pipeline's step that turns a new job into its row."""

from django.utils import timezone

from jobs.definition.registry import options_of
from jobs.enqueuing import keys
from jobs.enqueuing.new_job import NewJob
from jobs.store.rows import NewRow


def build_row(job: NewJob) -> NewRow:
    """Set only the columns that the job uses. The store builds its statement from those."""
    task, options = job.task, options_of(job.task)
    row: NewRow = {
        "id": job.id,
        "task": task.module_path,
        "queue": task.queue_name,
        "priority": int(task.priority),
        "arguments": job.arguments,
    }
    if (run_after := task.run_after) is not None:
        aware = run_after if timezone.is_aware(run_after) else timezone.make_aware(run_after)
        row["run_after"] = aware.timestamp()
    if job.upstream:
        row["blocked"] = True
    if options.unique:
        row["unique_key"] = keys.unique_key(job, options.unique)
    if options.max_running or options.rate_limit:
        row["limit_key"] = keys.limit_key(job, options.limit_key)
        if options.max_running:
            row["max_running"] = options.max_running
        if options.rate_limit:
            row["rate_count"], row["rate_seconds"] = options.rate_limit
    return row
