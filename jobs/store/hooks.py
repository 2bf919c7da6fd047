"""Enqueueing the jobs that call `on_failure` hooks.

A job's column `failure_hooks` lists its hooks: `TASKS_OWN_HOOK`, and the paths of middleware. The
statement that makes the job `failed` also inserts a job for each. So there is exactly one for each
hook and each failure, whoever writes the outcome and whatever crashes. The hooks get separate jobs
so that one which raises neither stops nor repeats the others.

One more hook, `REPORT_HOOK`, is asked for by the outcome and not by the job. It tells an error
tracker of a job that has failed with no runner left to report it.
"""

TASKS_OWN_HOOK = "task"
REPORT_HOOK = "report"
HOOK_TASK = "jobs.tasks.on_failure"

# Like every job's id, this is a UUID of version 7: the time in milliseconds, a 7, random digits.
_NEW_ID = """(
    lpad(to_hex((date_part('epoch', statement_timestamp()) * 1000)::bigint), 12, '0')
    || '7' || right(replace(gen_random_uuid()::text, '-', ''), 19)
)::uuid"""

# This follows `finished`, which returns the jobs whose outcomes it has written.
ENQUEUE_HOOKS = f"""
    hook AS MATERIALIZED (
        SELECT {_NEW_ID} AS hook_id, name, finished.*
        FROM finished, LATERAL (
            SELECT json_array_elements_text(failure_hooks::json)
            UNION ALL SELECT '{REPORT_HOOK}' WHERE needs_report
        ) AS hooks (name)
        WHERE state = 'failed'
    ),
    hook_jobs AS (
        INSERT INTO jobs_job (
            id, task, queue, priority, meta, fair_key, arguments, state, created_at, run_at
        )
        SELECT
            hook_id, '{HOOK_TASK}', queue, priority, meta, fair_key,
            -- This is joined as text, because PostgreSQL cannot parse all that JSON can hold.
            '[' || json_build_array(task, id, attempt, name) || ',{{"call":' || arguments || '}}]',
            'available', statement_timestamp(), statement_timestamp()
        FROM hook
    ),
    -- A dependency that is met holds nothing up. It keeps the failed job from the cleaner until the
    -- hook has read it, and links the two jobs in the admin.
    hook_links AS (
        INSERT INTO jobs_dependency (job_id, upstream_id, always, met)
        SELECT hook_id, id, true, true FROM hook
    )
"""
